"""Tests find the repository and the package here."""

from pathlib import Path

import tallybayes as tb

ROOT = Path(__file__).parents[2]

PACKAGE = Path(tb.__file__).parent

MAIL = ROOT / "examples" / "mail"
