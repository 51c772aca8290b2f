"""One self-contained HTML page about a model on some labelled rows."""

import io
import warnings
from collections.abc import Callable
from typing import Any

import matplotlib as mpl
import numpy as np
import polars as pl
from jinja2 import Environment, PackageLoader
from markupsafe import Markup
from matplotlib.figure import Figure

from tallybayes.base.interface import printable
from tallybayes.inspection.by_column import bars, longest_bar
from tallybayes.inspection.column_importance import column_importances
from tallybayes.inspection.evidence import Contrast, column_label
from tallybayes.inspection.measurement import Measurement, measure
from tallybayes.inspection.shapley import MAX_LISTED_COLUMNS
from tallybayes.models.fitted import Fitted
from tallybayes.report.column_plots import plot_distribution, plot_rates
from tallybayes.report.drawing import style
from tallybayes.report.evidence_plots import draw_importances, plot_structure, strongest_links
from tallybayes.report.performance_plots import plot_confusion, plot_gains, plot_precision_recall, plot_reliability
from tallybayes.tables.cell import to_text
from tallybayes.tables.column import as_cells
from tallybayes.tables.labelled import Labelled
from tallybayes.tables.table import Table

_TOP_COLUMNS = 6
_BARS = 15
_EXAMPLES = 4
_REASONS = 6
_MEASURED_ROWS = 5000


def _svg(plot: Callable[..., object], size: tuple[float, float], *arguments: object) -> Markup:
    """Draw a plot of `size` inches as inline SVG. Text stays text, so the browser's fonts draw every script."""
    with mpl.rc_context(style() | {"svg.fonttype": "none"}), warnings.catch_warnings():  # type: ignore[arg-type]
        warnings.filterwarnings("ignore", "Glyph")
        figure, buffer = Figure(size), io.StringIO()
        plot(*arguments, ax=figure.subplots())
        no_metadata = dict.fromkeys(["Creator", "Date", "Format", "Type"])
        figure.savefig(buffer, format="svg", bbox_inches="tight", metadata=no_metadata)
    return Markup("<svg" + buffer.getvalue().partition("<svg")[2])


def _row_card(fitted: Fitted, table: Table, found: Measurement, row: int) -> dict[str, Any]:
    """Return what the page shows of one row.

    Its evidence is for the positive class, or else the predicted one, against the true class or the next most probable.
    """
    cells, labels = table.take(np.array([row])), found.metrics.labels
    probabilities, true, n_classes = found.probabilities[row], found.truth[row], len(fitted.tallies.classes)
    contrast = Contrast.of(fitted, probabilities[:n_classes])
    if true != contrast.favoured and true < n_classes:  # later labels are new to the model
        contrast = contrast._replace(rival=true)
    terms = bars(fitted, cells, contrast, _REASONS)
    documents = [to_text(as_cells(cells.column(name)).values[0]) for name in fitted.schema.texts]
    return {
        "true": labels[true],
        "favoured": labels[contrast.favoured],
        "rival": labels[contrast.rival],
        "probability": probabilities[contrast.favoured],
        "terms": terms,
        "widest": longest_bar(terms),
        "document": " ".join(" ".join(filter(None, documents)).split()),
    }


