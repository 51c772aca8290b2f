"""Rows that this process reads batch by batch, in flat memory: queries, readers, cursors and iterators."""

import os
import pickle
import tempfile
import threading
from abc import abstractmethod
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from functools import cached_property, partial
from time import perf_counter
from typing import Any, Self

import numpy as np
import polars as pl
import polars.selectors as cs

from tallybayes.schema.formats import CellFormat
from tallybayes.schema.schema import Look
from tallybayes.sources.labelled import LabelledSource
from tallybayes.sources.raw import Paired, RawSource
from tallybayes.sources.source import InMemory, Mapped, Purpose, Source
from tallybayes.tables.labels import check_weights, column_name, encode_labels, is_apart, read_labels
from tallybayes.tables.libraries import native, with_seconds_for_intervals
from tallybayes.tables.sampler import Sampler
from tallybayes.tables.table import Name

_BATCH_CELLS = 2**21
_SPOOL_BYTES = 2**25  # held in memory, before a spool moves to a temporary file
_POSITION = "\0position"
_QUICK = 0.02  # seconds. A query that takes longer is not run again in smaller chunks
_CHUNK_SIZE_LOCK = threading.Lock()  # polars has one such setting for the whole process


class Stream(RawSource):
    """A source that need only say how to `read` its rows. It is read once for a sample, and again for each pass."""

    @abstractmethod
    def read(self) -> Iterable[Any]:
        """Yield all the rows from the start, as frames of any library or as lists of dicts."""

    def reruns(self) -> Iterator[Iterable[pl.DataFrame]]:
        """Run a query again in ways that would change its order of rows, if it promises none."""
        return iter(())

    def batches(self) -> Iterator[pl.DataFrame]:
        batch = None
        for batch in self.read():
            is_polars = isinstance(batch, pl.DataFrame)
            yield batch if is_polars else pl.DataFrame(native(batch), strict=False, infer_schema_length=None)
        if batch is None:
            raise ValueError("X gave no batch of rows. If it is an iterator, it may have been used up.")

    @cached_property
    def sampler(self) -> Sampler:
        sampler = Sampler()
        for batch in self.batches():
            sampler.add(batch)
        return sampler

    def sample(self, *, needs_rows: bool = True) -> pl.DataFrame:
        return self.sampler.sample

    def collected(self) -> pl.DataFrame:
        return pl.concat(self.batches(), how="diagonal_relaxed")

    @property
    def fits_in_sample(self) -> bool:
        return self.sampler.is_whole

    def in_order(self) -> RawSource:
        return _Repeatable(self, "Use tallybayes.predict(model, X, keep=...), which keeps each row beside its answer")

    def paired(self, y: Any, sample_weight: Any) -> Source[Paired]:
        if not (is_apart(y) or is_apart(sample_weight)):
            return super().paired(y, sample_weight)
        rows = _Repeatable(self, _NAME_THE_COLUMNS, is_numbered=True)
        if is_apart(y):
            classes, labels = encode_labels(read_labels(y, "y"))
            if len(y := classes[labels]) != rows.sampler.n_rows:
                raise ValueError(f"X has {rows.sampler.n_rows} rows, but y has {len(y)} labels.")
        if is_apart(sample_weight):
            sample_weight = check_weights(sample_weight, rows.sampler.n_rows)
        return Mapped(rows, partial(_pair_by_position, y, sample_weight))

    def labelled(self, purpose: Purpose) -> LabelledSource:
        source = super().labelled(purpose)
        if purpose.learns and source.rows.fits_in_sample:  # then one run serves every pass
            source.rows, source.place = InMemory(source.rows.sample()), "memory"
        return source


def _pair_by_position(y: Any, sample_weight: Any, batch: pl.DataFrame) -> Paired:
    positions = batch.get_column(_POSITION).to_numpy()
    return Paired(batch.drop(_POSITION), *(each[positions] if is_apart(each) else each for each in (y, sample_weight)))


