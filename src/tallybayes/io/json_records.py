"""JSON: an array of objects, or one object on each line."""

import json
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import polars as pl

from tallybayes.io.decoding import numbered_lines, open_text
from tallybayes.io.grid import check_width, typed_column
from tallybayes.io.opened import LINE, Opened

_ROWS_AT_ONCE = 2**14


def open_json_lines(path: Path, encoding: str) -> Opened:
    def records() -> Iterator[tuple[int, Any]]:
        return ((line, _decoded(text, line)) for line, text in numbered_lines(path, encoding))

    return Opened(lambda: _batches(records(), "line"), ["JSON Lines", encoding])


def open_json_array(path: Path, encoding: str) -> Opened:
    with open_text(path, encoding) as file:
        records = _decoded(file.read(), 1)
    return Opened(lambda: _batches(enumerate(records, 1), "item"), ["JSON", encoding], unit="item")


def _decoded(text: str, line: int) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        line += getattr(error, "lineno", 1) - 1
        raise ValueError(f"line {line} is not valid JSON ({getattr(error, 'msg', error)}). Mend that line") from None


def _batches(records: Iterator[tuple[int, Any]], unit: str) -> Iterator[pl.DataFrame]:
    while batch := dict(islice(records, _ROWS_AT_ONCE)):
        for number, record in batch.items():
            if not isinstance(record, dict):
                raise ValueError(f"{unit} {number} is not a JSON object. Each row must be one")
        keys = dict.fromkeys(key for record in batch.values() for key in record)
        check_width(len(keys))
        columns = [typed_column(key, [_cell(record.get(key)) for record in batch.values()]) for key in keys]
        yield pl.DataFrame([*columns, pl.Series(LINE, list(batch), pl.Int64)])


def _cell(value: Any) -> Any:
    return json.dumps(value, ensure_ascii=False) if isinstance(value, list | dict) else value
