"""Shapley values in the forms that people read: a frame by column, one row's bars, and shap's arrays."""

from collections.abc import Callable
from itertools import compress
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from tallybayes.base.arrays import Array
from tallybayes.base.threads import map_in_threads
from tallybayes.inspection.evidence import INTERCEPT, JOIN, Contrast, class_scores, column_label
from tallybayes.inspection.explanation import Items, explain, long_frame, sparse_items
from tallybayes.inspection.shapley import Owner, ShapleyValues
from tallybayes.models.fitted import Fitted
from tallybayes.models.settings import check_choice
from tallybayes.tables.cell import escape_surrogates, to_text
from tallybayes.tables.column import Cells, as_cells
from tallybayes.tables.sparse_table import Sparse
from tallybayes.tables.table import Table

_VALUES_AT_ONCE = 2**20
_CHARACTERS_AT_ONCE = 2**20
_MIN_ROWS_FOR_A_THREAD = 1024
_DIGITS = 6
_LARGE = 1e4  # from which two decimals are enough


class Bar(NamedTuple):
    """One line of a row's explanation, as a chart shows it."""

    term: str
    value: str | None
    log_odds: float


def map_chunks[Found](
    fitted: Fitted, table: Table, work: Callable[[ShapleyValues, int], Found], n_jobs: int | None
) -> list[Found]:
    """Compute Shapley values chunk by chunk in threads, and return `work` of each chunk's values and first row."""
    n_owners = 1 if isinstance(table, Sparse) else len(fitted.schema.used)
    n_values, n_characters = table.n_rows * n_owners * fitted.scorer.n_classes, table.n_rows * table.reading.text_size
    n_chunks = max(n_values // _VALUES_AT_ONCE, n_characters // _CHARACTERS_AT_ONCE, 1)
    n_chunks = min(n_chunks + (table.n_rows > 2 * _MIN_ROWS_FOR_A_THREAD), max(table.n_rows, 1))
    if n_chunks > 1:
        ShapleyValues(fitted, table.take(slice(0, 1)))  # derives once what the threads share
    ends = [table.n_rows * chunk // n_chunks for chunk in range(n_chunks + 1)]

    def work_on(chunk: int) -> Found:
        return work(ShapleyValues(fitted, table.take(slice(ends[chunk], ends[chunk + 1]))), ends[chunk])

    return map_in_threads(work_on, range(n_chunks), table.useful_jobs(n_jobs))


def owner_label(owner: Owner, fitted: Fitted) -> str:
    return owner if isinstance(owner, str) else JOIN.join(column_label(name, fitted.schema) for name in owner)


def explain_by_column(fitted: Fitted, X: Any, positive: Any, n_jobs: int | None) -> pl.DataFrame:
    """Return a frame with each column's Shapley value for each row and class."""

    def frame(found: ShapleyValues, first_row: int) -> pl.DataFrame:
        items = list_items(found, is_short=False, with_words=False)
        scores = class_scores(items.evidence, fitted, positive)
        return long_frame(fitted, items._replace(rows=items.rows + first_row), scores)

    return pl.concat(map_chunks(fitted, fitted.table(X), frame, n_jobs))


def shap_arguments(fitted: Fitted, table: Table, positive: Any) -> dict[str, Any]:
    """Return the keyword arguments of a `shap.Explanation` of these rows."""
    chunks = map_chunks(fitted, table, lambda found, _: found, None)
    if chunks[0].cells:
        raise ValueError("A wide sparse matrix has too many columns for shap. Use the model's explain.")
    owners, place = chunks[0].owners, fitted.positive(positive)
    values = class_scores(np.concatenate([chunk.values for chunk in chunks], axis=1), fitted, positive).swapaxes(0, 1)
    base = np.tile(class_scores(chunks[0].base, fitted, positive), (table.n_rows, 1))
    is_number = [not isinstance(each, str) and len(each) == 1 and each[0] not in fitted.schema.types for each in owners]
    data = np.empty(values.shape[:2], float if all(is_number) else object)
    for column, owner in enumerate(owners):
        data[:, column] = table.numbers(tuple(owner))[:, 0] if is_number[column] else _cell_texts(table, owner)
    classes = slice(None) if place is None else place
    return {
        "values": values[..., classes],
        "base_values": base[..., classes],
        "data": data,
        "feature_names": [owner_label(owner, fitted) for owner in owners],
        "output_names": list(map(str, fitted.tallies.classes.tolist())) if place is None else None,
    }


def list_items(found: ShapleyValues, *, is_short: bool, with_words: bool) -> Items:
    """List each row's intercept and then its Shapley values, row after row.

    With `is_short`, numbers are spelled with few digits. `with_words` lists a text's words in place of the text.
    """
    fitted, table, n_rows = found.fitted, found.table, found.table.n_rows
    listed = [sparse_items(fitted, table, table.columns, each.rows, each.items, each.evidence) for each in found.cells]
    evidence = np.concatenate([np.broadcast_to(found.base, (1, *found.values.shape[1:])), found.values])
    owners: list[Owner] = [INTERCEPT, *found.owners]
    if with_words and found.words:
        for owner, rows, words, of_words in found.words:
            assert owner is not None
            np.subtract.at(evidence[owners.index(owner)], rows, of_words)
            terms = pl.repeat(owner_label(owner, fitted), len(rows), eager=True)
            listed.append(Items(rows, terms, words, of_words))
        of_texts = np.array([is_text(owner, fitted) for owner in owners])
        # What a text's words leave of its value goes to the intercept.
        evidence[0] += evidence[of_texts].sum(axis=0)
        evidence, owners = evidence[~of_texts], list(compress(owners, ~of_texts))

    places = np.tile(np.arange(len(owners)), n_rows)
    rows = np.arange(n_rows).repeat(len(owners))
    terms = pl.Series([owner_label(owner, fitted) for owner in owners]).gather(places)
    texts = pl.concat([_cell_texts(table, owner, is_short=is_short) for owner in owners])
    by_row = evidence.swapaxes(0, 1).reshape(-1, evidence.shape[2])
    dense = Items(rows, terms, texts.gather(places * n_rows + rows), by_row)
    return _merge_items(dense, listed) if listed else dense


def is_text(owner: Owner, fitted: Fitted) -> bool:
    """Say whether an owner is a column of text, and not one of categories whose words are read as well."""
    return not isinstance(owner, str) and owner[0] in fitted.schema.texts


def _merge_items(dense: Items, listed: list[Items]) -> Items:
    """Merge the listed items into the dense ones, in order of rows. An item that several terms list is summed."""
    rows, terms, values, evidence = zip(*listed, strict=True)
    keys = pl.DataFrame({"row": np.concatenate(rows), "term": pl.concat(terms), "value": pl.concat(values)})
    firsts = keys.with_row_index().select(pl.col("index").first().over("row", "term", "value")).to_series().to_numpy()
    sums = np.zeros((len(firsts), dense.evidence.shape[1]))
    np.add.at(sums, firsts, np.concatenate(evidence))
    kept = np.unique(firsts)
    every_row = np.concatenate([dense.rows, np.concatenate(rows)[kept]])
    order = np.argsort(every_row, kind="stable")
    return Items(
        every_row[order],
        pl.concat([dense.terms, keys["term"].gather(kept)]).gather(order),
        pl.concat([dense.values, keys["value"].gather(kept)]).gather(order),
        np.concatenate([dense.evidence, sums[kept]])[order],
    )


def _cell_texts(table: Table, owner: Owner, *, is_short: bool = False) -> pl.Series:
    """Spell the cells of an owner's column. An owner that is not a single column gets nulls."""
    if isinstance(owner, str) or len(owner) > 1:
        return pl.repeat(None, table.n_rows, dtype=pl.String, eager=True)
    if not isinstance(column := table.column(owner[0]), Cells) and column.dtype.kind == "f":
        return _number_texts(column, is_short=is_short)
    cells, spell = as_cells(column), short_text if is_short else to_text
    texts = pl.Series([escape_surrogates(spell(value)) for value in cells.values], dtype=pl.String)
    return texts if cells.codes is None else texts.gather(cells.codes)


def _number_texts(numbers: Array, *, is_short: bool) -> pl.Series:
    """Spell a column of floats all at once, which is faster than by distinct value when most cells differ."""
    x = pl.col("x")
    if is_short:
        x = pl.when(x.abs() >= _LARGE).then(x.round(2)).otherwise(x.round_sig_figs(_DIGITS))
    frame = pl.DataFrame({"x": pl.Series(numbers, nan_to_null=True)})
    return frame.select(x.cast(pl.String).str.strip_suffix(".0")).to_series()


def short_text(value: Any) -> str | None:
    """Spell a cell, with a fraction rounded to six digits, or to two decimals if it is large."""
    if isinstance(value, float | np.floating) and np.isfinite(value) and value % 1:
        value = round(float(value), 2) if abs(float(value)) >= _LARGE else float(f"{value:.{_DIGITS}g}")
    return to_text(value)


def bars(fitted: Fitted, row: Table, contrast: Contrast, top: int, by: str = "column") -> list[Bar]:
    """Return one row's `top` strongest terms and then the rest together, in log-odds of one class against another."""
    if check_choice("by", by, ("column", "term")) == "column":
        _, terms, values, evidence = list_items(ShapleyValues(fitted, row), is_short=True, with_words=True)
        scores = class_scores(evidence, fitted)
    else:
        frame, n_classes = explain(fitted, row), len(fitted.tallies.classes)
        terms, values = frame["term"][::n_classes], frame["value"][::n_classes]
        scores = frame["score"].to_numpy().reshape(-1, n_classes)
    odds = scores[:, contrast.favoured] - scores[:, contrast.rival]
    order = np.argsort(-np.abs(odds), kind="stable")
    found = list(map(Bar, terms.gather(order), values.gather(order), odds[order].tolist(), strict=True))
    if len(found) <= top + 1:
        return found
    return [*found[:top], Bar(f"({len(found) - top:,} others)", None, float(odds[order[top:]].sum()))]


def longest_bar(found: list[Bar]) -> float:
    """Return the size of the longest bar but the intercept's, which with a rare class would dwarf the others."""
    return max((abs(bar.log_odds) for bar in found if bar.term != INTERCEPT), default=0) or 1
