"""The streams of other libraries: polars and DuckDB queries, Arrow readers, cursors and iterators of frames."""

import os
import pickle
import re
import tempfile
import threading
from collections.abc import Iterable, Iterator, Mapping
from time import perf_counter
from typing import Any, Self, cast

import polars as pl

from tallybayes.schema.formats import CellFormat
from tallybayes.schema.schema import FileLook
from tallybayes.sources.labelled import LabelledSource
from tallybayes.sources.source import Purpose
from tallybayes.sources.streams import NAME_THE_COLUMNS, Repeatable, Stream
from tallybayes.tables.labels import column_name
from tallybayes.tables.libraries import intervals_to_seconds
from tallybayes.tables.table import Name

_BATCH_CELLS = 2**21
_SPOOL_BYTES = 2**25  # held in memory, before a spool moves to a temporary file
_TRIAL_CHUNK_SIZES = (509, 61, 7, 2, 1, 1, 1)  # rows. Threads race over many small chunks, which mixes their order
_QUICK = 0.02  # seconds. A query that takes longer is not run again in smaller chunks
# The clauses of SQL that set or lose an order. Quoted text is passed over, and so is the ORDER BY inside a window.
_STEPS = re.compile(
    r"""(?is)'[^']*'|"[^"]*"|--[^\n]*|IS (?:NOT )?DISTINCT|\b(ORDER\s+BY|OVER\b\s*(?:\((?:[^()]|\([^()]*\))*\))?|"""
    r"(?:JOIN|DISTINCT|GROUP\s+BY|UNION(?!\s+ALL)|EXCEPT|INTERSECT|PIVOT)\b)"
)
_CHUNK_SIZE_LOCK = threading.Lock()  # polars has one such setting for the whole process


class FileFrame(pl.LazyFrame):
    """What `read_table` returns: a LazyFrame that knows how its file was written. One made from it does not."""

    formats: Mapping[Name, CellFormat] | None = None
    look = FileLook()

    @classmethod
    def of(cls, query: pl.LazyFrame, formats: Mapping[Name, CellFormat], look: FileLook) -> Self:
        frame = cast(Self, query.clone())
        frame.__class__ = cls
        frame.formats, frame.look = formats, look
        return frame


class PolarsQuery(Stream):
    """A polars LazyFrame."""

    def __init__(self, query: pl.LazyFrame) -> None:
        self.query, self._is_file = query, False
        if isinstance(query, FileFrame) and query.formats is not None:
            self.formats, self.look, self._is_file = query.formats, query.look, True

    def read(self) -> Iterator[pl.DataFrame]:
        return _lazy_batches(self.query)

    def reruns(self) -> Iterator[Iterable[pl.DataFrame]]:
        """Run the query in ever smaller chunks, and on polars' other engine, for as long as that is quick."""
        for chunk_size in () if self._is_file else _TRIAL_CHUNK_SIZES:
            start = perf_counter()
            yield _in_chunks(self.query, chunk_size)
            seconds = perf_counter() - start
            if chunk_size == _TRIAL_CHUNK_SIZES[0] and seconds < 10 * _QUICK:
                yield [self.query.collect(engine="in-memory")]
            if seconds > _QUICK:
                return

    def with_labels(self, purpose: Purpose) -> LabelledSource:
        """Read lazy labels and weights as columns of the same query, so that one run gives them with their rows."""
        given = {"y": purpose.y, "sample_weight": purpose.sample_weight}
        if not (queries := {name: query for name, query in given.items() if isinstance(query, pl.LazyFrame)}):
            return super().with_labels(purpose)
        taken, columns = set(self.query.collect_schema()), []
        for argument, query in queries.items():
            name = _only_column(query.collect_schema().names(), argument)
            given[argument] = f"\0{argument}" if name in taken or not column_name(name) else name
            taken.add(given[argument])
            columns.append(query.select(pl.first().alias(given[argument])))
        whole = PolarsQuery(pl.concat([self.query, *columns], how="horizontal"))
        whole.formats, whole.look = self.formats, self.look
        rows = Repeatable(whole, NAME_THE_COLUMNS, partners=[given[argument] for argument in queries])
        return rows.with_labels(purpose._replace(**given))


