from tallybayes.cli.arguments import DETECT, CostsFile, File, Json, ModelFile, Reading, Target
from tallybayes.cli.terminal import remark, say, show_json, show_table

_MEASURES = {
    "accuracy": ("accuracy", ".1%"),
    "log_loss": ("log loss", ".3f"),
    "brier_score": ("Brier score", ".3f"),
    "calibration_error": ("calibration error", ".1%"),
    "mean_cost": ("mean cost of the decisions", ".4g"),
    "mean_cost_most_probable": ("mean cost of the most probable class", ".4g"),
}


def evaluate(
    model: ModelFile,
    file: File,
    /,
    *,
    target: Target = None,
    costs: CostsFile = None,
    json: Json = False,
    reading: Reading = DETECT,
) -> None:
    """Score a model on a labelled file."""
    from tallybayes.cli.costs import read_costs
    from tallybayes.cli.files import Testing
    from tallybayes.persistence.archive import read_model

    _, fitted = read_model(model)
    prices = read_costs(costs, fitted.tallies.classes) if costs else None
    data = Testing(file, reading, target, fitted)
    summary = data.measured(fitted, prices).summary()
    summary["unlabelled_rows"] = data.n_rows - data.n_labelled
    if new := summary["labels"][len(fitted.tallies.classes) :]:
        remark(f"The model has never seen these labels, so their rows count as mistakes: {', '.join(new[:10])}.")
    if json:
        show_json(summary)
        return
    say(data.description())
    measures = (
        (title, format(summary[key], form)) for key, (title, form) in _MEASURES.items() if summary.get(key) is not None
    )
    show_table(["measure", "value"], measures)
    rows = [*summary["per_class"].items(), ("macro mean", summary["macro"]), ("weighted mean", summary["weighted"])]
    show_table(
        ["class", "precision", "recall", "F1", "support"],
        (
            (name, *(f"{each[key]:.3f}" for key in ("precision", "recall", "f1")), each["support"])
            for name, each in rows
        ),
    )
    matrix = zip(summary["labels"], summary["confusion_matrix"], strict=True)
    show_table(["confusion: true \\ predicted", *summary["labels"]], ((label, *counts) for label, counts in matrix))
