"""The ways to carry out `train`. Each saves the model, reports on it, and returns its number of labelled rows."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tallybayes.cli.cluster import connected
from tallybayes.cli.estimators import check_model, choose_estimator, load_updatable, parse_kinds, updatable
from tallybayes.cli.files import LabelledFile, Testing, Training, check_output
from tallybayes.cli.terminal import counted, say, show_table
from tallybayes.options import FileOptions
from tallybayes.tables.labelled import Labelled
from tallybayes.tables.sampling import N_FOLDS
from tallybayes.workflows.comparison import command_name
from tallybayes.workflows.cross_validation import baseline, out_of_fold, summarise

_ENOUGH_FOR_ONE_FOLD = 5_000


@dataclass(frozen=True)
class Request:
    file: str
    reading: FileOptions
    target: str | None
    model: str | None
    columns: list[str]
    settings: list[str]
    plan_from: Path | None
    output: Path

    def __post_init__(self) -> None:
        check_model(self.model)
        if self.plan_from and (self.model or self.columns or self.settings):
            raise ValueError("--plan-from brings its own model and parameters. Leave out --model, --column and --set.")


def train_here(request: Request) -> int:
    data: LabelledFile
    if request.plan_from:
        planned = load_updatable(request.plan_from)
        data = Testing(request.file, request.reading, request.target, planned._model, learns=True)
        estimator = planned.fit_shard(data.stream, data.target)
    else:
        data = Training(request.file, request.reading, request.target, parse_kinds(request.columns))
        estimator = choose_estimator(request.model, request.settings, data).fit(data.stream, data.target)
    estimator.save(request.output)
    say(data.description())
    _show_columns(estimator, data.stream.sample, data.target)
    if not request.plan_from:  # that plan may have seen these rows
        _show_held_out(estimator, data.stream.sample, data.target, is_whole=data.stream.is_whole)
    return data.n_labelled


def train_on_cluster(request: Request, scheduler: str) -> int:
    planned, data = load_updatable(request.plan_from) if request.plan_from else None, None
    with connected(scheduler, request.file, request.reading) as cluster:
        check_output(request.output, *cluster.paths)
        if planned is None:
            data = cluster.sample(request.target, parse_kinds(request.columns))
            planned = updatable(choose_estimator(request.model, request.settings, data))
            planned.fit(data.stream.sample, data.target)
        estimator, n_rows, n_labelled = cluster.fit_shards(planned, request.target)
    estimator.save(request.output)
    say(f"Read {counted(len(cluster.paths), 'file')} on the cluster: {counted(n_rows, 'row')}.")
    if data:
        _show_columns(estimator, data.stream.sample, data.target)
        _show_held_out(estimator, data.stream.sample, data.target, is_whole=False)
    return n_labelled


def _show_columns(estimator: Any, sample: Any, target: str) -> None:
    say(f"Target {target}: {counted(len(estimator.classes_), 'class')}. Model: {type(estimator).__name__}.")
    kinds, usual = getattr(estimator, "columns_", {}), command_name(type(estimator).__name__)
    names = [name for name in sample.columns if name != target]
    shown = ((name, kinds.get(name, usual), f"{sample[name].null_count() / sample.height:.1%}") for name in names)
    show_table(["column", "kind", "missing"], shown, n_left=2)


def _show_held_out(estimator: Any, sample: Any, target: str, *, is_whole: bool) -> None:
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
