"""Write a file completely or not at all, and never over an input."""

import io
import os
import re
import secrets
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any, BinaryIO

from tallybayes.interface import end_progress

type PathLike = str | os.PathLike[str]


def is_path(thing: Any) -> bool:
    return isinstance(thing, str | os.PathLike)


def is_standard_output(path: PathLike) -> bool:
    """Whether it is "-", or another name for where standard output goes."""
    with suppress(OSError):
        return str(path) == "-" or os.path.samestat(Path(path).stat(), os.fstat(1))
    return False


def check_output(output: PathLike, *inputs: Any) -> None:
    """Refuse, before any work, an output that cannot be written or that would destroy an input."""
    if str(output) == "-":
        return
    if not (output := Path(output)).parent.is_dir() or output.is_dir():
        raise ValueError(f"Cannot write {output}: give a file name in a folder that exists.")
    for path in (Path("/dev/stdin" if name == "-" else name) for name in inputs if is_path(name)):
        if output.is_file() and path.exists() and output.samefile(path):
            raise ValueError(f"{output} is also an input, and would be lost. Give the output another name.")


class _Onward(io.RawIOBase):
    """A stream that others may have written to, so no one may seek in it or close it."""

    def __init__(self, stream: Any) -> None:
        self._stream = stream

    def writable(self) -> bool:
        return True

    def isatty(self) -> bool:
        return self._stream.isatty()

    def write(self, content: Any) -> int:
        if self.isatty() or not self._stream.seekable():  # a pipe's reader may print to the terminal
            end_progress()
        return self._stream.write(content)

    def flush(self) -> None:
        with suppress(ValueError):  # it is asked once more as it is discarded
            self._stream.flush()


@contextmanager
def replacing(path: PathLike) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` once the block ends well. A stream or device is written to instead."""
    is_descriptor = re.fullmatch(r"/dev/stderr|/(dev|proc/\w+)/fd/\d+", os.fspath(path))
    if (is_ours := is_standard_output(path)) or is_descriptor or (Path(path).exists() and not Path(path).is_file()):
        if is_ours and sys.stdout is None:
            raise ValueError("Standard output is closed.")
        with nullcontext(sys.stdout.buffer) if is_ours else Path(path).open("ab") as stream:
            yield _Onward(stream)  # type: ignore[misc]
            stream.flush()
        return
    target = Path(path).resolve()
    draft = target.with_name(f".{secrets.token_hex(8)}.part")
    try:
        with draft.open("xb") as file:
            if target.exists():
                shutil.copymode(target, draft)
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    except OSError as error:
        if error.filename == str(draft):
            error.filename = os.fspath(path)
        raise
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def locked(path: PathLike) -> Iterator[None]:
    """Keep other processes from reading and then replacing a file until this one has. They wait for their turn."""
    from filelock import FileLock

    target = Path(path).resolve()
    with (
        FileLock(target.with_name(f".{target.name[:200]}.lock"))
        if target.is_file() and not is_standard_output(path)
        else nullcontext()
    ):
        yield
