from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter

from tallybayes.cli.arguments import ModelFile
from tallybayes.cli.terminal import say


def export(
    model: ModelFile,
    /,
    *,
    output: Annotated[Path, Parameter(name=["--output", "-o"])],
    table: str = "data",
    dialect: Literal["sqlite", "duckdb", "postgres"] = "duckdb",
    keep: list[str] | None = None,
) -> None:
    """Write a model as an ONNX graph or a SQL query.

    Parameters
    ----------
    output
        A .onnx or .sql file.
    table
        The table that the query reads.
    dialect
        The engine that will run the query.
    keep
        A column for the query to pass on. May be repeated.
    """
    import tallybayes
    from tallybayes.cli.files import check_output
    from tallybayes.io.atomic import replacing
    from tallybayes.persistence.archive import read_model

    check_output(output, model)
    if (suffix := output.suffix.lower()) not in (".onnx", ".sql"):
        raise ValueError(f"Cannot tell the format of {output}. Give -o a name that ends in .onnx or .sql.")
    _, fitted = read_model(model)
    if suffix == ".onnx":
        content = tallybayes.to_onnx(fitted).SerializeToString()
    else:
        content = (tallybayes.to_sql(fitted, table, dialect, keep or ()) + "\n").encode()
    with replacing(output) as file:
        file.write(content)
    say(f"Wrote {output}" + (f", a {dialect} query over the table {table}." if suffix == ".sql" else "."))
