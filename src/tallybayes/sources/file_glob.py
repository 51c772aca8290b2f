"""Many files on a Dask cluster. Each is one task, read by the same code as a local file."""

import glob
from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import accumulate
from operator import attrgetter
from pathlib import Path
from typing import Any

import polars as pl

from tallybayes.io.table_file import TableFile, without_blank_rows
from tallybayes.options import FileOptions
from tallybayes.sources.file import LabelledFile, RowReader
from tallybayes.sources.partitions import add_in_a_tree, add_present
from tallybayes.tables.labelled import Labelled
from tallybayes.tables.sampling import is_sampled, planning_rows
from tallybayes.tables.streams import Sampler


@dataclass
class Files:
    """The files that match a pattern, and the cluster whose workers can read them too."""

    client: Any
    pattern: str
    options: FileOptions
    expected: Collection[str]

    @cached_property
    def paths(self) -> list[str]:
        found = map(Path, glob.glob(self.pattern, recursive=True))  # noqa: PTH207
        if not (paths := sorted(str(path.resolve()) for path in found if path.is_file())):
            raise ValueError(f"No file matches {self.pattern}. Give a glob of files that the workers can read too.")
        return paths

    @cached_property
    def first(self) -> TableFile:
        """It stands for all in finding columns."""
        return TableFile(self.paths[0], self.options, self.expected)

    @cached_property
    def sample(self) -> pl.DataFrame:
        """Sample the raw cells of all files, each in proportion to its rows."""
        client = self.client
        samplers = client.map(
            partial(_sampler_of, options=self.options, expected=self.expected), self.paths, pure=False
        )
        *starts, n_rows = accumulate(client.gather(client.map(attrgetter("n_rows"), samplers)), initial=0)
        return pl.concat(client.gather(client.map(_share_of, samplers, starts, n_rows=n_rows)), how="diagonal_relaxed")


class FileGlob:
    """A source. `n_rows` and `n_labelled` are right once it has been read through."""

    is_remote = True

    def __init__(self, files: Files, reader: RowReader) -> None:
        self.files, self.reader = files, reader
        self.n_rows = self.n_labelled = 0

    def for_planning(self, *, needs_rows: bool) -> Labelled:
        return replace(self._some(self.reader.labelled(self.files.sample)[0]), is_whole=False)

    def collected(self) -> Labelled:
        raise ValueError("This model needs all its rows at once. Train it on one file, or choose another model.")

    def total[Result](self, work: Callable[[Labelled], Result], add: Callable[[Result, Result], Result]) -> Result:
        from dask import delayed

        files = self.files
        task = delayed(
            partial(_total_of, self.reader, files.options, files.expected, work, add), name="tally", pure=False
        )
        tree = add_in_a_tree([task(path) for path in files.paths], partial(_joined, add))
        total, self.n_rows, self.n_labelled = files.client.compute(tree).result()
        return self._some(total)

    def _some[Result](self, found: Result | None) -> Result:
        if found is None:
            raise ValueError("No row of these files has a label.")
        return found


def _sampler_of(path: str, options: FileOptions, expected: Collection[str]) -> Sampler:
    return TableFile(path, options, expected).sampler


def _share_of(sampler: Sampler, start: int, n_rows: int) -> pl.DataFrame:
    """Thin a file's sample to the rate of all `n_rows`. One that is thinned already must keep to its own positions."""
    positions, cells = sampler.positions + (start if sampler.is_whole else 0), sampler.sample
    return without_blank_rows(cells.filter(is_sampled(positions, planning_rows(cells.width), n_rows)))


def _total_of(
    reader: RowReader, options: FileOptions, expected: Collection[str], work: Any, add: Any, path: str
) -> tuple[Any, int, int]:
    file = TableFile(path, options, expected)
    source = LabelledFile(file, reader.for_file(file))
    return source.partial_total(lambda data: work(replace(data, n_jobs=1)), add), source.n_rows, source.n_labelled


def _joined(add: Any, left: tuple[Any, int, int], right: tuple[Any, int, int]) -> tuple[Any, int, int]:
    return add_present(add, left[0], right[0]), left[1] + right[1], left[2] + right[2]
