"""A plan, its tallies and its scorer as one immutable value, which can score a few rows from an excerpt."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property, partial, wraps
from operator import is_not
from typing import Any, Protocol
from weakref import WeakKeyDictionary

import numpy as np

from tallybayes.base.arrays import Array, log
from tallybayes.base.interface import option
from tallybayes.base.threads import run_in_threads
from tallybayes.models import forgetting
from tallybayes.models.calibration import Calibration
from tallybayes.models.plan import Plan
from tallybayes.models.settings import Settings
from tallybayes.schema.labels import affirmative_class, positive_place, spell_like_classes, with_class_keys
from tallybayes.schema.schema import Schema
from tallybayes.scoring import outputs
from tallybayes.scoring.outputs import Costs
from tallybayes.scoring.scorers import Sum
from tallybayes.sources.opening import PLAIN_TYPES, open_rows
from tallybayes.sources.source import Purpose
from tallybayes.stored import first_difference, stored
from tallybayes.tables.column import EVERY_ROW
from tallybayes.tables.labelled import Labelled
from tallybayes.tables.table import Name, Table
from tallybayes.tallies.tallies import Tallies

_CALIBRATION_SCORES = 2**22


@stored("fitted")
class Fitted:
    """A fitted model: its schema, plan, settings and tallies, from which the scorer is derived on first use.

    `plan_rows` is how many rows a provisional plan was made on, or None if the plan is fixed. `lacks_counts` says that
    some rows were added under an earlier plan, and are not in all of this one's counts. `n_rows` is how many rows the
    model has learned, whatever they weigh; older files do not say. When it reaches `outgrown_at`, the user is told that
    a new plan would be better.
    """

    schema: Schema
    plan: Plan
    settings: Settings
    tallies: Tallies
    calibration: Calibration | None = None
    plan_rows: int | None = None
    lacks_counts: bool = False
    n_rows: int | None = None
    outgrown_at: int | None = None
    has_decayed: bool = False

    def __post_init__(self) -> None:
        self.settings.check_classes(self.tallies.classes)
        self.plan.check_classes(self.tallies.classes)

    def __getstate__(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.__dataclass_fields__}  # not what is derived

    @cached_property
    def weighted_tallies(self) -> Tallies:
        """The tallies with the class weights applied."""
        return self.settings.apply_class_weights(self.tallies)

    @cached_property
    def tallies_in_rows(self) -> Tallies:
        """The tallies with the class weights applied, as numbers of rows, which is the unit of smoothing."""
        return self.in_rows(self.weighted_tallies)

    def in_rows(self, tallies: Tallies) -> Tallies:
        """Return tallies as numbers of rows: divided by the weight that counts as one row."""
        unit = self.schema.weight_unit
        return tallies if unit == 1 else tallies.scale_classes(np.full(len(tallies.classes), 1 / unit))

    @cached_property
    def log_prior(self) -> Array:
        return log(self.settings.prior(self.weighted_tallies.class_counts))

    @cached_property
    def scorer(self) -> Sum:
        """The tree of terms that scores rows, with any calibration applied."""
        scorer = self.plan.scorer(self.tallies_in_rows, self.settings)
        return self.calibration.wrap_scorer(scorer, self.tallies.classes) if self.calibration else scorer

    def positive(self, label: Any = None) -> int | None:
        """Return the index of the class that rows are ranked by, or None if there are over two and none is named."""
        classes = self.tallies.classes.tolist()
        if label is None and self.schema.positive in classes:  # a shard may lack it
            label = self.schema.positive
        if label is None and len(classes) == 2 and self.schema.usual_positive in classes:
            label = self.schema.usual_positive
        if label is None and self.schema.look is not None:  # models of formats 1 and 2 go by rarity alone
            label = affirmative_class(self.tallies.classes)
        return positive_place(self.tallies.classes, self.tallies.class_counts, label)

    def pin_positive(self) -> Fitted:
        """Record which of two classes is the positive one, so that no change in the counts turns the ranking round."""
        classes, counts = self.tallies.classes, self.tallies.class_counts
        if self.schema.usual_positive is not None or len(classes) != 2 or not counts.all():
            return self
        return replace(self, schema=replace(self.schema, usual_positive=classes.tolist()[self.positive() or 0]))

    def mark_provisional(self, n_rows: int, room: int) -> Fitted:
        """Mark the plan as provisional: it was made on `n_rows` rows, and is good for `room` times as many."""
        return replace(self, plan_rows=n_rows, outgrown_at=(self.n_rows or 0) + (room - 1) * n_rows)

    def with_positive(self, label: Any) -> Fitted:
        """Return a model whose positive class is this label."""
        place = positive_place(self.tallies.classes, self.tallies.class_counts, label)
        return replace(self, schema=replace(self.schema, positive=self.tallies.classes.tolist()[place or 0]))

    def fit_calibration(self, data: Labelled) -> Fitted:
        """Return a model with a temperature and class offsets fitted to these rows. Its plan is then fixed."""
        places = {label: place for place, label in enumerate(self.tallies.classes.tolist())}
        given = self.spell_labels(data.classes).tolist()
        if unknown := [label for label in given if label not in places]:
            label = unknown[0]
            raise ValueError(f"The label {label!r} is not a class of the model. Add its rows with partial_fit first.")
        sample = data.sample(_CALIBRATION_SCORES // len(places))
        labels = np.array([places[label] for label in given])[sample.labels]
        scores = replace(self, calibration=None).score(sample.table, outputs.log_probabilities, data.n_jobs)
        calibration = Calibration.of(scores, labels, sample.weights, self.tallies.classes, self.log_prior)
        return replace(self, calibration=calibration, plan_rows=None)

    def levels(self) -> dict[Name, list[Any]]:
        """Return the values seen in each categorical column."""
        return self.scorer.levels()

    def merge_model(self, other: Fitted) -> Fitted:
        """Return the model of both models' rows. Raise a ValueError unless they have the same plan."""
        difference = self.schema.difference(other.schema) or first_difference(self.plan, other.plan)
        if difference := difference or first_difference(self.calibration, other.calibration, "calibration"):
            raise ValueError(
                f"These models have different plans and cannot be merged: {difference}. "
                f"Fit one under the other's plan, with fit_shard or with train and {option('plan_from')}."
            )
        own, theirs = self.pin_positive().schema, other.pin_positive().schema
        names = "positive", "usual_positive", "weight"
        unset = {name: getattr(theirs, name) for name in names if getattr(own, name) is None}
        return replace(
            self,
            schema=replace(own.fill_empty_from(theirs), **unset),
            tallies=self.tallies + self.adopt_tallies(other.tallies),
            plan_rows=None,
            lacks_counts=self.lacks_counts or other.lacks_counts,
            n_rows=None if self.n_rows is None or other.n_rows is None else self.n_rows + other.n_rows,
            has_decayed=self.has_decayed or other.has_decayed,
        )

    def decay_counts(self, factor: float) -> Fitted:
        """Return a model in which every row so far weighs `factor` times as much."""
        tallies = forgetting.decay_tallies(self.plan, self.tallies, factor, self.schema.weight_unit)
        return replace(self, tallies=tallies, has_decayed=True)

    def subtract_tallies(self, removed: Tallies) -> Fitted:
        """Subtract the tallies of some rows, as if those had never been added under this plan."""
        plan, tallies, gone = forgetting.unlearn_tallies(self.plan, self.tallies, removed)
        if calibration := self.calibration:
            calibration = replace(calibration, offsets=calibration.offsets.drop_classes(gone.classes))
        lost = [name for name in ("positive", "usual_positive") if getattr(self.schema, name) in gone.classes]
        unset: dict[str, Any] = dict.fromkeys(lost)
        return replace(self, schema=replace(self.schema, **unset), plan=plan, tallies=tallies, calibration=calibration)

    def spell_labels(self, labels: Array) -> Array:
        """Convert labels to the type in which this model spells its classes."""
        return spell_like_classes(self.tallies.classes, labels)

    def adopt_tallies(self, tallies: Tallies) -> Tallies:
        """Spell the labels of some tallies as this model does, and leave out the values of its keys."""
        if self.schema.keys:
            tallies = forgetting.drop_key_values(self.plan, tallies, self.schema.keys)
        return tallies.relabel(self.spell_labels(tallies.classes))

    def costs(self, costs: Any) -> Costs:
        """Make a cost matrix from {true_class: {action: cost}}, where text may spell a class as a file would."""
        return Costs.of(with_class_keys(costs, self.tallies.classes), self.tallies.classes)

    def table(self, X: Any) -> Table:
        """Read any input whole, as a table that follows the schema."""
        if type(X) in PLAIN_TYPES:
            return self.schema.align(self.schema.table_of(X))
        return open_rows(X, purpose := Purpose(self)).in_order(purpose).tables(purpose).collect().table

    def _excerpt_for(self, table: Table) -> Fitted:
        """Return a model cut down to what these rows touch, or this one if an excerpt is not worthwhile."""
        tallies = make_excerpt(table, self.plan, self.tallies, self.settings)
        return self if tallies is None else replace(self, tallies=tallies)

    def score(self, X: Any, output: outputs.Output, n_jobs: int | None = None) -> Any:
        """Return a row of `output` for each row of any input; or for `best_class`, a label."""
        if type(X) in PLAIN_TYPES or (type(X) is str and self.schema.takes_documents):
            return self.score_table(self.schema.table_of(X), output, n_jobs)
        answer = partial(self.score_table, output=output)
        return self.answer_batches(X, answer, self.tallies.classes, n_jobs, picks=output is outputs.best_class)

    def answer_batches(
        self, X: Any, answer: Callable[..., Array], outcomes: Array, n_jobs: int | None, *, picks: bool
    ) -> Any:
        """Call `answer` on each batch of any input, and return an array of the results, or for Dask a lazy one."""
        rows = open_rows(X, purpose := Purpose(self))
        answer = partial(answer, n_jobs=n_jobs or (1 if rows.place == "cluster" else None))
        return rows.answers(purpose, answer, outcomes, picks=picks)

    def score_table(self, table: Table, output: outputs.Output, n_jobs: int | None = None) -> Array:
        """Return a row of `output` for each row of a table; or for `best_class`, a label."""
        classes, is_label, table = self.tallies.classes, output is outputs.best_class, self.schema.align(table)
        enough = self if "scorer" in vars(self) else self._excerpt_for(table)
        scorer, log_prior = enough.scorer, enough.log_prior
        result: Array = np.empty(table.n_rows, np.intp) if is_label else np.empty((table.n_rows, len(log_prior)))

        def work(spans: Sequence[slice]) -> None:
            for span in spans:
                output(scorer.scores(table if span is EVERY_ROW else table.take(span)), log_prior, result[span])

        if table.n_rows:
            run_in_threads(work, table.spans(n_jobs, scorer.cost, len(classes)), table.useful_jobs(n_jobs))
        return classes.take(result) if is_label else result


