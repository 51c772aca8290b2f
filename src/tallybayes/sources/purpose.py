"""What rows are opened for: the model that will read them, and where their labels and weights are."""

from collections.abc import Mapping
from typing import Any, NamedTuple, Protocol

from tallybayes.options import FileOptions
from tallybayes.schema.schema import Schema
from tallybayes.tables.table import Name
from tallybayes.tallies.tallies import Tallies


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
