"""The journal: the rows that a provisional model keeps, in a file beside it. See docs/model-format.md.

The model file names its journal by a length and a checksum, so replacing the model is the one step that commits both.
New rows are appended before that step. A journal that must be rewritten waits under another name until after it.
"""

import base64
import json
import os
import secrets
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from tallybayes.base.arrays import Array
from tallybayes.io.atomic import PathLike, beside, replacing, sweep
from tallybayes.persistence.codec import from_plain, to_plain
from tallybayes.persistence.migrations import VERSION, migrated
from tallybayes.sources.kept import Batch, KeptRows
from tallybayes.tables import zones
from tallybayes.tables.cell import to_number, to_text, type_of
from tallybayes.tables.column import Cells, Column
from tallybayes.tables.labelled import Labelled, frame_of
from tallybayes.tables.table import Matrix, Names

_START = b'{"format": "tallybayes journal"'
_PLAIN = {str, int, float, bool, type(None)}


class Mark(NamedTuple):
    """How a model file names its journal: as the first `size` bytes, which have this CRC-32."""

    size: int
    crc32: int


@dataclass(frozen=True)
class Journal:
    """The bytes of a journal. They are parsed only when the rows are needed, which most updates do not."""

    content: bytes
    mark: Mark
    columns: Names
    function: Callable[[str], Any]

    @cached_property
    def earlier(self) -> Any:
        head = json.loads(self.content[: self.content.index(b"\n")])
        plain = migrated({"fitted": head["earlier"]}, head["version"])["fitted"]
        return from_plain(plain, list(map(_array, head["arrays"])), self.function)

    @cached_property
    def batches(self) -> list[Batch]:
        return [_batch(json.loads(line), self.columns) for line in self.content.splitlines()[1:]]


def journal_path(model: PathLike) -> Path:
    path = Path(model).resolve()
    return path.with_name(f"{path.name}.rows")


def lost_journal(model: PathLike) -> str:
    """Say that a model's journal is gone, and what follows from that."""
    fault = "is damaged, out of date or another model's" if journal_path(model).exists() else "is missing"
    return (
        f"The journal {journal_path(model).name} {fault}. The model has lost none of its counts, but cannot plan "
        "again on its earlier rows."
    )


def _next_path(model: PathLike) -> Path:
    return beside(Path(model).resolve(), "next")


def find_journal(model: PathLike, mark: Mark) -> tuple[Path, bytes] | None:
    """Give the file that holds a model's journal, and its bytes. Anything past the mark was never committed."""
    for path in (_next_path(model), journal_path(model)):
        with suppress(OSError), path.open("rb") as file:
            if zlib.crc32(content := file.read(mark.size)) == mark.crc32 and len(content) == mark.size:
                return path, content
    return None


def is_journal(path: Path) -> bool:
    """Say whether a file is some model's journal. One that only another user may read is taken for one."""
    try:
        with path.open("rb") as file:
            return file.read(len(_START)) == _START
    except OSError as error:
        return isinstance(error, PermissionError) and path.is_file()


@contextmanager
def journalling(
    model: PathLike, old: Mark | None, kept: KeptRows | None, like: PathLike | None
) -> Iterator[Mark | None]:
    """Write these rows, or remove the journal if there are none. The block must write the model, with the mark.

    `old` is the mark of the model that it replaces. The caller holds the lock.
    """
    path, waiting = journal_path(model), _next_path(model)
    sweep(waiting)
    if old and waiting.exists() and (found := find_journal(model, old)) and found[0] == waiting:
        waiting.replace(path)  # the last writer was killed just after its commit
    waiting.unlink(missing_ok=True)
    if kept is None:
        yield None
        if is_journal(path):
            path.unlink()
        return
    if path.exists() and not is_journal(path):
        raise ValueError(f"The model keeps its rows in {path}, but another file has that name. Move it.")
    held, later = kept.held, b"".join(_line(_plain_batch(batch)) for batch in kept.later)
    if isinstance(held, Journal) and held.mark == old and _has_appended(path, held, later):
        yield Mark(held.mark.size + len(later), zlib.crc32(later, held.mark.crc32))
        return
    content = (held.content if isinstance(held, Journal) else _head(held.earlier, held.batches)) + later
    with replacing(waiting, like=model if Path(model).exists() else like, is_private=True) as file:
        file.write(content)
    try:
        yield Mark(len(content), zlib.crc32(content))
    except Exception:  # but not a signal, which may come just after the commit
        waiting.unlink()
        raise
    waiting.replace(path)


def drop_uncommitted(model: PathLike, journal: Journal) -> None:
    """Cut off rows that the model lacks, as after a crash or the return of a backup. The caller holds the lock."""
    _has_appended(journal_path(model), journal, b"")


