"""Predict as a table, in which each row's answer stands beside the columns that identify it."""

import math
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from fractions import Fraction
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from tallybayes.base.arrays import Array
from tallybayes.base.interface import option
from tallybayes.io.atomic import PathLike, check_output
from tallybayes.io.write import output_format, write_table
from tallybayes.models.fitted import Fitted
from tallybayes.models.settings import check_number
from tallybayes.schema.options import FileOptions
from tallybayes.scoring import outputs
from tallybayes.scoring.outputs import Costs
from tallybayes.sources.raw import AlignedBatch
from tallybayes.tables.cell import to_text
from tallybayes.tables.table import Table
from tallybayes.workflows.inputs import Model, model_tables, open_model
from tallybayes.workflows.monitoring import DriftAlarm
from tallybayes.workflows.reading import resolve_costs


class _ScoredFrame(NamedTuple):
    """Some rows' answers, and the scores by which `top` scores those rows."""

    frame: pl.DataFrame
    scores: Array


def predict(
    model: Model,
    X: Any,
    *,
    keep: Sequence[str] = (),
    keep_all: bool = False,
    positive: Any = None,
    threshold: float | None = None,
    unsure: float | None = None,
    top: int | str | None = None,
    top_k: int | None = None,
    reasons: int = 0,
    costs: Any = None,
    output: PathLike | None = None,
    **options: Any,
) -> pl.DataFrame | None:
    """Give each row's prediction and probabilities, in order. A lazy query is run once, so its rows need no order.

    It warns if a column that matters is suddenly mostly empty or unseen.

    Parameters
    ----------
    model : estimator or path
        A fitted model, or the file of one.
    X : table or path
        Any input that `fit` takes, or a file that `read_table` reads. A file is streamed.
    keep : list of str, default=()
        Columns to copy to the result as they are.
    keep_all : bool, default=False
        Whether to copy every column.
    positive : label, default=None
        The class that `threshold`, `top` and `reasons` are about. By default the one given to `train`, or else the
        rarer of two.
    threshold : float, default=None
        Predict the positive class from this probability up, and otherwise the most probable of the others.
    unsure : float, default=None
        Leave the prediction empty where no class reaches this probability. It does not go with `threshold`.
    top : int or str, default=None
        Give only so many rows, or a share such as "10%": those most likely to be positive, from the top down. Unless
        columns are kept, `row` gives their places in X, counted from 0.
    top_k : int, default=None
        Give so many classes, as `class_1`, `probability_1` and so on, in place of every class's probability.
    reasons : int, default=0
        Add `reason_1` and so on: the cells or words that speak most for the positive class, or without one, for the
        most probable. Reasons that a row lacks are empty.
    costs : dict or path, default=None
        {true_class: {action: cost}}, or a file for `read_costs`. It adds `decision` and `expected_cost`.
    output : path, default=None
        A .csv, .tsv, .parquet, .jsonl or .xlsx file to write batch by batch, or "-" for CSV on standard output.
    **options : dict
        How to read the table: any keyword of `read_table`, such as `separator` or `missing`.

    Returns
    -------
    predictions : polars.DataFrame or None
        The kept columns, `prediction`, and `p_<class>` for each class. None if there is an `output`.

    Examples
    --------
    >>> from tallybayes import GaussianNB, predict
    >>> model = GaussianNB().fit({"kg": [3.0, 4.0, 20.0, 30.0]}, ["cat", "cat", "dog", "dog"])
    >>> predict(model, {"name": ["Rex"], "kg": [24.0]}, keep=["name"]).row(0)
    ('Rex', 'dog', 0.0, 1.0)
    """
    if output is not None:
        check_output(output, X, model, costs)
        output_format(output)
    fitted = open_model(model).fitted
    reading = FileOptions.of(options)
    place = fitted.positive(positive)
    for name, given in (("threshold", threshold), ("top", top)):
        if given is not None and place is None:
            raise ValueError(f"{option(name)} needs a class to rank by. Name one with {option('positive')}.")
    if threshold is not None and unsure is not None:
        remedy = f"Give one, or use {option('costs')}"
        raise ValueError(f"{option('unsure')} would erase what {option('threshold')} picks. {remedy}.")
    for name, share in (("threshold", threshold), ("unsure", unsure)):
        if share is not None and check_number(option(name), share) > 1:
            raise ValueError(f"{option(name)} is a probability from 0 to 1, not {share!r}.")
    top_rows = None if top is None else _parse_top(top)
    top_k = None if top_k is None else check_number(option("top_k"), top_k, low=1, whole=True)
    reasons, prices = check_number(option("reasons"), reasons, whole=True), resolve_costs(fitted, costs, reading)
    answers = _Answers(fitted, place, threshold, unsure, top_rows, top_k, reasons, prices, DriftAlarm(fitted))
    kept = None if keep_all else [keep] if isinstance(keep, str) else list(keep)
    batches = model_tables(fitted, X, reading, kept).map(answers.answer)
    frames = (batch.frame for batch in batches) if top is None else _keep_top(batches, answers)
    result = pl.concat(frames, how="vertical_relaxed") if output is None else None
    if output is not None:
        write_table(frames, output)
    answers.alarm.warn()
    return result


def _parse_top(top: int | str) -> int | Fraction:
    """Read the option `top` as a number of rows, or as a share of them."""
    spelled = str(top).strip()
    if spelled.isdecimal() and int(spelled):
        return int(spelled)
    with suppress(ValueError, ZeroDivisionError):
        if spelled.endswith("%") and 0 < (share := Fraction(spelled[:-1].strip()) / 100) <= 1:
            return share
    raise ValueError(f"{option('top')} takes a number of rows such as 100, or a share such as 10%, not {top!r}.")


