"""explain, inspect, compare, report and the plots."""

import json
from pathlib import Path

import polars as pl
import pytest
from matplotlib.figure import Figure

import tallybayes as tb
from tests.support.pages import HOSTILE, Page, hostile_table


def test_explain_and_inspect(cli, penguins):
    cli("train", penguins, "--target", "species", "--model", "tan")
    out = cli("explain", "penguins.tb", penguins, "--row", "200")
    assert out.startswith("Row 200 (counting from 0): Gentoo")
    assert "Biscoe" in out
    assert "|█" in out
    assert "344 rows" in cli("explain", "penguins.tb", penguins, "--row", "344", fails=True)
    assert "7 terms of 1 column, 6 terms of 2 columns" in cli("inspect", "penguins.tb")


def test_compare_ranks_models_on_the_same_folds(cli, penguins):
    result = json.loads(cli("compare", penguins, "--target", "sex", "--json"))
    losses = [each["log_loss"] for each in result["models"]]
    assert len(losses) == 10
    assert losses == sorted(losses)
    assert losses[0] < result["baseline"]["log_loss"] / 2
    assert result["bayes_error"]["lower"] <= result["bayes_error"]["upper"] < 0.15
    mixed = next(each for each in result["models"] if each["model"] == "mixed")
    assert f"{mixed['log_loss']:.3f}" in cli("train", penguins, "--target", "sex", "--model", "mixed")


def test_compare_on_text(cli):
    pl.DataFrame({"text": [f"note {n} {'yes' * (n % 2)}" for n in range(60)], "y": [0, 1] * 30}).write_csv("t.csv")
    assert "text --set model=complement" in cli("compare", "t.csv", "--target", "y")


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
