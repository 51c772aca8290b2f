"""Decide how each column of text cells is spelled, and convert it. Nothing is dropped or retyped silently."""

from collections.abc import Mapping
from typing import NamedTuple

import polars as pl

from tallybayes.io import spellings
from tallybayes.io.grid import LINE
from tallybayes.io.respelling import Seen, respelled
from tallybayes.io.spellings import COMMA, DAY_FIRST, MONTH_FIRST, PLAIN, POINT, TEXT, Spelling
from tallybayes.options import FileOptions
from tallybayes.tables.cell import BOOLEAN_WORDS, GAPS, MARKERS, ColumnType, shorten

_SIMPLE = r"^[+-]?(?:(?:0|[1-9][0-9]{0,14})(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][+-]?[0-9]+)?$"
_CODE = r"^(?:0[0-9]+|[0-9]{16,})$"  # a leading zero, or more digits than a float holds
_DATE_SHAPE = r"^[0-9A-Za-z]{1,9}[-/. 年]+[0-9A-Za-z]{1,9}[-/., 月]+[0-9]{1,4}"


class Reading(NamedTuple):
    spelling: Spelling
    missing: frozenset[str]
    levels: Seen | None = None


def _raw(name: str) -> pl.Expr:
    return pl.selectors.by_name(name).as_expr()  # pl.col would take "*" or "^a$" for a pattern


def trimmed(name: str) -> pl.Expr:
    return _raw(name).str.strip_chars()


def _typed(name: str) -> pl.Expr:
    """A number or date as a keyboard may give it."""
    return trimmed(name).str.replace_many(list("０１２３４５６７８９．，－＋％／："), list("0123456789.,-+%/:"))


def convert(batch: pl.DataFrame, readings: Mapping[str, Reading], unit: str) -> pl.DataFrame:
    """Replace these columns' text by values. `unit` is what LINE counts."""

    def parsed(name: str, reading: Reading, text: pl.Expr) -> pl.Expr:
        if reading.spelling is TEXT or not reading.missing <= GAPS:  # it might parse
            text = pl.when(~trimmed(name).is_in(["", *reading.missing])).then(text)
        return reading.spelling.parse(text).alias(name)

    # Few numbers are padded, so only those that fail as they are get trimmed.
    result = batch.with_columns(
        parsed(name, each, trimmed(name) if each.spelling is TEXT else _raw(name)) for name, each in readings.items()
    )
    for name, reading in readings.items():
        if reading.spelling is TEXT:
            result = result.with_columns(respelled(result[name], reading.levels))
        elif result[name].null_count() > batch[name].null_count():
            rows = (result[name].is_null() & batch[name].is_not_null()).arg_true()
            failed = batch[[LINE, name]][rows]
            retried = failed.select(parsed(name, reading, _typed(name))).to_series()
            if retried.null_count() < len(retried):
                result = result.with_columns(result[name].scatter(rows, retried))
            unread = failed.filter(retried.is_null() & ~trimmed(name).is_in(["", *reading.missing]))
            if unread.height:
                line, text = unread[LINE][0], shorten(unread[name][0])
                holds = {"number": "numbers", "date": "dates", "boolean": "true or false"}[reading.spelling.type]
                raise ValueError(
                    f"column {name!r} holds {holds}, but {unit} {line} has {text}. Mend it, or pass --missing {text} "
                    f"if it marks a missing cell, or train with --column {name}=categorical"
                )
    return result


