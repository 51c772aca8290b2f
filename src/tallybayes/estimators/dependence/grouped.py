"""Semi-naive Bayes over groups of columns."""

from typing import Any

from tallybayes.encoding.features import name_of
from tallybayes.estimators.dependence.base import Dependent, node_index
from tallybayes.estimators.predictor import fitted_attribute
from tallybayes.models.dependence.groups import Groups, search_groups
from tallybayes.models.dependence.leave_one_out import LeaveOneOutScorer
from tallybayes.tables.table import Name


class GroupedNB(Dependent[Groups]):
    """Semi-naive Bayes: columns are joint within a group, and independent between groups.

    Each group acts as one column whose levels are its members' combinations:

        P(c, x) = P(c) * prod_g P(x_g | c)

    The search, after [1]_, starts from naive Bayes. It joins the groups of dependent pairs and then drops columns, as
    long as the leave-one-out loss falls. A group's table is summed over the members that a row lacks.

    Parameters
    ----------
    groups : list of lists of columns, default=None
        Fixed, disjoint groups. A categorical, binned or date column in no group is not used. With None, the search
        finds them.
    alpha : float, default=None
        The pseudo-count added to every count, the prior's included. With None, an estimate instead gets 20
        pseudo-counts, spread as if the group's members were independent.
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
    groups_ : list of lists of columns
        The groups in use.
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
    AutoNB : Finds interactions and weights by itself.

    References
    ----------
    .. [1] Pazzani (1996). Searching for dependencies in Bayesian classifiers.
    .. [2] Fayyad and Irani (1993). Multi-interval discretization of continuous-valued attributes for classification
       learning. IJCAI.

    Examples
    --------
    >>> from tallybayes import GroupedNB
    >>> X = [{"alarm": a, "day": d, "door": o} for a in ("on", "off") for d in "MTW" for o in ("open", "shut")] * 10
    >>> y = ["check" if (row["alarm"] == "on") == (row["door"] == "open") else "fine" for row in X]
    >>> model = GroupedNB().fit(X, y)
    >>> ["alarm", "door"] in model.groups_
    True
    >>> model.predict([{"alarm": "on", "day": "M", "door": "open"}]).tolist()
    ['check']
    """

    def __init__(
        self,
        *,
        groups: Any = None,
        alpha: float | None = None,
        columns: Any = None,
        binning: str = "mdl",
        n_bins: int = 4,
        class_weight: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        super().__init__(alpha, columns, binning, n_bins, class_weight, n_jobs)
        self.groups = groups

    def _choose_structure(self, scorer: LeaveOneOutScorer) -> Groups:
        if self.groups is None:
            return Groups(scorer.features, search_groups(scorer))
        is_list = isinstance(self.groups, list | tuple) and self.groups
        if not (is_list and all(isinstance(group, list | tuple | set) and group for group in self.groups)):
            raise ValueError(f"groups must be a list of lists of columns, not {self.groups!r}.")
        groups = sorted(tuple(sorted(node_index(scorer, name) for name in group)) for group in self.groups)
        members = [member for group in groups for member in group]
        if repeated := [member for member in members if members.count(member) > 1]:
            raise ValueError(f"groups must be disjoint, but {name_of(scorer.features[repeated[0]])!r} is there twice.")
        return Groups(scorer.features, tuple(groups))

    @fitted_attribute
    def groups_(self) -> list[list[Name]]:
        names = self._structure.names
        return [[names[member] for member in group] for group in self._structure.groups]
