"""The first fit on a machine compiles for many seconds, so a second process takes on the search's kernels.

Numba compiles under one lock, so a thread would not do. The kernels come back through the disk cache.
"""

import os
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from tallybayes.base.threads import thread_count
from tallybayes.kernels.jit import awaits_first_use
from tallybayes.models.auto.chain_kernels import screen

# Its standard input closes when the first process ends, however that ends.
_SMALL_SEARCH = """
import os, threading
threading.Thread(target=lambda: (os.read(0, 1), os._exit(1)), daemon=True).start()
from tallybayes.models.auto.planning import AutoRequest, plan_auto
from tallybayes.tables.labelled import Labelled
from tallybayes.tables.table import Reading
rows = Labelled.of({"a": list("xxyy") * 10, "b": list("xyxy") * 10}, [0, 1, 1, 0] * 10, None, 1)
rows = rows.with_view(lambda table: table.read_as(Reading(dict.fromkeys("ab", "string"))))
plan_auto(AutoRequest(dict.fromkeys("ab", "categorical"), (), 2, None, None, 1), rows)
"""


@contextmanager
def compile_search_aside(n_jobs: int | None, meanwhile: Callable[[], object]) -> Iterator[None]:
    """Start a second process to compile the search, if one is needed. After the block, call `meanwhile` and wait."""
    helper = None
    if awaits_first_use(screen) and thread_count(n_jobs) > 1 and sys.executable and not hasattr(sys, "frozen"):
        environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
        with suppress(OSError):  # this process will then compile all
            quiet = subprocess.DEVNULL
            command = [sys.executable, "-P", "-c", _SMALL_SEARCH]
            helper = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=quiet, stderr=quiet, env=environment)
    try:
        yield
        if helper:
            meanwhile()
            with suppress(subprocess.TimeoutExpired):
                helper.wait(60)
    finally:
        if helper:
            helper.kill()
            helper.communicate()
