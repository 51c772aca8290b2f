from itertools import count
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from tallybayes.cli.arguments import DETECT, File, Output, Reading
from tallybayes.cli.terminal import counted, say, show_table


def train(
    file: File,
    /,
    *,
    target: str | None = None,
    model: str | None = None,
    column: list[str] | None = None,
    set_: Annotated[list[str] | None, Parameter(name="--set")] = None,
    output: Output = None,
    reading: Reading = DETECT,
) -> None:
    """Fit a model, score it on held-out rows, and save it.

    Parameters
    ----------
    target
        The column of labels.
    model
        A class name in lower case without NB, such as mixed or aode. By default auto, or text for documents.
    column
        NAME=KIND overrides one column's kind. May be repeated.
    set_
        PARAM=VALUE sets a parameter of the model. May be repeated.
    output
        Where to save the model. By default, a new .tb file in the current folder.
    """
    from tallybayes.cli.estimators import check_model, is_only_text, make_estimator, parse_kinds
    from tallybayes.cli.files import Training, check_output
    from tallybayes.estimators.validation import held_out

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

    try:
        scores, baseline, method = held_out(estimator, sample, data.target)
    except ValueError as error:
        say()
        say(f"No held-out score: {error}")
    else:
        rows = [(type(estimator).__name__, scores.summary()), ("majority-class baseline", baseline.summary())]
        show_table(
            [f"held out ({method}{'' if data.stream.is_whole else ' of a sample'})", "accuracy", "log loss"],
            ((name, f"{each['accuracy']:.1%}", f"{each['log_loss']:.3f}") for name, each in rows),
        )
    estimator.save(output)
    say()
    say(f"Saved {output}, fitted on all {counted(data.n_labelled, 'labelled row')}.")


def _unused_name(file: str) -> Path:
    stem = ("" if file == "-" else Path(file).resolve().name.partition(".")[0]) or "model"
    names = (Path(f"{stem}-{number}.tb" if number > 1 else f"{stem}.tb") for number in count(1))
    return next(name for name in names if not name.exists())
