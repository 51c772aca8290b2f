"""These helpers run Python and the command in another process, and read the rows that a command prints."""

import csv
import io
import os
import subprocess
import sys

COMMAND = [sys.executable, "-m", "tallybayes"]


def python(code, cwd=None, **environment):
    return subprocess.run(
        [sys.executable, "-c", code], env=os.environ | environment, cwd=cwd, capture_output=True, text=True
    )


def rows(output):
    return list(csv.DictReader(io.StringIO(output)))
