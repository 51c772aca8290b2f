"""The file of costs: a row for each true class, a column for each action."""

from contextlib import suppress
from pathlib import Path
from typing import Any

from tallybayes.arrays import Array
from tallybayes.cli.labels import match_label
from tallybayes.io.read import TableFile
from tallybayes.io.respelling import Seen
from tallybayes.options import FileOptions
from tallybayes.scoring.decisions import Costs
from tallybayes.tables.cell import ColumnType


def read_costs(path: Path, classes: Array) -> Costs:
    file, labels = TableFile(path, FileOptions(missing=[])), classes.tolist()
    levels = Seen(labels, any_case=True)

    def label(text: Any) -> Any:
        with suppress(ValueError):
            return match_label(text if text in labels else levels.match(str(text)), classes)
        return text

    rows = file.without_blank_rows()
    cells = rows.map(file.converter(dict.fromkeys(file.columns, "string"))).sample
    names = [column.name for column in cells if column.count() or not column.name.startswith("column_")]
    # The first column, unless another lists the classes; those that are numbers could pass for costs.
    are_words = any(character.isalpha() for character in "".join(map(str, labels)))
    first = next((name for name in names if are_words and set(map(label, cells[name])) == set(labels)), file.columns[0])
    if not (actions := [name for name in names if name != first]):
        raise ValueError(f"{path} has no actions. Give it a column of true classes, then a column for each action.")
    if len(set(map(label, actions))) < len(actions):
        raise ValueError(f"{path} has two columns for one class, among {actions}. Keep one.")
    types: dict[str, ColumnType] = {first: "string"}
    types.update(dict.fromkeys(actions, "number"))
    costs: dict[Any, dict[Any, float]] = {}
    for true, *row in rows.map(file.converter(types)).collect().iter_rows():
        if label(true) in costs:
            raise ValueError(f"{path} has two rows for the true class {true!r}. Keep one.")
        costs[label(true)] = dict(zip(map(label, actions), row, strict=True))
    return Costs.of(costs, classes)
