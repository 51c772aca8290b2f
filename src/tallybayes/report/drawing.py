"""What the plots share. Each draws on a matplotlib `ax`, or on a new one. Labels are never read as maths."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from typing import Any

import matplotlib as mpl
from matplotlib import font_manager
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis

from tallybayes.base.interface import printable
from tallybayes.models.fitted import Fitted, HoldsModel

Plottable = HoldsModel | Fitted

FOR, AGAINST = "#2a7ab9", "#d1603d"
MAX_CURVES = 8
_CJK_FONTS = ("Noto Sans CJK SC", "Noto Sans CJK JP", "PingFang SC", "Microsoft YaHei", "WenQuanYi Zen Hei", "SimHei")


@cache
def style() -> dict[str, Any]:
    """Return matplotlib's settings for every plot, with any installed fonts for Chinese and Japanese."""
    installed = {font.name for font in font_manager.fontManager.ttflist}
    return {
        "font.family": ["DejaVu Sans", *(name for name in _CJK_FONTS if name in installed), "sans-serif"],
        "text.parse_math": False,
        "text.usetex": False,
        "axes.spines.top": False,
        "axes.spines.right": False,
    }


@contextmanager
def styled_axes(ax: Axes | None) -> Iterator[Axes]:
    """Yield `ax`, or the axes of a new figure, while the plots' style is in force."""
    with mpl.rc_context(style()):  # type: ignore[arg-type]
        if ax is None:
            import matplotlib.pyplot as plt

            ax = plt.subplots(layout="constrained")[1]
        yield ax


def set_ticks(axis: Axis, labels: Iterable[object], limit: int = 36, **options: Any) -> None:
    """Put the labels at 0, 1, 2 and so on along an axis, each cut to `limit` characters."""
    texts = [printable(label, limit) for label in labels]
    axis.set_ticks(range(len(texts)), texts, **literal_text(), **options)


def add_legend(ax: Axes, handles: Sequence[Artist], labels: Iterable[object]) -> None:
    """Add a legend to the right of the axes."""
    texts = [" " + printable(label, 30) for label in labels]  # matplotlib hides a label that starts with _
    ax.legend(handles, texts, frameon=False, fontsize="small", loc="upper left", bbox_to_anchor=(1, 1))


def literal_text() -> dict[str, Any]:
    """Return the options that draw the user's own text as it is, and never as maths."""
    return {"parse_math": False, "fontfamily": style()["font.family"]}


def require_positive(fitted: Fitted, positive: Any) -> int:
    """Return the positive class's place among the classes, or refuse if there is no such class."""
    if (place := fitted.positive(positive)) is None:
        raise ValueError("This plot is about one class. Name it with positive=.")
    return place
