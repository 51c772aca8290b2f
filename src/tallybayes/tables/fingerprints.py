"""Numbers that stand for a row's cells, whatever its place in the table and the order of the columns."""

from collections.abc import Sequence

import numpy as np

from tallybayes.arrays import Array
from tallybayes.kernels.words import make_keys
from tallybayes.tables.cell import has_long_numbers, to_text
from tallybayes.tables.column import as_cells
from tallybayes.tables.table import Name, Names, Table, compact, raise_with_column
from tallybayes.tallies.vocabulary import Spans

_ODD = np.uint64(0x9E3779B97F4A7C15)


def fingerprints(table: Table, columns: Sequence[Name]) -> Array:
    """A 64-bit hash of each row. Sparse and dense rows agree, since a 0 adds nothing."""
    texts, numbers = _texts_and_numbers(table, columns)
    salts = _mixed(np.arange(1, len(columns) + 1, dtype=np.uint64)) | np.uint64(1)
    hashes = np.zeros(table.n_rows, np.uint64)
    for name, salt in zip(texts, salts[len(numbers) :], strict=True):
        hashes += _mixed(_text_hashes(table, name) * salt)
    for span in table.spans(1) if numbers else ():
        part = table.take(span) if span.start is not None else table
        block = part.block(numbers, summed=True)
        if block.pattern is None:
            hashes[span] += _mixed(_mixed(_bits(block.values)) * salts[: len(numbers)]).sum(axis=1)
        else:
            entries = block.to_scipy().tocoo()
            np.add.at(hashes[span], entries.row, _mixed(_mixed(_bits(entries.data)) * salts[entries.col]))
    return hashes


def unit_free_keys(table: Table, columns: Sequence[Name]) -> Array:
    """A number to sort the rows by, whose order stays when a column changes its unit."""
    texts, numbers = _texts_and_numbers(table, columns)
    factors = np.random.default_rng(0).uniform(1, 2, len(columns))
    keys = np.zeros(table.n_rows)
    for name, factor in zip(texts, factors[len(numbers) :], strict=True):
        keys += _text_hashes(table, name) * (factor / 2**64)
    if numbers:
        values = table.numbers(numbers).astype(np.float64) / 2  # so that no difference overflows
        with np.errstate(invalid="ignore"):
            values -= np.fmin.reduce(values)
            values /= np.maximum(np.fmax.reduce(values), 1e-300)
        values[np.isnan(values)] = -0.618
        keys += np.einsum("rc,c->r", values, factors[: len(numbers)])
    return keys


def _texts_and_numbers(table: Table, columns: Sequence[Name]) -> tuple[list[Name], Names]:
    """Whole numbers too long for a float go as text."""
    names = sorted(columns)
    numbers = compact([name for name in names if table.types.get(name) not in ("string", "empty")])
    if len(numbers) and has_long_numbers(table.take(slice(0, 64)).numbers(numbers)):
        numbers = compact([name for name in numbers if not has_long_numbers(table.numbers((name,)))])
    return sorted(set(names) - set(numbers)), numbers


def _text_hashes(table: Table, name: Name) -> Array:
    cells = as_cells(table.column(name))
    try:
        texts = (
            cells.values if set(map(type, cells.values)) == {str} else [to_text(cell) or "" for cell in cells.values]
        )
    except ValueError as error:
        raise_with_column(name, error)
    return cells.spread(_mixed(_mixed(make_keys(*Spans.of(texts))) * _ODD))


def _bits(values: Array) -> Array:
    """Of floats, with one form each for zero and NaN."""
    floats = values + np.float64(0)
    floats[np.isnan(floats)] = np.nan
    return floats.astype(np.float64, copy=False).view(np.uint64)


def _mixed(bits: Array) -> Array:
    product = (bits ^ (bits >> np.uint64(32))) * _ODD
    return product ^ (product >> np.uint64(29))
