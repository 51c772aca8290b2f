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
from collections.abc import Buffer, Iterator
from contextlib import contextmanager, nullcontext, suppress
from contextvars import ContextVar
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO

from tallybayes.base.interface import end_progress

type PathLike = str | os.PathLike[str]

_HELD_LOCKS = ContextVar("locked files", default=frozenset[Path]())


def is_path(thing: object) -> bool:
    return isinstance(thing, str | os.PathLike)


def is_standard_output(path: PathLike) -> bool:
    """Say whether a path is "-", or another name for where standard output goes."""
    with suppress(OSError):
        return str(path) == "-" or os.path.samestat(Path(path).stat(), os.fstat(1))
    return False


def check_output(output: PathLike | None, *inputs: Any) -> None:
    """Refuse, before any work, an output that cannot be written or that would destroy an input."""
    if output is None or str(output) == "-":
        return
    if not (output := Path(output)).parent.is_dir() or output.is_dir():
        raise ValueError(f"Cannot write {output}: give a file name in a folder that exists.")
    for path in (Path("/dev/stdin" if name == "-" else name) for name in inputs if is_path(name)):
        is_within = path.is_dir() and output.suffix != ".tb" and output.resolve().is_relative_to(path.resolve())
        if output.is_file() and path.exists() and (output.samefile(path) or is_within):
            raise ValueError(f"{output} is also an input, and would be lost. Give the output another name.")


class _ForwardOnlyStream(io.RawIOBase):
    """A wrapper that neither seeks in a stream nor closes it, since others may write to it too."""

    def __init__(self, stream: BinaryIO) -> None:
        self._stream = stream

    def writable(self) -> bool:
        return True

    def isatty(self) -> bool:
        return self._stream.isatty()

    def write(self, content: Buffer) -> int:
        if self.isatty() or not self._stream.seekable():  # a pipe's reader may print to the terminal
            end_progress()
        return self._stream.write(content)

    def flush(self) -> None:
        with suppress(ValueError):  # the stream may be closed by the time this wrapper is discarded
            self._stream.flush()


def is_stream(path: PathLike) -> bool:
    """Say whether a path names a pipe, a device or a descriptor, which can be written to but not replaced."""
    is_descriptor = re.fullmatch(r"/dev/stderr|/(dev|proc/\w+)/fd/\d+", os.fspath(path))
    return bool(is_standard_output(path) or is_descriptor or (Path(path).exists() and not Path(path).is_file()))


@contextmanager
def open_replacement(path: PathLike, *, like: PathLike | None = None, is_private: bool = False) -> Iterator[BinaryIO]:
    """Give a file that takes the place of `path` once the block ends well. A stream is written to instead.

    It has the owner, group and mode of the file that it replaces, or else of `like`. If it `is_private`, it has the
    owner of `like`, and no one else may read it.
    """
    if is_stream(path):
        if (is_ours := is_standard_output(path)) and sys.stdout is None:
            raise ValueError("Standard output is closed.")
        with nullcontext(sys.stdout.buffer) if is_ours else Path(path).open("ab") as stream:
            yield _ForwardOnlyStream(stream)  # type: ignore[misc]
            stream.flush()
        return
    target = Path(path).resolve()
    draft = hidden_sibling(target, f"{secrets.token_hex(8)}.part")
    original = _stat_of_file(like if is_private else target) or _stat_of_file(like)
    try:
        with open(draft, "xb", opener=partial(os.open, mode=0o600 if original or is_private else 0o666)) as file:
            if original:
                _copy_access(file.fileno(), original, 0o600 if is_private else stat.S_IMODE(original.st_mode))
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


def hidden_sibling(target: Path, ending: str) -> Path:
    """Return the path of a hidden file named after `target`, within the 255 bytes that a name may have."""
    name = os.fsencode(target.name)
    return target.with_name(f".{target.name if len(name) <= 200 else hashlib.sha256(name).hexdigest()}.{ending}")


def remove_drafts(target: Path) -> None:
    """Remove the drafts of a file that killed writers have left. The caller must be its only writer."""
    for draft in target.parent.glob(glob.escape(hidden_sibling(target, "").name) + "[0-9a-f]" * 16 + ".part"):
        draft.unlink()


def _stat_of_file(path: PathLike | None) -> os.stat_result | None:
    """Return the status of a regular file, or None if there is no such file."""
    return Path(path).stat() if path is not None and Path(path).is_file() else None


def _copy_access(descriptor: int, original: os.stat_result, mode: int) -> None:
    """Give an open file another's owner and group, as far as this process may, and then a mode."""
    if hasattr(os, "fchown"):  # Windows lacks it
        for owner in (original.st_uid, -1):
            with suppress(OSError):  # only root may give a file away, and others only to a group of their own
                os.fchown(descriptor, owner, original.st_gid)
                break
        else:
            mode &= ~stat.S_IRWXG | (mode & stat.S_IRWXO) << 3  # the new group gets no more than anyone had
    with suppress(OSError):  # some file systems have no modes
        os.fchmod(descriptor, mode)


@contextmanager
def write_lock(path: PathLike) -> Iterator[None]:
    """Make other writers of a file wait until this one is done, and remove the drafts that killed writers left."""
    from filelock import FileLock

    target = Path(path).resolve()
    if is_stream(path) or target in _HELD_LOCKS.get() or not target.parent.is_dir():
        yield
        return

    if not os.access(target.parent, os.W_OK):
        raise PermissionError(errno.EACCES, "Cannot write in this folder", str(target.parent))

    def share(descriptor: int) -> None:
        """Let whoever may write the file take the lock, even if this process is root's and is killed."""
        if original := _stat_of_file(target):
            _copy_access(descriptor, original, stat.S_IMODE(original.st_mode) | 0o600)

    with (
        FileLock(lock := hidden_sibling(target, "lock"), on_acquired=share),
        _HELD_LOCKS.set(_HELD_LOCKS.get() | {target}),
    ):
        try:
            remove_drafts(target)
            yield
        finally:
            with suppress(OSError):  # filelock sees that a file has gone, and makes another. On Windows it removes it
                lock.unlink()
