"""What the plots share. Each draws on a matplotlib `ax`, or on a new one. Labels are never read as maths."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import matplotlib as mpl
from matplotlib import font_manager
from matplotlib.axes import Axes

from tallybayes.base.interface import printable
from tallybayes.models.fitted import Fitted, HoldsModel

Model = HoldsModel | Fitted

FOR, AGAINST = "#2a7ab9", "#d1603d"
MAX_CURVES = 8
_CJK_FONTS = ("Noto Sans CJK SC", "Noto Sans CJK JP", "PingFang SC", "Microsoft YaHei", "WenQuanYi Zen Hei", "SimHei")


@cache
def style() -> dict[str, Any]:
    installed = {font.name for font in font_manager.fontManager.ttflist}
    return {
        "font.family": ["DejaVu Sans", *(name for name in _CJK_FONTS if name in installed), "sans-serif"],
        "text.parse_math": False,
        "text.usetex": False,
        "axes.spines.top": False,
        "axes.spines.right": False,
    }


@contextmanager
def drawing(ax: Axes | None) -> Iterator[Axes]:
    with mpl.rc_context(style()):  # type: ignore[arg-type]
        if ax is None:
            import matplotlib.pyplot as plt

            ax = plt.subplots(layout="constrained")[1]
        yield ax


def set_ticks(axis: Any, labels: Iterable[Any], limit: int = 36, **options: Any) -> None:
    texts = [printable(label, limit) for label in labels]
    axis.set_ticks(range(len(texts)), texts, **plain(), **options)


def add_legend(ax: Any, handles: list[Any], labels: Iterable[Any]) -> None:
    texts = [" " + printable(label, 30) for label in labels]  # matplotlib hides a label that starts with _
    ax.legend(handles, texts, frameon=False, fontsize="small", loc="upper left", bbox_to_anchor=(1, 1))


def plain() -> dict[str, Any]:
    """The options for text that holds the user's own."""
    return {"parse_math": False, "fontfamily": style()["font.family"]}


def named_positive(fitted: Fitted, positive: Any) -> int:
    if (place := fitted.positive(positive)) is None:
        raise ValueError("This plot is about one class. Name it with positive=.")
    return place
