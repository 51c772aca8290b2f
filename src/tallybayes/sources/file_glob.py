"""Many files on a Dask cluster. Each is one task, read by the same code as a local file."""

import glob
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cached_property, partial
from itertools import accumulate
from operator import attrgetter
from pathlib import Path

import polars as pl

from tallybayes.base.interface import spell_count
from tallybayes.io.table_file import TableFile, drop_blank_rows
from tallybayes.sources.file import FileCells, LabelledFile, expected_columns
from tallybayes.sources.file_labels import RowReader
from tallybayes.sources.labelled import WithRowCounts, add_counted
from tallybayes.sources.source import Place, Purpose
from tallybayes.tables.labelled import Labelled, is_sampled, planning_rows
from tallybayes.tables.sampler import Sampler


class Files(FileCells):
    """The files that match a pattern, which the workers can read too. The first stands for all in finding columns."""

    place: Place = "cluster"

    def __init__(self, pattern: str, purpose: Purpose) -> None:
        found = map(Path, glob.glob(pattern, recursive=True))  # noqa: PTH207
        self.paths = sorted(str(path.resolve()) for path in found if path.is_file())
        if not self.paths:
            raise ValueError(f"No file matches {pattern}. Give a glob of files that the workers can read too.")
        expected = [*(purpose.schema.named_columns if purpose.schema else ()), *expected_columns(purpose)]
        self.client, self.open = purpose.client, partial(TableFile, options=purpose.reading, expected=expected)
        super().__init__(self.open(self.paths[0]))

    def read(self) -> Iterator[pl.DataFrame]:
        return (batch for path in self.paths for batch in self.open(path).batches())

    @property
    def fits_in_sample(self) -> bool:
        return False  # since each file's own spelling of the columns is found only as it is tallied

    def sample(self, *, needs_rows: bool = True) -> pl.DataFrame:
        return self._sample

    @cached_property
    def _sample(self) -> pl.DataFrame:
        """The raw cells of all files, each sampled in proportion to its rows."""
        client = self.client
        samplers = client.map(partial(_sample_file, self.open), self.paths, pure=False)
        *starts, n_rows = accumulate(client.gather(client.map(attrgetter("n_rows"), samplers)), initial=0)
        return pl.concat(client.gather(client.map(_thin, samplers, starts, n_rows=n_rows)), how="diagonal_relaxed")

    def with_labels(self, purpose: Purpose) -> LabelledFile:
        return _LabelledFiles(self, *self.row_reader(purpose))


class _LabelledFiles(LabelledFile):
    def __init__(self, files: Files, reader: RowReader, kinds: dict[str, str]) -> None:
        super().__init__(files, reader, kinds)
        self.files, self.paths = files, files.paths

    def total[Result](self, work: Callable[[Labelled], Result], add: Callable[[Result, Result], Result]) -> Result:
        from dask import delayed

        from tallybayes.sources.dask_collections import add_in_a_tree

        task = delayed(partial(_total_of_file, self.files.open, self.reader, work, add), name="tally", pure=False)
        tree = add_in_a_tree(list(map(task, self.paths)), partial(add_counted, add))
        return self._record(self.files.client.compute(tree).result())

    def describe(self) -> list[str]:
        files, rows = spell_count(len(self.paths), "file"), spell_count(self.counts.n_rows, "row")
        return [f"Read {files} on the cluster: {rows}.{self.left_out_note}"]


def _sample_file(open_file: Callable[[str], TableFile], path: str) -> Sampler:
    """Read a file through, and return its sample."""
    return open_file(path).sampler


def _thin(sampler: Sampler, start: int, n_rows: int) -> pl.DataFrame:
    """Thin a file's sample to the rate of all `n_rows`. One that is thinned already must keep to its own positions."""
    positions, cells = sampler.positions + (start if sampler.is_whole else 0), sampler.sample
    return drop_blank_rows(cells.filter(is_sampled(positions, planning_rows(cells.width), n_rows)))


def _total_of_file[Result](
    open_file: Callable[[str], TableFile],
    reader: RowReader,
    work: Callable[[Labelled], Result],
    add: Callable[[Result, Result], Result],
    path: str,
) -> WithRowCounts[Result]:
    """Do `work` on the labelled batches of one file, in one thread, and return their total with its counts."""
    file = open_file(path)
    source = LabelledFile(FileCells(file), reader.for_file(file), {})
    return source.counted_total(lambda data: work(replace(data, n_jobs=1)), add)
