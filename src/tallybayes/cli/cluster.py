"""Train on many files through a Dask scheduler. Each file is one task, read by the same code as a local one."""

import glob
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import polars as pl

from tallybayes.cli.files import Testing, Training
from tallybayes.extras import require
from tallybayes.io.grid import LINE
from tallybayes.io.read import TableFile
from tallybayes.options import FileOptions
from tallybayes.sources.partitions import add_in_a_tree
from tallybayes.tables.sampling import is_sampled, planning_rows


@contextmanager
def connected(address: str, pattern: str, options: FileOptions) -> Iterator["Cluster"]:
    require("dask")
    from distributed import Client

    paths = sorted(str(Path(path).resolve()) for path in glob.glob(pattern, recursive=True) if Path(path).is_file())  # noqa: PTH207
    if not paths:
        raise ValueError(
            f"No file matches {pattern}. Give a glob of CSV or Parquet files that the workers can read too."
        )
    with Client(address, timeout=10) as client:
        yield Cluster(client, paths, options)


class Cluster:
    def __init__(self, client: Any, paths: list[str], options: FileOptions) -> None:
        self.client, self.paths, self.options = client, paths, options

    def sample(self, target: str | None, kinds: dict[str, str]) -> Training:
        """An even share of each file's cells as typed, read as one file: every file then gets the same types."""
        found = self.client.gather(
            self.client.map(_sample_of, self.paths, options=self.options, n_files=len(self.paths), pure=False)
        )
        cells = pl.concat((sample for sample, _ in found), how="diagonal_relaxed")
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "sample")
            cells.write_parquet(path) if all(is_typed for _, is_typed in found) else cells.write_csv(path)
            data = Training(
                str(path), replace(self.options, encoding="utf-8", separator=",", header=True), target, kinds
            )
            data.stream = replace(data.stream, sample=data.stream.collect())
        return data

    def fit_shards(self, planned: Any, target: str | None) -> tuple[Any, int, int]:
        """A model of all the files under the plan of another, the number of rows, and how many have a label."""
        from dask import delayed

        plan = delayed(planned, traverse=False)
        shards = [delayed(_shard_of)(plan, path, self.options, target) for path in self.paths]
        total = self.client.compute(add_in_a_tree(shards, _joined)).result()
        if total[0] is None:
            raise ValueError("No row of these files has a label.")
        return total


def _sample_of(path: str, options: FileOptions, n_files: int) -> tuple[pl.DataFrame, bool]:
    file = TableFile(path, options)
    cells = file.without_blank_rows().sample.drop(LINE)
    share = max(planning_rows(cells.width) // n_files, 1)
    return cells.filter(
        is_sampled(pl.int_range(cells.height, eager=True).to_numpy(), share, cells.height)
    ), file.is_typed


def _shard_of(planned: Any, path: str, options: FileOptions, target: str | None) -> tuple[Any, int, int]:
    data = Testing(path, options, target, planned._model, learns=True, may_be_empty=True)
    shard = planned.fit_shard(data.stream, data.target) if data.n_labelled else None
    return shard, data.n_rows, data.n_labelled


def _joined(left: tuple[Any, int, int], right: tuple[Any, int, int]) -> tuple[Any, int, int]:
    model = left[0] if right[0] is None else right[0] if left[0] is None else left[0].merge(right[0])
    return model, left[1] + right[1], left[2] + right[2]
