"""These helpers put markup in a table, and read a page back to see that it stayed text."""

from html.parser import HTMLParser

import polars as pl

HOSTILE = ["<script>alert(1)</script>", "$\\frac{$ [bold]\x1b[31m", "_好瓜"]


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.text, self.links = [], "", []
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.links += [value for name, value in attributes if name.endswith(("href", "src"))]

    def handle_data(self, data):
        self.text += data


def hostile_table():
    labels = [HOSTILE[n % 3] for n in range(90)]
    notes = [f"<img src=x> note {n} {label}" for n, label in enumerate(labels)]
    columns = {HOSTILE[0]: labels, HOSTILE[1]: [n % 3 + n / 99 for n in range(90)], "notes": notes}
    return pl.DataFrame(columns | {"y": [*labels[:-1], HOSTILE[0]]})
