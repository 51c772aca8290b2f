"""JSON Lines: one object on each line."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import polars as pl

from tallybayes.io.decoding import open_text, read_lines
from tallybayes.io.grid import LINE, check_width


def json_batches(path: Path, encoding: str) -> Iterator[pl.DataFrame]:
    done = 0
    with open_text(path, encoding) as file:
        while block := read_lines(file):
            texts = block.removesuffix("\n").split("\n")
            records = {line: _record(line, text) for line, text in enumerate(texts, done + 1) if text.strip()}
            done += len(texts)
            keys = dict.fromkeys(key for record in records.values() for key in record)
            check_width(len(keys))
            columns = {key: [_json_text(record.get(key)) for record in records.values()] for key in keys}
            yield pl.DataFrame(columns | {LINE: list(records)}, dict.fromkeys(keys, pl.String) | {LINE: pl.Int64})


_DECODER = json.JSONDecoder(parse_float=str, parse_int=str, parse_constant=str)  # numbers stay as typed


def _record(line: int, text: str) -> dict[str, Any]:
    try:
        record = _DECODER.decode(text)
    except (ValueError, RecursionError) as error:
        raise ValueError(f"line {line} is not valid JSON ({getattr(error, 'msg', error)}). Mend that line") from None
    if not isinstance(record, dict):
        raise ValueError(f"line {line} is not a JSON object. JSON Lines has one object on each line")
    return record


def _json_text(value: Any) -> str | None:
    return value if value is None or isinstance(value, str) else json.dumps(value, ensure_ascii=False)