def _lazy_batches(query: pl.LazyFrame) -> Iterator[pl.DataFrame]:
    """Run a query in flat memory. The first batch is empty, so that one without rows still has columns."""
    schema = query.collect_schema()
    yield pl.DataFrame(schema=schema)
    yield from query.collect_batches(chunk_size=max(_BATCH_CELLS // len(schema), 1024))


def _in_chunks(query: pl.LazyFrame, size: int) -> Iterator[pl.DataFrame]:
    """Run a query with so many rows in each of the chunks that polars' threads share out."""
    with _CHUNK_SIZE_LOCK:
        usual = os.environ.get("POLARS_IDEAL_MORSEL_SIZE")
        pl.Config.set_streaming_chunk_size(size)
        try:
            yield from _lazy_batches(query)
        finally:
            pl.Config.set_streaming_chunk_size(int(usual) if usual else None)


def read_arrow_stream(stream: Any) -> Iterator[pl.DataFrame]:
    """Yield the batches of any object that has Arrow's stream interface."""
    return _lazy_batches(pl.scan_arrow_c_stream(stream))


def read_cursor(cursor: Any) -> Iterator[pl.DataFrame]:
    """Yield the rows that are left in a database cursor (PEP 249)."""
    if cursor.description is None:
        raise ValueError("X is a cursor that has no result. Execute a query on it first.")
    names = [column[0] for column in cursor.description]
    yield pl.DataFrame(schema=names)
    while rows := cursor.fetchmany(max(_BATCH_CELLS // 8 // len(names), 1024)):
        cells = [tuple(row.values() if isinstance(row, Mapping) else row) for row in rows]
        yield pl.DataFrame(cells, names, orient="row", strict=False, infer_schema_length=None)


class DuckDbQuery(Stream):
    """A DuckDB relation."""

    def __init__(self, relation: Any) -> None:
        self.relation = intervals_to_seconds(relation)

    def read(self) -> Iterator[pl.DataFrame]:
        return read_arrow_stream(self.relation)

    @property
    def is_unordered(self) -> bool:  # type: ignore[override]
        """Whether the SQL, or that of a view which it names, ends with a step that promises no order.

        Reruns may not show that: DuckDB drops a window that no column needs, and threads often finish in one order.
        """
        catalogue = "(SELECT list([view_name, sql]) FROM duckdb_views() WHERE NOT internal)"
        views = dict(self.relation.limit(0).aggregate(f"{catalogue}, count(*)").fetchall()[0][0] or ())
        texts = [self.relation.sql_query()]
        for sql in texts:
            steps = _STEPS.findall(sql)
            if (last := next(filter(None, reversed(steps)), "").upper()) and not last.startswith("ORDER"):
                return True
            named = [name for name in views if not last and re.search(rf"(?i)\b{re.escape(name)}\b", sql)]
            texts += map(views.pop, named)
        return False

    def reruns(self) -> Iterator[Iterable[pl.DataFrame]]:
        """Run the query again, and then column by column for as long as that is quick.

        A filter that keeps every row makes its column's table look small, so that the two sides of a join swap.
        """
        start = perf_counter()
        yield read_arrow_stream(self.relation)
        for place in range(len(self.relation.columns)):
            yield read_arrow_stream(self.relation.project(f"#{place + 1}").filter("hash(#1)::text <> ''"))
            if perf_counter() - start > 10 * _QUICK:
                return


class OneShot(Stream):
    """Batches that can be read only once. Where they are needed again, they are spooled to a file without a name."""

    def __init__(self, batches: Iterable[Any], *, is_read_again: bool) -> None:
        self._unread, self._is_read_again = iter(batches), is_read_again
        self._spool, self._n_spooled = tempfile.SpooledTemporaryFile(_SPOOL_BYTES), 0  # noqa: SIM115

    def __del__(self) -> None:
        self._spool.close()

    def read(self) -> Iterator[Any]:
        self._spool.seek(0)
        for _ in range(self._n_spooled):
            yield pickle.load(self._spool)
        for batch in self._unread:
            if self._is_read_again:
                pickle.dump(batch, self._spool)
                self._n_spooled += 1
            yield batch


def collect_column(stream: Stream, argument: str) -> pl.Series:
    """Return the one column of a query that holds labels or weights, in an order that its other runs share."""
    frame = Repeatable(stream, NAME_THE_COLUMNS).collect()
    return frame.get_column(_only_column(frame.columns, argument))


def _only_column(names: list[str], argument: str) -> str:
    """Return the one name among a query's columns, or refuse the `argument` that has several."""
    if len(names) != 1:
        raise ValueError(f"{argument} must be one column, but it has {len(names)}.")
    return names[0]
