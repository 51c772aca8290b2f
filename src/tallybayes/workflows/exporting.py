"""Write a model as a file that another engine runs."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import tallybayes as tb
from tallybayes.base.interface import option
from tallybayes.io.atomic import PathLike, check_output, is_standard_output, open_replacement
from tallybayes.workflows.inputs import Model, open_model


def export_model(
    model: Model,
    output: PathLike,
    *,
    table: str = "data",
    dialect: str = "duckdb",
    keep: Sequence[str] = (),
    points: bool | Mapping[str, float] = False,
    reasons: int = 0,
) -> int:
    """Write what `to_onnx` or `to_sql` gives. It needs the extra [export].

    Parameters
    ----------
    model : estimator or path
        A fitted model, or the file of one.
    output : path
        A .onnx or .sql file, or "-" for SQL on standard output.
    table : str, default="data"
        The table that the query reads.
    dialect : {"sqlite", "duckdb", "postgres"}, default="duckdb"
        The engine that will run the query.
    keep : list of str, default=()
        Columns for the query to pass on.
    points : bool or dict, default=False
        Whether a scorecard's query also gives `points`. A dict sets their `base_points`, `base_odds` or `pdo`.
    reasons : int, default=0
        How many reasons a scorecard's query gives.

    Returns
    -------
    size : int
        The number of bytes written.
    """
    check_output(output, model)
    suffix = Path(output).suffix.lower() or (".sql" if is_standard_output(output) else "")
    if suffix not in (".onnx", ".sql"):
        raise ValueError(
            f"Cannot tell the format of {output}. Give {option('output')} a name that ends in .onnx or .sql."
        )
    if suffix == ".onnx" and (points is not False or reasons):
        raise ValueError(f"{option('points')} and {option('reasons')} are for SQL. An ONNX graph gives probabilities.")
    fitted = open_model(model).fitted
    if suffix == ".onnx":
        content = tb.to_onnx(fitted).SerializeToString()
    else:
        content = f"{tb.to_sql(fitted, table, dialect, keep, points=points, reasons=reasons)}\n".encode()
    with open_replacement(output) as file:
        file.write(content)
    return len(content)
