"""Refuse a model whose checksum is right but whose contents could not have come from a fit."""

from dataclasses import fields, is_dataclass
from typing import Any

import numpy as np

from tallybayes.fitted import Fitted
from tallybayes.persistence.errors import ModelFileError
from tallybayes.scoring import outputs
from tallybayes.stored import TAGS

_NEVER_NEGATIVE = {
    "counts": {"cells"},
    "moments": {"weights", "squares"},
    "sparse_counts": {"cells"},
    "sums": {"missing"},
    "tallies": {"class_counts"},
    "word_counts": {"missing"},
    "word_shard": {"values", "occurrences"},
}


def check_fitted(fitted: Fitted) -> None:
    _check_numbers(fitted)
    if not fitted.scorer.n_classes == len(fitted.tallies.classes) == len(fitted.log_prior):
        raise ValueError("its tallies do not fit its classes")
    # One row of nothing goes through every term, so a file that cannot predict fails here and not later.
    schema = fitted.schema
    blank = (
        [dict.fromkeys([*schema.used, schema.columns[0]])]
        if schema.is_named
        else np.full((1, len(schema.columns)), np.nan)
    )
    fitted.score(blank, outputs.probabilities)


def _check_numbers(record: Any) -> None:
    tag = TAGS[type(record)]
    for field in fields(record):
        value = getattr(record, field.name)
        for item in value if isinstance(value, tuple) else [value]:
            if is_dataclass(item):
                _check_numbers(item)
            elif isinstance(item, float) or (isinstance(item, np.ndarray) and item.dtype.kind == "f"):
                least = np.min(item, initial=0)
                # Records of extensions may have a use for NaN or infinity.
                is_ours = type(record).__module__.startswith("tallybayes.")
                if is_ours and not (np.isfinite(least) and np.isfinite(np.max(item, initial=0))):
                    raise ModelFileError(f"holds NaN or infinity in {tag}.{field.name}. Train it again.")
                if least < 0 and field.name in _NEVER_NEGATIVE.get(tag, ()):
                    raise ModelFileError(f"holds a negative count in {tag}.{field.name}. Train it again.")
