"""Rows that come in batches, from a polars LazyFrame."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import polars as pl

from tallybayes.tables.column import Selection
from tallybayes.tables.labelled import Labelled
from tallybayes.tables.labels import check_weights, encode_labels, has_weight, read_labels
from tallybayes.tables.streams import Stream


class Streamed:
    """`y` and `sample_weight` each name a column, or else hold a value for each row of the stream."""

    def __init__(self, stream: Stream, y: Any, sample_weight: Any, n_jobs: int | None) -> None:
        self.stream, self.n_jobs = stream, n_jobs
        self.y, self.weights = y, sample_weight
        if not isinstance(y, str | None):
            classes, labels = encode_labels(read_labels(y, "y"))
            self.y = classes[labels]
            if len(labels) != stream.sampler.n_rows:
                raise ValueError(f"X has {stream.sampler.n_rows} rows, but y has {len(labels)} labels.")
        if not isinstance(sample_weight, str | None):
            self.weights = check_weights(sample_weight, stream.sampler.n_rows)

    def _labelled(self, frame: pl.DataFrame, rows: Selection) -> Labelled:
        y, weights = (given if isinstance(given, str | None) else given[rows] for given in (self.y, self.weights))
        return Labelled.of(frame, y, weights, self.n_jobs)

    def for_planning(self, *, needs_rows: bool) -> Labelled:
        return replace(self._labelled(self.stream.sampler.sample, self.stream.sampler.positions), is_whole=False)

    def collected(self) -> Labelled:
        return self._labelled(self.stream.query.collect(), slice(None))

    def total[Result](
        self, work: Callable[[Labelled], Result], add: Callable[[Result, Result], Result]
    ) -> Result | None:
        done, total = 0, None
        for frame in self.stream:
            rows, done = slice(done, done + frame.height), done + frame.height
            if has_weight(frame, self.weights if isinstance(self.weights, str | None) else self.weights[rows]):
                result = work(self._labelled(frame, rows))
                total = result if total is None else add(total, result)
        return total
