"""The points scorecard that lenders use."""

from __future__ import annotations  # so that inspect.signature works without the imports for type checking

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from tallybayes.base.arrays import Array
from tallybayes.estimators.predictor import fitted_attribute
from tallybayes.estimators.tabular import Tabular, check_columns_exist
from tallybayes.estimators.updatable import Updatable
from tallybayes.models.plan import Plan
from tallybayes.models.scorecard.binning import ScorecardRequest
from tallybayes.models.scorecard.model import Scorecard
from tallybayes.models.scorecard.planning import plan_scorecard
from tallybayes.models.settings import check_number
from tallybayes.schema.schema import Schema
from tallybayes.tables.labelled import Labelled, planning_rows
from tallybayes.tables.table import Name, compact
from tallybayes.tables.tuning_sample import SampleLimits

if TYPE_CHECKING:
    import polars as pl


class ScorecardNB(Tabular, Updatable):
    """A points scorecard: a few bins for each column, their weights of evidence, and a learned weight for each column.

        log score(c) = log P(c) + offset(c) + sum_j weight_j * log(P(c | bin of x_j) / P(c))

    Bins and non-negative weights make up its plan, and `partial_fit` adds to the counts [1]_. Missing cells
    have a bin of their own. Points and monotone signs need two classes.

    Parameters
    ----------
    monotone : dict, default=None
        A sign by column. With 1, a larger value never lowers the probability of `classes_[1]`, also after updates; with
        -1 it never raises it. Missing cells and special codes are exempt.
    bins : dict, default=None
        By column: a list of edges, of which each is the top of its bin; a list of lists of categories; or the most bins
        to find. A column with edges or lists always stays in the card.
    special_codes : dict or list, default=None
        Numbers that are no amounts, such as -999, by column or for all columns of numbers. Each gets its own bin.
    max_bins : int, default=8
        The most bins to find for a column, besides those for missing cells and special codes.
    min_bin_share : float, default=0.05
        The least share of the rows in a bin that is found, unless that leaves a clearly telling column one bin.
    max_columns : int, default=None
        The most columns in the card. By default, all of the 100 most telling that add to the others.
    columns : dict, default=None
        Kinds by column: "categorical", "binned" or "ignore". The other columns are inferred. Free text is ignored, and
        so is a date unless it is given the kind "date".
    class_weight : dict or "balanced", default=None
        A factor for the weight of each class's rows, as {label: factor}; a class left out gets 1. "balanced" gives
        all classes the same total weight.
    n_jobs : int, default=None
        The most threads to use in fitting and predicting. None and -1 mean every usable core, and -2 all but one.

    Attributes
    ----------
    weights_ : dict
        The weight of each column in the card. Prediction needs no other named column.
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
    AutoNB : More accurate, with interactions.

    References
    ----------
    .. [1] docs/scorecards.md, which gives the binning and the scale of the points.

    Examples
    --------
    >>> from tallybayes import ScorecardNB
    >>> loans = {"income": list(range(100)), "default": [income < 40 and income % 2 == 0 for income in range(100)]}
    >>> model = ScorecardNB(monotone={"income": -1}, bins={"income": [39]}).fit(loans, "default")
    >>> model.scorecard()["bin", "rows", "rate"].rows()
    [('(-inf, 39]', 40.0, 0.5), ('(39, inf)', 60.0, 0.0), ('missing', 0.0, None)]
    """

    _known_kinds = ("categorical", "binned", "date", "ignore")

    def __init__(
        self,
        *,
        monotone: Any = None,
        bins: Any = None,
        special_codes: Any = None,
        max_bins: int = 8,
        min_bin_share: float = 0.05,
        max_columns: int | None = None,
        columns: Any = None,
        class_weight: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self.monotone = monotone
        self.bins = bins
        self.special_codes = special_codes
        self.max_bins = max_bins
        self.min_bin_share = min_bin_share
        self.max_columns = max_columns
        self.columns = columns
        self.class_weight = class_weight
        self.n_jobs = n_jobs

    def scorecard(
        self, base_points: float = 600, base_odds: float = 50, pdo: float = 20, positive: Any = None
    ) -> pl.DataFrame:
        """The card as a table. A row's score is the sum of its bins' points, and more points mean less risk.

        Parameters
        ----------
        base_points : float, default=600
            The score at `base_odds`.
        base_odds : float, default=50
            Odds against the positive class, such as 50 good loans to one bad.
        pdo : float, default=20
            The points that double those odds.
        positive : label, default=None
            The class that is the risk. By default the one given to `train`, or else the rarer.

        Returns
        -------
        card : polars.DataFrame
            Each `column` and `bin`, with its `rows`, the `rate` of the positive class, its `weight_of_evidence` against
            that class, its part of the column's `information_value`, and its `points`.
        """
        from tallybayes.inspection.points import PointScale, scorecard_frame

        return scorecard_frame(self._model, PointScale(base_points, base_odds, pdo), positive)

    def _sample_limits(self, n_columns: int) -> SampleLimits:
        return SampleLimits(planning_rows(n_columns), 2**22)

    def _given_kinds(self, data: Labelled) -> Mapping[Name, str]:
        """Return the given kinds, and those implied: a sign, edges or codes mean numbers, and lists mean categories."""
        kinds = dict(super()._given_kinds(data))
        bins = {name: given for name, given in self._bins.items() if not isinstance(given, int)}
        wanted = [(name, "categorical" if isinstance(given, list) else "binned") for name, given in bins.items()]
        wanted += [(name, "binned") for name in (*self._signs, *self._special_codes(()))]
        check_columns_exist([*self._bins, *dict(wanted)], data)
        for name, kind in wanted:
            known = kinds.setdefault(name, kind)
            if known not in (kind, "ignore") and (known, kind) != ("date", "binned"):
                raise ValueError(f"Column {name!r} cannot be both {known} and {kind}. Check its bins and its sign.")
        return kinds

    def _schema(self, data: Labelled) -> Schema:
        """Infer the schema as for any table, but bin ordinal columns, and ignore text and dates of no given kind."""
        schema = super()._schema(data)
        reasons = {"text": "a scorecard reads no words", "date": "later dates would be in none of its bins"}
        kinds = {name: kind for name, kind in (schema.kinds or {}).items() if name not in (self.columns or {})}
        ordered = {name: "binned" for name, kind in kinds.items() if kind == "ordinal"}
        schema = replace(schema, kinds=(schema.kinds or {}) | ordered)
        return _ignore_columns(schema, {name: reasons[kind] for name, kind in kinds.items() if kind in reasons})

    def _plan(self, data: Labelled, schema: Schema) -> Plan:
        kinds = dict(schema.kinds or {})
        numbers = [name for name in schema.used if name not in schema.types]
        if (share := check_number("min_bin_share", self.min_bin_share)) > 0.5:
            raise ValueError(f"min_bin_share must be a share from 0 to 0.5, not {self.min_bin_share!r}.")
        most = None if self.max_columns is None else check_number("max_columns", self.max_columns, low=1, whole=True)
        if most is not None and sum(not isinstance(given, int) for given in self._bins.values()) > most:
            raise ValueError(f"bins are given for more columns than max_columns={most} allows.")
        max_bins = check_number("max_bins", self.max_bins, low=2, whole=True)
        request = ScorecardRequest(kinds, self._signs, self._bins, self._special_codes(numbers), max_bins, share, most)
        return plan_scorecard(request, data)

    def _trim_schema(self, schema: Schema, plan: Plan) -> Schema:
        """Ignore the columns that the card leaves out, so that prediction does not need them."""
        assert isinstance(plan, Scorecard)
        unused = set(schema.used) - {column.column for column in plan.columns} if plan.columns else set()
        return _ignore_columns(schema, dict.fromkeys(sorted(unused), "adds too little to the card"))

    @property
    def _signs(self) -> dict[Name, int]:
        """The checked signs of `monotone`, without the zeros."""
        signs = _check_by_column("monotone", self.monotone)
        for name, sign in signs.items():
            if isinstance(sign, bool) or not np.isscalar(sign) or sign not in (-1, 0, 1):
                raise ValueError(f"monotone[{name!r}] must be 1, -1 or 0, not {sign!r}.")
        return {name: int(sign) for name, sign in signs.items() if sign}

    @property
    def _bins(self) -> dict[Name, int | Array | list[list[Any]]]:
        """The checked `bins`: for each column, the most bins to find, the edges, or the lists of categories."""
        bins = _check_by_column("bins", self.bins)
        return {name: _check_bins(f"bins[{name!r}]", given) for name, given in bins.items()}

    def _special_codes(self, numbers: Iterable[Name]) -> dict[Name, Array]:
        """Return the checked special codes by column. A single list applies to all the columns in `numbers`."""
        codes = self.special_codes
        is_for_all = isinstance(codes, list | tuple | np.ndarray)
        codes = dict.fromkeys(numbers, codes) if is_for_all else _check_by_column("special_codes", codes)
        return {name: _check_finite_numbers("special_codes", given) for name, given in codes.items()}

    @fitted_attribute
    def weights_(self) -> dict[Name, float]:
        plan = cast(Scorecard, self._model.plan)
        return dict(zip((each.column for each in plan.columns), plan.weights.tolist(), strict=True))


def _check_by_column(parameter: str, given: object) -> Mapping[Name, Any]:
    """Check that a parameter is a dict by column or None, and return it as a mapping."""
    if not isinstance(given, Mapping | None):
        raise ValueError(f"{parameter} must be a dict by column, not {given!r}.")
    return given or {}


def _check_finite_numbers(parameter: str, given: Any) -> Array:
    """Check a list of numbers, and return the distinct, finite ones in order. An infinite edge would cut nothing."""
    try:
        numbers = np.unique(np.array(given, np.float64))
    except TypeError, ValueError:
        numbers = np.array([np.nan])
    if np.isnan(numbers).any():
        raise ValueError(f"{parameter} must be a list of numbers, not {given!r}. Put categories in a list of lists.")
    return numbers[np.isfinite(numbers)]


def _check_bins(parameter: str, given: Any) -> int | Array | list[list[Any]]:
    """Check one column's bins, and return the most bins to find, the edges, or the lists of categories."""
    if np.isscalar(given):
        return check_number(parameter, given, low=2, whole=True)
    if not (isinstance(given, list | tuple) and given and all(isinstance(each, list | tuple) for each in given)):
        return _check_finite_numbers(parameter, given)
    values = [value for group in given for value in group]
    if len(set(values)) < len(values):
        raise ValueError(f"{parameter} has a value in two bins.")
    return list(map(list, given))


def _ignore_columns(schema: Schema, reasons: Mapping[Name, str]) -> Schema:
    """Return a schema that ignores the columns in `reasons`, and records why."""

    def drop[Value](by_column: Mapping[Name, Value] | None) -> dict[Name, Value]:
        return {name: value for name, value in (by_column or {}).items() if name not in reasons}

    used = compact([name for name in schema.used if name not in reasons])
    kinds = (schema.kinds or {}) | dict.fromkeys(reasons, "ignore")
    schema = replace(schema, used=used, kinds=kinds, reasons={**schema.reasons, **reasons})
    return replace(schema, types=drop(schema.types), zones=drop(schema.zones), formats=drop(schema.formats))