@dataclass
class _Answers:
    """The checked options of one call of `predict`, and the number of rows that it has answered so far."""

    fitted: Fitted
    positive: int | None
    threshold: float | None
    unsure: float | None
    top: int | Fraction | None
    top_k: int | None
    n_reasons: int
    costs: Costs | None
    alarm: DriftAlarm
    n_rows: int = 0

    def answer(self, batch: AlignedBatch) -> _ScoredFrame:
        """Return the answers for the next batch, beside its kept columns."""
        table, kept = batch
        probabilities = self.fitted.score(table, outputs.probabilities)
        scores = probabilities[:, 0] if self.top is None else self._log_odds(table)
        self.alarm.add(table)
        if self.top is not None and not kept:
            kept = [pl.Series("row", np.arange(self.n_rows, self.n_rows + table.n_rows))]
        self.n_rows += table.n_rows
        if isinstance(self.top, int) and self.top < table.n_rows:  # the others need no reasons
            rows = np.sort(_descending_order(scores)[: self.top])
            table, probabilities, scores = table.take(rows), probabilities[rows], scores[rows]
            kept = [each.gather(rows) for each in kept]
        columns = [self._predictions(probabilities), *self._probabilities(probabilities)]
        columns += [*self._decisions(probabilities), *self._reasons(table, probabilities)]
        if clash := {column.name for column in kept} & {column.name for column in columns}:
            raise ValueError(f"Cannot keep {clash.pop()!r}: the output has a column of that name. Rename it first.")
        return _ScoredFrame(pl.DataFrame(kept + columns), scores)

    def _log_odds(self, table: Table) -> Array:
        """Score the positive class on a scale that still ranks rows whose probabilities round to 1."""
        logs, place = self.fitted.score(table, outputs.log_probabilities), self.positive or 0
        return logs[:, place] - np.logaddexp.reduce(np.delete(logs, place, axis=1), axis=1, initial=-np.inf)

    def _predictions(self, probabilities: Array) -> pl.Series:
        """Return the column of predicted labels, under any `threshold` or `unsure`."""
        votes = probabilities
        if self.threshold is not None:
            votes = probabilities.copy()  # in which the positive class gets more than any probability, or less
            votes[:, self.positive] = np.where(probabilities[:, self.positive] >= self.threshold, 2, -1)
        labels = pl.Series("prediction", self.fitted.tallies.classes).gather(votes.argmax(axis=1))
        if self.unsure is None:
            return labels
        return pl.select(pl.when(pl.Series(probabilities.max(axis=1) >= self.unsure)).then(labels)).to_series()

    def _probabilities(self, probabilities: Array) -> Iterator[pl.Series]:
        """Yield a column for each class's probability, or two for each of the `top_k` classes."""
        classes = self.fitted.tallies.classes
        if self.top_k is None:
            yield from map(pl.Series, (f"p_{label}" for label in classes.tolist()), probabilities.T, strict=True)
            return
        if self.top is not None or self.threshold is not None:  # what the rows were picked by
            yield pl.Series(f"p_{classes.tolist()[self.positive or 0]}", probabilities[:, self.positive])
        for number, places in enumerate(_descending_order(probabilities).T[: self.top_k], 1):
            yield pl.Series(f"class_{number}", classes).gather(places)
            yield pl.Series(f"probability_{number}", probabilities[np.arange(len(places)), places])

    def _decisions(self, probabilities: Array) -> Iterator[pl.Series]:
        """Yield the columns of the cheapest action and of its expected cost, if there are costs."""
        if costs := self.costs:
            chosen, actions = costs.choose(probabilities), costs.actions
            names = list(map(to_text, actions)) if actions.dtype == object else actions
            yield pl.Series("decision", names).gather(chosen)
            yield pl.Series("expected_cost", (probabilities * costs.matrix.T[chosen]).sum(axis=1))

    def _reasons(self, table: Table, probabilities: Array) -> list[pl.Series]:
        """Return the columns of reasons for the positive class, or else for each row's most probable one."""
        if not self.n_reasons:
            return []
        from tallybayes.inspection.reasons import reasons

        classes = probabilities.argmax(axis=1) if self.positive is None else np.full(table.n_rows, self.positive)
        return reasons(self.fitted, table, classes, self.n_reasons)


def _descending_order(scores: Array) -> Array:
    """Return the indices that sort the last axis from high to low. Of equal scores, the earlier comes first."""
    return np.argsort(-scores, kind="stable")


def _keep_top(batches: Iterable[_ScoredFrame], answers: _Answers) -> Iterator[pl.DataFrame]:
    """Yield one frame of the rows with the highest scores, from the top down.

    For a number of rows, the others are dropped along the way. A share has to hold all rows until it knows their count.
    """

    def best(held: list[_ScoredFrame], n_rows: int) -> _ScoredFrame:
        scores = np.concatenate([batch.scores for batch in held])
        rows = _descending_order(scores)[:n_rows]
        return _ScoredFrame(pl.concat([batch.frame for batch in held], how="vertical_relaxed")[rows], scores[rows])

    top, held = answers.top or 1, list[_ScoredFrame]()
    for batch in batches:
        held.append(batch)
        if isinstance(top, int) and sum(len(each.scores) for each in held) > 2 * top:
            held = [best(held, top)]
    yield best(held, top if isinstance(top, int) else math.ceil(top * answers.n_rows)).frame
