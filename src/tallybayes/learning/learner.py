"""The one set of rules by which a model learns, whether it lives in memory or in a file."""

import math
from dataclasses import replace
from functools import partial

import numpy as np

from tallybayes.base.arrays import Array
from tallybayes.base.interface import option, warn
from tallybayes.learning.keys import ignore_keys
from tallybayes.learning.replanning import OUTGROWN, Planner, State, keep_and_replan
from tallybayes.learning.unlearning import unlearn_rows
from tallybayes.models.batches import SourceTallies, tally_source
from tallybayes.models.fitted import Fitted
from tallybayes.models.settings import check_number
from tallybayes.schema.labels import respellings
from tallybayes.sources.kept import InHand, KeptRows, Progress
from tallybayes.sources.source import Mapped, Source
from tallybayes.tables.labelled import Labelled


class Learner(State):
    """A fitted model and its kept rows, with the changes that it can undergo. Each change returns a new learner."""

    @property
    def wants_rows(self) -> bool:
        """Whether the next rows will be kept, and so should include the columns that the plan ignores."""
        return self.fitted.plan_rows is not None and (self.kept is not None or self.fitted.plan.can_grow)

    def prepare_for_updates(self) -> Learner:
        """Return the learner with its positive class pinned, and with any fields that an old file lacks filled in."""
        return self._replace(fitted=_prepare_for_update(self.fitted))

    def add_rows(
        self, source: Source[Labelled], planner: Planner, similar_labels: str | None, classes: Array | None = None
    ) -> Learner:
        """Return a learner that has counted a source's rows too, and has a new plan if it has outgrown the old one.

        It makes room for any `classes` without rows. `similar_labels` says whether "Spam" may be read as "spam".
        """
        before, kept = _prepare_for_update(self.fitted), self.kept
        if classes is not None:
            before = replace(before, tallies=before.tallies.with_room_for(before.spell_labels(classes)))
        source, (schema, tallies, n_rows) = tally_under_plan(before, source, planner.n_jobs, similar_labels)
        total = before.tallies + tallies
        n_rows += before.n_rows or 0
        fitted = replace(before, schema=schema, settings=planner.settings(schema), tallies=total, n_rows=n_rows)
        if self.wants_rows:
            # If no rows have been kept so far, all the earlier ones are only counts.
            kept = kept or KeptRows(Progress(self.fitted.tallies.classes.tolist()), InHand(earlier=before))
            fitted, kept = keep_and_replan(before, fitted, kept, source, planner)
        if before.plan_rows is not None:
            fitted = ignore_keys(fitted, before, planner.given)
        return Learner(_warn_if_outgrown(fitted), kept)

    def remove_rows(
        self, source: Source[Labelled], n_jobs: int | None, similar_labels: str | None = None, *, are_as_added: bool
    ) -> Learner:
        """Unlearn the rows of a source exactly, or raise a ValueError.

        With `are_as_added`, their weights are those that they were added with. Otherwise they include any decay since.
        """
        before = _prepare_for_update(self.fitted)
        source, removed = tally_under_plan(before, source, n_jobs, similar_labels)
        return Learner(*unlearn_rows(before, self.kept, source, removed, are_as_added=are_as_added))

    def decay_rows(self, factor: float) -> Learner:
        """Multiply the weight of every row so far by a factor."""
        if not 0 < check_number("factor", factor) <= 1:
            raise ValueError(f"The factor of a decay must be above 0 and at most 1, not {factor!r}.")
        if factor == 1:
            return self
        kept = self.kept and self.kept.with_progress(log_decay=self.kept.progress.log_decay + math.log(factor))
        return Learner(_prepare_for_update(self.fitted).decay_counts(factor), kept)

    def with_fixed_plan(self) -> Learner:
        """Make the plan final, and drop the kept rows."""
        if self.fitted.plan_rows is None:
            return self
        return Learner(replace(_prepare_for_update(self.fitted), plan_rows=None))


def tally_under_plan(
    fitted: Fitted, source: Source[Labelled], n_jobs: int | None, similar_labels: str | None = None
) -> tuple[Source[Labelled], SourceTallies]:
    """Tally rows under a model's plan. Return the source, with labels as the model spells them, and the tallies."""
    found = tally_source(source, fitted.schema, fitted.plan, n_jobs)
    labels, classes = found.tallies.classes, fitted.tallies.classes
    adopted = fitted.spell_labels(labels)
    changes = {} if adopted is labels else dict(zip(labels.tolist(), adopted.tolist(), strict=True))
    if slips := respellings(classes, adopted, similar_labels):
        label, known = next(iter(slips.items()))
        warn(
            f"Read the label {label!r} as {known!r}. If it is another class, name it in partial_fit's classes=, "
            f"or update with {option('similar_labels', 'keep')}."
        )
    if changes := changes | slips:
        source = Mapped(source, partial(_relabel, changes))
    if slips:  # two labels may have become one class
        found = tally_source(source, fitted.schema, fitted.plan, n_jobs)
    return source, found._replace(tallies=fitted.adopt_tallies(found.tallies))


def _relabel(changes: dict[object, object], batch: Labelled) -> Labelled:
    """Replace the labels of a batch that are keys of `changes`."""
    classes, places = np.unique([changes.get(label, label) for label in batch.classes.tolist()], return_inverse=True)
    named = batch.named_classes
    named = None if named is None else np.unique([changes.get(label, label) for label in named.tolist()])
    return replace(batch, classes=classes, labels=places.astype(np.int32)[batch.labels], named_classes=named)


def _prepare_for_update(fitted: Fitted) -> Fitted:
    """Pin the positive class before the counts change, and work out what a file of format 1 or 2 did not record."""
    if fitted.n_rows is None:
        counts, schema = fitted.tallies.class_counts, fitted.schema
        is_scaled = schema.weight is None and bool((counts % 1).any())  # by a decay, or by weights
        fitted = replace(fitted, n_rows=round(counts.sum() / schema.weight_unit), has_decayed=is_scaled)
        if fitted.plan_rows is not None:
            fitted = replace(fitted, outgrown_at=OUTGROWN * fitted.plan_rows)
    return fitted.pin_positive()


def _warn_if_outgrown(fitted: Fitted) -> Fitted:
    """Warn if the model has outgrown its plan, and return a model that will not warn again."""
    if fitted.outgrown_at is None or (fitted.n_rows or 0) < fitted.outgrown_at:
        return fitted
    cause = "is fixed" if fitted.plan_rows is None else "could not be made again from the rows that the model has kept"
    remedy = "" if fitted.plan_rows is None else f", and save it with {option('keep_rows', True)}"
    warn(
        f"The model has outgrown its plan, which {cause}. It goes on counting, but its columns, bins and weights were "
        f"chosen on far fewer rows. For better ones, train it again on all the rows{remedy}."
    )
    return replace(fitted, outgrown_at=None)
