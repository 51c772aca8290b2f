"""The model that tunes itself."""

from typing import Any, NamedTuple, Self

from tallybayes.estimators.attributes import fitted_attribute
from tallybayes.estimators.tabular import Tabular
from tallybayes.estimators.updatable import Updatable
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

    Each term is a chain of columns, and says what its last column adds to the earlier ones:

        log score(c) = log P(c) + offset(c) + sum_t weight_t * log(P(c | x_1 ... x_k) / P(c | x_1 ... x_k-1))

    Terms and their non-negative weights are chosen on leave-one-out scores, so repeated evidence counts once and the
    probabilities are calibrated [1]_. `partial_fit` adds counts under the same terms and weights. Below 12 rows, the
    model is naive Bayes.

    Parameters
    ----------
    max_order : int, default=6
        The most columns in one term, at least 1. With 1, this is a weighted, selective naive Bayes, akin to [2]_.
    columns : dict, default=None
        Kinds by column: "categorical", "date", "text", "ignore", or for a number "binned". "gaussian", "bernoulli",
        "poisson", "lognormal" and "kde" also just mean a number. The other columns are inferred.
    class_weight : dict or "balanced", default=None
        A factor for the weight of each class's rows, as {label: factor}; a class left out gets 1. "balanced" gives
        all classes the same total weight.
    n_jobs : int, default=None
        The most threads to use in fitting and predicting. None and -1 mean every usable core, and -2 all but one.

    Attributes
    ----------
    terms_ : list of named tuples (columns, weight)
        The columns of each term, as a tuple, and its weight. A column may be in several terms.
    classes_ : ndarray of shape (n_classes,)
        The class labels, sorted.
    class_count_ : ndarray of shape (n_classes,)
        The training rows of each class, weighted by `sample_weight` and `class_weight`.
    class_log_prior_ : ndarray of shape (n_classes,)
        The log of each class's prior probability.
    columns_ : dict
        Each column's kind, given or inferred, in the form that `columns` takes.
    n_features_in_ : int
        The number of columns in the training data, without the target.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        The names of those columns. It exists only if they had names.

    See Also
    --------
    MixedNB : Naive Bayes with a likelihood for each column of a raw table.
    KDB : Up to k parents for each column.
    TextNB : For raw text, with no vectoriser.

    References
    ----------
    .. [1] "AutoNB" in docs/models.md, which gives the model and its search.
    .. [2] Boullé (2007). Compression-based averaging of selective naive Bayes classifiers. JMLR 8.

    Examples
    --------
    >>> from tallybayes import AutoNB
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

    @fitted_attribute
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
