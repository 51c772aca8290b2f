"""The base class of the dependence estimators."""

from abc import abstractmethod
from dataclasses import replace
from typing import Any, cast

from tallybayes.encoding.features import Categories, Pooled, name_of
from tallybayes.estimators.tabular import Tabular
from tallybayes.estimators.updatable import Updatable
from tallybayes.models.dependence.leave_one_out import LeaveOneOutScorer
from tallybayes.models.dependence.structure import DISCRETE_KINDS, RareLevels, Structure, plan_nodes
from tallybayes.models.mixed import plan_mixed
from tallybayes.models.plan import Naive, Plan
from tallybayes.models.settings import Settings, check_number
from tallybayes.schema.schema import Schema
from tallybayes.tables.labelled import Labelled
from tallybayes.tables.table import no_such_column


class Dependent[S: Structure](Tabular, Updatable):
    """An estimator whose columns depend on each other within a class, through a structure of type S.

    Categorical, ordinal, binned and date columns join the structure. Those of other kinds stay independent.
    """

    def __init__(
        self, alpha: float | None, columns: Any, binning: str, n_bins: int, class_weight: Any, n_jobs: int | None
    ) -> None:
        self.alpha = alpha
        self.columns = columns
        self.binning = binning
        self.n_bins = n_bins
        self.class_weight = class_weight
        self.n_jobs = n_jobs

    @abstractmethod
    def _choose_structure(self, scorer: LeaveOneOutScorer) -> S:
        """Return the structure over the scorer's features: the one that the parameters give, or else a learned one."""

    def _settings(self, schema: Schema) -> Settings:
        alpha = None if self.alpha is None else check_number("alpha", self.alpha)
        return replace(super()._settings(schema), alpha=alpha)

    def _plan(self, data: Labelled, schema: Schema) -> Plan:
        kinds, binner = schema.kinds or {}, self._binner(data)
        others = plan_mixed({name: kind for name, kind in kinds.items() if kind not in DISCRETE_KINDS}, binner)
        if not (features := plan_nodes(kinds, binner)):
            return others
        structure = self._choose_structure(LeaveOneOutScorer(features, binner.sample, self._settings(schema).alpha))
        # The structure sees a column's rare levels as one, so a term of their own tells them apart.
        pools = tuple(feature for feature in structure.used_features() if isinstance(feature, Pooled))
        rare = (RareLevels(tuple(Categories(pool.column) for pool in pools), pools),) if pools else ()
        return Naive((structure, *rare, *others.likelihoods), learns_prior=False)

    @property
    def _structure(self) -> S:
        first = next(iter(self._model.plan.list_likelihoods()), None)
        if not isinstance(first, Structure):
            raise AttributeError("The table has no categorical, binned or date column, so there is no structure.")
        return cast(S, first)


def node_index(scorer: LeaveOneOutScorer, name: Any) -> int:
    """Return the number of the structure's node for a column that the user named."""
    names = [name_of(feature) for feature in scorer.features[: scorer.n_nodes]]
    if name in names:
        return names.index(name)
    if name in scorer.sample.table.columns:
        raise ValueError(
            f"Column {name!r} is not in the structure. Give it the kind 'categorical' or 'binned' in columns=."
        )
    raise no_such_column(name, names)
