"""Check a model that has been read: that its contents could have been written, and that its tokenizer is the same."""

import hashlib
import re
import string
from dataclasses import fields, is_dataclass
from typing import Any

import numpy as np

from tallybayes.models.fitted import Fitted
from tallybayes.persistence.codec import ModelFileError, Tokenize, function_name
from tallybayes.scoring import outputs
from tallybayes.scoring.sparse_terms import WordScores
from tallybayes.stored import TAGS
from tallybayes.tallies.vocabulary import Vocabulary

_PROBE = f"The cats weren't running to Zürich, 3.5 km away! 我们喜欢吃饭 🙂\n{'a'.join(string.punctuation)}"
_PROBE_WORDS = 200

# The fields that hold counts, by the tag of their record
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
    """Raise a ValueError if a model holds impossible numbers, or cannot score a row."""
    _check_numbers(fitted)
    if not fitted.scorer.n_classes == len(fitted.tallies.classes) == len(fitted.log_prior):
        raise ValueError("its tallies do not fit its classes")
    # One blank row goes through every term, so a file that cannot predict fails here and not later.
    schema = fitted.schema
    if schema.is_named:
        fitted.score([dict.fromkeys([*schema.used, schema.columns[0]])], outputs.probabilities)
    else:
        fitted.score(np.full((1, len(schema.columns)), np.nan), outputs.probabilities)


def _check_numbers(record: Any) -> None:
    """Refuse NaN, infinity and negative counts in a record and in the records that it holds."""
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


def tokenizer_fingerprint(tokenizer: Tokenize, fitted: Fitted) -> str | None:
    """Return a digest of the tokens of a fixed text and of the model's first words, or None if two calls disagree."""
    texts = _PROBE, " ".join(_first_words(fitted))
    first, second = (ascii([_sorted_tokens(tokenizer, text) for text in texts]) for _ in range(2))
    return hashlib.sha256(first.encode()).hexdigest() if first == second else None


def is_same_tokenizer(tokenizer: Tokenize, fitted: Fitted, stored_name: str, stored_fingerprint: str | None) -> bool:
    """Say whether a tokenizer is the one that a model was trained with.

    Without a stored fingerprint, it must have the same name, or find a fifth of its tokens among the model's words.
    """
    if stored_fingerprint is not None:
        return tokenizer_fingerprint(tokenizer, fitted) == stored_fingerprint
    name = function_name(tokenizer).rpartition(".")[2]
    if name == stored_name.rpartition(".")[2]:
        return True
    pieces = (piece for word in _first_words(fitted) for piece in re.findall(r"\w+", word))
    tokens = {token for piece in pieces for token in _sorted_tokens(tokenizer, piece)}
    return 5 * len(tokens & set(_vocabulary(fitted).words())) >= len(tokens)


def _sorted_tokens(tokenizer: Tokenize, text: str) -> list[str]:
    try:
        return sorted(tokenizer(text))
    except Exception:  # it may take only text of some special form
        return []


def _vocabulary(fitted: Fitted) -> Vocabulary:
    return next(leaf for leaf in fitted.scorer.leaves() if isinstance(leaf, WordScores)).source.vocabulary


def _first_words(fitted: Fitted) -> list[str]:
    vocabulary = _vocabulary(fitted)
    return vocabulary.words(np.arange(min(len(vocabulary), _PROBE_WORDS)))