def _has_appended(path: Path, journal: Journal, lines: bytes) -> bool:
    """Add lines to a file if it still starts with this journal, in place of whatever a killed writer left after it."""
    try:
        file = path.open("r+b")
    except OSError:
        return False
    with file:
        status = os.fstat(file.fileno())
        is_shared = status.st_nlink > 1 or (os.name == "posix" and status.st_mode & 0o077)  # as a copy may be
        if is_shared or file.read(journal.mark.size) != journal.content:
            return False
        file.truncate(file.seek(journal.mark.size))
        file.write(lines)
        file.flush()
        os.fsync(file.fileno())
    return True


def _head(earlier: Any, batches: Any) -> bytes:
    """Start a journal. Its salt keeps the checksum in the model file from telling anything of the rows."""
    arrays: list[Array] = []
    head = {"format": "tallybayes journal", "version": VERSION, "salt": secrets.token_hex(16)}
    head |= {"earlier": to_plain(earlier, arrays), "arrays": list(map(_plain_array, arrays))}
    return b"".join(map(_line, [head, *map(_plain_batch, batches)]))


def _line(plain: Any) -> bytes:
    return json.dumps(plain).encode() + b"\n"


def _plain_batch(batch: Batch) -> dict[str, Any]:
    rows, table = batch.rows, batch.rows.table
    arrays = {"labels": rows.labels, "weights": rows.given_weights, "stamps": batch.stamps}
    arrays |= {"classes": rows.classes, "matrix": table.array if type(table) is Matrix else None}
    columns = None if type(table) is Matrix else [_plain_column(table.column(name)) for name in table.columns]
    return {name: _plain_array(array) for name, array in arrays.items() if array is not None} | {"columns": columns}


def _batch(plain: dict[str, Any], names: Names) -> Batch:
    columns = plain.pop("columns")
    arrays = {name: _array(array) for name, array in plain.items()}
    table = (
        Matrix(arrays["matrix"], names)
        if columns is None
        else frame_of(dict(zip(names, map(_column, columns), strict=True)), len(arrays["labels"]))
    )
    return Batch(Labelled(table, arrays["classes"], arrays["labels"], arrays.get("weights")), arrays["stamps"])


def _plain_array(array: Array) -> list[Any]:
    return [array.dtype.str, array.shape, base64.b64encode(array.tobytes()).decode()]


def _array(plain: list[Any]) -> Array:
    dtype, shape, content = plain
    return np.frombuffer(bytearray(base64.b64decode(content)), dtype).reshape(shape)


def _plain_column(column: Column) -> Any:
    if not isinstance(column, Cells):
        return _plain_array(column) if column.dtype.kind in "biufmM" else _plain_column(Cells(column.tolist()))
    values = column.values if set(map(type, column.values)) <= _PLAIN else list(map(_plain_cell, column.values))
    return {"values": values} | ({} if column.codes is None else {"codes": _plain_array(column.codes)})


def _column(plain: Any) -> Column:
    if isinstance(plain, list):
        return _array(plain)
    values = [_cell(*value) if isinstance(value, list) else value for value in plain["values"]]
    return Cells(values, _array(plain["codes"]) if "codes" in plain else None)


def _plain_cell(value: Any) -> Any:
    """Give a JSON value that every reader of cells takes as it takes this one. A list says what JSON cannot."""
    match type_of(value), value:
        case "empty", _:
            return None
        case "string", _:
            return str.__str__(value) if isinstance(value, str) else to_text(value)
        case "boolean", _:
            return bool(value)
        case "date", datetime():
            return ["datetime", datetime.isoformat(value), value.tzinfo and zones.zone_name(value.tzinfo)]
        case "date", date():
            return ["date", value.isoformat()]
        case "date", _:  # numpy's, or a pandas Period
            return _plain_cell(np.datetime64(getattr(value, "start_time", value), "us").item())
        case _, time() | Decimal():
            return ["time" if isinstance(value, time) else "decimal", str(value)]
        case _, timedelta() | np.timedelta64():
            return ["duration", to_number(value)]
    return int(value) if isinstance(value, int | np.integer) else float(value)


def _cell(kind: str, content: Any, zone: str | None = None) -> Any:
    if kind == "datetime":
        moment = datetime.fromisoformat(content)
        return moment.astimezone(zones.as_tzinfo(zone)) if zone else moment
    readers: dict[str, Any] = {"date": date.fromisoformat, "time": time.fromisoformat, "decimal": Decimal}
    return timedelta(seconds=content) if kind == "duration" else readers[kind](content)
