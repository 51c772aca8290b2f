"""These helpers run Python and the command in another process."""

import os
import subprocess
import sys


def python(code, cwd=None, **environment):
    return subprocess.run(
        [sys.executable, "-c", code], env=os.environ | environment, cwd=cwd, capture_output=True, text=True
    )
