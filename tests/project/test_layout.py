"""Test modules share code through `tests/support/` alone, so that each can be moved or split."""

import ast

from tests.support.paths import ROOT


def imported(path):
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.Import | ast.ImportFrom):
            yield from (f"{getattr(node, 'module', None) or ''}.{alias.name}".strip(".") for alias in node.names)


def test_nothing_imports_a_test_module_or_conftest():
    assert [
        (path.name, name)
        for path in (ROOT / "tests").rglob("*.py")
        for name in imported(path)
        if any(part == "conftest" or part.startswith("test_") for part in name.split("."))
    ] == []
