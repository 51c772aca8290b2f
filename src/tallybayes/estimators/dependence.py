"""The models in which columns depend on each other within a class."""

from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import replace
from graphlib import CycleError, TopologicalSorter
from typing import Any

from tallybayes.encoding.features import Categories, Pooled, name_of
from tallybayes.estimators.base import Updatable
from tallybayes.estimators.tabular import Tabular
from tallybayes.models.dependence.correlated import Correlated, select_beta
from tallybayes.models.dependence.groups import Groups, search_groups
from tallybayes.models.dependence.leave_one_out import LeaveOneOutScorer
from tallybayes.models.dependence.network import Network, chow_liu, ranked_families, select_kdb
from tallybayes.models.dependence.nodes import DISCRETE_KINDS, RareLevels, plan_nodes
from tallybayes.models.dependence.structure import Structure
from tallybayes.models.dependence.superparent import AveragedSuperParents, SuperParent, select_parent
from tallybayes.models.mixed import KINDS, plan_mixed
from tallybayes.models.naive import Naive
from tallybayes.models.plan import Plan
from tallybayes.models.settings import Settings, check_flag, check_number
from tallybayes.schema.schema import Schema
from tallybayes.tables.labelled import Labelled
from tallybayes.tables.table import Name, no_such_column


class _Dependent(Tabular, Updatable):
    """Categorical, binned and date columns join the structure. Those of other kinds stay independent."""

    def __init__(
        self, alpha: float | None, columns: Any, binning: str, n_bins: int, class_weight: Any, n_jobs: int | None
    ) -> None:
        self.alpha = alpha
        self.columns = columns
        self.binning = binning
        self.n_bins = n_bins
        self.class_weight = class_weight
        self.n_jobs = n_jobs

    @abstractmethod
    def _connect(self, scorer: LeaveOneOutScorer) -> Structure: ...

    def _kinds(self) -> tuple[list[str], str]:
        return list(KINDS), "binned"

    def _settings(self, schema: Schema) -> Settings:
        return replace(
            super()._settings(schema), alpha=None if self.alpha is None else check_number("alpha", self.alpha)
        )

    def _plan(self, data: Labelled, schema: Schema) -> Plan:
        kinds, binner = schema.kinds or {}, self._binner(data)
        others = plan_mixed({name: kind for name, kind in kinds.items() if kind not in DISCRETE_KINDS}, binner)
        if not (features := plan_nodes(kinds, binner)):
            return others
        structure = self._connect(LeaveOneOutScorer(features, binner.sample, self._settings(schema).alpha))
        pools = tuple(feature for feature in structure.in_use() if isinstance(feature, Pooled))
        rare = (RareLevels(tuple(Categories(pool.column) for pool in pools), pools),) if pools else ()
        return Naive((structure, *rare, *others.likelihoods), learns_prior=False)

    @property
    def _structure(self) -> Any:
        first = next(iter(self._planned.likelihoods), None)
        if not isinstance(first, Structure):
            raise AttributeError("The table has no categorical, binned or date column, so there is no structure.")
        return first


def _node(scorer: LeaveOneOutScorer, name: Any) -> int:
    names = [name_of(feature) for feature in scorer.features[: scorer.n_nodes]]
    if name in names:
        return names.index(name)
    if name in scorer.sample.table.columns:
        raise ValueError(
            f"Column {name!r} is not in the structure. Give it the kind 'categorical' or 'binned' in columns=."
        )
    raise no_such_column(name, names)


class SPODE(_Dependent):
    """Every column depends on the class and on one super-parent.

    Parameters
    ----------
    parent : column, optional
        By default, the one with the least leave-one-out log loss.
    alpha : float, optional
        Added to every count. By default, each table is shrunk towards the next simpler one instead.
    columns : dict, optional
        Kinds by column, as for `MixedNB`. Numbers are "binned" by default.
    binning : "mdl" or "quantile", default "mdl"
    n_bins : int, default 4
        The number of quantile bins, which also serve where MDL finds no cut.
    class_weight : dict by label or "balanced", optional
    n_jobs : int, optional

    Attributes
    ----------
    parent_ : column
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

    def _connect(self, scorer: LeaveOneOutScorer) -> Structure:
        return SuperParent(
            scorer.features, select_parent(scorer) if self.parent is None else _node(scorer, self.parent)
        )

    @property
    def parent_(self) -> Name:
        return self._structure.names[self._structure.parent]


class AODE(_Dependent):
    """The average of all SPODEs. It takes the other parameters of `SPODE`.

    Parameters
    ----------
    min_count : float, default 1
        A column is a parent only for values that this many training rows have.
    weighted : bool, default False
        Weight each member by its parent's mutual information with the class.

    Examples
    --------
    >>> X, y = [["a", "a"], ["a", "b"], ["b", "a"], ["b", "b"]] * 5, ["same", "other", "other", "same"] * 5
    >>> AODE().fit(X, y).score(X, y)
    1.0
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

    def _connect(self, scorer: LeaveOneOutScorer) -> Structure:
        scorer.check_pairs_fit()
        return AveragedSuperParents(scorer.features)

    def _settings(self, schema: Schema) -> Settings:
        return replace(
            super()._settings(schema),
            min_parent_count=check_number("min_count", self.min_count),
            weighs_parents=check_flag("weighted", self.weighted),
        )


