"""Tree-augmented naive Bayes."""

from collections.abc import Mapping
from graphlib import CycleError, TopologicalSorter
from typing import Any

from tallybayes.encoding.features import name_of
from tallybayes.estimators.dependence.base import Dependent, node_index
from tallybayes.estimators.predictor import fitted_attribute
from tallybayes.models.dependence.leave_one_out import LeaveOneOutScorer
from tallybayes.models.dependence.network import Network, chow_liu
from tallybayes.models.settings import check_flag
from tallybayes.tables.table import Name


class TAN(Dependent[Network]):
    """Tree-augmented naive Bayes: each column depends on the class and on its parent in a tree.

    The tree is the maximum spanning tree on the columns' mutual information given the class, rooted at the column
    that says most about the class [1]_:

        P(c, x) = P(c) * prod_j P(x_j | c, parent of j)

    A column whose parent is missing or unseen depends on the class alone.

    Parameters
    ----------
    parents : dict, default=None
        A fixed forest, as {child: parent}. A column that is left out, or whose parent is None, is a root. With None,
        the tree is learned.
    prune : bool, default=False
        Whether to drop the edges that do not pay their BIC penalty, which may leave a forest. It has no effect on
        given `parents`.
    alpha : float, default=None
        The pseudo-count added to every count, the prior's included. With None, an estimate instead gets 10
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
    parents_ : dict
        Each column's parent, as {child: parent}. A root has no entry.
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
    KDB : Up to k parents for each column.
    SPODE : One parent for all columns.

    References
    ----------
    .. [1] Friedman, Geiger and Goldszmidt (1997). Bayesian network classifiers. Machine Learning 29.
    .. [2] Fayyad and Irani (1993). Multi-interval discretization of continuous-valued attributes for classification
       learning. IJCAI.

    Examples
    --------
    >>> from tallybayes import TAN
    >>> X = [{"alarm": a, "day": d, "door": o} for a in ("on", "off") for d in "MTW" for o in ("open", "shut")] * 10
    >>> y = ["check" if (row["alarm"] == "on") == (row["door"] == "open") else "fine" for row in X]
    >>> model = TAN(prune=True).fit(X, y)
    >>> model.parents_
    {'door': 'alarm'}
    >>> model.predict([{"alarm": "on", "day": "M", "door": "open"}]).tolist()
    ['check']
    """

    def __init__(
        self,
        *,
        parents: Any = None,
        prune: bool = False,
        alpha: float | None = None,
        columns: Any = None,
        binning: str = "mdl",
        n_bins: int = 4,
        class_weight: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        super().__init__(alpha, columns, binning, n_bins, class_weight, n_jobs)
        self.parents = parents
        self.prune = prune

    def _choose_structure(self, scorer: LeaveOneOutScorer) -> Network:
        if self.parents is None:
            return Network(scorer.features, chow_liu(scorer, prune=check_flag("prune", self.prune)))
        if not isinstance(self.parents, Mapping):
            raise ValueError(f"parents must be a dict from child to parent, not {self.parents!r}.")
        given = {
            node_index(scorer, child): () if parent is None else (node_index(scorer, parent),)
            for child, parent in self.parents.items()
        }
        try:
            TopologicalSorter(given).prepare()
        except CycleError as error:
            raise ValueError(f"parents has a cycle through {name_of(scorer.features[error.args[1][0]])!r}.") from None
        return Network(scorer.features, tuple((child, *given.get(child, ())) for child in range(scorer.n_nodes)))

    @fitted_attribute
    def parents_(self) -> dict[Name, Name]:
        names = self._structure.names
        return {names[child]: names[parents[0]] for child, *parents in self._structure.families if parents}