def cache_weakly[**Arguments, Result](derive: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Remember a function's results while its first argument lives. They must not refer to it, or it never dies."""
    results: WeakKeyDictionary[object, dict[object, Result]] = WeakKeyDictionary()

    @wraps(derive)
    def cached(*arguments: Arguments.args, **keywords: Arguments.kwargs) -> Result:
        known, key = results.setdefault(arguments[0], {}), (*arguments[1:], *keywords.items())
        if key not in known:
            known[key] = derive(*arguments, **keywords)
        return known[key]

    return cached


class HoldsModel(Protocol):
    """A fitted estimator."""

    @property
    def _model(self) -> Fitted: ...


def get_fitted(model: HoldsModel | Fitted) -> Fitted:
    return model if isinstance(model, Fitted) else model._model


_MOST_ROWS = 16
# How many excerpts have been cut from each model's tallies. It changes and they do not, so it is kept outside them.
_N_MADE: WeakKeyDictionary[Tallies, int] = WeakKeyDictionary()


def make_excerpt(table: Table, plan: Plan, tallies: Tallies, settings: Settings) -> Tallies | None:
    """Return tallies that score these rows as the whole would, if some likelihood finds an excerpt worthwhile.

    None does once the earlier excerpts have cost as much as deriving the whole scorer.
    """
    if table.n_rows > _MOST_ROWS or not plan.allows_excerpts(tallies.classes):
        return None
    n_made, pairs = _N_MADE.get(tallies, 0), zip(plan.list_likelihoods(), tallies.parts, strict=True)
    parts = [likelihood.excerpt(part, table, settings, n_made) for likelihood, part in pairs]
    if not any(map(is_not, parts, tallies.parts, strict=True)):
        return None
    _N_MADE[tallies] = n_made + 1
    return replace(tallies, parts=tuple(parts))
