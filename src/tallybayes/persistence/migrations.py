"""Bring the plain JSON of an older model file up to the current format, one version at a time.

A migration knows only JSON, and spells out every value, so no later change to a class or a default can alter it.
"""

from collections.abc import Callable
from typing import Any

type Fields = dict[str, Any]

# What version 2 changed, by the class names that version 1 used as tags
_TAGS_2 = {
    "Averaged": "aode",
    "Bernoulli": "bernoulli",
    "BernoulliWords": "bernoulli_words",
    "Bins": "bins",
    "Blend": "blend",
    "Boosted": "boosted_plan",
    "Calendar": "calendar",
    "Calibration": "calibration",
    "Categorical": "categorical",
    "Categories": "categories",
    "Chains": "chains",
    "Complement": "complement",
    "ComplementWords": "complement_words",
    "Correlated": "correlated",
    "Counts": "counts",
    "Density": "kde",
    "Fitted": "fitted",
    "Gains": "svm_gains",
    "Gaussian": "gaussian",
    "Groups": "groups",
    "Lognormal": "lognormal",
    "Member": "boosted_member",
    "Moments": "moments",
    "Multinomial": "multinomial",
    "MultinomialWords": "multinomial_words",
    "Naive": "naive_plan",
    "Network": "network",
    "Offsets": "offsets",
    "Ordinal": "ordinal",
    "Poisson": "poisson",
    "Pooled": "pooled_levels",
    "Rare": "rare_levels",
    "Rarity": "idf",
    "Recipe": "recipe",
    "Schema": "schema",
    "Settings": "settings",
    "Sums": "sums",
    "SuperParent": "spode",
    "Tallies": "tallies",
    "Tokenizer": "tokenizer",
    "Trend": "trend",
    "TunedWords": "tuned_words",
    "Vocabulary": "vocabulary",
    "Weighted": "weighted_plan",
    "WordCounts": "word_counts",
    "WordShard": "word_shard",
}
_RENAMED_2 = {
    "Chains": {"radii": "bandwidths"},
    "ComplementWords": {"damps": "sublinear_tf", "rarity": "idf", "unit_length": "length_norm"},
}
_CONSTANTS_2: dict[str, Fields] = {
    "Averaged": {"shrinkage": 2.0},
    "Chains": {"prior_count": 0.5},
    "Correlated": {"shrinkage": 20.0},
    "Density": {"bandwidth_factor": 0.9},
    "Gains": {"are_factors": True},
    "Groups": {"shrinkage": 20.0},
    "Network": {"shrinkage": 10.0},
    "Rare": {"shrinkage": 4.0},
    "Schema": {"formats": None, "weight_unit": 1.0},
    "SuperParent": {"shrinkage": 5.0},
    "Tokenizer": {"char_ngrams": None, "rules": 1},
    "Trend": {"reach": 2.5, "shrinkage": 0.0},
    "TunedWords": {"sharpening": 8.0, "idf_power": 0.5, "enough_rows": 20_000.0},
}
_NOW_SETTINGS_2 = {
    "Averaged": {"min_count": "min_parent_count", "weighted": "weighs_parents"},
    "Complement": {"norm": "norm"},
    "ComplementWords": {"norm": "norm"},
    "Ordinal": {"minimum": "min_categories"},
}


def _rewrite_objects(value: Any, change: Callable[[str, Any], tuple[str, Any]]) -> Any:
    """Replace each record {tag: fields} in some JSON by the tag and fields that `change` returns, innermost first."""
    if isinstance(value, list):
        return [_rewrite_objects(item, change) if isinstance(item, list | dict) else item for item in value]
    if not isinstance(value, dict):
        return value
    ((key, content),) = value.items()
    if isinstance(content, dict):
        return dict([change(key, {name: _rewrite_objects(item, change) for name, item in content.items()})])
    return {key: _rewrite_objects(content, change)}


def _make_chains_sparse(fitted: Fields) -> None:
    """Turn the dense counts of an AutoNB's chains into sparse ones that hold every cell, in place."""
    if plan := fitted["plan"].get("weighted_plan"):
        parts = fitted["tallies"]["tallies"]["parts"]["tuple"]
        for likelihood, part in zip(plan["likelihoods"]["tuple"], parts, strict=True):
            if "chains" in likelihood:
                part["sparse_counts"] = part.pop("counts") | {"keys": None}


def _to_version_2(body: Fields) -> Fields:
    """Replace class names by tags, store constants as fields, and move what acts after tallying into the settings."""
    moved: Fields = {}

    def change(name: str, fields: Fields) -> tuple[str, Fields]:
        moved.update({new: fields.pop(old) for old, new in _NOW_SETTINGS_2.get(name, {}).items()})
        if name in ("Fitted", "Member"):  # whose plan has just been rewritten
            fields["settings"]["settings"].update(moved)
            moved.clear()
            _make_chains_sparse(fields)
        renamed = {_RENAMED_2.get(name, {}).get(field, field): item for field, item in fields.items()}
        return _TAGS_2.get(name, name), renamed | _CONSTANTS_2.get(name, {})

    return {key: _rewrite_objects(value, change) for key, value in body.items()}


def _to_version_3(body: Fields) -> Fields:
    """Change nothing: version 3 only added fields, whose defaults keep the answers of older files."""
    return body


_MIGRATIONS = [_to_version_2, _to_version_3]
VERSION = len(_MIGRATIONS) + 1


def migrate(body: Fields, version: int) -> Fields:
    """Return the JSON of a model file of this version in the current format."""
    for migration in _MIGRATIONS[version - 1 :]:
        body = migration(body)
    return body
