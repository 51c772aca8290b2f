"""Tell whether new rows are still like those that a model was trained on."""

from collections import deque
from typing import Any

import numpy as np
import polars as pl

from tallybayes.base.interface import warn
from tallybayes.inspection.drift import DriftMeter
from tallybayes.inspection.evidence import column_label, known
from tallybayes.io.atomic import PathLike, check_output
from tallybayes.io.write import write_table
from tallybayes.models.fitted import Fitted
from tallybayes.schema.options import FileOptions
from tallybayes.tables.table import Table
from tallybayes.workflows.inputs import Model, model_tables, named_model

_WATCHED_ROWS = 256  # of each batch
_MAX_WATCHED_COLUMNS = 1000
_MIN_ROWS = 5
_MOSTLY = 0.5
_SUDDENLY = 0.3  # more than in training
_MATTERS = 0.1  # of the strongest column's importance
_MAX_WARNINGS = 5


def drift(model: Model, X: Any, *, output: PathLike | None = None, **options: Any) -> pl.DataFrame:
    """Compare each column of new rows with what the model counted in training. It needs no labels.

    Parameters
    ----------
    model : estimator or path
        A fitted model, or the file of one.
    X : table or path
        Any input that `fit` takes, or a file that `read_table` reads. A file is streamed.
    output : path, default=None
        A file to write the result to, as for `predict`.
    **options : dict
        How to read the table: any keyword of `read_table`, such as `separator` or `missing`.

    Returns
    -------
    drift : polars.DataFrame
        Each `column` by falling `psi`, the population stability index, with the shares that are `missing` and
        `unseen`. `training_missing` and `training_unseen` are what rows like the training rows would give.

    Examples
    --------
    >>> from tallybayes import MixedNB, drift
    >>> model = MixedNB().fit({"town": ["Bern", "Basel"] * 50}, [0, 1] * 50)
    >>> drift(model, {"town": ["Bern", "Basel", "Paris", None]})["missing", "unseen"].row(0)
    (0.25, 0.25)
    """
    if output is not None:
        check_output(output, X, model)
    _, fitted = named_model(model)
    meter = DriftMeter(fitted)
    deque(model_tables(fitted, X, FileOptions.of(options)).map(lambda batch: meter.add(batch.table)), maxlen=0)
    frame = meter.frame()
    if output is not None:
        write_table([frame], output)
    return frame


class Watch:
    """Looks at a few rows of each batch, to warn of a column that matters and is suddenly of no use."""

    def __init__(self, fitted: Fitted) -> None:
        self._fitted = fitted
        self._meter: DriftMeter | None = None

    def add(self, table: Table) -> None:
        if table.n_rows >= _MIN_ROWS and len(self._fitted.schema.used) <= _MAX_WATCHED_COLUMNS:
            self._meter = self._meter or DriftMeter(self._fitted)
            is_small = table.n_rows <= _WATCHED_ROWS
            self._meter.add(table if is_small else table.take(np.sort(_some_rows(table.n_rows))))

    def warn(self) -> None:
        if self._meter is None:
            return
        alarms = {}
        for name, found in self._meter.drifts().items():
            missing, unseen = found.missing or 0, found.unseen or 0
            if self._fitted.schema.takes_documents and len(self._fitted.schema.used) > 1:
                missing = 0  # the other columns may hold the whole document
            unseen *= 1 - missing * (name in self._fitted.schema.texts)  # a text's is a share of its words
            now, before = missing + unseen, min((found.training_missing or 0) + (found.training_unseen or 0), 1)
            by_chance = 3 * (before * (1 - before) / self._meter.n_rows) ** 0.5
            if now > _MOSTLY and now - before > max(_SUDDENLY, by_chance):
                state = "empty" if missing >= unseen else "new to the model"
                alarms[name] = f"is mostly {state}: {now:.0%} empty or unseen, against {before:.0%} in training"
        if alarms and all(map(known, self._fitted.scorer.leaves())):  # a term of the user's own has no importance
            from tallybayes.inspection.column_importance import feature_importances

            sizes = dict(zip(self._fitted.schema.columns, feature_importances(self._fitted), strict=True))
            matter = [name for name in alarms if sizes[name] > _MATTERS * max(sizes.values())]
            for name in sorted(matter, key=lambda name: -sizes[name])[:_MAX_WARNINGS]:
                warn(f"Column {column_label(name, self._fitted.schema)!r} matters, and {alarms[name]}.")


def _some_rows(n_rows: int) -> Any:
    """At random, since even steps could fall in with a cycle."""
    return np.random.default_rng(0).choice(n_rows, _WATCHED_ROWS, replace=False)
