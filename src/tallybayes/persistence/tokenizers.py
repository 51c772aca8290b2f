"""Tell whether a tokenizer is the one that a model was trained with. A file holds no code, so go by what it does."""

import hashlib
import re
import string
from collections.abc import Callable, Iterable

import numpy as np

from tallybayes.fitted import Fitted
from tallybayes.persistence.codec import function_name
from tallybayes.scoring.words import WordScores
from tallybayes.tallies.vocabulary import Vocabulary

Split = Callable[[str], Iterable[str]]

_PROBE = f"The cats weren't running to Zürich, 3.5 km away! 我们喜欢吃饭 🙂\n{'a'.join(string.punctuation)}"
_PROBE_WORDS = 200


def fingerprint(tokenizer: Split, fitted: Fitted) -> str | None:
    """A digest of the tokens of a fixed text and of the model's first words; None if they vary from call to call."""
    texts = _PROBE, " ".join(_first_words(fitted))
    first, second = (ascii([_tokens(tokenizer, text) for text in texts]) for _ in range(2))
    return hashlib.sha256(first.encode()).hexdigest() if first == second else None


def is_same_tokenizer(tokenizer: Split, fitted: Fitted, stored_name: str, stored_fingerprint: str | None) -> bool:
    """Without a fingerprint, it must have the same name, or find a fifth of its tokens among the model's words."""
    if stored_fingerprint is not None:
        return fingerprint(tokenizer, fitted) == stored_fingerprint
    name = function_name(tokenizer).rpartition(".")[2]
    if name == stored_name.rpartition(".")[2]:
        return True
    pieces = (piece for word in _first_words(fitted) for piece in re.findall(r"\w+", word))
    tokens = {token for piece in pieces for token in _tokens(tokenizer, piece)}
    return 5 * len(tokens & set(_vocabulary(fitted).words())) >= len(tokens)


def _tokens(tokenizer: Split, text: str) -> list[str]:
    try:
        return sorted(tokenizer(text))
    except Exception:  # it may take only text of some special form
        return []


def _vocabulary(fitted: Fitted) -> Vocabulary:
    return next(leaf for leaf in fitted.scorer.leaves() if isinstance(leaf, WordScores)).source.vocabulary


def _first_words(fitted: Fitted) -> list[str]:
    vocabulary = _vocabulary(fitted)
    return vocabulary.words(np.arange(min(len(vocabulary), _PROBE_WORDS)))
