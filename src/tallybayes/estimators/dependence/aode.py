"""Averaged one-dependence estimators."""

from dataclasses import replace
from typing import Any

from tallybayes.estimators.dependence.base import Dependent
from tallybayes.models.dependence.leave_one_out import LeaveOneOutScorer
from tallybayes.models.dependence.superparent import AveragedSuperParents
from tallybayes.models.settings import Settings, check_flag, check_number
from tallybayes.schema.schema import Schema


class AODE(Dependent[AveragedSuperParents]):
    """Averaged one-dependence estimators: the mean of the SPODEs with each column as the parent.

    There is no structure to search for [1]_:

        P(c, x) = mean_p P(c, x_p) * prod_j P(x_j | c, x_p)

    A member whose parent is missing, unseen or too rare in a row is dropped for that row; if none is left, the row is
    scored by naive Bayes. Time and memory grow with the square of the number of columns.

    Parameters
    ----------
    min_count : float, default=1
        A column is a parent only for the values that at least this many training rows have. Up to 1, any value seen
        will do.
    weighted : bool, default=False
        Whether to weight each member by its parent's mutual information with the class.
    alpha : float, default=None
        The pseudo-count added to every count, the prior's included. With None, an estimate instead gets 2
        pseudo-counts, spread as the estimate without the parent. It also backs off to that estimate as far as
        chance could explain the dependence.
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
    SPODE : One parent for all columns.
    KDB : Up to k parents for each column.
    AutoNB : Finds interactions and weights by itself.

    References
    ----------
    .. [1] Webb, Boughton and Wang (2005). Not so naive Bayes: aggregating one-dependence estimators. Machine Learning
       58.
    .. [2] Fayyad and Irani (1993). Multi-interval discretization of continuous-valued attributes for classification
       learning. IJCAI.

    Examples
    --------
    >>> from tallybayes import AODE
    >>> X = [{"alarm": a, "day": d, "door": o} for a in ("on", "off") for d in "MTW" for o in ("open", "shut")] * 10
    >>> y = ["check" if (row["alarm"] == "on") == (row["door"] == "open") else "fine" for row in X]
    >>> model = AODE().fit(X, y)
    >>> model.score(X, y)
    1.0
    >>> model.predict([{"alarm": "on", "day": "M", "door": "open"}]).tolist()
    ['check']
    """

    def __init__(
        self,
        *,
        min_count: float = 1,
        weighted: bool = False,
        alpha: float | None = None,
        columns: Any = None,
        binning: str = "mdl",
        n_bins: int = 4,
        class_weight: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        super().__init__(alpha, columns, binning, n_bins, class_weight, n_jobs)
        self.min_count = min_count
        self.weighted = weighted

    def _choose_structure(self, scorer: LeaveOneOutScorer) -> AveragedSuperParents:
        scorer.check_pairs_fit()
        return AveragedSuperParents(scorer.features)

    def _settings(self, schema: Schema) -> Settings:
        min_count, weighted = check_number("min_count", self.min_count), check_flag("weighted", self.weighted)
        return replace(super()._settings(schema), min_parent_count=min_count, weighs_parents=weighted)
