"""The entry point: each mistake becomes one line and a non-zero exit."""

import errno
import gc
import logging
import os
import signal
import sys

from cyclopts import App, CycloptsError, Parameter

from tallybayes import __version__
from tallybayes.base.interface import CURRENT, end_progress, printable
from tallybayes.cli.commands import COMMANDS
from tallybayes.cli.terminal import Terminal, write

app = App(
    name="tallybayes",
    help="Train and use naive Bayes classifiers on tables and text.",
    help_format="plaintext",
    version=__version__,
    default_parameter=Parameter(negative_iterable=(), json_list=False, json_dict=False),
    result_action="return_value",
)
for order, command in enumerate(COMMANDS):
    app.command(command, sort_key=order)


def run(arguments: list[str]) -> int:
    """Run a command, and return its exit status."""
    token = CURRENT.set(terminal := _open_terminal())
    logging.getLogger("tallybayes").addHandler(notice := _NoticeHandler(terminal))
    try:
        app(arguments, exit_on_error=False, print_error=False)
        if sys.stdout:
            sys.stdout.flush()
    except CycloptsError as error:
        return _fail(f"{error} See tallybayes --help.", 2)
    except OSError as error:
        if not _is_closed_pipe(error):
            return _fail(f"{error.filename}: {error.strerror}." if error.filename else f"{error.strerror or error}.")
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or Python complains at exit
    except (ValueError, ImportError) as error:
        return _fail(str(error))
    except MemoryError:
        return _fail("Out of memory. Use fewer columns or a simpler model.")
    except KeyboardInterrupt:
        return 130
    finally:
        terminal.end_progress()
        logging.getLogger("tallybayes").removeHandler(notice)
        CURRENT.reset(token)
    return 0


def _open_terminal() -> Terminal:
    """Return the command's interface, which draws progress only if standard error is a terminal."""
    if not (sys.stderr and sys.stderr.isatty()):
        return Terminal()
    from tallybayes.cli.progress import ProgressTerminal

    return ProgressTerminal()


def _is_closed_pipe(error: OSError) -> bool:
    """Say whether an error means that the reader of the output has gone, as `head` does."""
    is_windows_form = sys.platform == "win32" and error.errno == errno.EINVAL and error.filename is None
    return isinstance(error, BrokenPipeError) or is_windows_form


def _fail(message: str, status: int = 1) -> int:
    """Print an error as one line, and return the exit status."""
    end_progress()
    write(f"error: {printable(' '.join(message.splitlines()))}", sys.stderr)
    return status


class _NoticeHandler(logging.Handler):
    """A log handler that prints the first notice of a command, and after that only warnings."""

    def __init__(self, terminal: Terminal) -> None:
        super().__init__()
        self._terminal = terminal

    def emit(self, record: logging.LogRecord) -> None:
        self._terminal.note(record.getMessage())
        self.setLevel(logging.WARNING)


def main() -> None:
    """Run the command in `sys.argv`, and exit with its status."""
    gc.set_threshold(100_000)  # imports and compilation make many objects, and almost no cycles to collect
    logging.getLogger("tallybayes").setLevel(logging.INFO)
    for ending in (signal.SIGTERM, getattr(signal, "SIGHUP", signal.SIGTERM)):  # Windows has no SIGHUP
        if signal.getsignal(ending) == signal.SIG_DFL:  # nohup has chosen otherwise
            signal.signal(ending, lambda number, _: sys.exit(128 + number))  # so that drafts are removed
    status = run(sys.argv[1:])
    gc.freeze()  # or Python would search those objects again as it exits
    sys.exit(status)
