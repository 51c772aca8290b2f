import json as json_module
import sys

from tallybayes.cli.arguments import DETECT, File, Flag, ModelFile, Reading
from tallybayes.cli.terminal import remark, say, show_table


def evaluate(
    model: ModelFile,
    file: File,
    /,
    *,
    target: str | None = None,
    json: Flag = False,
    reading: Reading = DETECT,
) -> None:
    """Score a model on a labelled file.

    Parameters
    ----------
    target
        The column of labels. By default, the one that the model was trained on.
    json
        Print one JSON object.
    """
    from tallybayes.cli.files import Testing
    from tallybayes.fitted.evaluation import measure
    from tallybayes.fitted.file import read_model
    from tallybayes.scoring.metrics import Metrics

    _, fitted = read_model(model)
    data = Testing(file, reading, target, fitted)
    metrics = Metrics(fitted.tallies.classes.tolist())
    for batch in data.stream:
        measure(fitted, batch, data.target, metrics)
    summary = metrics.summary()
    summary["unlabelled_rows"] = data.n_rows - data.n_labelled
    if new := summary["labels"][len(fitted.tallies.classes) :]:
        remark(f"The model has never seen these labels, so their rows count as mistakes: {', '.join(new[:10])}.")
    if json:
        sys.stdout.write(json_module.dumps(summary, indent=2) + "\n")
        return
    say(data.description())
    show_table(
        ["measure", "value"],
        [("accuracy", f"{summary['accuracy']:.1%}"), ("log loss", f"{summary['log_loss']:.3f}")],
    )
    rows = [
        *summary["per_class"].items(),
        ("macro mean", summary["macro"]),
        ("weighted mean", summary["weighted"]),
    ]
    show_table(
        ["class", "precision", "recall", "F1", "support"],
        (
            (name, *(f"{each[key]:.3f}" for key in ("precision", "recall", "f1")), each["support"])
            for name, each in rows
        ),
    )
    matrix = zip(summary["labels"], summary["confusion_matrix"], strict=True)
    show_table(["confusion: true \\ predicted", *summary["labels"]], ((label, *counts) for label, counts in matrix))
