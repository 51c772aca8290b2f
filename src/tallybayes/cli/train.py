from contextlib import nullcontext
from itertools import count
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

from tallybayes.cli.arguments import DETECT, File, Kinds, Output, Reading, Target
from tallybayes.cli.terminal import counted, say, show_table

_ENOUGH_FOR_ONE_FOLD = 5_000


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
    from tallybayes.cli.cluster import connected
    from tallybayes.cli.estimators import check_model, choose_estimator, load_updatable, parse_kinds, updatable
    from tallybayes.cli.files import LabelledFile, Testing, Training, check_output

    output = output or _unused_name("-" if scheduler else file)
    check_output(output, file, *([plan_from] if plan_from else []))
    check_model(model)
    if plan_from and (model or column or set_):
        raise ValueError("--plan-from brings its own model and parameters. Leave out --model, --column and --set.")
    estimator = load_updatable(plan_from) if plan_from else None
    data: LabelledFile | None = None
    with connected(scheduler, file, reading) if scheduler else nullcontext() as cluster:
        if estimator is None:
            kinds = parse_kinds(column or [])
            data = cluster.sample(target, kinds) if cluster else Training(file, reading, target, kinds)
            estimator = choose_estimator(model, set_ or [], data)
            (updatable(estimator) if cluster else estimator).fit(
                data.stream.sample if cluster else data.stream, data.target
            )
        if cluster:
            check_output(output, *cluster.paths)
            estimator, n_rows, n_labelled = cluster.fit_shards(estimator, target)
            say(f"Read {counted(len(cluster.paths), 'file')} on the cluster: {counted(n_rows, 'row')}.")
        else:
            if data is None:
                data = Testing(file, reading, target, estimator._model)
                estimator = estimator.fit_shard(data.stream, data.target)
            n_labelled = data.n_labelled
            say(data.description())
    estimator.save(output)
    if data is not None:
        _show_columns(estimator, data.stream.sample, data.target)
        if not plan_from:  # that plan may have seen these rows
            _show_held_out(estimator, data.stream.sample, data.target, is_whole=data.stream.is_whole and not scheduler)
    say()
    say(f"Saved {output}, fitted on all {counted(n_labelled, 'labelled row')}.")


def _show_columns(estimator: Any, sample: Any, target: str) -> None:
    from tallybayes.estimators.comparison import command_name

    say(f"Target {target}: {counted(len(estimator.classes_), 'class')}. Model: {type(estimator).__name__}.")
    kinds, usual = getattr(estimator, "columns_", {}), command_name(type(estimator).__name__)
    names = [name for name in sample.columns if name != target]
    shown = ((name, kinds.get(name, usual), f"{sample[name].null_count() / sample.height:.1%}") for name in names)
    show_table(["column", "kind", "missing"], shown, n_left=2)


def _show_held_out(estimator: Any, sample: Any, target: str, *, is_whole: bool) -> None:
    from tallybayes.data.labelled import Labelled
    from tallybayes.data.sampling import N_FOLDS
    from tallybayes.estimators.validation import baseline, out_of_fold, summarise

    data, is_large = Labelled.of(sample, target, None, None), sample.height > _ENOUGH_FOR_ONE_FOLD
    try:
        probabilities = out_of_fold(estimator, data, 1 if is_large else N_FOLDS)
    except ValueError as error:
        say()
        say(f"No held-out score. {error}")
        return
    models = {type(estimator).__name__: probabilities, "majority-class baseline": baseline(data)}
    scores = {name: summarise(data, each, probabilities[:, 0] >= 0) for name, each in models.items()}
    method = ("a fifth" if is_large else f"{N_FOLDS} folds") + ("" if is_whole else " of a sample")
    rows = ((name, f"{each['accuracy']:.1%}", f"{each['log_loss']:.3f}") for name, each in scores.items())
    show_table([f"held out ({method})", "accuracy", "log loss"], rows)


def _unused_name(file: str) -> Path:
    stem = ("" if file == "-" else Path(file).resolve().name.partition(".")[0]) or "model"
    names = (Path(f"{stem}-{number}.tb" if number > 1 else f"{stem}.tb") for number in count(1))
    return next(name for name in names if not name.exists())
