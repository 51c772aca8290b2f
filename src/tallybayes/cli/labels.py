"""Labels as files spell them."""

import math
from typing import Any

import numpy as np
import polars as pl

from tallybayes.tables.cell import BOOLEAN_WORDS, to_text


def with_plain_labels(batch: pl.DataFrame, target: str) -> pl.DataFrame:
    """Parquet labels such as 0.5 or a date become text, as they would be in CSV."""
    labels = batch[target]
    if labels.dtype.is_integer() or labels.dtype in (pl.String, pl.Boolean):
        return batch
    return batch.with_columns((labels.fill_nan(None) if labels.dtype.is_float() else labels).cast(pl.String))


def check_is_classes(labels: pl.Series) -> None:
    distinct = labels.unique()
    numbers = distinct.cast(pl.String).str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
    if numbers.has_nulls():
        return
    has_fractions = (numbers != numbers.round()).any()
    is_many, rows_each = len(distinct) > 20, len(labels) / len(distinct)
    if (is_many and rows_each < 10) or (has_fractions and (is_many or rows_each < 2)) or len(distinct) > 1000:
        raise ValueError(
            f"The target {labels.name!r} is a continuous number, with {len(distinct):,} different values, and a "
            "classifier needs classes. Choose another --target, or cut it into ranges first."
        )


def match_label(text: str, classes: Any) -> Any:
    """The class that `text` spells, as TRUE spells true and 1.0 spells 1; or else a new label of their type."""
    labels = classes.tolist()
    if text in labels:
        return text
    meaning = _meaning(text)
    matches = [label for label in labels if _meaning(to_text(label) or "") == meaning]
    if len(matches) == 1:
        return matches[0]
    if classes.dtype.kind == "U":
        return text
    if isinstance(meaning, str) or not meaning.is_integer():
        raise ValueError(f"The label {text!r} does not fit the model's classes, which are {labels[:10]}.")
    return np.array(meaning, classes.dtype).item()


def _meaning(text: str) -> float | str:
    if text.lower() in ("true", "false"):
        return BOOLEAN_WORDS[text.lower()]
    try:
        number = float(text)
    except ValueError:
        return text
    is_code = text[:1] == "0" and text[1:2].isdigit()
    return text if is_code or not math.isfinite(number) else number