def _examples(fitted: Fitted, table: Table, found: Measurement) -> dict[str, list[dict[str, Any]]]:
    """Pick some rows to explain, and return their cards by heading."""
    _, truth, probabilities = found
    called, by_confidence = probabilities.argmax(axis=1), np.argsort(-probabilities.max(axis=1), kind="stable")
    is_wrong = ((called != truth) & (truth < len(fitted.tallies.classes)))[by_confidence]
    if (place := fitted.positive()) is None:
        right = by_confidence[(called == truth)[by_confidence]]
        rows = {"Typical right answers": right[len(right) // 2 :][:2]}
    else:
        ranked = np.argsort(-probabilities[:, place], kind="stable")
        rows = {"At the top of the ranking": ranked[:_EXAMPLES], "At the bottom": ranked[::-1][:2]}
    rows["The most confident mistakes"] = by_confidence[is_wrong][:_EXAMPLES]
    return {title: [_row_card(fitted, table, found, row) for row in some.tolist()] for title, some in rows.items()}


def _calibration_gap(summary: dict[str, Any]) -> float:
    """Return the mean gap between predicted and actual rates.

    It is taken over the deciles of the ranking if there is one. The calibration error bins rows by their top
    probability, and so puts all the rows of a rare class in one bin.
    """
    gaps = [abs(part["rate"] - part["probability"]) for part in summary["gains"]]
    return float(np.mean(gaps)) if gaps else summary["calibration_error"]


def _commonest_mistake(summary: dict[str, Any]) -> dict[str, Any] | None:
    """Return the confusion matrix's largest cell off the diagonal, or None if there are no mistakes."""
    mistakes = np.array(summary["confusion_matrix"]) * (1 - np.eye(len(summary["labels"])))
    true, called = np.unravel_index(mistakes.argmax(), mistakes.shape)
    found = {"true": summary["labels"][true], "called": summary["labels"][called], "rows": mistakes.max()}
    return found if mistakes.any() else None


def render(fitted: Fitted, sample: Labelled, target: str, summary: dict[str, Any], **titles: str) -> str:
    """Return the page's HTML. The `summary` covers every row, and the plots and examples come from the `sample`."""
    rows, n_classes = (fitted, sample.table, sample.classes[sample.labels]), len(summary["labels"])
    table, schema = fitted.table(sample.table), fitted.schema
    is_wide = len(schema.used) > MAX_LISTED_COLUMNS
    strongest = column_importances(fitted, None if is_wide else sample.sample(_MEASURED_ROWS).table)
    strongest = strongest.filter(pl.col("importance") > 0)
    by_label = {column_label(name, schema): name for name in schema.used if name not in schema.texts}
    columns = [by_label[term] for term in strongest.filter(pl.col("term").is_in(list(by_label)))["term"][:_TOP_COLUMNS]]
    by_column = plot_rates if summary["gains"] else plot_distribution
    side = min(2 + 0.33 * n_classes, 14)
    environment = Environment(loader=PackageLoader(__package__), autoescape=True)
    environment.filters |= {"text": printable, "percent": _percent, "count": "{:,.0f}".format}
    return environment.get_template("report.html").render(
        **titles,
        summary=summary,
        target=target,
        n_plotted=len(sample.labels),
        majority=max(measures["support"] for measures in summary["per_class"].values()) / summary["rows"],
        leading=[word or term for term, word, *_ in strongest.head(3).iter_rows()],
        calibration_gap=_calibration_gap(summary),
        mistake=_commonest_mistake(summary),
        gains=_svg(plot_gains, (4.2, 3.4), *rows) if summary["gains"] else None,
        importances=_svg(draw_importances, (6, 0.8 + 0.24 * min(len(strongest), _BARS)), fitted, strongest.head(_BARS)),
        columns=[_svg(by_column, (2.9, 2.4) if summary["gains"] else (3.4, 2.6), *rows, name) for name in columns],
        reliability=_svg(plot_reliability, (4, 3.4), *rows),
        examples=_examples(fitted, table, measure(fitted, sample)),
        confusion=_svg(plot_confusion, (side, side), *rows),
        precision_recall=_svg(plot_precision_recall, (4, 3.4), *rows),
        structure=_svg(plot_structure, (8, 4.6), fitted) if strongest_links(fitted) else None,
    )


def _percent(share: float) -> str:
    """Spell a share as a percentage that is never rounded to 0% or 100%."""
    return "over 99.9%" if 0.999 < share < 1 else "under 0.1%" if 0 < share < 0.001 else f"{share:.1%}"
