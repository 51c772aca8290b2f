"""Progress on a terminal: nothing for a quick command, and then a clock, with a bar for each long loop."""

from collections.abc import Iterable, Iterator
from threading import RLock, Timer

from rich.console import Console
from rich.progress import BarColumn, Progress, SpinnerColumn, TaskProgressColumn, TextColumn, TimeElapsedColumn

from tallybayes.base.interface import Size
from tallybayes.cli.terminal import Terminal

_QUIET_SECONDS = 0.9


class ProgressTerminal(Terminal):
    """A terminal with progress bars on standard error, which appear after a moment and are erased at the end."""

    def __init__(self) -> None:
        super().__init__()
        text = TextColumn("{task.description}")
        columns = SpinnerColumn("line"), text, BarColumn(), TaskProgressColumn(), TimeElapsedColumn()
        console = Console(stderr=True)
        self._bars = Progress(*columns, console=console, transient=True, redirect_stdout=False, redirect_stderr=False)
        self._bars.add_task("Working", total=None)
        self._lock, self._has_ended = RLock(), False
        self._timer = Timer(_QUIET_SECONDS, self._show)
        self._timer.start()

    def _show(self) -> None:
        with self._lock:
            if not self._has_ended:
                self._bars.start()

    def end_progress(self) -> None:
        """Erase the bars, and show them no more."""
        with self._lock:
            self._has_ended = True
            self._timer.cancel()
            if self._bars.live.is_started:
                self._bars.stop()

    def note(self, line: str) -> None:
        """Print a line on standard error, above the bars."""
        with self._lock:
            if is_shown := self._bars.live.is_started:
                self._bars.stop()
            super().note(line)
            if is_shown:
                self._show()

    def watch[Item](self, items: Iterable[Item], title: str, total: int | None, size: Size[Item]) -> Iterator[Item]:
        """Yield the items, and advance a new bar by the size of each."""
        task = self._bars.add_task(title, total=total)
        try:
            for item in items:
                yield item
                self._bars.advance(task, size(item))
        finally:
            self._bars.remove_task(task)
