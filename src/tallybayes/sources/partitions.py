"""Dask collections. Rows stay on the workers: only a bounded sample and the tallies travel."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from tallybayes.arrays import Array
from tallybayes.tables.frame_adapters import as_table
from tallybayes.tables.labelled import Labelled
from tallybayes.tables.labels import has_weight
from tallybayes.tables.libraries import is_dask
from tallybayes.tables.sampling import is_sampled, planning_rows


def add_in_a_tree(parts: list[Any], add: Callable[[Any, Any], Any]) -> Any:
    from dask import delayed

    while len(parts) > 1:
        parts = [delayed(add)(*parts[i : i + 2]) if i + 1 < len(parts) else parts[i] for i in range(0, len(parts), 2)]
    return parts[0]


def _by_rows(collection: Any) -> Any:
    return collection.rechunk({1: -1}) if hasattr(collection, "chunks") and collection.ndim == 2 else collection


def _partitions(collection: Any) -> list[Any]:
    return list(np.ravel(collection.to_delayed())) if hasattr(collection, "chunks") else collection.to_delayed()


def _together(*parts: Any) -> tuple[Any, ...]:
    return parts


def _shuffles(collection: Any) -> set[str]:
    """The shuffles that lead to a collection and whose order of rows depends on timing. Each has a barrier task."""
    graph = (collection if hasattr(collection, "chunks") else collection.optimize()).__dask_graph__()
    return {key for key in graph if isinstance(key, str) and key.startswith(("barrier-", "shuffle-barrier-"))}


def _beside(X: Any, values: Any, argument: str) -> Any:
    """Labels or weights with the partitions of X, unless they are None or a column's name."""
    if values is None or isinstance(values, str):
        return values
    if hasattr(X, "chunks") and not np.isnan(X.shape[0]):
        import dask.array

        values = dask.array.asarray(values)
        if values.shape != X.shape[:1]:
            raise ValueError(f"X has {X.shape[0]} rows, but {argument} has shape {values.shape}.")
        values = values.rechunk(X.chunks[:1])
    if not is_dask(values) or values.npartitions != X.npartitions:
        raise ValueError(f"{argument} must be a Dask collection with the partitions of X, or the name of a column.")
    return values


def _in_one_graph(X: Any, y: Any, weights: Any) -> list[Any]:
    """A task for each partition, which gives (X, y, weights).

    Optimised apart, the three would each get a shuffle of their own, and rows would meet the wrong labels.
    """
    from dask import delayed

    collections = [values for values in (X, y, weights) if is_dask(values)]
    if not any(hasattr(collection, "chunks") for collection in collections):
        options = {"align_dataframes": False, "enforce_metadata": False, "transform_divisions": False}
        return X.map_partitions(_together, y, weights, meta=X._meta, **options).to_delayed()
    if any(_shuffles(other) != _shuffles(X) for other in collections[1:]):
        raise ValueError(
            "X and y were shuffled apart, so their rows may not match. Pass the Dask frame and its column, "
            "not arrays made from them."
        )
    parts = [_partitions(values) if is_dask(values) else [values] * X.npartitions for values in (X, y, weights)]
    if len(set(map(len, parts))) > 1:
        raise ValueError("X and y have different partitions. Pass both as Dask frames, or both as Dask arrays.")
    return [delayed(_together)(*part) for part in zip(*parts, strict=True)]


