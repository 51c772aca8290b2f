"""The commands that make or change a model."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

import tallybayes as tb
from tallybayes.cli import arguments as args
from tallybayes.cli.terminal import show


def train(
    file: args.File,
    /,
    *,
    target: args.Target = None,
    weight: args.Weight = None,
    group: args.GroupColumn = None,
    time: args.TimeColumn = None,
    test: Path | None = None,
    unlabelled: Path | None = None,
    positive: args.Positive = None,
    model: str | None = None,
    column: args.Kinds = None,
    set_: Annotated[list[str] | None, Parameter(name="--set")] = None,
    plan_from: Path | None = None,
    fix_plan: args.FixPlan = False,
    keep_rows: args.Flag = False,
    scheduler: str | None = None,
    output: args.OutputFile = None,
    reading: args.ReadOptions = args.DETECT,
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
    output = output or args.unused_model_name("-" if scheduler else file)
    training = tb.train(
        file,
        target,
        model=model,
        columns=args.parse_kinds(column),
        parameters=args.parse_parameters(set_),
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


def update(
    model: Annotated[Path, Parameter(name="MODEL", help="A saved model, or where to start one.")],
    file: Annotated[str | None, args.FILE] = None,
    /,
    *,
    output: args.OutputFile = None,
    target: args.Target = None,
    label: Annotated[str | None, Parameter(allow_leading_hyphen=True)] = None,
    weight: args.Weight = None,
    remove: args.Flag = False,
    decay: float | None = None,
    fix_plan: args.FixPlan = False,
    kind: Annotated[str | None, Parameter(name="--model")] = None,
    column: args.Kinds = None,
    set_: Annotated[list[str] | None, Parameter(name="--set")] = None,
    positive: args.Positive = None,
    reading: args.ReadOptions = args.DETECT,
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
        columns=args.parse_kinds(column),
        parameters=args.parse_parameters(set_),
        positive=positive,
        output=output,
        **asdict(reading),
    )
    show(updated, output or model)


def merge(*models: Path, output: args.RequiredOutput) -> None:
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
