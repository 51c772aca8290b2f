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

from tallybayes.fitted import Fitted
from tallybayes.inspection.explanation import contrast, explain
from tallybayes.inspection.importance import ranked_terms
from tallybayes.inspection.measurement import measure
from tallybayes.inspection.naming import column_label
from tallybayes.printable import printable
from tallybayes.report import plots
from tallybayes.tables.cell import to_text
from tallybayes.tables.column import as_cells
from tallybayes.tables.labelled import Labelled

_TOP_COLUMNS = 6
_MISTAKES = 6


def _svg(plot: Callable[..., Any], size: tuple[float, float], *arguments: Any) -> Markup:
    """Text stays text in the SVG, so the browser's fonts draw every script."""
    with mpl.rc_context(plots.style() | {"svg.fonttype": "none"}), warnings.catch_warnings():  # type: ignore[arg-type]
        warnings.filterwarnings("ignore", "Glyph")
        figure, buffer = Figure(size), io.StringIO()
        plot(*arguments, ax=figure.subplots())
        figure.savefig(
            buffer, format="svg", bbox_inches="tight", metadata=dict.fromkeys(["Creator", "Date", "Format", "Type"])
        )
    return Markup("<svg" + buffer.getvalue().partition("<svg")[2])


def _mistakes(fitted: Fitted, sample: Labelled) -> list[dict[str, Any]]:
    metrics, truth, probabilities = measure(fitted, sample)
    called, confidence = probabilities.argmax(axis=1), probabilities.max(axis=1)
    wrong = np.flatnonzero((called != truth) & (truth < len(fitted.tallies.classes)))
    table, mistakes = fitted.table(sample.table), []
    for row in wrong[np.argsort(-confidence[wrong], kind="stable")[:_MISTAKES]].tolist():
        cells = table.row(row)
        predicted, true = metrics.labels[called[row]], metrics.labels[truth[row]]
        terms = contrast(explain(fitted, cells), predicted, true, 6)
        documents = [to_text(as_cells(cells.column(name)).values[0]) for name in fitted.schema.texts]
        mistakes.append(
            {"true": true, "predicted": predicted, "probability": confidence[row], "terms": terms}
            | {
                "widest": max(abs(evidence) for *_, evidence in terms) or 1,
                "document": " ".join(" ".join(filter(None, documents)).split()),
            }
        )
    return mistakes


def render(fitted: Fitted, sample: Labelled, target: str, summary: dict[str, Any], **titles: str) -> str:
    """`summary` covers every row; the plots and mistakes come from `sample`."""
    rows, n_classes = (fitted, sample.table, sample.classes[sample.labels]), len(summary["labels"])
    by_label = {column_label(name, fitted.schema): name for name in fitted.schema.used}
    parts = ranked_terms(fitted).filter(pl.col("value").is_null()).head(200)["parts"].to_list()
    columns = list(dict.fromkeys(by_label[label] for labels in parts for label in labels if label in by_label))[
        :_TOP_COLUMNS
    ]
    side = min(2 + 0.33 * n_classes, 14)
    environment = Environment(loader=PackageLoader(__package__), autoescape=True)
    environment.filters["text"] = printable
    return environment.get_template("report.html").render(
        **titles,
        summary=summary,
        target=target,
        n_plotted=len(sample.labels),
        majority=max(measures["support"] for measures in summary["per_class"].values()) / summary["rows"],
        confusion=_svg(plots.plot_confusion, (side, side), *rows),
        reliability=_svg(plots.plot_reliability, (4, 3.4), *rows),
        precision_recall=_svg(plots.plot_precision_recall, (4, 3.4), *rows),
        importances=_svg(plots.plot_importances, (6, 4.2), fitted),
        distributions=[_svg(plots.plot_distribution, (3.4, 2.6), *rows, name) for name in columns],
        structure=_svg(plots.plot_structure, (8, 4.6), fitted) if plots.links(fitted) else None,
        mistakes=_mistakes(fitted, sample),
    )
