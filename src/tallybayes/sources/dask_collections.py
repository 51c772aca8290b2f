"""Dask collections. Rows stay on the workers: only a bounded sample and the tallies travel."""

import math
import random
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd
from dask import compute, delayed

from tallybayes.base.arrays import Array
from tallybayes.sources.raw import Paired, RawSource
from tallybayes.sources.source import Place, Purpose, Source
from tallybayes.tables.labelled import is_sampled, planning_rows
from tallybayes.tables.labels import is_per_row
from tallybayes.tables.libraries import is_dask
from tallybayes.tables.table import Table

_FEW_ROWS = 256  # for a plan that needs only the columns
_ORDERS_TO_TRY = 5000


class Collection(RawSource):
    """A Dask frame, series or array. Each partition is a batch."""

    place: Place = "cluster"

    def __init__(self, X: Any) -> None:
        self.X = X.rechunk({1: -1}) if _is_array(X) and X.ndim == 2 else X

    def batches(self) -> Iterator[Any]:
        return (part.compute() for part in _partitions(self.X))

    def sample(self, *, needs_rows: bool = True) -> Any:
        return self.pair_with(None, None).sample(needs_rows=needs_rows).X

    def collect(self) -> Any:
        return self.X.compute()

    def pair_with(self, y: Any, sample_weight: Any) -> Source[Paired]:
        X = self.X
        return _PairedPartitions(X, _partition_like(X, y, "y"), _partition_like(X, sample_weight, "sample_weight"))

    def answers(self, purpose: Purpose, answer: Callable[[Table], Array], outcomes: Array, *, picks: bool) -> Any:
        """Return a lazy collection of the same kind, with the answers."""
        assert purpose.schema is not None
        X, work = self.X, partial(_answer_partition, purpose.schema.table_of, answer)
        if not _is_array(X):
            indexed = partial(_with_index, work, None if picks else outcomes.tolist())
            return X.map_partitions(indexed, meta=indexed(X._meta))
        if picks:
            return X.map_blocks(work, drop_axis=list(range(1, X.ndim)), meta=np.empty(0, outcomes.dtype))
        shape = {"chunks": (X.chunks[0], len(outcomes)), "new_axis": [1] if X.ndim == 1 else None}
        return X.map_blocks(work, meta=np.empty((0, 0)), **shape)


def _answer_partition(table_of: Callable[[Any], Table], answer: Callable[[Table], Array], part: Any) -> Array:
    """View a partition as a table, and return its rows' answers."""
    return answer(table_of(part))


def _with_index(answer: Callable[[Any], Array], columns: list[Any] | None, part: Any) -> Any:
    """Return a partition's answers under its own index: a series, or a frame that has these `columns`."""
    if columns is None:
        return pd.Series(answer(part), part.index, name="prediction")
    return pd.DataFrame(answer(part), part.index, columns)


def _is_array(collection: Any) -> bool:
    return hasattr(type(collection), "chunks")


def _partitions(collection: Any) -> list[Any]:
    """List a task for each partition of a collection."""
    return list(np.ravel(collection.to_delayed())) if _is_array(collection) else collection.to_delayed()


def _partition_like(X: Any, values: Any, argument: str) -> Any:
    """Give labels or weights the partitions of X, unless they are None or a column's name."""
    if not is_per_row(values):
        return values
    if _is_array(X) and not np.isnan(X.shape[0]):
        import dask.array

        values = dask.array.asarray(values)
        if values.shape != X.shape[:1]:
            raise ValueError(f"X has {X.shape[0]} rows, but {argument} has shape {values.shape}.")
        values = values.rechunk(X.chunks[:1])
    if not is_dask(values) or values.npartitions != X.npartitions:
        raise ValueError(f"{argument} must be a Dask collection with the partitions of X, or the name of a column.")
    return values


class _PairedPartitions(Source[Paired]):
    """The partitions of X, each with its labels and weights.

    Frames go into one graph, which Dask optimises as a whole, so they share any shuffle. An array has been optimised
    on its own, so each pass checks that it pairs the rows as the first pass did.
    """

    place: Place = "cluster"

    def __init__(self, X: Any, y: Any, weights: Any) -> None:
        self._sample_size = planning_rows(X.shape[1] if X.ndim == 2 else 1)
        collections = [values for values in (X, y, weights) if is_dask(values)]
        if not any(map(_is_array, collections)):
            options = {"align_dataframes": False, "enforce_metadata": False, "transform_divisions": False}
            self._parts = X.map_partitions(Paired, y, weights, meta=X._meta, **options).to_delayed()
            return
        parts = [_partitions(values) if is_dask(values) else [values] * X.npartitions for values in (X, y, weights)]
        if len(set(map(len, parts))) > 1:
            raise ValueError("X and y have different partitions. Pass both as Dask frames, or both as Dask arrays.")
        self._parts = [delayed(Paired)(*part) for part in zip(*parts, strict=True)]
        if len(collections) > 1 and len(self._parts) > 1:
            self._parts, self._sizes = _add_pairing_checks(self._parts)

    @cached_property
    def _sizes(self) -> Sequence[int]:
        """The number of rows in each partition."""
        return compute(*map(delayed(_count_rows), self._parts))

    def batches(self) -> Iterator[Paired]:
        return (part.compute() for part in self._parts)

    @property
    def fits_in_sample(self) -> bool:
        return sum(self._sizes) <= self._sample_size

    def sample(self, *, needs_rows: bool = True) -> Paired:
        """Gather the rows that a local fit would sample."""
        *starts, n_rows = np.cumsum([0, *self._sizes])
        size = self._sample_size if needs_rows else _FEW_ROWS
        task = delayed(partial(_sample_partition, size=size, n_rows=n_rows), name="sample", pure=False)
        return _stack(compute(*map(task, self._parts, starts, strict=True)))

    def collect(self) -> Paired:
        return _stack(compute(*self._parts))

    def total[Result](self, work: Callable[[Paired], Result], add: Callable[[Result, Result], Result]) -> Result:
        return add_in_a_tree(list(map(delayed(work, name="tally", pure=False), self._parts)), add).compute()


