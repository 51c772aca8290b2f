"""Python has everything that the command has, and the two agree."""

import ast
import json
import re
from pathlib import Path

import pandas as pd
import pytest

import tallybayes as tb


def test_each_command_prints_what_its_function_returns(cli, penguins):
    training = tb.train(penguins, "species", model="tan", output="m.tb")
    frame = pd.read_csv(penguins)
    for arguments, result in [
        (["train", penguins, "--target", "species", "--model", "tan", "-o", "m.tb"], training),
        (["evaluate", "m.tb", penguins], tb.evaluate(training.model, penguins)),
        (["explain", "m.tb", penguins, "--row", "9"], tb.explain_row(training.model, frame, 9)),
        (["inspect", "m.tb"], tb.inspect_model("m.tb")),
        (["update", "m.tb", penguins, "-o", "n.tb"], tb.update_model("m.tb", penguins, output="n.tb")),
    ]:
        assert cli(*arguments) == f"{result}\n"
        assert json.loads(json.dumps(result.to_dict())) == result.to_dict()
        assert result.to_frame().height
    assert cli("predict", "m.tb", penguins, "--keep", "sex") == tb.predict("m.tb", penguins, keep=["sex"]).write_csv()


def test_a_command_makes_one_public_call():
    folder = Path(tb.__file__).parent / "cli"
    for command in ast.parse((folder / "commands.py").read_text()).body:
        if isinstance(command, ast.FunctionDef):
            names = [node for node in ast.walk(command) if isinstance(node, ast.Attribute)]
            assert len([node for node in names if getattr(node.value, "id", "") == "tb" and node.attr in dir(tb)]) == 1
            assert not [node.attr for node in names if node.attr.startswith("_")]


def test_errors_name_keywords_in_python_and_flags_in_a_terminal(cli):
    Path("t.csv").write_text("d,y\n01/02/2024,a\n")
    assert "--dates day-first or --dates month-first" in cli("train", "t.csv", "--target", "y", fails=True)
    with pytest.raises(ValueError, match="dates='day-first' or dates='month-first'"):
        tb.train("t.csv", "y")
    sources = (path for path in Path(tb.__file__).parent.rglob("*.py") if path.parent.name != "cli")
    assert [path.name for path in sources if re.search(r" --[a-z]", path.read_text())] == []
