"""Tell whether new rows are still like those that a model was trained on."""

from typing import Any

import numpy as np
import polars as pl

from tallybayes.base.interface import warn
from tallybayes.inspection.drift import DriftMeter
from tallybayes.inspection.evidence import as_built_in, column_label
from tallybayes.io.atomic import PathLike, check_output
from tallybayes.io.write import write_table
from tallybayes.models.fitted import Fitted
from tallybayes.schema.options import FileOptions
from tallybayes.tables.table import Table
from tallybayes.workflows.inputs import Model, model_tables, open_model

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
    check_output(output, X, model)
    fitted = open_model(model).fitted
    meter = DriftMeter(fitted)
    for _ in model_tables(fitted, X, FileOptions.of(options)).map(lambda batch: meter.add(batch.table)):
        pass  # `map` is lazy, and gives a bad cell's error its line
    frame = meter.frame()
    if output is not None:
        write_table([frame], output)
    return frame


class DriftAlarm:
    """A watch on a few rows of each batch, which warns if a column that matters is suddenly mostly empty or unseen."""

    def __init__(self, fitted: Fitted) -> None:
        self._fitted = fitted
        self._meter: DriftMeter | None = None

    def add(self, table: Table) -> None:
        """Count a sample of a batch's rows, unless the batch is tiny or the model very wide."""
        if table.n_rows < _MIN_ROWS or len(self._fitted.schema.used) > _MAX_WATCHED_COLUMNS:
            return
        if table.n_rows > _WATCHED_ROWS:  # pick at random, since even steps could fall in with a cycle
            table = table.take(np.sort(np.random.default_rng(0).choice(table.n_rows, _WATCHED_ROWS, replace=False)))
        self._meter = self._meter or DriftMeter(self._fitted)
        self._meter.add(table)

    def warn(self) -> None:
        """Warn of the most important columns that were mostly empty or unseen, and far more so than in training."""
        if self._meter is None:
            return
        schema, alarms = self._fitted.schema, {}
        for name, found in self._meter.drifts().items():
            missing, unseen = found.missing or 0, found.unseen or 0
            if schema.takes_documents and len(schema.used) > 1:
                missing = 0  # the other columns may hold the whole document
            if name in schema.texts:
                unseen *= 1 - missing  # from a share of the words to a share of the rows
            now, before = missing + unseen, min((found.training_missing or 0) + (found.training_unseen or 0), 1)
            by_chance = 3 * (before * (1 - before) / self._meter.n_rows) ** 0.5  # three standard errors
            if now > _MOSTLY and now - before > max(_SUDDENLY, by_chance):
                state = "empty" if missing >= unseen else "new to the model"
                alarms[name] = f"is mostly {state}: {now:.0%} empty or unseen, against {before:.0%} in training"
        if alarms and all(map(as_built_in, self._fitted.scorer.leaves())):  # a term of the user's own has no importance
            from tallybayes.inspection.column_importance import feature_importances

            sizes = dict(zip(schema.columns, feature_importances(self._fitted), strict=True))
            matter = [name for name in alarms if sizes[name] > _MATTERS * max(sizes.values())]
            for name in sorted(matter, key=lambda name: -sizes[name])[:_MAX_WARNINGS]:
                warn(f"Column {column_label(name, schema)!r} matters, and {alarms[name]}.")
