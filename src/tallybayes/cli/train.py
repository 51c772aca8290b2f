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
    output
        Where to save the model. By default, a new .tb file in the current folder.
    """
    from tallybayes.cli.estimators import check_model, is_only_text, make_estimator, parse_kinds
    from tallybayes.cli.files import Training, check_output

    output = output or _unused_name(file)
    check_output(output, file)
    check_model(model)
    data = Training(file, reading, target, parse_kinds(column or []))
    model = model or ("text" if is_only_text(data.stream.sample, data.target, data.kinds) else "auto")
    estimator = make_estimator(model, set_ or [], data.kinds)
    estimator.fit(data.stream, data.target)

    say(data.description())
    say(f"Target {data.target}: {counted(len(estimator.classes_), 'class')}. Model: {type(estimator).__name__}.")
    sample = data.stream.sample
    kinds = getattr(estimator, "columns_", dict.fromkeys(estimator.feature_names_in_, model))
    shown = ((name, kind, f"{sample[name].null_count() / sample.height:.1%}") for name, kind in kinds.items())
    show_table(["column", "kind", "missing"], shown, n_left=2)

    _show_held_out(estimator, sample, data.target, is_whole=data.stream.is_whole)
    estimator.save(output)
    say()
    say(f"Saved {output}, fitted on all {counted(data.n_labelled, 'labelled row')}.")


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
