"""The k-dependence Bayesian classifier."""

from typing import Any

from tallybayes.estimators.dependence.base import Dependent
from tallybayes.estimators.predictor import fitted_attribute
from tallybayes.models.dependence.leave_one_out import LeaveOneOutScorer
from tallybayes.models.dependence.network import Network, ranked_families, select_kdb
from tallybayes.models.settings import check_number
from tallybayes.tables.table import Name


class KDB(Dependent[Network]):
    """k-dependence Bayesian classifier: each column depends on the class and on up to k other columns.

    Columns are ranked by their mutual information with the class. Each takes as parents the k earlier ones with which
    it shares the most information given the class [1]_:

        P(c, x) = P(c) * prod_j P(x_j | c, parents of j)

    A missing or unseen parent is left out of the estimate. A column gets fewer parents where its table would be too
    large.

    Parameters
    ----------
    k : int, default=None
        The most parents for a column, besides the class; 0 is naive Bayes. With None, leave-one-out chooses k, up to
        5, and how many of the ranked columns to keep [2]_.
    alpha : float, default=None
        The pseudo-count added to every count, the prior's included. With None, an estimate instead gets 10
        pseudo-counts, spread as the estimate without the weakest parent.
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
    parents_ : dict
        For each column kept, in rank order, the list of its parents, strongest first.
    k_ : int
        The most parents that any column has.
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
    TAN : One parent for each column, in a tree.
    AutoNB : Finds interactions and weights by itself.

    References
    ----------
    .. [1] Sahami (1996). Learning limited dependence Bayesian classifiers. KDD.
    .. [2] Martínez and others (2016). Scalable learning of Bayesian network classifiers. JMLR 17.
    .. [3] Fayyad and Irani (1993). Multi-interval discretization of continuous-valued attributes for classification
       learning. IJCAI.

    Examples
    --------
    >>> from tallybayes import KDB
    >>> X = [{"alarm": a, "day": d, "door": o} for a in ("on", "off") for d in "MTW" for o in ("open", "shut")] * 10
    >>> y = ["check" if (row["alarm"] == "on") == (row["door"] == "open") else "fine" for row in X]
    >>> model = KDB(k=1).fit(X, y)
    >>> model.parents_["door"]
    ['alarm']
    >>> model.predict([{"alarm": "on", "day": "M", "door": "open"}]).tolist()
    ['check']
    """

    def __init__(
        self,
        *,
        k: int | None = None,
        alpha: float | None = None,
        columns: Any = None,
        binning: str = "mdl",
        n_bins: int = 4,
        class_weight: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        super().__init__(alpha, columns, binning, n_bins, class_weight, n_jobs)
        self.k = k

    def _choose_structure(self, scorer: LeaveOneOutScorer) -> Network:
        if self.k is None:
            return Network(scorer.features, select_kdb(scorer))
        return Network(scorer.features, tuple(ranked_families(scorer, check_number("k", self.k, whole=True))))

    @fitted_attribute
    def parents_(self) -> dict[Name, list[Name]]:
        names = self._structure.names
        return {names[child]: [names[parent] for parent in parents] for child, *parents in self._structure.families}

    @fitted_attribute
    def k_(self) -> int:
        return max(map(len, self.parents_.values()))
