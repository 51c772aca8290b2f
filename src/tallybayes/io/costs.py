"""The file of costs: a row for each true class, and a column for each action."""

import re
from collections.abc import Sequence
from dataclasses import replace

from tallybayes.io.atomic import PathLike
from tallybayes.io.reading import FileReading
from tallybayes.io.table_file import TableFile, drop_blank_rows
from tallybayes.schema.labels import likeness
from tallybayes.schema.options import FileOptions
from tallybayes.schema.spellings import read_number
from tallybayes.tables.cell import plain_text, to_text
from tallybayes.tables.libraries import unnamed_column

_AMOUNT = re.compile(r"\S* ?\d\S* ?\S*")  # such as "2 hours", which is no remark


def read_cost_table(path: PathLike, classes: Sequence[object], options: FileOptions) -> dict[str, dict[str, float]]:
    """Read the cost of each action for each true class, as `{true class: {action: cost}}`.

    The model's `classes`, if they are known, help to find their column. Columns of remarks are left out.
    """
    file = TableFile(path, replace(options, header=True, missing=[]))
    rows = drop_blank_rows(file.sampler.sample)
    cells = {name: [plain_text(to_text(cell) or "") for cell in unnamed_column(rows, name)] for name in file.columns}
    has_numbers = {name: any(read_number(cell) != (None, None) for cell in column) for name, column in cells.items()}
    named = {likeness(label) for label in classes or file.columns}

    def lists_classes(name: str) -> bool:
        return not has_numbers[name] and {likeness(cell) for cell in cells[name]} <= named

    first = next(filter(lists_classes, file.columns), file.columns[0])
    true_classes, others = cells[first], [name for name in file.columns if name != first]
    actions = [name for name in others if has_numbers[name] or all(map(_AMOUNT.fullmatch, cells[name]))]
    if not (actions and len(rows)):
        raise ValueError(f"{path} has no actions. Give it a column of true classes, then a column for each action.")
    if len(set(true_classes)) < len(true_classes):
        repeated = max(true_classes, key=true_classes.count)
        raise ValueError(f"{path} has two rows for the true class {repeated!r}. Keep one.")
    for name in actions:
        for true, cell in zip(true_classes, cells[name], strict=True):
            if read_number(cell) == (None, None):
                raise ValueError(f"In {path}, the cost of {name!r} for {true!r} is {cell!r}. Write a finite number.")
    reading = FileReading.from_sample(file, rows, dict.fromkeys(actions, "number"))
    with reading.locate_bad_cell(file, rows):
        numbers = reading.table(rows).numbers(tuple(actions)).tolist()
    return {true: dict(zip(actions, row, strict=True)) for true, row in zip(true_classes, numbers, strict=True)}
