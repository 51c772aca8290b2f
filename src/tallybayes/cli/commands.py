"""The commands, in the order of --help. The package imports lazily, so --help is quick."""

import sys
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter
from rich.filesize import decimal

import tallybayes as tb
from tallybayes.cli.arguments import (
    DETECT,
    FILE,
    USUAL_SCALING,
    CostsFile,
    File,
    FixPlan,
    Flag,
    Group,
    Json,
    Kinds,
    ModelFile,
    Output,
    Positive,
    Reading,
    RequiredOutput,
    Scaling,
    Target,
    Time,
    Weight,
    parse_kinds,
    parse_parameters,
    unused_model_name,
)
from tallybayes.cli.terminal import show, show_frame, write


def train(
    file: File,
    /,
    *,
    target: Target = None,
    weight: Weight = None,
    group: Group = None,
    time: Time = None,
    test: Path | None = None,
    unlabelled: Path | None = None,
    positive: Positive = None,
    model: str | None = None,
    column: Kinds = None,
    set_: Annotated[list[str] | None, Parameter(name="--set")] = None,
    plan_from: Path | None = None,
    fix_plan: FixPlan = False,
    keep_rows: Flag = False,
    scheduler: str | None = None,
    output: Output = None,
    reading: Reading = DETECT,
) -> None:
    """Fit a model, score it on held-out rows, and save it.

    Parameters
    ----------
    test
        A labelled file to score the model on, in place of held-out rows.
    unlabelled
        Documents without labels, for the text model to learn from too: a table, a folder, or one on each line.
    model
        A class name in lower case without NB, such as mixed or aode. By default auto, or text for documents.
    set_
        PARAM=VALUE sets a parameter of the model. May be repeated.
    plan_from
        A saved model whose plan and parameters to take, so that the two can be merged.
    keep_rows
        Also write the rows to a journal, MODEL.rows, so that updates can plan again on all of them.
    scheduler
        The address of a Dask scheduler. FILE is then a glob of files that its workers can read.
    output
        Where to save the model. By default, a new .tb file in the current folder.
    """
    output = output or unused_model_name("-" if scheduler else file)
    training = tb.train(
        file,
        target,
        model=model,
        columns=parse_kinds(column),
        parameters=parse_parameters(set_),
        sample_weight=weight,
        group=group,
        time=time,
        test=test,
        unlabelled=unlabelled,
        positive=positive,
        plan_from=plan_from,
        fix_plan=fix_plan,
        keep_rows=keep_rows,
        scheduler=scheduler,
        output=output,
        **asdict(reading),
    )
    show(training, output)


def predict(
    model: ModelFile,
    file: File,
    /,
    *,
    output: Output = None,
    keep: list[str] | None = None,
    keep_all: Flag = False,
    positive: Positive = None,
    threshold: float | None = None,
    unsure: float | None = None,
    top: str | None = None,
    top_k: int | None = None,
    reasons: int = 0,
    costs: CostsFile = None,
    reading: Reading = DETECT,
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
    model: ModelFile,
    file: File,
    /,
    *,
    target: Target = None,
    weight: Weight = None,
    costs: CostsFile = None,
    positive: Positive = None,
    json: Json = False,
    reading: Reading = DETECT,
) -> None:
    """Score a model on a labelled file."""
    evaluation = tb.evaluate(
        model, file, target, costs=costs, sample_weight=weight, positive=positive, **asdict(reading)
    )
    show(evaluation, as_json=json)


