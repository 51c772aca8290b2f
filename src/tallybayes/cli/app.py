"""The entry point: each mistake becomes one line and a non-zero exit."""

import gc
import logging
import os
import sys
from collections.abc import Callable

from cyclopts import App, CycloptsError, Parameter

from tallybayes import __version__
from tallybayes.cli.compare import compare
from tallybayes.cli.evaluate import evaluate
from tallybayes.cli.explain import explain
from tallybayes.cli.export import export
from tallybayes.cli.inspect import inspect
from tallybayes.cli.merge import merge
from tallybayes.cli.predict import predict
from tallybayes.cli.report import report
from tallybayes.cli.train import train
from tallybayes.cli.update import update
from tallybayes.printable import printable

app = App(
    name="tallybayes",
    help="Train and use naive Bayes classifiers on tables and text.",
    help_format="plaintext",
    version=__version__,
    default_parameter=Parameter(negative_iterable=(), json_list=False, json_dict=False),
    result_action="return_value",
)
COMMANDS: list[Callable[..., None]] = [
    train,
    predict,
    evaluate,
    explain,
    inspect,
    compare,
    report,
    update,
    merge,
    export,
]
for order, command in enumerate(COMMANDS):
    app.command(command, sort_key=order)


def run(arguments: list[str]) -> int:
    """Run a command, and return its exit status."""
    try:
        app(arguments, exit_on_error=False, print_error=False)
        sys.stdout.flush()
    except CycloptsError as error:
        return _fail(f"{error} See tallybayes --help.", 2)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or Python complains at exit
    except OSError as error:
        return _fail(f"{error.filename}: {error.strerror}." if error.filename else f"{error.strerror or error}.")
    except (ValueError, ImportError) as error:
        return _fail(str(error))
    except MemoryError:
        return _fail("Out of memory. Use fewer columns or a simpler model.")
    except KeyboardInterrupt:
        return 130
    return 0


def _fail(message: str, status: int = 1) -> int:
    sys.stderr.write(f"error: {printable(' '.join(message.splitlines()))}\n")
    return status


class _Once(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        sys.stderr.write(f"{record.getMessage()}\n")
        self.setLevel(logging.WARNING)


def main() -> None:
    gc.set_threshold(100_000)  # imports and compilation make many objects, and almost no cycles to collect
    logger = logging.getLogger("tallybayes")
    logger.setLevel(logging.INFO)
    logger.addHandler(_Once())
    sys.exit(run(sys.argv[1:]))