def add_in_a_tree(parts: list[Any], add: Callable[[Any, Any], Any]) -> Any:
    """Return a task that adds the results of some others pair by pair, so that no worker holds them all."""
    while len(parts) > 1:
        parts = [delayed(add)(*parts[i : i + 2]) if i + 1 < len(parts) else parts[i] for i in range(0, len(parts), 2)]
    return parts[0]


def _add_pairing_checks(parts: list[Any]) -> tuple[list[Any], Sequence[int]]:
    """Return tasks for these partitions that fail unless they pair the rows as a first pass did, and their sizes.

    A shuffle's rows follow the order of its tasks, so trial passes start those in random orders. Few partitions have
    few orders, and need more passes.
    """
    in_random_order = [(None, _shuffle_tasks, _shuffle_tasks, None, None)]  # before a run, and before each task
    tasks = ([delayed(measure)(part) for part in parts] for measure in (_count_rows, _digest))
    sizes, digests = compute(*tasks, callbacks=in_random_order)
    parts = list(map(delayed(_check_pairs), parts, digests, strict=True))
    for _ in range(int(math.log(_ORDERS_TO_TRY) / math.lgamma(len(parts) + 1))):
        compute(*map(delayed(_count_rows), parts), callbacks=in_random_order)
    return parts, sizes


def _shuffle_tasks(*arguments: Any) -> None:
    """Shuffle the tasks that are ready, in the state that a local scheduler passes last to its callbacks."""
    random.shuffle(arguments[-1]["ready"])


def _count_rows(part: Paired) -> int:
    return part.X.shape[0]


def _digest(part: Paired) -> int:
    """Sum the products of the hashes of each row, its label and its weight. The order of the rows changes nothing."""
    hashes = []
    for values in filter(is_per_row, part):
        if values.ndim == 2 and not isinstance(values, pd.DataFrame) and values.dtype.kind in "biuf":
            factors = np.random.default_rng(0).random(values.shape[1])  # one number for each row is quicker to hash
            sums = values @ factors
            values = (np.nan_to_num(values) @ factors if np.isnan(sums).any() else sums).astype(np.float32)
        hashes.append(pd.util.hash_pandas_object(pd.DataFrame(values), index=False).to_numpy() | np.uint64(1))
    return int(np.prod(hashes, axis=0).sum()) if len(set(map(len, hashes))) == 1 else 0


def _check_pairs(part: Paired, digest: int) -> Paired:
    """Return a partition, unless it pairs its rows and labels otherwise than when its `digest` was taken."""
    if _digest(part) != digest:
        raise ValueError(
            "X and y were shuffled apart, so their rows may not match. Pass the Dask frame and its column, "
            "not arrays made from them."
        )
    return part


def _sample_partition(part: Paired, start: int, size: int, n_rows: int) -> Paired:
    """Return a partition's share of a sample of `size` from `n_rows`. Its first row is at `start` among them."""
    X = part.X
    keep = is_sampled(np.arange(start, start + X.shape[0]), size, n_rows)
    if isinstance(X, pd.DataFrame) and len(X):  # a column's first value, if the sample would find it empty
        known = X.notna().to_numpy()
        keep[known.argmax(axis=0)[known.any(axis=0) & ~known[keep].any(axis=0)]] = True
    return Paired(*(values[keep] if is_per_row(values) else values for values in part))


def _stack(parts: Sequence[Paired]) -> Paired:
    """Put partitions one after another. Empty ones are left out, as their columns may have other types."""
    return Paired(*map(_concatenate, zip(*[part for part in parts if _count_rows(part)] or parts[:1], strict=True)))


def _concatenate(parts: Sequence[Any]) -> Any:
    """Join frames, arrays or sparse matrices. A column's name or None is the same in every part, and stays."""
    if not is_per_row(parts[0]):
        return parts[0]
    if isinstance(parts[0], pd.DataFrame | pd.Series):
        return pd.concat(parts)
    from scipy import sparse

    return sparse.vstack(parts) if sparse.issparse(parts[0]) else np.concatenate(parts)
