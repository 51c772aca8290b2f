"""The commands that use a model, and the order of all in --help. The package imports lazily, so --help is quick."""

import sys
from collections.abc import Callable
from dataclasses import asdict
from typing import Literal

from rich.filesize import decimal

import tallybayes as tb
from tallybayes.cli import arguments as args
from tallybayes.cli.model_commands import merge, train, update
from tallybayes.cli.terminal import show, show_frame, write


def predict(
    model: args.ModelFile,
    file: args.File,
    /,
    *,
    output: args.OutputFile = None,
    keep: list[str] | None = None,
    keep_all: args.Flag = False,
    positive: args.Positive = None,
    threshold: float | None = None,
    unsure: float | None = None,
    top: str | None = None,
    top_k: int | None = None,
    reasons: int = 0,
    costs: args.CostsFile = None,
    reading: args.ReadOptions = args.DETECT,
) -> None:
    """Write each row's prediction and the probability of each class.

    Parameters
    ----------
    output
        A .csv, .tsv, .parquet, .jsonl or .xlsx file. By default, CSV goes to standard output.
    keep
        A column to copy to the output as it is. May be repeated.
    keep_all
        Copy every column.
    threshold
        Predict the positive class from this probability up.
    unsure
        Leave the prediction empty where no class reaches this probability.
    top
        Only so many rows, or a share such as 10%: those most likely to be positive, from the top down.
    top_k
        The so many most probable classes, in place of every class's probability.
    reasons
        Add so many reasons: the cells that speak most for the positive class, or else for the most probable.
    """
    tb.predict(
        model,
        file,
        keep=keep or (),
        keep_all=keep_all,
        positive=positive,
        threshold=threshold,
        unsure=unsure,
        top=top,
        top_k=top_k,
        reasons=reasons,
        costs=costs,
        output=output or "-",
        **asdict(reading),
    )


def evaluate(
    model: args.ModelFile,
    file: args.File,
    /,
    *,
    target: args.Target = None,
    weight: args.Weight = None,
    costs: args.CostsFile = None,
    positive: args.Positive = None,
    json: args.Json = False,
    reading: args.ReadOptions = args.DETECT,
) -> None:
    """Score a model on a labelled file."""
    scores = tb.evaluate(model, file, target, costs=costs, sample_weight=weight, positive=positive, **asdict(reading))
    show(scores, as_json=json)


def explain(
    model: args.ModelFile,
    file: args.File,
    /,
    *,
    row: int = 0,
    top: int = 15,
    by: Literal["column", "term"] = "column",
    positive: args.Positive = None,
    reading: args.ReadOptions = args.DETECT,
) -> None:
    """Draw the evidence for and against one row's prediction.

    Parameters
    ----------
    row
        Counted from 0, below the header.
    top
        How many terms to show.
    by
        One number for each column or word, or the model's own terms.
    """
    show(tb.explain_row(model, file, row, top=top, by=by, positive=positive, **asdict(reading)))


def inspect(model: args.ModelFile, /, *, top: int = 15) -> None:
    """Show a model's classes, columns, structure, and strongest columns and words.

    Parameters
    ----------
    top
        How many terms to show.
    """
    show(tb.inspect_model(model, top=top))


def scorecard(
    model: args.ModelFile,
    /,
    *,
    scaling: args.PointScale = args.USUAL_SCALE,
    positive: args.Positive = None,
    output: args.OutputFile = None,
    json: args.Json = False,
) -> None:
    """Show a scorecard's bins, weights of evidence and points.

    Parameters
    ----------
    output
        A .csv, .tsv, .parquet, .jsonl or .xlsx file to write the table to.
    """
    card = tb.scorecard(model, **asdict(scaling), positive=positive, output=output)
    forms = {"rows": ",.0f", "rate": ".1%", "weight_of_evidence": "+.3f", "information_value": ".3f", "points": ".1f"}
    show_frame(card, forms, output, as_json=json)


def drift(
    model: args.ModelFile,
    file: args.File,
    /,
    *,
    output: args.OutputFile = None,
    json: args.Json = False,
    reading: args.ReadOptions = args.DETECT,
) -> None:
    """Compare each column of a file with what the model was trained on.

    Parameters
    ----------
    output
        A .csv, .tsv, .parquet, .jsonl or .xlsx file to write the table to.
    """
    found = tb.drift(model, file, output=output, **asdict(reading))
    show_frame(found, dict.fromkeys(found.columns[2:], ".1%") | {"psi": ".3f"}, output, as_json=json)
    if not (json or output):
        write("\nA psi of 0.1 is usually read as a shift, and 0.25 as a large one.", sys.stdout)


def compare(
    file: args.File,
    /,
    *,
    target: args.Target = None,
    weight: args.Weight = None,
    group: args.GroupColumn = None,
    time: args.TimeColumn = None,
    positive: args.Positive = None,
    column: args.Kinds = None,
    json: args.Json = False,
    reading: args.ReadOptions = args.DETECT,
) -> None:
    """Cross-validate every model that suits the file, and rank them by log loss."""
    kinds = args.parse_kinds(column)
    comparison = tb.compare(
        file, target, columns=kinds, sample_weight=weight, group=group, time=time, positive=positive, **asdict(reading)
    )
    show(comparison, as_json=json)


def report(
    model: args.ModelFile,
    file: args.File,
    /,
    *,
    output: args.RequiredOutput,
    target: args.Target = None,
    positive: args.Positive = None,
    reading: args.ReadOptions = args.DETECT,
) -> None:
    """Write one self-contained page about a model on a labelled file.

    Parameters
    ----------
    output
        The HTML file to write.
    """
    tb.write_report(model, file, target, output, positive=positive, **asdict(reading))
    show(f"Wrote {output}.", output)


def export(
    model: args.ModelFile,
    /,
    *,
    output: args.RequiredOutput,
    table: str = "data",
    dialect: Literal["sqlite", "duckdb", "postgres"] = "duckdb",
    keep: list[str] | None = None,
    points: args.Flag = False,
    reasons: int = 0,
    scaling: args.PointScale = args.USUAL_SCALE,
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
    points
        A scorecard's query also gives each row's points.
    reasons
        And so many columns that cost it most points.
    """
    scale = asdict(scaling) if points or scaling != args.USUAL_SCALE else False
    size = tb.export_model(model, output, table=table, dialect=dialect, keep=keep or (), points=scale, reasons=reasons)
    is_graph = output.suffix.lower() == ".onnx"
    content = "an ONNX graph" if is_graph else f"a {dialect} query over the table {table}"
    show(f"Wrote {output}, {content} ({decimal(size)}).", output)


COMMANDS: tuple[Callable[..., None], ...]
COMMANDS = train, predict, evaluate, explain, inspect, scorecard, drift, compare, report, update, merge, export
