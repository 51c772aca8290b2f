"""One clean table is saved here in the many ways that people save it."""

import csv
import datetime
import gzip
import io

import polars as pl

CLEAN = pl.DataFrame(
    {
        "town": ["Zürich", "São Paulo, SP", "Köln", None] * 3,
        "code": ["007", "120", "010", "007"] * 3,
        "country": ["CH", "NA", "DE", "US"] * 3,
        "price": [1234.5, None, 0.25, -1000000.0] * 3,
        "day": [datetime.datetime(2024, 1, 31), datetime.datetime(2023, 12, 2), None, datetime.datetime(2024, 2, 3)]
        * 3,
    }
)


def saved(separator=",", end="\n", missing="", number=str, date="%Y-%m-%d", pad="", above=(), between=()):
    def cell(value):
        text = missing if value is None else number(value) if isinstance(value, float) else value
        return pad + (text.strftime(date) if isinstance(text, datetime.datetime) else text) + pad

    rows, text = [list(map(cell, row)) for row in CLEAN.iter_rows()], io.StringIO()
    csv.writer(text, delimiter=separator, lineterminator=end).writerows(
        [*above, map(cell, CLEAN.columns), *rows[:5], *between, *rows[5:]]
    )
    return text.getvalue()


def european(value):
    return f"{value:,}".translate(str.maketrans(",.", ".,"))


FORMS = {
    "clean.csv": saved().encode(),
    "bom.csv": saved(end="\r\n").encode("utf-8-sig"),
    "mac.csv": saved(end="\r").encode(),
    "excel.txt": saved("\t", "\r\n").encode("utf-16"),
    "german.csv": saved(";", number=european, date="%d.%m.%Y").encode("cp1252"),
    "us.csv": saved(number="{:,}".format, date="%m/%d/%y", missing="N/A").encode(),
    "names.tsv": saved("\t", date="%d %b %Y", missing="?").encode(),
    "padded.csv": saved("|", pad="  ").encode(),
    "titled.csv": saved(above=[["Sales"], ["", "", "", "", ""]], between=[[], [""] * 5]).encode(),
    "trailing.csv": saved().replace("\n", ",\n").replace(",\n", "\n", 1).encode(),
    "packed.CSV.gz": gzip.compress(saved().encode()),
    "lines.jsonl": CLEAN.write_ndjson().encode(),
}
