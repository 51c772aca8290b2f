"""The journal: the rows that a provisional model keeps, in a file beside it. See docs/model-format.md.

The model file names its journal by a length and a checksum, so replacing the model is the one step that commits both.
New rows are appended before that step. A journal that must be rewritten waits under another name until after it.
"""

import base64
import json
import os
import secrets
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from tallybayes.base.arrays import Array
from tallybayes.io.atomic import PathLike, hidden_sibling, open_replacement, remove_drafts
from tallybayes.models.fitted import Fitted
from tallybayes.persistence.codec import JSON_TYPES, Tokenize, from_plain, to_plain
from tallybayes.persistence.migrations import VERSION, migrate
from tallybayes.sources.kept import Batch, KeptRows
from tallybayes.tables import zones
from tallybayes.tables.cell import to_number, to_text, type_of
from tallybayes.tables.column import Cells, Column
from tallybayes.tables.labelled import Labelled, frame_of
from tallybayes.tables.table import Matrix, Names

_START = b'{"format": "tallybayes journal"'


class JournalMark(NamedTuple):
    """The size and the CRC-32 by which a model file names its journal. Only the first `size` bytes count."""

    size: int
    crc32: int


class FoundJournal(NamedTuple):
    """The file that holds a journal, and its committed bytes."""

    path: Path
    content: bytes


@dataclass(frozen=True)
class Journal:
    """The bytes of a journal. They are parsed only when the rows are needed, and most updates do not need them."""

    content: bytes
    mark: JournalMark
    columns: Names
    find_function: Callable[[str], Tokenize]

    @cached_property
    def earlier(self) -> Fitted | None:
        """The model of any rows that are only counts, which the first line holds."""
        head = json.loads(self.content[: self.content.index(b"\n")])
        plain = migrate({"fitted": head["earlier"]}, head["version"])["fitted"]
        return from_plain(plain, list(map(_decode_array, head["arrays"])), self.find_function)

    @cached_property
    def batches(self) -> list[Batch]:
        return [_decode_batch(json.loads(line), self.columns) for line in self.content.splitlines()[1:]]


def journal_path(model: PathLike) -> Path:
    path = Path(model).resolve()
    return path.with_name(f"{path.name}.rows")


def describe_lost_journal(model: PathLike) -> str:
    """Return the warning for a model whose journal cannot be used."""
    fault = "is damaged, out of date or another model's" if journal_path(model).exists() else "is missing"
    return (
        f"The journal {journal_path(model).name} {fault}. The model has lost none of its counts, but cannot plan "
        "again on its earlier rows."
    )


def _waiting_path(model: PathLike) -> Path:
    """Return the hidden path at which a rewritten journal waits until its model has been replaced."""
    return hidden_sibling(Path(model).resolve(), "next")


def find_journal(model: PathLike, mark: JournalMark) -> FoundJournal | None:
    """Find the journal that matches a model's mark, or return None. Bytes past the mark were never committed."""
    for path in (_waiting_path(model), journal_path(model)):
        with suppress(OSError), path.open("rb") as file:
            if zlib.crc32(content := file.read(mark.size)) == mark.crc32 and len(content) == mark.size:
                return FoundJournal(path, content)
    return None


def is_journal(path: Path) -> bool:
    """Say whether a file is some model's journal. One that only another user may read is taken for one."""
    try:
        with path.open("rb") as file:
            return file.read(len(_START)) == _START
    except OSError as error:
        return isinstance(error, PermissionError) and path.is_file()


@contextmanager
def write_journal(
    model: PathLike, old: JournalMark | None, kept: KeptRows | None, like: PathLike | None
) -> Iterator[JournalMark | None]:
    """Write the journal of the kept rows, or remove it if there are none, around a block that writes the model.

    Yield the new mark, which the block must store. `old` is the mark of the model that is being replaced. The caller
    holds the lock.
    """
    path, waiting = journal_path(model), _waiting_path(model)
    remove_drafts(waiting)
    if old and waiting.exists() and (found := find_journal(model, old)) and found.path == waiting:
        waiting.replace(path)  # the last writer was killed just after its commit
    waiting.unlink(missing_ok=True)
    if kept is None:
        yield None
        if is_journal(path):
            path.unlink()
        return
    if path.exists() and not is_journal(path):
        raise ValueError(f"The model keeps its rows in {path}, but another file has that name. Move it.")
    held, later = kept.held, b"".join(_encode_line(_encode_batch(batch)) for batch in kept.later)
    if isinstance(held, Journal) and held.mark == old and _try_append(path, held, later):
        yield JournalMark(held.mark.size + len(later), zlib.crc32(later, held.mark.crc32))
        return
    content = (held.content if isinstance(held, Journal) else _encode_journal(held.earlier, held.batches)) + later
    with open_replacement(waiting, like=model if Path(model).exists() else like, is_private=True) as file:
        file.write(content)
    try:
        yield JournalMark(len(content), zlib.crc32(content))
    except Exception:  # but not a signal, which may come just after the commit
        waiting.unlink()
        raise
    waiting.replace(path)