class TAN(_Dependent):
    """Each column depends on the class and on its parent in a tree. It takes the other parameters of `SPODE`.

    Parameters
    ----------
    parents : dict from child to parent, optional
        By default, the Chow-Liu tree on conditional mutual information.
    prune : bool, default False
        Drop the edges that do not pay their BIC penalty.

    Attributes
    ----------
    parents_ : dict from child to parent
        A root has no entry.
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

    def _connect(self, scorer: LeaveOneOutScorer) -> Structure:
        if self.parents is None:
            return Network(scorer.features, chow_liu(scorer, prune=check_flag("prune", self.prune)))
        if not isinstance(self.parents, Mapping):
            raise ValueError(f"parents must be a dict from child to parent, not {self.parents!r}.")
        given = {
            _node(scorer, child): () if parent is None else (_node(scorer, parent),)
            for child, parent in self.parents.items()
        }
        try:
            TopologicalSorter(given).prepare()
        except CycleError as error:
            raise ValueError(f"parents has a cycle through {name_of(scorer.features[error.args[1][0]])!r}.") from None
        return Network(scorer.features, tuple((child, *given.get(child, ())) for child in range(scorer.n_nodes)))

    @property
    def parents_(self) -> dict[Name, Name]:
        names = self._structure.names
        return {names[child]: names[parents[0]] for child, *parents in self._structure.families if parents}


class KDB(_Dependent):
    """Each column depends on the class and on up to k others. It takes the other parameters of `SPODE`.

    Parameters
    ----------
    k : int, optional
        By default, leave-one-out chooses k, up to 5, and how many columns to keep.

    Attributes
    ----------
    parents_ : dict from each column kept to its list of parents, strongest first
    k_ : int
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

    def _connect(self, scorer: LeaveOneOutScorer) -> Structure:
        if self.k is None:
            return Network(scorer.features, select_kdb(scorer))
        return Network(scorer.features, tuple(ranked_families(scorer, check_number("k", self.k, whole=True))))

    @property
    def parents_(self) -> dict[Name, list[Name]]:
        names = self._structure.names
        return {names[child]: [names[parent] for parent in parents] for child, *parents in self._structure.families}

    @property
    def k_(self) -> int:
        return max(map(len, self.parents_.values()))


class GroupedNB(_Dependent):
    """Columns are joint within a group and independent between groups. It takes the other parameters of `SPODE`.

    Parameters
    ----------
    groups : list of lists of columns, optional
        A column in no group is not used. By default, a leave-one-out search finds them.

    Attributes
    ----------
    groups_ : list of lists of columns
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

    def _connect(self, scorer: LeaveOneOutScorer) -> Structure:
        if self.groups is None:
            return Groups(scorer.features, search_groups(scorer))
        if not (
            isinstance(self.groups, list | tuple)
            and self.groups
            and all(isinstance(group, list | tuple | set) and group for group in self.groups)
        ):
            raise ValueError(f"groups must be a list of lists of columns, not {self.groups!r}.")
        groups = sorted(tuple(sorted(_node(scorer, name) for name in group)) for group in self.groups)
        members = [member for group in groups for member in group]
        if repeated := [member for member in members if members.count(member) > 1]:
            raise ValueError(f"groups must be disjoint, but {name_of(scorer.features[repeated[0]])!r} is there twice.")
        return Groups(scorer.features, tuple(groups))

    @property
    def groups_(self) -> list[list[Name]]:
        names = self._structure.names
        return [[names[member] for member in group] for group in self._structure.groups]


class CorrelatedNB(_Dependent):
    """Naive Bayes times each pair's correlation to the power beta. It takes the other parameters of `SPODE`.

    The formula is a reconstruction of the published model; see docs/models.md.

    Parameters
    ----------
    beta : float, optional
        By default, leave-one-out chooses it from 0 to 1.

    Attributes
    ----------
    beta_ : float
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

    def _connect(self, scorer: LeaveOneOutScorer) -> Structure:
        scorer.check_pairs_fit()
        return Correlated(
            scorer.features, select_beta(scorer) if self.beta is None else check_number("beta", self.beta)
        )

    @property
    def beta_(self) -> float:
        return self._structure.beta