class Partitioned:
    """`y` and `sample_weight` each name a column, or are collections with the same partitions as X."""

    is_remote = True

    def __init__(self, X: Any, y: Any, sample_weight: Any, n_jobs: int | None) -> None:
        X = _by_rows(X)
        self.n_jobs = n_jobs
        self.n_columns = X.shape[1] if X.ndim == 2 else 1
        self.parts = _in_one_graph(X, _beside(X, y, "y"), _beside(X, sample_weight, "sample_weight"))

    def for_planning(self, *, needs_rows: bool) -> Labelled:
        """The rows that a local fit would sample; or only a few, if the plan needs just the columns."""
        from dask import compute, delayed

        sizes = compute(*(delayed(_n_rows)(part) for part in self.parts))
        size = planning_rows(self.n_columns) if needs_rows else 256
        starts, n_rows = np.cumsum([0, *sizes]), sum(sizes)
        if not n_rows:
            raise ValueError("X has no rows to learn from.")
        tasks = (
            delayed(_sample)(part, start, size, n_rows)
            for part, start, part_size in zip(self.parts, starts, sizes, strict=False)
            if part_size
        )
        X, y, weights = map(_stacked, zip(*compute(*tasks), strict=True))
        sample = Labelled.of(_as_table(X), y, weights, self.n_jobs)
        sample.is_whole = n_rows <= size
        return sample

    def collected(self) -> Labelled:
        raise ValueError("This model needs all its rows at once, so it cannot fit on Dask. Call X.compute() first.")

    def total[Result](
        self, work: Callable[[Labelled], Result], add: Callable[[Result, Result], Result]
    ) -> Result | None:
        from dask import delayed

        task = delayed(partial(_on_partition, work, self.n_jobs), name="tally", pure=False)
        return add_in_a_tree([task(part) for part in self.parts], partial(add_present, add)).compute()


def _as_table(X: Any) -> Any:
    return as_table(X, takes_documents=X.ndim == 1 and X.dtype.kind in "OUT")


def _n_rows(part: Any) -> int:
    return part[0].shape[0]


def _sample(part: Any, start: int, size: int, n_rows: int) -> list[Any]:
    X = part[0]
    keep = is_sampled(np.arange(start, start + X.shape[0]), size, n_rows)
    if hasattr(X, "notna") and X.ndim == 2:  # a column's first value, if the sample would find it empty
        known = X.notna().to_numpy()
        keep[known.argmax(axis=0)[known.any(axis=0) & ~known[keep].any(axis=0)]] = True
    return [values if isinstance(values, str | None) else values[keep] for values in part]


def _stacked(parts: tuple[Any, ...]) -> Any:
    first = parts[0]
    if first is None or isinstance(first, str):
        return first
    if hasattr(first, "iloc"):
        import pandas

        return pandas.concat(parts)
    if hasattr(first, "tocsr"):
        from scipy import sparse

        return sparse.vstack(parts)
    return np.concatenate(parts)


def _on_partition[Result](work: Callable[[Labelled], Result], n_jobs: int | None, part: Any) -> Result | None:
    X, y, weights = part
    if not has_weight(X, weights):
        return None
    return work(Labelled.of(_as_table(X), y, weights, n_jobs or 1))


def add_present[Result](
    add: Callable[[Result, Result], Result], left: Result | None, right: Result | None
) -> Result | None:
    return right if left is None else left if right is None else add(left, right)


def map_rows(predict: Callable[[Any], Array], X: Any, outcomes: Array, *, gives_labels: bool) -> Any:
    """A lazy collection of the same kind as X: one of the `outcomes` for each row, or a number for each of them."""
    X, dtype = _by_rows(X), outcomes.dtype if gives_labels else np.dtype(float)
    if hasattr(X, "chunks"):
        if gives_labels:
            return X.map_blocks(predict, drop_axis=list(range(1, X.ndim)), meta=np.empty(0, dtype))
        shape = {"chunks": (X.chunks[0], len(outcomes)), "new_axis": [1] if X.ndim == 1 else None}
        return X.map_blocks(predict, meta=np.empty((0, 0)), **shape)
    labelled = partial(_with_index, predict, None if gives_labels else outcomes.tolist())
    return X.map_partitions(labelled, meta=labelled(X._meta))


def _with_index(predict: Callable[[Any], Array], columns: list[Any] | None, part: Any) -> Any:
    import pandas

    if columns is None:
        return pandas.Series(predict(part), part.index, name="prediction")
    return pandas.DataFrame(predict(part), part.index, columns)
