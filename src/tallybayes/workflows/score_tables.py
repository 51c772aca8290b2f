"""The measures of an evaluation, as the tables that several results print."""

from collections.abc import Iterator, Mapping
from typing import Any

from tallybayes.workflows.results import TextTable

# Titles and formats
MEASURES = {
    "accuracy": ("accuracy", ".1%"),
    "top_3_accuracy": ("top-3 accuracy", ".1%"),
    "log_loss": ("log loss", ".3f"),
    "auc": ("AUC", ".3f"),
    "average_precision": ("average precision", ".3f"),
    "ks": ("KS", ".3f"),
    "brier_score": ("Brier score", ".3f"),
    "calibration_error": ("calibration error", ".1%"),
    "mean_cost": ("mean cost of the decisions", ".4g"),
    "mean_cost_most_probable": ("mean cost of the most probable class", ".4g"),
}


def present(scores: Mapping[str, Any]) -> list[str]:
    """The measures that apply. Of three classes, the top three are always right."""
    is_trivial = {"top_3_accuracy": len(scores.get("labels", ())) == 3}
    return [key for key in MEASURES if scores.get(key) is not None and not is_trivial.get(key)]


def value(scores: Mapping[str, Any], key: str) -> str:
    return format(scores[key], MEASURES[key][1])


def interval(scores: Mapping[str, Any], key: str) -> str:
    return " to ".join(format(end, MEASURES[key][1]) for end in scores["intervals"].get(key, ()))


def ranking_note(scores: Mapping[str, Any]) -> Iterator[str]:
    if scores["auc"] is None:
        yield from ["", "There is no AUC, since that takes rows of the positive class and of another."]
    else:
        yield ""
        if (positive := scores["positive"]) is None:
            yield "AUC is the mean of each class against the rest."
        else:
            yield f"The positive class is {positive}. AUC, average precision, KS and gains rank the rows by it."


def gains_table(scores: Mapping[str, Any]) -> Iterator[TextTable]:
    forms = "{decile}", "{rows:,.0f}", "{positives:,.0f}", "{rate:.1%}", "{probability:.1%}", "{lift:.2f}", "{gain:.1%}"
    if scores["gains"]:
        titles = ["decile", "rows", "positives", "rate", "predicted", "lift", "cumulative gain"]
        yield TextTable(titles, [[form.format_map(part) for form in forms] for part in scores["gains"]])


def new_labels_note(scores: Mapping[str, Any]) -> Iterator[str]:
    if new := scores.get("new_labels"):
        yield f"The model has never seen these labels, so their rows count as mistakes: {', '.join(new[:10])}."
