"""A small table of meals is written here as text or as a workbook."""

from pathlib import Path

import xlsxwriter

HEADER = "meal,price,guests,town\n"
BODY = "".join(f"{['lunch', 'dinner'][n % 2]},{9.5 + 20 * (n % 2) + n % 5},{n % 7},t{n % 3}\n" for n in range(30))


def written(content, name="t.csv", encoding="utf-8"):
    Path(name).write_text(content, encoding)
    return name


def as_workbook(content):
    with xlsxwriter.Workbook("t.xlsx", {"strings_to_numbers": True}) as workbook:
        sheet = workbook.add_worksheet()
        for number, line in enumerate(content.splitlines()):
            sheet.write_row(number, 0, line.split(","))
    return "t.xlsx"
