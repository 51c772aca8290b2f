"""What the estimators of raw tables share: deciding, and showing, what each column is."""

from abc import abstractmethod
from collections.abc import Mapping
from typing import Any

from tallybayes.encoding.binning import Binner
from tallybayes.estimators.base import Classifier
from tallybayes.models.settings import check_choice, check_number
from tallybayes.schema.kinds import infer_kinds, spelled_type
from tallybayes.schema.schema import Schema, types_of, zones_of
from tallybayes.tables.labelled import Labelled
from tallybayes.tables.table import Name, compact, no_such_column


class Tabular(Classifier):
    columns: Any
    binning: str
    n_bins: int

    @abstractmethod
    def _kinds(self) -> tuple[list[str], str]:
        """The kinds that the model knows, and its default for numbers."""

    def _schema(self, data: Labelled) -> Schema:
        known, numeric = self._kinds()
        names, given = data.table.columns, given_kinds(self.columns, data, known)
        read = [name for name in names if given.get(name) != "ignore"]
        types = types_of(data.table, read)
        for name in read:
            if given.get(name) in ("date", "text"):
                types[name] = "date" if given[name] == "date" else "string"
            elif types.get(name) == "string" and given.get(name) != "categorical":
                is_flag = given.get(name) == "bernoulli"
                types[name] = "boolean" if is_flag else spelled_type(data.planning_sample, name)
        sample = data.planning_sample.viewed(Schema(names, names, types, keeps_sparse=False).align)
        inferred = infer_kinds(sample, [name for name in names if name not in given], numeric)
        kinds = {name: given.get(name) or inferred[name] for name in names}
        used = compact([name for name in names if kinds[name] != "ignore"])
        types = {name: kind for name, kind in types.items() if kind != "number" and kinds[name] != "ignore"}
        return Schema(names, used, types, keeps_sparse=False, kinds=kinds, zones=zones_of(sample.table, types))

    def _binner(self, data: Labelled) -> Binner:
        method = check_choice("binning", self.binning, ("mdl", "quantile"))
        return Binner(data.planning_sample, method, check_number("n_bins", self.n_bins, low=2, whole=True))


def given_kinds(columns: Any, data: Labelled, known: list[str]) -> Mapping[Name, str]:
    given = {} if columns is None else columns
    if not isinstance(given, Mapping):
        raise ValueError(f"columns must be a dict from column to kind, not {given!r}.")
    for name, kind in given.items():
        check_choice(f"The kind of column {name!r}", kind, known)
        if name not in data.table.positions:
            raise no_such_column(name, data.table.columns)
    return given
