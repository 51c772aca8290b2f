"""The wrapper that splits any source's batches into features, labels and weights, and counts what it leaves out."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple, NoReturn

from tallybayes.base.interface import option, spell_count
from tallybayes.sources.source import Source
from tallybayes.tables.labelled import Labelled
from tallybayes.tables.table import Name, check_name


class WithRowCounts[Value](NamedTuple):
    """What was made of some rows, or None if none had a label and a weight.

    `n_labelled` of the `n_rows` had a label. Some of the others had one of the `markers`, such as NULL, in its place.
    """

    value: Value | None
    n_rows: int = 0
    n_labelled: int = 0
    markers: frozenset[str] = frozenset()


class LabelledSource(Source[Labelled]):
    """Labelled rows, which a function makes from the batches of other `rows`.

    `target` and `weight` name their columns, and `kinds` are those that the user or the file gives. `counts` are of
    the last pass over all the rows.
    """

    paths: Sequence[str] = ()  # of the files that a pattern has matched

    def __init__(
        self,
        rows: Source[Any],
        read: Callable[[Any], WithRowCounts[Labelled]],
        target: str | None,
        weight: str | None,
        kinds: Mapping[Any, str],
    ) -> None:
        self.rows, self.read, self.target, self.weight, self.kinds = rows, read, target, weight, kinds
        self.name, self.formats, self.look, self.place = rows.name, rows.formats, rows.look, rows.place
        self.counts: WithRowCounts[Any] = WithRowCounts(None)
        self._sample: Labelled | None = None

    def batches(self) -> Iterator[Labelled]:
        return (batch.value for batch in self.rows.map(self.read) if batch.value is not None)

    def sample(self, *, needs_rows: bool = True) -> Labelled:
        if self._sample is None and self.rows.fits_in_sample:
            self._sample = self._record(self.read(self.rows.sample()))
        if self._sample is not None:
            return self._sample
        if (data := self.read(self.rows.sample(needs_rows=needs_rows)).value) is None:  # labels too rare for a sample
            return self.refuse_empty() if self.place == "cluster" else self.collect()
        sample = replace(data, is_whole=False)
        self._sample = sample if needs_rows else None
        return sample

    def collect(self) -> Labelled:
        return self.sample() if self.place == "memory" else self._record(self.read(self.rows.collect()))

    def total[Result](self, work: Callable[[Labelled], Result], add: Callable[[Result, Result], Result]) -> Result:
        if self.place == "memory":  # whose sample keeps the columns that it has read
            return work(self.sample())
        return self._record(self.counted_total(work, add))

    def counted_total[Result](
        self, work: Callable[[Labelled], Result], add: Callable[[Result, Result], Result]
    ) -> WithRowCounts[Result]:
        """Return the total with the counts of its rows, of which there may be none."""
        return self.rows.total(partial(_work_on_batch, self.read, work), partial(add_counted, add))

    def _record[Value](self, found: WithRowCounts[Value]) -> Value:
        """Keep the counts of a pass over all the rows, and return its value."""
        self.counts = WithRowCounts(None, *found[1:])
        return self.refuse_empty() if found.value is None else found.value

    def refuse_empty(self) -> NoReturn:
        """Raise the error for a source in which no row has a label and a weight."""
        raise ValueError("X has no rows to learn from.")

    def find(self, name: Name) -> Name | None:
        """Return a column's name as the rows spell it, or None if they lack that column."""
        return name if name in self.sample().table.columns else None

    def holdout_column(self, parameter: str, name: Any) -> Name | None:
        """Check the name of the column of groups or of times, and return it as the rows spell it."""
        if check_name(parameter, name) is None:
            return None
        if (name := self.find(name) or name) in (self.target, self.weight):
            raise ValueError(f"{option(parameter, name)} is the column of labels or weights. Name another.")
        return name

    def with_columns(self, names: Iterable[Name]) -> LabelledSource:
        """Also read these columns, which the model ignores but its next plan may want. A frame has them already."""
        return self

    @property
    def n_unlabelled(self) -> int:
        return self.counts.n_rows - self.counts.n_labelled

    def describe(self) -> list[str]:
        """Say what has been read, if there is anything to say."""
        return [self.left_out_note.strip()] if self.n_unlabelled else []

    @property
    def left_out_note(self) -> str:
        """Sentences on the rows that had no label, each after a space."""
        note = f" Left out {spell_count(self.n_unlabelled, 'row')} with no label." if self.n_unlabelled else ""
        if markers := self.counts.markers:
            note += f" {min(markers)!r} counts as none; if it is a class, pass {option('missing', [''])}."
        return note


def _work_on_batch[Result](
    read: Callable[[Any], WithRowCounts[Labelled]], work: Callable[[Labelled], Result], batch: Any
) -> WithRowCounts[Result]:
    """Label a raw batch and do `work` on it, unless none of its rows counts."""
    data, n_rows, n_labelled, markers = read(batch)
    return WithRowCounts(None if data is None else work(data), n_rows, n_labelled, markers)


def add_counted[Value](
    add: Callable[[Value, Value], Value], left: WithRowCounts[Value], right: WithRowCounts[Value]
) -> WithRowCounts[Value]:
    """Add the values and the counts of two sets of rows."""
    value = right.value if left.value is None else left.value if right.value is None else add(left.value, right.value)
    n_rows, n_labelled = left.n_rows + right.n_rows, left.n_labelled + right.n_labelled
    return WithRowCounts(value, n_rows, n_labelled, left.markers | right.markers)
