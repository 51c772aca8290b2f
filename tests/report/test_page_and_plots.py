"""The report and the plots draw a model, and keep the user's text as text."""

from pathlib import Path

import pytest
from matplotlib.figure import Figure

import tallybayes as tb
from tests.support.pages import HOSTILE, Page, hostile_table


@pytest.mark.parametrize("model", ["tan", "text"])
def test_users_text_stays_text(cli, model):
    hostile_table().write_csv("t.csv")
    shown = cli("train", "t.csv", "--target", "y", "--model", model)
    shown += cli("inspect", "t.tb") + cli("explain", "t.tb", "t.csv") + cli("evaluate", "t.tb", "t.csv")
    assert "\x1b" not in shown
    assert "[bold]\\x1b[31m" in shown
    cli("report", "t.tb", "t.csv", "-o", "r.html")
    page = Page(Path("r.html").read_text())
    assert not {"script", "img"} & set(page.tags)
    assert all(link.startswith(("#", "data:")) for link in page.links)
    assert all(text in page.text for text in (HOSTILE[0], HOSTILE[2], "Truly <script>"))
    assert ("Dependence structure" in page.text) == (model == "tan")


@pytest.mark.filterwarnings("ignore:Glyph")
def test_plots_draw_on_the_given_axes():
    table = hostile_table()
    model = tb.AODE().fit(table, "y")
    calls = [(tb.plot_importances,), (tb.plot_structure,), (tb.plot_explanation, table)]
    calls += [(plot, table, "y") for plot in (tb.plot_confusion, tb.plot_reliability, tb.plot_precision_recall)]
    for plot, *arguments in [*calls, (tb.plot_distribution, table, "y", HOSTILE[1])]:
        ax = Figure().subplots()
        assert plot(model, *arguments, ax=ax) is ax
        ax.figure.draw_without_rendering()
        assert ax.has_data()