def explain(
    model: ModelFile,
    file: File,
    /,
    *,
    row: int = 0,
    top: int = 15,
    by: Literal["column", "term"] = "column",
    positive: Positive = None,
    reading: Reading = DETECT,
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


def inspect(model: ModelFile, /, *, top: int = 15) -> None:
    """Show a model's classes, columns, structure, and strongest columns and words.

    Parameters
    ----------
    top
        How many terms to show.
    """
    show(tb.inspect_model(model, top=top))


def scorecard(
    model: ModelFile,
    /,
    *,
    scaling: Scaling = USUAL_SCALING,
    positive: Positive = None,
    output: Output = None,
    json: Json = False,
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
    model: ModelFile, file: File, /, *, output: Output = None, json: Json = False, reading: Reading = DETECT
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
    file: File,
    /,
    *,
    target: Target = None,
    weight: Weight = None,
    group: Group = None,
    time: Time = None,
    positive: Positive = None,
    column: Kinds = None,
    json: Json = False,
    reading: Reading = DETECT,
) -> None:
    """Cross-validate every model that suits the file, and rank them by log loss."""
    comparison = tb.compare(
        file,
        target,
        columns=parse_kinds(column),
        sample_weight=weight,
        group=group,
        time=time,
        positive=positive,
        **asdict(reading),
    )
    show(comparison, as_json=json)


def report(
    model: ModelFile,
    file: File,
    /,
    *,
    output: RequiredOutput,
    target: Target = None,
    positive: Positive = None,
    reading: Reading = DETECT,
) -> None:
    """Write one self-contained page about a model on a labelled file.

    Parameters
    ----------
    output
        The HTML file to write.
    """
    tb.write_report(model, file, target, output, positive=positive, **asdict(reading))
    show(f"Wrote {output}.", output)


def update(
    model: Annotated[Path, Parameter(name="MODEL", help="A saved model, or where to start one.")],
    file: Annotated[str | None, FILE] = None,
    /,
    *,
    output: Output = None,
    target: Target = None,
    label: Annotated[str | None, Parameter(allow_leading_hyphen=True)] = None,
    weight: Weight = None,
    remove: Flag = False,
    decay: float | None = None,
    fix_plan: FixPlan = False,
    kind: Annotated[str | None, Parameter(name="--model")] = None,
    column: Kinds = None,
    set_: Annotated[list[str] | None, Parameter(name="--set")] = None,
    positive: Positive = None,
    reading: Reading = DETECT,
) -> None:
    """Add labelled rows to a model, remove them, or let old ones fade.

    With --target or --label, it starts a model where there is none.

    Parameters
    ----------
    output
        Where to save the result. By default, in place.
    label
        One class for all the rows, such as a message or a mailbox.
    remove
        Unlearn these rows, which the model must have learned.
    decay
        First scale what the model has learned by this factor, above 0 and at most 1. It needs no FILE.
    kind
        The kind of model to start, as in train.
    set_
        PARAM=VALUE sets a parameter of a model that is started. May be repeated.
    """
    updated = tb.update_model(
        model,
        file,
        target,
        label=label,
        sample_weight=weight,
        remove=remove,
        decay=decay,
        fix_plan=fix_plan,
        model=kind,
        columns=parse_kinds(column),
        parameters=parse_parameters(set_),
        positive=positive,
        output=output,
        **asdict(reading),
    )
    show(updated, output or model)


def merge(*models: Path, output: RequiredOutput) -> None:
    """Join models that share a plan, as if one had been fitted on all their rows.

    Parameters
    ----------
    models
        Saved models. Train the later ones with --plan-from the first.
    output
        Where to save the result.
    """
    tb.merge_models(models, output)
    show(f"Merged {len(models):,} models into {output}.", output)


def export(
    model: ModelFile,
    /,
    *,
    output: RequiredOutput,
    table: str = "data",
    dialect: Literal["sqlite", "duckdb", "postgres"] = "duckdb",
    keep: list[str] | None = None,
    points: Flag = False,
    reasons: int = 0,
    scaling: Scaling = USUAL_SCALING,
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
    scale = asdict(scaling) if points or scaling != USUAL_SCALING else False
    size = tb.export_model(model, output, table=table, dialect=dialect, keep=keep or (), points=scale, reasons=reasons)
    is_graph = output.suffix.lower() == ".onnx"
    content = "an ONNX graph" if is_graph else f"a {dialect} query over the table {table}"
    show(f"Wrote {output}, {content} ({decimal(size)}).", output)


COMMANDS: tuple[Callable[..., None], ...] = (
    train,
    predict,
    evaluate,
    explain,
    inspect,
    scorecard,
    drift,
    compare,
    report,
    update,
    merge,
    export,
)
