"""The model that tunes itself."""

from typing import Any, NamedTuple, Self

from tallybayes.estimators.base import Updatable
from tallybayes.estimators.tabular import Tabular
from tallybayes.models.auto.model import Chains
from tallybayes.models.auto.planning import plan_auto
from tallybayes.models.mixed import KINDS
from tallybayes.models.plan import Plan
from tallybayes.models.settings import check_number
from tallybayes.schema.schema import Schema
from tallybayes.tables.labelled import Labelled
from tallybayes.tables.table import Name


class WeightedTerm(NamedTuple):
    columns: tuple[Name, ...]
    weight: float


class AutoNB(Tabular, Updatable):
    """A weighted sum of count-table terms over single columns and their interactions. It needs no tuning.

    Terms and weights are chosen on leave-one-out scores, so repeated evidence counts once and the probabilities
    are calibrated. `partial_fit` adds counts under them.

    Parameters
    ----------
    max_order : int, default 6
        The most columns in one term. With 1, this is weighted, selective naive Bayes.
    columns : dict, optional
        Kinds by column, as for `MixedNB`. Every numeric kind means the same here: a number.
    class_weight : dict by label or "balanced", optional
    n_jobs : int, optional

    Attributes
    ----------
    terms_ : list of (columns, weight)
    columns_ : dict

    Examples
    --------
    >>> X = [{"door": door, "alarm": alarm} for door in ("open", "shut") for alarm in ("on", "off")] * 20
    >>> y = [(row["door"] == "open") == (row["alarm"] == "on") for row in X]
    >>> model = AutoNB().fit(X, y)
    >>> model.score(X, y), [sorted(term.columns) for term in model.terms_]
    (1.0, [['alarm', 'door']])
    """

    def __init__(
        self, *, max_order: int = 6, columns: Any = None, class_weight: Any = None, n_jobs: int | None = None
    ) -> None:
        self.max_order = max_order
        self.columns = columns
        self.class_weight = class_weight
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        super().fit(X, y, sample_weight)
        _ = self._model.scorer  # hundreds of tables: too slow to leave for the first prediction
        return self

    def _kinds(self) -> tuple[list[str], str]:
        return list(KINDS), "binned"

    def _plan(self, data: Labelled, schema: Schema) -> Plan:
        kinds = {
            name: kind if kind in ("categorical", "date", "text", "ignore") else "binned"
            for name, kind in (schema.kinds or {}).items()
        }
        return plan_auto(kinds, data.planning_sample, check_number("max_order", self.max_order, low=1, whole=True))

    @property
    def terms_(self) -> list[WeightedTerm]:
        plan = self._planned
        terms = []
        for part, weight in zip(plan.likelihoods, plan.weights.tolist(), strict=True):
            if isinstance(part, Chains):
                for scope, own in zip(part.scopes.tolist(), part.weights.tolist(), strict=True):
                    terms.append(WeightedTerm(tuple(part.features[f].column for f in scope if f >= 0), own))
            elif hasattr(part, "tokenizer"):
                terms.append(WeightedTerm(tuple(part.tokenizer.columns), weight))
            else:
                terms += [WeightedTerm((name,), weight) for name in part.columns]
        return terms