class FileFrame(pl.LazyFrame):
    """What `read_table` returns: a LazyFrame that knows how its file was written. One made from it does not."""

    formats: Mapping[Name, CellFormat] | None = None
    look = Look()

    @classmethod
    def of(cls, query: pl.LazyFrame, formats: Mapping[Name, CellFormat], look: Look) -> Self:
        frame = cls._from_pyldf(query._ldf)  # polars has no public way to make a subclass from a query
        assert isinstance(frame, cls)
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
        for chunk_size in () if self._is_file else (4096, 512, 64, 8, 2):
            start = perf_counter()
            yield _in_chunks(self.query, chunk_size)
            seconds = perf_counter() - start
            if chunk_size == 4096 and seconds < 10 * _QUICK:
                yield [self.query.collect(engine="in-memory")]
                yield _lazy_batches(self.query.select(pl.first()))
            if seconds > _QUICK:
                return

    def labelled(self, purpose: Purpose) -> LabelledSource:
        """Read lazy labels and weights as columns of the same query, so that one run gives them with their rows."""
        given = {"y": purpose.y, "sample_weight": purpose.sample_weight}
        if not (queries := {name: query for name, query in given.items() if isinstance(query, pl.LazyFrame)}):
            return super().labelled(purpose)
        taken, columns = set(self.query.collect_schema()), []
        for argument, query in queries.items():
            name = _only_column(query.collect_schema().names(), argument)
            given[argument] = f"\0{argument}" if name in taken or not column_name(name) else name
            taken.add(given[argument])
            columns.append(query.select(pl.first().alias(given[argument])))
        whole = PolarsQuery(pl.concat([self.query, *columns], how="horizontal"))
        whole.formats, whole.look = self.formats, self.look
        rows = _Repeatable(whole, _NAME_THE_COLUMNS, partners=[given[argument] for argument in queries])
        return rows.labelled(purpose._replace(**given))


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
        self.relation = with_seconds_for_intervals(relation)

    def read(self) -> Iterator[pl.DataFrame]:
        return read_arrow_stream(self.relation)

    def reruns(self) -> Iterator[Iterable[pl.DataFrame]]:
        yield self.read()
        yield read_arrow_stream(self.relation.project("#1"))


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


_NAME_THE_COLUMNS = "Keep y and sample_weight in X and pass their columns' names"


class _Repeatable(Stream):
    """A stream that is refused, at the end of a pass, unless every run of it gives each row the same partners.

    A row's `partners` are the columns of its label and weight, or else its position, which `is_numbered` adds to it.
    """

    def __init__(self, stream: Stream, remedy: str, partners: Iterable[str] = (), *, is_numbered: bool = False) -> None:
        self.stream, self.remedy, self.partners, self.is_numbered = stream, remedy, list(partners), is_numbered
        self.formats, self.look = stream.formats, stream.look
        self._first_digest: dict[str, int] | None = None

    def read(self) -> Iterator[pl.DataFrame]:
        digest = dict[str, int]()
        for batch in self._digested(self.stream.batches(), digest):
            yield batch if self.is_numbered else batch.drop(_POSITION)
        if self._first_digest is not None:
            self._check(digest)
            return
        self._first_digest = digest
        with suppress(pl.exceptions.PolarsError):  # a query that cannot run twice has no other order
            for batches in self.stream.reruns():
                digest = {}
                for _ in self._digested(batches, digest):
                    pass
                self._check(digest)

    def _digested(self, batches: Iterable[pl.DataFrame], digest: dict[str, int]) -> Iterator[pl.DataFrame]:
        """Number the rows. Add to each column's digest the sum of its cells' hashes times their partners'."""
        start = 0
        for batch in batches:
            numbered = batch.with_columns(pl.int_range(start, start + batch.height).alias(_POSITION))
            start += batch.height
            if batch.height and set(self.partners) <= set(batch.columns):
                # Sums that a query works out may differ in their last digits, which single precision drops.
                cells = numbered.drop(cs.object()).cast({cs.float(): pl.Float32, cs.categorical(): pl.String})
                partners = pl.DataFrame([cells.get_column(name) for name in self.partners or [_POSITION]])
                factors = partners.hash_rows().to_numpy() | np.uint64(1)
                for name, hashes in cells.drop(_POSITION).select(pl.all().hash()).to_dict().items():
                    digest[name] = (digest.get(name, 0) + int(hashes.to_numpy() @ factors)) % 2**64
            yield numbered

    def _check(self, digest: dict[str, int]) -> None:
        if not digest.items() <= (self._first_digest or {}).items():
            raise ValueError(
                "This query gives its rows in no promised order, as after a join, a union or a sort with ties, so they "
                f"cannot be matched by position. {self.remedy}, or collect the query first, or sort it by a unique key."
            )


def collect_column(stream: Stream, argument: str) -> pl.Series:
    """Return the one column of a query that holds labels or weights, in an order that its other runs share."""
    frame = _Repeatable(stream, _NAME_THE_COLUMNS).collected()
    return frame.get_column(_only_column(frame.columns, argument))


def _only_column(names: list[str], argument: str) -> str:
    if len(names) != 1:
        raise ValueError(f"{argument} must be one column, but it has {len(names)}.")
    return names[0]
