"""Write a file completely or not at all, and never over an input."""

import errno
import glob
import hashlib
import io
import os
import re
import secrets
import stat
import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from contextvars import ContextVar
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO

from tallybayes.base.interface import end_progress

type PathLike = str | os.PathLike[str]

_HELD = ContextVar("locked files", default=frozenset[Path]())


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
        is_within = path.is_dir() and output.suffix != ".tb" and output.resolve().is_relative_to(path.resolve())
        if output.is_file() and path.exists() and (output.samefile(path) or is_within):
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


def is_stream(path: PathLike) -> bool:
    """Say whether a path names a pipe, a device or a descriptor, which can be written to but not replaced."""
    is_descriptor = re.fullmatch(r"/dev/stderr|/(dev|proc/\w+)/fd/\d+", os.fspath(path))
    return bool(is_standard_output(path) or is_descriptor or (Path(path).exists() and not Path(path).is_file()))


@contextmanager
def replacing(path: PathLike, *, like: PathLike | None = None, is_private: bool = False) -> Iterator[BinaryIO]:
    """Give a file that takes the place of `path` once the block ends well. A stream is written to instead.

    It has the owner, group and mode of the file that it replaces, or else of `like`. If it `is_private`, it has the
    owner of `like`, and no one else may read it.
    """
    if is_stream(path):
        if (is_ours := is_standard_output(path)) and sys.stdout is None:
            raise ValueError("Standard output is closed.")
        with nullcontext(sys.stdout.buffer) if is_ours else Path(path).open("ab") as stream:
            yield _Onward(stream)  # type: ignore[misc]
            stream.flush()
        return
    target = Path(path).resolve()
    draft = beside(target, f"{secrets.token_hex(8)}.part")
    pattern = _status(like if is_private else target) or _status(like)
    try:
        with open(draft, "xb", opener=partial(os.open, mode=0o600 if pattern or is_private else 0o666)) as file:
            if pattern:
                _take_access(file.fileno(), pattern, 0o600 if is_private else stat.S_IMODE(pattern.st_mode))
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


def beside(target: Path, ending: str) -> Path:
    """Name a hidden file after another, within the 255 bytes that a name may have."""
    name = os.fsencode(target.name)
    return target.with_name(f".{target.name if len(name) <= 200 else hashlib.sha256(name).hexdigest()}.{ending}")


def sweep(target: Path) -> None:
    """Remove the drafts of a file that killed writers have left. The caller must be its only writer."""
    for draft in target.parent.glob(glob.escape(beside(target, "").name) + "[0-9a-f]" * 16 + ".part"):
        draft.unlink()


def _status(path: PathLike | None) -> os.stat_result | None:
    return Path(path).stat() if path is not None and Path(path).is_file() else None


def _take_access(descriptor: int, pattern: os.stat_result, mode: int) -> None:
    """Give an open file another's owner and group, as far as this process may, and then a mode."""
    if hasattr(os, "fchown"):  # which Windows lacks
        for owner in (pattern.st_uid, -1):
            with suppress(OSError):  # only root may give a file away, and others only to a group of their own
                os.fchown(descriptor, owner, pattern.st_gid)
                break
        else:
            mode &= ~stat.S_IRWXG | (mode & stat.S_IRWXO) << 3  # the new group gets no more than anyone had
    with suppress(OSError):  # some file systems have no modes
        os.fchmod(descriptor, mode)


@contextmanager
def locked(path: PathLike) -> Iterator[None]:
    """Make other writers of a file wait until this one is done, and remove the drafts that killed writers left."""
    from filelock import FileLock

    target = Path(path).resolve()
    if is_stream(path) or target in _HELD.get() or not target.parent.is_dir():
        yield
        return

    if not os.access(target.parent, os.W_OK):
        raise PermissionError(errno.EACCES, "Cannot write in this folder", str(target.parent))

    def share(descriptor: int) -> None:
        """Let whoever may write the file take the lock, even if this process is root's and is killed."""
        if pattern := _status(target):
            _take_access(descriptor, pattern, stat.S_IMODE(pattern.st_mode) | 0o600)

    with FileLock(lock := beside(target, "lock"), on_acquired=share), _HELD.set(_HELD.get() | {target}):
        try:
            sweep(target)
            yield
        finally:
            with suppress(OSError):  # filelock sees that a file has gone, and makes another. On Windows it removes it
                lock.unlink()
