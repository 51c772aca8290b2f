"""Each row's reasons in words: the cells that speak most for a class."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from tallybayes.base.arrays import Array
from tallybayes.encoding.features import Projected
from tallybayes.inspection.by_column import is_text, list_items, map_chunks, owner_label
from tallybayes.inspection.evidence import INTERCEPT, ZEROS, as_built_in, column_label
from tallybayes.inspection.shapley import Entries, ShapleyValues
from tallybayes.models.fitted import Fitted
from tallybayes.scoring.sparse_terms import WordScores
from tallybayes.scoring.terms import Linear, Lookup, Quadratic, Term
from tallybayes.tables.column import missing_cells
from tallybayes.tables.sparse_table import Sparse
from tallybayes.tables.table import Name, Table

_LEAST_REASON = 0.01  # in nats; what moves the odds by under 1% is mostly noise
_WORDS = 3  # that stand for a text among other columns


def reasons(fitted: Fitted, table: Table, classes: Array, n_reasons: int) -> list[pl.Series]:
    """Return `n_reasons` columns that give each row's reasons for its entry of `classes`, strongest first.

    A row has nulls past the last cell or word that speaks for its class.
    """
    names = [f"reason_{number}" for number in range(1, n_reasons + 1)]
    if not table.n_rows:
        return [pl.Series(name, [], pl.String) for name in names]

    def pick_reasons(found: ShapleyValues, first_row: int) -> pl.DataFrame:
        rows, items, sizes = _list_candidates(found, classes[first_row : first_row + found.table.n_rows])
        starts, columns = np.searchsorted(rows, np.arange(found.table.n_rows)), {}
        spelled = pl.concat_str("term", "sign", pl.col("value").fill_null("missing"))
        for name in names:  # take each row's first largest candidate, and then rule it out
            most = np.maximum.reduceat(sizes, starts)
            tied = np.flatnonzero(sizes == most[rows])
            best = tied[np.searchsorted(tied, starts)]
            columns[name] = items[best].select(pl.when(pl.Series(most > _LEAST_REASON)).then(spelled)).to_series()
            sizes[best] = 0
        return pl.DataFrame(columns)

    return pl.concat(map_chunks(fitted, table, pick_reasons, None)).get_columns()


def _list_candidates(found: ShapleyValues, classes: Array) -> tuple[Array, pl.DataFrame, Array]:
    """List the possible reasons: their rows, a frame of their wording, and their evidence for the class.

    Beside other columns, a text is one reason, which is told by its best words.
    """
    fitted = found.fitted
    is_only_text = len(fitted.schema.texts) == len(fitted.schema.used)
    rows, terms, values, evidence = list_items(found, is_short=True, with_words=is_only_text)
    is_wordy = np.zeros(len(rows), bool)
    for entries in found.words:
        if entries.owner and is_text(entries.owner, fitted):
            is_own = (terms == owner_label(entries.owner, fitted)).to_numpy()
            is_wordy |= is_own
            if not is_only_text:
                values = values.scatter(np.flatnonzero(is_own), _best_words(entries, classes))
            elif len(entries.owner) > 1:  # one document, as in mail, whose columns would swamp the word
                terms = terms.scatter(np.flatnonzero(is_own), "text")
    sizes = _evidence_for(evidence, classes[rows]) * ~terms.is_in([INTERCEPT, ZEROS]).to_numpy()
    for name, is_unseen in _unseen_cells(fitted, found.table):
        sizes[(terms == column_label(name, fitted.schema)).to_numpy() & is_unseen[rows]] = 0
    signs = pl.Series([" = ", ": "]).gather(is_wordy.astype(np.uint32))
    return rows, pl.DataFrame({"term": terms, "sign": signs, "value": values}), sizes


def _unseen_cells(fitted: Fitted, table: Table) -> Iterator[tuple[Name, Array]]:
    """Mark the values that no training row had, in the columns that have any.

    They give no evidence. That can be more than the usual cell gives, and so have a Shapley value, but it is no reason.
    """
    unknown: dict[Name, Array] = {}
    for term in fitted.scorer.leaves():
        for name, is_unknown in _mark_unknown(term, table):
            unknown[name] = unknown.get(name, True) & is_unknown
    for name, is_unknown in unknown.items():
        if is_unknown.any():
            yield name, is_unknown & ~missing_cells(table.column(name))


def _mark_unknown(term: Term, table: Table) -> Iterator[tuple[Name, Array]]:
    """Yield each column that a term reads, with a mark on the cells for which it has no training rows."""
    match as_built_in(term):
        case Lookup() as term:
            codes = term.source.read(table)
            for index in np.unique(term.layout.scopes[term.layout.scopes >= 0]).tolist():
                if not isinstance(feature := term.source.features[index], Projected):
                    yield feature.column, (codes[index] == 0) | (term.rows_by_code(index) == 0)[codes[index]]
        case Linear() | Quadratic() | WordScores() if not isinstance(table, Sparse):  # these read any value
            yield from dict.fromkeys(term.columns, np.zeros(table.n_rows, bool)).items()


def _evidence_for(evidence: Array, classes: Array) -> Array:
    """Return what each row of evidence says for its entry of `classes`."""
    return evidence[:, 0] * (2 * classes - 1) if evidence.shape[1] == 1 else evidence[np.arange(len(classes)), classes]


def _best_words(entries: Entries, classes: Array) -> pl.Series:
    """Return the few words of each row that speak most for its class. With none, it is the words that it lacks."""
    sizes = _evidence_for(entries.evidence, classes[entries.rows])
    words = pl.DataFrame({"row": entries.rows, "word": entries.items, "size": sizes}).filter(pl.col("size") > 0)
    words = words.sort("size", descending=True, maintain_order=True)
    best = words.group_by("row").agg(pl.col("word").head(_WORDS).str.join(", "))
    return pl.repeat("(what it lacks)", len(classes), eager=True).scatter(best["row"], best["word"])
