from itertools import count
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from tallybayes.cli.arguments import DETECT, File, Kinds, Output, Reading, Target
from tallybayes.cli.terminal import counted, say


def train(
    file: File,
    /,
    *,
    target: Target = None,
    model: str | None = None,
    column: Kinds = None,
    set_: Annotated[list[str] | None, Parameter(name="--set")] = None,
    plan_from: Path | None = None,
    scheduler: str | None = None,
    output: Output = None,
    reading: Reading = DETECT,
) -> None:
    """Fit a model, score it on held-out rows, and save it.

    Parameters
    ----------
    model
        A class name in lower case without NB, such as mixed or aode. By default auto, or text for documents.
    set_
        PARAM=VALUE sets a parameter of the model. May be repeated.
    plan_from
        A saved model whose plan and parameters to take, so that the two can be merged.
    scheduler
        The address of a Dask scheduler. FILE is then a glob of files that its workers can read.
    output
        Where to save the model. By default, a new .tb file in the current folder.
    """
    from tallybayes.cli.files import check_output
    from tallybayes.cli.training import Request, train_here, train_on_cluster

    output = output or _unused_name("-" if scheduler else file)
    check_output(output, file, *([plan_from] if plan_from else []))
    request = Request(file, reading, target, model, column or [], set_ or [], plan_from, output)
    n_labelled = train_on_cluster(request, scheduler) if scheduler else train_here(request)
    say()
    say(f"Saved {output}, fitted on all {counted(n_labelled, 'labelled row')}.")


def _unused_name(file: str) -> Path:
    stem = ("" if file == "-" else Path(file).resolve().name.partition(".")[0]) or "model"
    names = (Path(f"{stem}-{number}.tb" if number > 1 else f"{stem}.tb") for number in count(1))
    return next(name for name in names if not name.exists())