class Reader:
    """Chooses readings from a sample of the file; `is_whole` says that the sample is all of it."""

    def __init__(self, sample: pl.DataFrame, options: FileOptions, is_whole: bool) -> None:
        self.sample, self.options, self.is_whole = sample, options, is_whole
        self.markers = MARKERS if options.missing is None else frozenset(options.missing)
        self.gaps = GAPS if options.missing is None else self.markers | MARKERS
        self.marks_shown: set[str] = set()

    def readings(self, types: Mapping[str, ColumnType | None], levels: Mapping[str, Seen]) -> dict[str, Reading]:
        """A reading for each column in `types`, where None means unknown. A marker among `levels` is a value."""
        found = self._simple_numbers([name for name, kind in types.items() if kind in (None, "number")])
        candidates = {name: found.get(name) or self._candidates(name, kind) for name, kind in types.items()}
        chosen = {name: self._settle(name, options) for name, options in candidates.items()}
        return {
            name: Reading(
                spelling, self._missing(name, levels.get(name)) if spelling is TEXT else self.gaps, levels.get(name)
            )
            for name, spelling in chosen.items()
        }

    def _simple_numbers(self, names: list[str]) -> dict[str, list[Spelling]]:
        """The usual case, for all columns in one query."""
        checks = []
        for name in names:
            text = trimmed(name).filter(~trimmed(name).is_in(["", *self.gaps]))
            grouped = text.str.contains(r"^[+-]?(?:[1-9][0-9]{0,2}\.[0-9]{3}|[0-9]+)$").all()
            whole = text.cast(pl.Int64, strict=False).null_count() == 0
            checks.append(
                pl.concat_list((text.len() > 0) & text.str.contains(_SIMPLE).all(), whole, grouped).alias(name)
            )
        found = {}
        for name, (simple, whole, grouped) in zip(
            names, self.sample.select(checks).row(0) if names else (), strict=True
        ):
            if simple and whole:
                found[name] = [spellings.WHOLE if self.is_whole else PLAIN]
            elif simple:
                found[name] = [PLAIN, COMMA] if grouped else [PLAIN]
                self.marks_shown.update(() if grouped else ["point"])
        return found

    def _candidates(self, name: str, kind: ColumnType | None) -> list[Spelling]:
        """The spellings that read the most cells. If they leave a few unread, `convert` will name the first."""
        if kind in ("string", "boolean"):
            return [TEXT if kind == "string" else spellings.TRUTH]
        cells = self.sample.select(text=_typed(name)).filter(~pl.col("text").is_in(["", *self.gaps]))
        text = cells["text"]
        if text.is_empty():
            return [{"number": PLAIN, "date": spellings.YEAR_FIRST}.get(kind or "", TEXT)]
        if kind is None:
            if text.str.contains("^(?i:true|false)$").all():
                return [spellings.TRUTH]
            if text.str.contains(_CODE).any() or text.str.contains(r"(?i)^[^0-9]*$|^.{60}").mean() > 0.2:  # type: ignore[operator]
                return [TEXT]
        is_date = kind == "date" or (kind is None and text.str.contains(_DATE_SHAPE).mean() >= 0.8)  # type: ignore[operator]
        tried = [] if kind == "date" else [PLAIN, POINT, COMMA]
        tried += [spellings.ISO_DAY, spellings.YEAR_FIRST, DAY_FIRST, MONTH_FIRST] if is_date else []
        tried = [each for each in tried if each not in self._ruled_out()]
        results = {each: cells.select(each.parse(pl.col("text"))).to_series() for each in tried}
        fewest = min(result.null_count() for result in results.values())
        best: list[Spelling] = []
        for each, result in results.items():
            if result.null_count() == fewest and not any(_same(result, results[other]) for other in best):
                best.append(each)
        if fewest and kind is None and not _has_stray_words(results[best[0]]):
            return [TEXT]
        if (
            len(best) == 1
            and best[0] in (POINT, COMMA)
            and not _same(results[best[0]], results.get(COMMA if best[0] is POINT else POINT))
        ):
            self.marks_shown.add("point" if best[0] is POINT else "comma")
        return best[:1] if fewest else best

    def _ruled_out(self) -> list[Spelling]:
        by_option = {
            "point": [COMMA],
            "comma": [PLAIN, POINT],
            "day-first": [MONTH_FIRST],
            "month-first": [DAY_FIRST],
        }
        return by_option.get(self.options.decimal or "", []) + by_option.get(self.options.dates or "", [])

    def _settle(self, name: str, candidates: list[Spelling]) -> Spelling:
        """Choose between two spellings that both read the column, by the options or by the other columns."""
        if len(candidates) == 1:
            return candidates[0]
        if candidates[0].type == "number":
            mark = self.options.decimal or ("".join(self.marks_shown) if len(self.marks_shown) == 1 else "")
            if mark or candidates[0] is PLAIN:
                return COMMA if mark == "comma" else candidates[0]
            doubt, fix = "has a decimal comma or a thousands separator", "--decimal comma or --decimal point"
        else:
            doubt, fix = "gives the day or the month first", "--dates day-first or --dates month-first"
        first, second = (each.parse(_typed(name)) for each in candidates[:2])
        example = self.sample.filter(first != second)
        raise ValueError(
            f"it is not clear whether column {name!r} {doubt}, as in {shorten(example[name][0])} on line "
            f"{example[LINE][0]}. Pass {fix}"
        )

    def _missing(self, name: str, levels: Seen | None) -> frozenset[str]:
        """The markers that mean missing in a column of strings. NA is a value among codes such as US and DE."""
        markers = frozenset(marker for marker in self.markers if levels is None or marker not in levels.seen)
        if (
            self.options.missing is None
            and "NA" in markers
            and (self.sample.select(trimmed(name) == "NA").to_series()).any()
        ):
            others = set(self.sample.select(trimmed(name)).to_series().drop_nulls().unique()) - MARKERS - {""}
            codes = {code for code in others if code.isascii() and code.isupper() and code.isalpha()}
            places = {code for code in codes if len(code) == 2 or code in ("EMEA", "APAC", "LATAM")}
            if codes == others and places and not {code.lower() for code in codes} <= set(BOOLEAN_WORDS):
                return markers - {"NA"}
        return markers


def _same(left: pl.Series, right: pl.Series | None) -> bool:
    return (
        right is not None
        and left.dtype.is_temporal() == right.dtype.is_temporal()
        and left.cast(right.dtype).equals(right)
    )


def _has_stray_words(parsed: pl.Series) -> bool:
    """Whether these are measurements or dates with a few faults, rather than categories such as 1, 2 and 3+."""
    if parsed.null_count() > 0.2 * len(parsed):
        return False
    return parsed.dtype.is_temporal() or parsed.n_unique() > 11 or bool((parsed != parsed.round()).any())
