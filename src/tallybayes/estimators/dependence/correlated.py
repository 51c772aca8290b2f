"""Naive Bayes with pairwise correlations."""

from typing import Any

from tallybayes.estimators.dependence.base import Dependent
from tallybayes.estimators.predictor import fitted_attribute
from tallybayes.models.dependence.correlated import Correlated, select_beta
from tallybayes.models.dependence.leave_one_out import LeaveOneOutScorer
from tallybayes.models.settings import check_number


class CorrelatedNB(Dependent[Correlated]):
    """Naive Bayes times the correlation of every pair of columns, raised to the power beta.

    The score of a class is

        P(c) * prod_j P(x_j | c) * prod_{i<j} r_ij ** beta,  r_ij = P(x_i, x_j | c) / (P(x_i | c) * P(x_j | c))

    A pair with a missing or unseen value is dropped. The formula is a reconstruction from descriptions of [1]_, whose
    own formula was not available.

    Parameters
    ----------
    beta : float, default=None
        The exponent, which may not be negative; 0 is naive Bayes. With None, leave-one-out chooses it from a grid
        between 0 and 1.
    alpha : float, default=None
        The pseudo-count added to every count, the prior's included. With None, an estimate instead gets 20
        pseudo-counts, spread as if the pair were independent.
    columns : dict, default=None
        Kinds by column: "gaussian", "categorical", "ordinal", "bernoulli", "poisson", "lognormal", "kde", "binned",
        "date", "text" or "ignore". The other columns are inferred, and numbers are binned unless they take only a few
        values. Categorical, ordinal, binned and date columns join the structure; the rest stay independent within a
        class.
    binning : {"mdl", "quantile"}, default="mdl"
        How "binned" columns are cut: by Fayyad and Irani's supervised rule, or into `n_bins` bins of about equal
        weight.
    n_bins : int, default=4
        The number of quantile bins, at least 2. They also stand in where MDL finds no cut.
    class_weight : dict or "balanced", default=None
        A factor for the weight of each class's rows, as {label: factor}; a class left out gets 1. "balanced" gives
        all classes the same total weight.
    n_jobs : int, default=None
        The most threads to use in fitting and predicting. None and -1 mean every usable core, and -2 all but one.

    Attributes
    ----------
    beta_ : float
        The exponent in use.
    classes_ : ndarray of shape (n_classes,)
        The class labels, sorted.
    class_count_ : ndarray of shape (n_classes,)
        The training rows of each class, weighted by `sample_weight` and `class_weight`.
    class_log_prior_ : ndarray of shape (n_classes,)
        The log of each class's share of `class_count_`, without smoothing.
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
    AODE : The average of all SPODEs, with no search.
    GroupedNB : Joint tables over groups of columns.

    References
    ----------
    .. [1] Zhang, Wang, Huang and Chen (2007). 情报学报 2007(2), 271-274.
    .. [2] Fayyad and Irani (1993). Multi-interval discretization of continuous-valued attributes for classification
       learning. IJCAI.

    Examples
    --------
    >>> from tallybayes import CorrelatedNB
    >>> X = [{"alarm": a, "day": d, "door": o} for a in ("on", "off") for d in "MTW" for o in ("open", "shut")] * 10
    >>> y = ["check" if (row["alarm"] == "on") == (row["door"] == "open") else "fine" for row in X]
    >>> model = CorrelatedNB(beta=0.25).fit(X, y)
    >>> model.score(X, y)
    1.0
    >>> model.predict([{"alarm": "on", "day": "M", "door": "open"}]).tolist()
    ['check']
    """

    def __init__(
        self,
        *,
        beta: float | None = None,
        alpha: float | None = None,
        columns: Any = None,
        binning: str = "mdl",
        n_bins: int = 4,
        class_weight: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        super().__init__(alpha, columns, binning, n_bins, class_weight, n_jobs)
        self.beta = beta

    def _choose_structure(self, scorer: LeaveOneOutScorer) -> Correlated:
        scorer.check_pairs_fit()
        beta = select_beta(scorer) if self.beta is None else check_number("beta", self.beta)
        return Correlated(scorer.features, beta)

    @fitted_attribute
    def beta_(self) -> float:
        return self._structure.beta
