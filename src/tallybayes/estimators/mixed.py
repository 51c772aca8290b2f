"""Naive Bayes for a raw table."""

from dataclasses import replace
from typing import Any

from tallybayes.base.arrays import Array
from tallybayes.encoding.features import Bins
from tallybayes.estimators.predictor import fitted_attribute, read_only
from tallybayes.estimators.tabular import Tabular
from tallybayes.estimators.updatable import Updatable
from tallybayes.models.mixed import KINDS, plan_mixed
from tallybayes.models.plan import CodedLikelihood, Plan
from tallybayes.models.settings import Settings, check_choice, check_number
from tallybayes.schema.schema import Schema
from tallybayes.tables.labelled import Labelled
from tallybayes.tables.table import Name


class MixedNB(Tabular, Updatable):
    """Naive Bayes with one likelihood for each column of a raw table.

    Planning decides each column's kind, and so its likelihood. Numbers, strings, dates and free text need no
    preprocessing, and identifiers are ignored. A missing value or an unseen level gives no evidence.

    Parameters
    ----------
    columns : dict, default=None
        Kinds by column: "gaussian", "categorical", "ordinal", "bernoulli", "poisson", "lognormal", "kde", "binned",
        "date", "text" or "ignore". The other columns are inferred.
    numeric : str, default="gaussian"
        The kind inferred for numbers, unless they take only a few repeated values. It may be any kind but "date" and
        "text".
    alpha : float, default=1.0
        The pseudo-count added to every count of levels, bins, yeses, noes and words. For "poisson" and "kde", each
        class gets this many rows of the estimate from all classes together.
    var_smoothing : float, default=1e-3
        For "gaussian", "lognormal" and "date": no variance falls below this share of its column's mean variance
        within classes.
    binning : {"mdl", "quantile"}, default="mdl"
        How "binned" columns are cut: by Fayyad and Irani's supervised rule, or into `n_bins` bins of about equal
        weight.
    n_bins : int, default=5
        The number of bins under `binning="quantile"`, at least 2.
    fit_prior : bool, default=True
        Whether the prior is each class's share of the training rows. If false, it is uniform.
    class_prior : array-like of shape (n_classes,), default=None
        A fixed prior, in the order of `classes_`. It overrides `fit_prior`.
    class_weight : dict or "balanced", default=None
        A factor for the weight of each class's rows, as {label: factor}; a class left out gets 1. "balanced" gives
        all classes the same total weight.
    n_jobs : int, default=None
        The most threads to use in fitting and predicting. None and -1 mean every usable core, and -2 all but one.

    Attributes
    ----------
    bin_edges_ : dict from column to ndarray of shape (n_edges,)
        The cut points of each "binned" column. A value on an edge goes below it.
    classes_ : ndarray of shape (n_classes,)
        The class labels, sorted.
    class_count_ : ndarray of shape (n_classes,)
        The training rows of each class, weighted by `sample_weight` and `class_weight`.
    class_log_prior_ : ndarray of shape (n_classes,)
        The log of each class's prior probability.
    columns_ : dict
        Each column's kind, given or inferred, in the form that `columns` takes.
    feature_importances_ : ndarray of shape (n_features_in_,)
        Each column's share of the evidence. They add up to 1.
    n_features_in_ : int
        The number of columns in the training data, without the target.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        The names of those columns. It exists only if they had names.

    See Also
    --------
    AutoNB : Finds interactions and weights by itself.
    AODE : The average of all SPODEs, with no search.
    TextNB : For raw text, with no vectoriser.

    References
    ----------
    .. [1] "Naive Bayes" in docs/models.md, which gives the formula of each likelihood.
    .. [2] Fayyad and Irani (1993). Multi-interval discretization of continuous-valued attributes for classification
       learning. IJCAI.

    Examples
    --------
    >>> from tallybayes import MixedNB
    >>> rows = [{"kg": 4.1, "purrs": True}, {"kg": 3.6, "purrs": True}, {"kg": 21.0, "purrs": False}]
    >>> model = MixedNB().fit(rows, ["cat", "cat", "dog"])
    >>> model.columns_
    {'kg': 'gaussian', 'purrs': 'categorical'}
    >>> model.predict([{"kg": 3.9, "purrs": None}]).tolist()
    ['cat']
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

    def _numeric_kind(self) -> str:
        return check_choice("numeric", self.numeric, [kind for kind in KINDS if kind not in ("date", "text")])

    def _plan(self, data: Labelled, schema: Schema) -> Plan:
        return plan_mixed(schema.kinds or {}, self._binner(data))

    def _settings(self, schema: Schema) -> Settings:
        settings = super()._settings(schema).with_prior(self.fit_prior, self.class_prior)
        alpha, var_smoothing = check_number("alpha", self.alpha), check_number("var_smoothing", self.var_smoothing)
        return replace(settings, alpha=alpha, var_smoothing=var_smoothing)

    @fitted_attribute
    def bin_edges_(self) -> dict[Name, Array]:
        coded = (each for each in self._model.plan.list_likelihoods() if isinstance(each, CodedLikelihood))
        bins = [feature for each in coded for feature in each.features if isinstance(feature, Bins)]
        kinds = self.columns_
        return {each.column: read_only(each.edges) for each in bins if kinds[each.column] == "binned"}
