"""The super-parent one-dependence estimator."""

from typing import Any

from tallybayes.estimators.dependence.base import Dependent, node_index
from tallybayes.estimators.predictor import fitted_attribute
from tallybayes.models.dependence.leave_one_out import LeaveOneOutScorer
from tallybayes.models.dependence.superparent import SuperParent, select_parent
from tallybayes.tables.table import Name


class SPODE(Dependent[SuperParent]):
    """Super-parent one-dependence estimator: every column depends on the class and on one shared parent.

    With super-parent p [1]_, the model is

        P(c, x) = P(c, x_p) * prod_j P(x_j | c, x_p)

    A row whose parent is missing or unseen is scored without the parent, by naive Bayes.

    Parameters
    ----------
    parent : str or int, default=None
        The super-parent's name, or its position if columns have no names. With None, it is the column with the least
        leave-one-out log loss.
    alpha : float, default=None
        The pseudo-count added to every count, the prior's included. With None, an estimate instead gets 5
        pseudo-counts, spread as the estimate without the parent.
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
    parent_ : str or int
        The super-parent.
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
    TAN : One parent for each column, in a tree.

    References
    ----------
    .. [1] Keogh and Pazzani (1999). Learning augmented Bayesian classifiers. AISTATS.
    .. [2] Fayyad and Irani (1993). Multi-interval discretization of continuous-valued attributes for classification
       learning. IJCAI.

    Examples
    --------
    >>> from tallybayes import SPODE
    >>> X = [{"alarm": a, "day": d, "door": o} for a in ("on", "off") for d in "MTW" for o in ("open", "shut")] * 10
    >>> y = ["check" if (row["alarm"] == "on") == (row["door"] == "open") else "fine" for row in X]
    >>> model = SPODE().fit(X, y)
    >>> model.parent_
    'alarm'
    >>> model.predict([{"alarm": "on", "day": "M", "door": "open"}]).tolist()
    ['check']
    """

    def __init__(
        self,
        *,
        parent: Any = None,
        alpha: float | None = None,
        columns: Any = None,
        binning: str = "mdl",
        n_bins: int = 4,
        class_weight: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        super().__init__(alpha, columns, binning, n_bins, class_weight, n_jobs)
        self.parent = parent

    def _choose_structure(self, scorer: LeaveOneOutScorer) -> SuperParent:
        parent = select_parent(scorer) if self.parent is None else node_index(scorer, self.parent)
        return SuperParent(scorer.features, parent)

    @fitted_attribute
    def parent_(self) -> Name:
        return self._structure.names[self._structure.parent]
