"""Naive Bayes for a raw table."""

from dataclasses import replace
from typing import Any

from tallybayes.arrays import Array
from tallybayes.encoding.features import Bins
from tallybayes.estimators.base import Updatable
from tallybayes.estimators.tabular import Tabular
from tallybayes.models.mixed import KINDS, plan_mixed
from tallybayes.models.plan import Plan
from tallybayes.models.settings import Settings, check_choice, check_flag, check_number, check_prior
from tallybayes.schema.schema import Schema
from tallybayes.tables.labelled import Labelled
from tallybayes.tables.table import Name


class MixedNB(Tabular, Updatable):
    """Naive Bayes with one likelihood for each column of a raw table.

    Parameters
    ----------
    columns : dict, optional
        Kinds by column: "gaussian", "categorical", "bernoulli", "poisson", "lognormal", "kde", "binned",
        "date", "text" or "ignore". The other columns are inferred.
    numeric : str, default "gaussian"
        The kind for numbers, unless they take only a few repeated values.
    alpha : float, default 1
        Added to every count.
    var_smoothing : float, default 1e-3
        No variance falls below this share of its column's mean variance within classes.
    binning : "mdl" or "quantile", default "mdl"
        How "binned" columns are cut.
    n_bins : int, default 5
        The number of quantile bins.
    fit_prior : bool, default True
    class_prior : array of shape (n_classes,), optional
    class_weight : dict by label or "balanced", optional
    n_jobs : int, optional
        Threads. By default, all usable cores.

    Attributes
    ----------
    columns_ : dict
        Each column's kind.
    bin_edges_ : dict
        The cut points of each "binned" column.

    Examples
    --------
    >>> rows = [{"kg": 4.1, "purrs": True}, {"kg": 3.6, "purrs": True}, {"kg": 21.0, "purrs": False}]
    >>> MixedNB().fit(rows, ["cat", "cat", "dog"]).columns_
    {'kg': 'gaussian', 'purrs': 'categorical'}
    """

    def __init__(
        self,
        *,
        columns: Any = None,
        numeric: str = "gaussian",
        alpha: float = 1.0,
        var_smoothing: float = 1e-3,
        binning: str = "mdl",
        n_bins: int = 5,
        fit_prior: bool = True,
        class_prior: Any = None,
        class_weight: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self.columns = columns
        self.numeric = numeric
        self.alpha = alpha
        self.var_smoothing = var_smoothing
        self.binning = binning
        self.n_bins = n_bins
        self.fit_prior = fit_prior
        self.class_prior = class_prior
        self.class_weight = class_weight
        self.n_jobs = n_jobs

    def _kinds(self) -> tuple[list[str], str]:
        return list(KINDS), check_choice(
            "numeric", self.numeric, [kind for kind in KINDS if kind not in ("date", "text")]
        )

    def _plan(self, data: Labelled, schema: Schema) -> Plan:
        return plan_mixed(schema.kinds or {}, self._binner(data))

    def _settings(self, schema: Schema) -> Settings:
        return replace(
            super()._settings(schema),
            alpha=check_number("alpha", self.alpha),
            var_smoothing=check_number("var_smoothing", self.var_smoothing),
            fit_prior=check_flag("fit_prior", self.fit_prior),
            class_prior=check_prior("class_prior", self.class_prior),
        )

    @property
    def bin_edges_(self) -> dict[Name, Array]:
        likelihoods = self._planned.likelihoods
        features = [feature for each in likelihoods for feature in getattr(each, "features", ())]
        kinds = self.columns_
        return {
            each.column: each.edges for each in features if isinstance(each, Bins) and kinds[each.column] == "binned"
        }
