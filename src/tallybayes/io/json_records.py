"""JSON: an array of objects, or one object on each line."""

import json
from collections.abc import Callable, Collection, Iterable, Iterator
from functools import partial
from itertools import batched, islice
from pathlib import Path
from typing import Any

import polars as pl

from tallybayes.io.decoding import numbered_lines, open_text
from tallybayes.io.grid import check_width, typed_column
from tallybayes.io.opened import LINE, Opened
from tallybayes.schema.schema import FileLook

_ROWS_AT_ONCE = 2**14

type Records = Iterable[tuple[int, Any]]  # parsed JSON values, each after its line or its place in an array


def open_json_objects(path: Path, encoding: str, expected: Collection[str]) -> Opened:
    """Open a file with an object on each line, or with one object that holds a list of them."""

    def records() -> Records:
        return ((line, _parse_json(text, line)) for line, text in numbered_lines(path, encoding))

    try:
        first = list(islice(records(), 2))
    except ValueError as error:  # an object may span many lines
        with open_text(path, encoding) as file:
            try:
                first = [(1, _parse_json(file.read(), 1))]
            except ValueError:
                raise error from None
        return _open_records(lambda: _unwrap(first[0][1], expected) or first, "JSON", encoding, expected)
    if len(first) == 1 and (inner := _unwrap(first[0][1], expected)):
        return _open_records(lambda: inner, "JSON", encoding, expected)
    return _open_records(records, "JSON Lines", encoding, expected)


def open_json_array(path: Path, encoding: str, expected: Collection[str]) -> Opened:
    with open_text(path, encoding) as file:
        records = _parse_json(file.read(), 1)
    return _open_records(lambda: enumerate(records, 1), "JSON", encoding, expected)


def _open_records(records: Callable[[], Records], form: str, encoding: str, expected: Collection[str]) -> Opened:
    unit = "item" if form == "JSON" else "line"
    read = partial(_batches, records, unit, frozenset(expected))
    return Opened(read, [form, encoding], unit=unit, has_optional_columns=True, look=FileLook(encoding))


def _unwrap(record: Any, expected: Collection[str]) -> list[tuple[int, Any]]:
    """Give the records of a wrapper: an object with just one list of objects, and none of the `expected` keys."""
    fields = _flatten(record, frozenset()) if isinstance(record, dict) else {}
    lists = [value for value in fields.values() if isinstance(value, list) and value and isinstance(value[0], dict)]
    return list(enumerate(lists[0], 1)) if len(lists) == 1 and fields.keys().isdisjoint(expected) else []


def _parse_json(text: str, line: int) -> Any:
    """Parse JSON that starts on this line of the file, and name the line of any error."""
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        line += getattr(error, "lineno", 1) - 1
        raise ValueError(f"line {line} is not valid JSON ({getattr(error, 'msg', error)}). Mend that line") from None


def _batches(records: Callable[[], Records], unit: str, whole: frozenset[str]) -> Iterator[pl.DataFrame]:
    """Yield the records as frames, with a column for each key that occurs in the batch."""
    for batch in map(dict, batched(records(), _ROWS_AT_ONCE, strict=False)):
        for number, record in batch.items():
            if not isinstance(record, dict):
                raise ValueError(f"{unit} {number} is not a JSON object. Each row must be one")
            if dict in map(type, record.values()):
                batch[number] = _flatten(record, whole)
        keys = dict.fromkeys(key for record in batch.values() for key in record)
        check_width(len(keys))
        columns = [typed_column(key, [_as_cell(record.get(key)) for record in batch.values()]) for key in keys]
        yield pl.DataFrame([*columns, pl.Series(LINE, list(batch), pl.Int64)])


def _as_cell(value: object) -> object:
    """Return a list or an object as JSON text, and any other value as it is."""
    return json.dumps(value, ensure_ascii=False) if isinstance(value, list | dict) else value


def _flatten(record: dict[str, Any], whole: frozenset[str], prefix: str = "") -> dict[str, Any]:
    """Name nested values by their paths, as in user.age. An object that a model reads `whole` stays one cell."""
    fields: dict[str, Any] = {}
    for key, value in record.items():
        name = prefix + key
        found = _flatten(value, whole, f"{name}.") if isinstance(value, dict) and name not in whole else {name: value}
        if twice := fields.keys() & found.keys():
            raise ValueError(f"it has both the key {min(twice)!r} and nested keys that spell it. Rename one")
        fields |= found
    return fields
