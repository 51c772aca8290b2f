"""The protocol for rows, by which a source gives a sample and batches, and what rows are opened for."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from functools import partial, reduce
from typing import Any, Literal, NamedTuple, Protocol

from tallybayes.schema.formats import CellFormat
from tallybayes.schema.options import FileOptions
from tallybayes.schema.schema import FileLook, Schema
from tallybayes.tables.table import Name
from tallybayes.tallies.tallies import Tallies

type Place = Literal["memory", "local", "cluster"]


class Source[Batch](ABC):
    """Rows that come in batches.

    `name` is for messages. `formats` and `look` say how the rows were written, if they come from a file. Their
    `place` is "memory" for one batch that is at hand, "local" if this process reads them, and "cluster" if workers do.
    """

    name = "the table"
    formats: Mapping[Name, CellFormat] = {}
    look = FileLook()
    place: Place = "local"

    @abstractmethod
    def batches(self) -> Iterator[Batch]:
        """Yield all the rows, a batch at a time."""

    @abstractmethod
    def sample(self, *, needs_rows: bool = True) -> Batch:
        """Return the rows to plan on, which are spread over all. Unless the plan `needs_rows`, a few will do."""

    @abstractmethod
    def collect(self) -> Batch:
        """Return all the rows as one batch."""

    @property
    def fits_in_sample(self) -> bool:
        """Whether the sample has all the rows."""
        return self.place == "memory"

    def map[Result](self, work: Callable[[Batch], Result]) -> Iterator[Result]:
        """Yield the result of `work` on each batch, in order."""
        return map(work, self.batches())

    def total[Result](self, work: Callable[[Batch], Result], add: Callable[[Result, Result], Result]) -> Result:
        """Do `work` on each batch, where it lies, and `add` up the results. There is at least one batch."""
        return reduce(add, self.map(work))


class InMemory[Batch](Source[Batch]):
    """One batch that is at hand."""

    place: Place = "memory"

    def __init__(self, batch: Batch) -> None:
        self.batch = batch

    def batches(self) -> Iterator[Batch]:
        yield self.batch

    def sample(self, *, needs_rows: bool = True) -> Batch:
        return self.batch

    def collect(self) -> Batch:
        return self.batch


class Mapped[Raw, Batch](Source[Batch]):
    """The rows of another source, each batch of which passes through a function."""

    def __init__(self, source: Source[Raw], convert: Callable[[Raw], Batch]) -> None:
        self.source, self.convert = source, convert
        self.name, self.formats, self.look, self.place = source.name, source.formats, source.look, source.place

    def batches(self) -> Iterator[Batch]:
        return self.source.map(self.convert)

    def sample(self, *, needs_rows: bool = True) -> Batch:
        return self.convert(self.source.sample(needs_rows=needs_rows))

    def collect(self) -> Batch:
        return self.convert(self.source.collect())

    @property
    def fits_in_sample(self) -> bool:
        return self.source.fits_in_sample

    def map[Result](self, work: Callable[[Batch], Result]) -> Iterator[Result]:
        return self.source.map(partial(_compose, self.convert, work))

    def total[Result](self, work: Callable[[Batch], Result], add: Callable[[Result, Result], Result]) -> Result:
        return self.source.total(partial(_compose, self.convert, work), add)


def _compose[Raw, Batch, Result](first: Callable[[Raw], Batch], then: Callable[[Batch], Result], raw: Raw) -> Result:
    """Call one function on the result of another. Unlike a closure, a partial of this can be pickled for workers."""
    return then(first(raw))


class Trained(Protocol):
    """What a source needs of a fitted model, to read rows as they were read in training."""

    @property
    def schema(self) -> Schema: ...

    @property
    def tallies(self) -> Tallies: ...

    def levels(self) -> dict[Name, list[Any]]: ...


class Purpose(NamedTuple):
    """Says how to read rows. Without a `model` they are for a new one, whose user may have given some `kinds`.

    `y` and `sample_weight` each name a column or hold a value for each row, and `label` is one class for all rows.
    Rows that a model `learns` from are read more than once. Only workflows have `options`: they take any string for a
    path, and tidy a frame's labels as a file's, where an estimator leaves them as they are. With a Dask `client`, a
    path is a glob.
    """

    model: Trained | None = None
    y: Any = None
    sample_weight: Any = None
    label: Any = None
    kinds: Mapping[Any, str] = {}
    options: FileOptions | None = None
    learns: bool = False
    takes_documents: bool = False
    n_jobs: int | None = None
    client: Any = None

    @property
    def schema(self) -> Schema | None:
        return self.model.schema if self.model else None

    @property
    def reading(self) -> FileOptions:
        """The options, or else their defaults."""
        return self.options or NO_OPTIONS


NO_OPTIONS = FileOptions()
