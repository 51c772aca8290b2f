"""The file of costs: a row for each true class, a column for each action."""

from contextlib import suppress
from pathlib import Path
from typing import Any

from tallybayes.cli.labels import match_label
from tallybayes.data.files.read import TableFile
from tallybayes.data.values import ColumnType
from tallybayes.kernels.jit import Array
from tallybayes.options import FileOptions
from tallybayes.scoring.decisions import Costs


def read_costs(path: Path, classes: Array) -> Costs:
    file = TableFile(path, FileOptions(missing=[]))
    first, *actions = file.columns
    if not actions:
        raise ValueError(f"{path} has no actions. Give it a column of true classes, then a column for each action.")
    types: dict[str, ColumnType] = {first: "string"}
    types.update(dict.fromkeys(actions, "number"))

    def label(text: Any) -> Any:
        with suppress(ValueError):
            return match_label(str(text), classes)
        return text

    costs: dict[Any, dict[Any, float]] = {}
    for true, *row in file.without_blank_rows().map(file.converter(types)).collect().iter_rows():
        if label(true) in costs:
            raise ValueError(f"{path} has two rows for the true class {true!r}. Keep one.")
        costs[label(true)] = dict(zip(map(label, actions), row, strict=True))
    return Costs.of(costs, classes)
