"""Labels that mean one class though they differ in type or spelling, such as 1, "1" and "1.0"."""

import math
from collections import Counter
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np

from tallybayes.base.arrays import Array
from tallybayes.base.interface import option
from tallybayes.tables.cell import BOOLEAN_WORDS, fold_case, plain_text, to_exact_number

_SIGNS = dict.fromkeys(["1", "1.0", "+1"], 1) | dict.fromkeys(["0", "0.0", "-1", "-1.0"], 0)


def label_meaning(label: Any) -> Any:
    """Return the number or boolean that a label spells, or else its plain text. A code such as 007 is no number."""
    if not isinstance(label, str):
        return label
    text = plain_text(label)
    if text.lower() in ("true", "false"):
        return text.lower() == "true"
    is_code = (text[:1] == "0" and text[1:2].isdigit()) or not text.isascii() or "_" in text or "e" in text.lower()
    try:
        return text if is_code or not math.isfinite(float(text)) else to_exact_number(text)
    except ValueError:
        return text


def likeness(label: Any) -> Any:
    """Return a key that is the same for labels that differ only in letter case, width or a last full stop."""
    found = label_meaning(label)
    return label_meaning(fold_case(found).rstrip(".。") or found) if isinstance(found, str) else found


def labels_by_likeness(labels: Collection[Any]) -> dict[Any, Any]:
    """Index labels by their likeness, and leave out any that resemble each other."""
    n_alike = Counter(map(likeness, labels))
    return {key: label for label in labels if n_alike[key := likeness(label)] == 1}


def respellings(classes: Array, labels: Array, similar_labels: str | None) -> dict[Any, Any]:
    """Map each new label that only resembles a class to that class, as a file's labels are.

    Labels that have both spellings are refused, unless `similar_labels` says to "merge" or to "keep" them.
    """
    if classes.dtype.kind != "U" or similar_labels == "keep":
        return {}
    known, given = classes.tolist(), labels.tolist()
    if not (new := set(given).difference(known)):
        return {}
    alike = labels_by_likeness(known)
    found = {label: alike[likeness(label)] for label in sorted(new) if likeness(label) in alike}
    for label, own in found.items():
        if own in given and similar_labels is None:
            raise ValueError(
                f"The labels {own!r} and {label!r} differ so little that they may be one class. Spell them alike, name "
                f"both in partial_fit's classes=, or update with {option('similar_labels', 'merge')} or "
                f"{option('similar_labels', 'keep')}."
            )
    return found


def spell_like_classes(classes: Array, labels: Array) -> Array:
    """Spell labels as the classes are, where they differ only in blanks, or as numbers do from their numerals."""
    if classes.dtype.kind == labels.dtype.kind == "U":
        return _with_blanks_of(classes.tolist(), labels)
    if (classes.dtype.kind == "U") == (labels.dtype.kind == "U") or "M" in (classes.dtype.kind, labels.dtype.kind):
        return labels
    known = {label_meaning(label): label for label in classes.tolist()}
    wanted = [label_meaning(label) for label in labels.tolist()]
    is_one_to_one = len(known) == len(classes) and len(set(wanted)) == len(labels)
    if not is_one_to_one or any(isinstance(value, str) for value in [*known, *wanted]):
        return labels  # they are refused later, when the classes are joined
    return np.array([known.get(value, to_class_type(value, classes)) for value in wanted])


def _with_blanks_of(classes: list[str], labels: Array) -> Array:
    """Match labels to classes by their trimmed text, unless either side has two that are the same when trimmed."""
    if set(given := labels.tolist()).issubset(classes):
        return labels
    known, wanted = {plain_text(label): label for label in classes}, list(map(plain_text, given))
    found = list(map(known.get, wanted, given, strict=True))
    is_one_to_one = len(known) == len(classes) and len(set(wanted)) == len(given)
    return np.array(found) if is_one_to_one and found != given else labels


def to_class_type(number: Any, classes: Array) -> Any:
    """Convert a number to the type of the classes, and refuse one that this type cannot hold."""
    number = int(number) if not isinstance(number, bool | str) and number % 1 == 0 else number
    if classes.dtype.kind == "U":
        return str(number)
    if isinstance(number, str) or number % 1 or (classes.dtype.kind == "b" and number not in (0, 1)):
        raise ValueError(f"The label {number!r} does not fit the model's classes, which are {classes[:10].tolist()}.")
    return {"b": bool, "f": float}.get(classes.dtype.kind, int)(number)


def with_class_keys(costs: Any, classes: Array) -> Any:
    """Return nested dicts of costs in which each key that resembles exactly one class is replaced by it."""
    labels = classes.tolist()
    by_likeness = labels_by_likeness(labels)

    def rekey(mapping: Any) -> Any:
        if not isinstance(mapping, Mapping):
            return mapping
        keys = [key if key in labels else by_likeness.get(likeness(key), key) for key in mapping]
        if len(set(keys)) < len(keys):
            raise ValueError(f"The costs name one class twice, among {list(mapping)}. Keep one.")
        return dict(zip(keys, map(rekey, mapping.values()), strict=True))

    return rekey(costs)


def affirmative_class(classes: Array) -> Any:
    """Give the class that says yes, true or 1, if there are two and the other says the opposite."""
    words = [str(label).strip().lower() for label in classes[:3].tolist()]
    truths = [BOOLEAN_WORDS.get(word, _SIGNS.get(word)) for word in words]
    return classes.tolist()[truths.index(1)] if truths in ([0, 1], [1, 0]) else None


def positive_place(classes: Array, class_counts: Array, positive: Any) -> int | None:
    """Return the index of the class that `positive` spells.

    By default it is the rarer of two classes, or the second if they tie. With more classes it is None.
    """
    if positive is None:
        return int(class_counts[1] <= class_counts[0]) if len(classes) == 2 else None
    labels = classes.tolist()
    label = positive.item() if isinstance(positive, np.generic) else positive
    if label not in labels and (label := labels_by_likeness(labels).get(likeness(label))) is None:
        shown = ", ".join(map(repr, labels[:10])) + (", ..." if len(labels) > 10 else "")
        raise ValueError(f"{option('positive', positive)} is no class of the model, which has {shown}.")
    return labels.index(label)


def check_one_label_each(name: str, labels: Collection[Any]) -> None:
    """Refuse a target such as Comedy|Drama, whose many values are sets of a few labels."""
    sets = [label for label in labels if isinstance(label, str) and "|" in label]
    members = {member.strip() for label in sets for member in label.split("|")}
    if len(sets) > len(members) > 0 and not members.isdisjoint(labels):
        raise ValueError(
            f"The target {name!r} has several labels in a row, as in {min(sets)!r}, and a model gives one. Make a "
            f"column of yes and no for each label, or make each set a class with {option('similar_labels', 'keep')}."
        )
