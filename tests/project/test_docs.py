"""The examples in the docs run, and their links lead somewhere."""

import io
import re
import shlex
import textwrap
from pathlib import Path

import pytest

from tallybayes.models import mixed
from tests.support.engines import import_onnxruntime
from tests.support.paths import ROOT

PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])


def blocks(page, language):
    return [textwrap.dedent(code) for code in re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.DOTALL)]


@pytest.mark.parametrize("page", [page for page in PAGES if "```" in page.read_text()], ids=lambda page: page.name)
def test_examples_run(page, cli, monkeypatch):
    monkeypatch.setitem(mixed.KINDS, "exponential", lambda *_: [])  # undoes the kind that an example adds
    Path("examples").symlink_to(ROOT / "examples")
    for line in "".join(blocks(page, "sh")).splitlines():
        if line.startswith("tallybayes "):
            command, _, piped = line.partition(" < ")
            monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(Path(piped).read_bytes() if piped else b"")))
            cli(*shlex.split(command)[1:])
    names = {"__name__": __name__}
    for code in blocks(page, "python"):
        if "import onnxruntime" in code:
            import_onnxruntime()
        exec(compile(code, page.name, "exec"), names)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        path = page.parent / target if target else page
        assert path.exists()
        if anchor:
            assert anchor in [
                title.lower().replace(" ", "-") for title in re.findall(r"(?m)^#+ (.*)", path.read_text())
            ]
