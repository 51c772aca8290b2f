"""A plan, its tallies and its scorer as one immutable value."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from tallybayes.arithmetic import log
from tallybayes.arrays import Array
from tallybayes.encoding.codes import Codes
from tallybayes.models.calibration import Calibration
from tallybayes.models.plan import Plan
from tallybayes.models.settings import Settings
from tallybayes.schema.schema import Schema
from tallybayes.scoring import outputs
from tallybayes.scoring.scorers import Sum
from tallybayes.sources.partitions import map_rows
from tallybayes.stored import first_difference, stored
from tallybayes.tables.column import EVERY_ROW
from tallybayes.tables.frame_adapters import as_table
from tallybayes.tables.labelled import Labelled
from tallybayes.tables.libraries import is_dask, is_lazy
from tallybayes.tables.table import Name, Table
from tallybayes.tallies.tallies import Tallies
from tallybayes.threads import in_threads

_CALIBRATION_SCORES = 2**22


@stored("fitted")
class Fitted:
    schema: Schema
    plan: Plan
    settings: Settings
    tallies: Tallies
    calibration: Calibration | None = None

    def __post_init__(self) -> None:
        self.settings.check_classes(self.tallies.classes)

    def __getstate__(self) -> dict[str, Any]:
        return {name: vars(self)[name] for name in self.__dataclass_fields__}  # not what is derived

    @cached_property
    def weighted(self) -> Tallies:
        return self.settings.weighted(self.tallies)

    @cached_property
    def log_prior(self) -> Array:
        return log(self.settings.prior(self.weighted.class_counts))

    @cached_property
    def scorer(self) -> Sum:
        scorer = self.plan.scorer(self.weighted, self.settings)
        return self.calibration.applied_to(scorer, self.tallies.classes) if self.calibration else scorer

    def calibrated(self, data: Labelled) -> "Fitted":
        places = {label: place for place, label in enumerate(self.tallies.classes.tolist())}
        if unknown := [label for label in data.classes.tolist() if label not in places]:
            raise ValueError(
                f"The label {unknown[0]!r} is not a class of the model. Add its rows with partial_fit first."
            )
        sample = data.sample(_CALIBRATION_SCORES // len(places))
        labels = np.array([places[label] for label in data.classes.tolist()])[sample.labels]
        scores = replace(self, calibration=None).score(sample.table, outputs.log_probabilities, data.n_jobs)
        calibration = Calibration.of(scores, labels, sample.weights, self.tallies.classes, self.log_prior)
        return replace(self, calibration=calibration)

    def levels(self) -> dict[Name, list[Any]]:
        """The values seen in each categorical column."""
        return {
            feature.column: levels
            for term in self.scorer.leaves()
            if isinstance(term.source, Codes)
            for feature, levels in zip(term.source.features, term.source.levels, strict=True)
            if isinstance(levels, list)
        }

    def merged(self, other: "Fitted") -> "Fitted":
        difference = (
            self.schema.difference(other.schema)
            or first_difference(self.plan, other.plan)
            or first_difference(self.calibration, other.calibration, "calibration")
        )
        if difference:
            raise ValueError(
                f"These models have different plans and cannot be merged: {difference}. "
                "Fit one under the other's plan, with fit_shard or train --plan-from."
            )
        return replace(self, schema=self.schema.joined(other.schema.types), tallies=self.tallies + other.tallies)

    def raw_table(self, X: Any) -> Table:
        return as_table(X, self.schema.takes_documents)

    def table(self, X: Any) -> Table:
        return self.schema.align(self.raw_table(X))

    def score(self, X: Any, output: outputs.Output, n_jobs: int | None = None) -> Array:
        """A row of `output` for each row; or for `best_class`, a label."""
        classes, is_label = self.tallies.classes, output is outputs.best_class
        if is_dask(X):
            return map_rows(partial(self.score, output=output, n_jobs=n_jobs or 1), X, classes, gives_labels=is_label)
        if is_lazy(X):  # only the result need fit in memory
            from tallybayes.tables.streams import lazy_batches

            return np.concatenate([self.score(batch, output, n_jobs) for batch in lazy_batches(X)])
        table, scorer, log_prior = self.table(X), self.scorer, self.log_prior
        result: Array = np.empty(table.n_rows, np.intp) if is_label else np.empty((table.n_rows, len(log_prior)))

        def work(spans: Sequence[slice]) -> None:
            for span in spans:
                output(scorer.scores(table if span is EVERY_ROW else table.take(span)), log_prior, result[span])

        if table.n_rows:
            in_threads(work, table.spans(n_jobs, scorer.cost, len(classes)), table.useful_jobs(n_jobs))
        return classes.take(result) if is_label else result