def drop_uncommitted(model: PathLike, journal: Journal) -> None:
    """Cut off rows that the model lacks, as after a crash or the return of a backup. The caller holds the lock."""
    _try_append(journal_path(model), journal, b"")


def _try_append(path: Path, journal: Journal, lines: bytes) -> bool:
    """Append lines to a file that still starts with this journal, and say whether that could be done.

    They replace whatever a killed writer has left after the journal.
    """
    try:
        file = path.open("r+b")
    except OSError:
        return False
    with file:
        status = os.fstat(file.fileno())
        # A file with other links, or one that others may read, is rewritten as a private one instead.
        is_shared = status.st_nlink > 1 or (os.name == "posix" and status.st_mode & 0o077)
        if is_shared or file.read(journal.mark.size) != journal.content:
            return False
        file.truncate(file.seek(journal.mark.size))
        file.write(lines)
        file.flush()
        os.fsync(file.fileno())
    return True


def _encode_journal(earlier: Fitted | None, batches: Iterable[Batch]) -> bytes:
    """Return the bytes of a new journal. A salt keeps its checksum in the model file from revealing any rows."""
    arrays: list[Array] = []
    head = {"format": "tallybayes journal", "version": VERSION, "salt": secrets.token_hex(16)}
    head |= {"earlier": to_plain(earlier, arrays), "arrays": list(map(_encode_array, arrays))}
    return b"".join(map(_encode_line, [head, *map(_encode_batch, batches)]))


def _encode_line(plain: object) -> bytes:
    return json.dumps(plain).encode() + b"\n"


def _encode_batch(batch: Batch) -> dict[str, Any]:
    rows, table = batch.rows, batch.rows.table
    arrays = {"labels": rows.labels, "weights": rows.given_weights, "stamps": batch.stamps}
    arrays |= {"classes": rows.classes, "matrix": table.array if type(table) is Matrix else None}
    columns = None if type(table) is Matrix else [_encode_column(table.column(name)) for name in table.columns]
    return {name: _encode_array(array) for name, array in arrays.items() if array is not None} | {"columns": columns}


def _decode_batch(plain: dict[str, Any], names: Names) -> Batch:
    columns = plain.pop("columns")
    arrays = {name: _decode_array(array) for name, array in plain.items()}
    cells = {} if columns is None else dict(zip(names, map(_decode_column, columns), strict=True))
    table = Matrix(arrays["matrix"], names) if columns is None else frame_of(cells, len(arrays["labels"]))
    return Batch(Labelled(table, arrays["classes"], arrays["labels"], arrays.get("weights")), arrays["stamps"])


def _encode_array(array: Array) -> list[Any]:
    return [array.dtype.str, array.shape, base64.b64encode(array.tobytes()).decode()]


def _decode_array(plain: list[Any]) -> Array:
    dtype, shape, content = plain
    return np.frombuffer(bytearray(base64.b64decode(content)), dtype).reshape(shape)


def _encode_column(column: Column) -> object:
    if not isinstance(column, Cells):
        return _encode_array(column) if column.dtype.kind in "biufmM" else _encode_column(Cells(column.tolist()))
    values = column.values if set(map(type, column.values)) <= JSON_TYPES else list(map(_encode_cell, column.values))
    return {"values": values} | ({} if column.codes is None else {"codes": _encode_array(column.codes)})


def _decode_column(plain: Any) -> Column:
    if isinstance(plain, list):
        return _decode_array(plain)
    values = [_decode_cell(*value) if isinstance(value, list) else value for value in plain["values"]]
    return Cells(values, _decode_array(plain["codes"]) if "codes" in plain else None)


def _encode_cell(value: Any) -> object:
    """Return a JSON value that will be read as this cell is. A type that JSON lacks becomes a list: [type, ...]."""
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
            return _encode_cell(np.datetime64(getattr(value, "start_time", value), "us").item())
        case _, time() | Decimal():
            return ["time" if isinstance(value, time) else "decimal", str(value)]
        case _, timedelta() | np.timedelta64():
            return ["duration", to_number(value)]
    return int(value) if isinstance(value, int | np.integer) else float(value)


def _decode_cell(kind: str, content: Any, zone: str | None = None) -> object:
    """Rebuild a cell from the items of a list that `_encode_cell` made."""
    if kind == "datetime":
        moment = datetime.fromisoformat(content)
        return moment.astimezone(zones.as_tzinfo(zone)) if zone else moment
    readers = {"date": date.fromisoformat, "time": time.fromisoformat, "decimal": Decimal}
    return timedelta(seconds=content) if kind == "duration" else readers[kind](content)
