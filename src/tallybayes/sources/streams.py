"""Rows that this process reads batch by batch, and the check that a query pairs them alike in every run."""

from abc import abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property, partial
from typing import Any, NoReturn

import numpy as np
import polars as pl
import polars.selectors as cs

from tallybayes.sources.labelled import LabelledSource
from tallybayes.sources.raw import Paired, RawSource
from tallybayes.sources.source import InMemory, Mapped, Purpose, Source
from tallybayes.tables.labels import check_weights, encode_labels, is_per_row, read_labels
from tallybayes.tables.libraries import to_readable
from tallybayes.tables.sampler import Sampler

_POSITION = "\0position"
_USE_PREDICT = "Use tallybayes.predict(model, X, keep=...), which keeps each row beside its answer"
NAME_THE_COLUMNS = "Keep y and sample_weight in X and pass their columns' names"


class Stream(RawSource):
    """A source that need only say how to `read` its rows. It is read once for a sample, and again for each pass."""

    is_unordered = False  # whether its rows are known to come in no promised order
    _empty: pl.DataFrame | None = None  # the sample's columns, without rows

    @abstractmethod
    def read(self) -> Iterable[Any]:
        """Yield all the rows from the start, as frames of any library or as lists of dicts."""

    def reruns(self) -> Iterator[Iterable[pl.DataFrame]]:
        """Run a query again in ways that would change its order of rows, if it promises none."""
        return iter(())

    def batches(self) -> Iterator[pl.DataFrame]:
        """Yield polars frames. Once the sample has shown the columns' common types, every batch gets those."""
        batch, zones = None, dict[str, pl.Datetime]()
        for rows in self.read():
            is_polars = isinstance(rows, pl.DataFrame)
            batch = rows if is_polars else pl.DataFrame(to_readable(rows), strict=False, infer_schema_length=None)
            zoned = batch.select(cs.datetime(time_zone="*")).schema  # these stay in the zone that they first came in
            batch = batch.cast({name: zones.setdefault(name, kind) for name, kind in zoned.items()})  # type: ignore[arg-type]
            yield batch if self._empty is None else pl.concat([self._empty, batch], how="diagonal_relaxed")
        if batch is None:
            raise ValueError("X gave no batch of rows. If it is an iterator, it may have been used up.")

    @cached_property
    def sampler(self) -> Sampler:
        sampler = Sampler()
        for batch in self.batches():
            sampler.add(batch)
        self._empty = sampler.sample.clear()
        return sampler

    def sample(self, *, needs_rows: bool = True) -> pl.DataFrame:
        return self.sampler.sample

    def collect(self) -> pl.DataFrame:
        return pl.concat(self.batches(), how="diagonal_relaxed")

    @property
    def fits_in_sample(self) -> bool:
        return self.sampler.is_whole

    def in_order(self, purpose: Purpose) -> RawSource:
        return Repeatable(self, _USE_PREDICT, columns=purpose.schema.named_columns if purpose.schema else ())

    def pair_with(self, y: Any, sample_weight: Any) -> Source[Paired]:
        if not (is_per_row(y) or is_per_row(sample_weight)):
            return super().pair_with(y, sample_weight)
        rows = Repeatable(self, NAME_THE_COLUMNS, [_POSITION])
        if is_per_row(y):
            classes, labels = encode_labels(read_labels(y, "y"))
            if len(y := classes[labels]) != rows.sampler.n_rows:
                raise ValueError(f"X has {rows.sampler.n_rows} rows, but y has {len(y)} labels.")
        if is_per_row(sample_weight):
            sample_weight = check_weights(sample_weight, rows.sampler.n_rows)
        return Mapped(rows, partial(_pair_by_position, y, sample_weight))

    def with_labels(self, purpose: Purpose) -> LabelledSource:
        source = super().with_labels(purpose)
        if purpose.learns and source.rows.fits_in_sample:  # then one run serves every pass
            source.rows, source.place = InMemory(source.rows.sample()), "memory"
        return source


def _pair_by_position(y: Any, sample_weight: Any, batch: pl.DataFrame) -> Paired:
    """Take the positions off a batch, and pick its labels and weights by them."""
    positions = batch.get_column(_POSITION).to_numpy()
    y, sample_weight = (each[positions] if is_per_row(each) else each for each in (y, sample_weight))
    return Paired(batch.drop(_POSITION), y, sample_weight)


class Repeatable(Stream):
    """A stream that is refused, at the end of a pass, unless every run of it gives each row the same partners.

    A row's `partners` are the columns of its label and weight, or else its position, which it keeps if that is named.
    Where only some `columns` will be read, the others may change, as the time of day does.
    """

    def __init__(self, stream: Stream, remedy: str, partners: Sequence[str] = (), columns: Sequence[str] = ()) -> None:
        self.stream, self.remedy, self.partners, self.columns = stream, remedy, partners, frozenset(columns)
        if stream.is_unordered:
            self._refuse()
        self.formats, self.look = stream.formats, stream.look
        self._first_digest: dict[str, int] | None = None

    def read(self) -> Iterator[pl.DataFrame]:
        digest = dict[str, int]()
        for batch in self._number_and_digest(self.stream.batches(), digest):
            yield batch if _POSITION in self.partners else batch.drop(_POSITION)
        if self._first_digest is not None:
            self._check(digest)
            return
        self._first_digest = digest
        with suppress(pl.exceptions.PolarsError):  # a query that cannot run twice has no other order
            for batches in self.stream.reruns():
                digest = {}
                for _ in self._number_and_digest(batches, digest):
                    pass
                self._check(digest)

    def reruns(self) -> Iterator[Iterable[pl.DataFrame]]:
        return self.stream.reruns()

    def _number_and_digest(self, batches: Iterable[pl.DataFrame], digest: dict[str, int]) -> Iterator[pl.DataFrame]:
        """Number the rows. Add to each column's digest the sum of its cells' hashes times their partners'."""
        start = 0
        for batch in batches:
            numbered = batch.with_columns(pl.int_range(start, start + batch.height).alias(_POSITION))
            start += batch.height
            if batch.height and set(self.partners) <= set(numbered.columns):
                # Sums that a query works out may differ in their last digits, which single precision drops.
                cells = numbered.drop(cs.object()).cast({cs.float(): pl.Float32, cs.categorical(): pl.String})
                partners = pl.DataFrame([cells.get_column(name) for name in self.partners or [_POSITION]])
                factors = partners.hash_rows().to_numpy() | np.uint64(1)
                for name, hashes in cells.drop(_POSITION).select(pl.all().hash()).to_dict().items():
                    digest[name] = (digest.get(name, 0) + int(hashes.to_numpy() @ factors)) % 2**64
            yield numbered

    def _check(self, digest: dict[str, int]) -> None:
        """Refuse the query if a column's digest differs from that of the first run."""
        first = self._first_digest or {}
        if any(digest[name] != first.get(name) for name in digest.keys() & (self.columns & first.keys() or digest)):
            self._refuse()

    def _refuse(self) -> NoReturn:
        raise ValueError(
            "This query gives its rows in no promised order, as after a join, a union or a sort with ties, so they "
            f"cannot be matched by position. {self.remedy}, or collect the query first, or sort it by a unique key."
        )
