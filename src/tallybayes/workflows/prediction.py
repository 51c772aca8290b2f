"""Predict as a table, in which each row's answer stands beside the columns that identify it."""

from collections.abc import Iterator, Sequence
from typing import Any

import polars as pl

from tallybayes.arrays import Array
from tallybayes.fitted import Fitted
from tallybayes.io.atomic import PathLike, check_output, is_path
from tallybayes.io.reading import FileReading, expected_columns
from tallybayes.io.table_file import TableFile
from tallybayes.io.write import output_format, write_table
from tallybayes.options import FileOptions
from tallybayes.scoring import outputs
from tallybayes.scoring.decisions import Costs
from tallybayes.tables.cell import to_text
from tallybayes.tables.column import Cells
from tallybayes.tables.libraries import is_lazy, library_of, native
from tallybayes.tables.streams import lazy_batches
from tallybayes.tables.table import Table, no_such_column
from tallybayes.workflows.inputs import Model, named_model, with_options
from tallybayes.workflows.reading import costs_for

Scored = tuple[list[pl.Series], Array]  # some rows' kept columns and their probabilities


def predict(
    model: Model, X: Any, *, keep: Sequence[str] = (), costs: Any = None, output: PathLike | None = None, **options: Any
) -> pl.DataFrame | None:
    """Give each row's prediction and probabilities, in order. A lazy query is run once, so its rows need no order.

    Parameters
    ----------
    model : estimator or path
        A fitted model, or the file of one.
    X : table or path
        Any input that `fit` takes, or a file that `read_table` reads. A file is streamed.
    keep : list of str, default=()
        Columns to copy to the result as they are.
    costs : dict or path, default=None
        {true_class: {action: cost}}, or a file for `read_costs`. It adds `decision` and `expected_cost`.
    output : path, default=None
        A .csv, .tsv, .parquet, .jsonl or .xlsx file to write batch by batch, or "-" for CSV on standard output.
    **options : dict
        How to read the table: any keyword of `read_table`, such as `separator` or `missing`.

    Returns
    -------
    predictions : polars.DataFrame or None
        The kept columns, `prediction`, and `p_<class>` for each class. None if there is an `output`.

    Examples
    --------
    >>> from tallybayes import GaussianNB, predict
    >>> model = GaussianNB().fit({"kg": [3.0, 4.0, 20.0, 30.0]}, ["cat", "cat", "dog", "dog"])
    >>> predict(model, {"name": ["Rex"], "kg": [24.0]}, keep=["name"]).row(0)
    ('Rex', 'dog', 0.0, 1.0)
    """
    if output is not None:
        check_output(output, X, model, costs)
        output_format(output)
    _, fitted = named_model(model)
    reading = FileOptions.of(options)
    prices, kept = costs_for(fitted, costs, reading), [keep] if isinstance(keep, str) else list(dict.fromkeys(keep))
    scored = (_score_file if is_path(X) else _score_table)(fitted, X, kept, reading)
    batches = (_as_frame(fitted, prices, *batch) for batch in scored)
    if output is None:
        return pl.concat(batches, how="vertical_relaxed")
    write_table(batches, output)
    return None


def _score_file(fitted: Fitted, path: PathLike, keep: list[str], options: FileOptions) -> Iterator[Scored]:
    file = TableFile(path, options, expected_columns(fitted.schema))
    reading = FileReading.for_model(file, fitted.schema, fitted.levels(), [file.opened.target])
    kept = list(dict.fromkeys(map(file.find, keep)))
    for batch in file.batches(reading.numbers - set(kept)):
        with reading.locating(file, batch):
            probabilities = fitted.score(reading.table(batch), outputs.probabilities)
        columns = map(batch.get_column, kept)
        yield [column if file.opened.is_typed else column.cast(pl.String) for column in columns], probabilities


def _score_table(fitted: Fitted, X: Any, keep: list[str], options: FileOptions) -> Iterator[Scored]:
    X = native(X)
    for batch in lazy_batches(X) if is_lazy(X) else [X]:
        table = fitted.raw_table(batch)
        if absent := [name for name in keep if name not in table.columns]:
            raise no_such_column(absent[0], table.columns)
        kept = [batch.get_column(name) if library_of(batch) == "polars" else _as_series(table, name) for name in keep]
        yield kept, fitted.score(with_options(fitted, table, options), outputs.probabilities)


def _as_series(table: Table, name: str) -> pl.Series:
    if not isinstance(column := table.exact_column(name), Cells):
        return pl.Series(str(name), column, nan_to_null=True)
    values = pl.Series(
        str(name),
        [
            None if not isinstance(value, str | list | dict) and to_text(value) is None else value
            for value in column.values
        ],
        strict=False,
    )
    return values if column.codes is None else values.gather(column.codes)


def _as_frame(fitted: Fitted, costs: Costs | None, kept: list[pl.Series], probabilities: Array) -> pl.DataFrame:
    classes = fitted.tallies.classes
    columns = [pl.Series("prediction", classes).gather(probabilities.argmax(axis=1))]
    columns += map(pl.Series, (f"p_{label}" for label in classes.tolist()), probabilities.T)
    if costs:
        chosen, actions = costs.choose(probabilities), costs.actions
        decisions = pl.Series("decision", list(map(to_text, actions)) if actions.dtype == object else actions)
        columns += [
            decisions.gather(chosen),
            pl.Series("expected_cost", (probabilities * costs.matrix.T[chosen]).sum(axis=1)),
        ]
    if clash := {column.name for column in kept} & {column.name for column in columns}:
        raise ValueError(f"Cannot keep {clash.pop()!r}: the output has a column of that name. Rename it first.")
    return pl.DataFrame(kept + columns)
