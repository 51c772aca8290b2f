"""Carry a model's tallies over to a new plan, without their rows."""

from typing import Any

import numpy as np

from tallybayes.encoding.text.piece_kernels import FIRST_PIECE, PHRASE
from tallybayes.models.plan import Plan, tally
from tallybayes.models.text.classic import MultinomialWords
from tallybayes.schema.schema import Schema
from tallybayes.stored import first_difference
from tallybayes.tables.column import Cells
from tallybayes.tables.labelled import Labelled
from tallybayes.tables.stacking import frame_of
from tallybayes.tallies.tallies import Tallies
from tallybayes.tallies.words import WordCounts


def carried(old_schema: Schema, old_plan: Any, old: Tallies, schema: Schema, plan: Plan) -> tuple[Tallies, bool]:
    """And whether all was carried. To a part that counts in a new way, the rows are as if their cells were missing."""
    if not (old_schema.difference(schema) or first_difference(old_plan, plan)):
        return old, True
    classes = np.flatnonzero(old.class_counts).astype(np.int32)
    empty = frame_of(dict.fromkeys(schema.columns, Cells([None] * len(classes))), len(classes))
    blank = tally(plan, Labelled(schema.align(empty), old.classes, classes, old.class_counts[classes]))
    is_typed_alike = all(old_schema.types.get(name) == schema.types.get(name) for name in old_schema.used)
    earlier = list(zip(getattr(old_plan, "likelihoods", ()), old.parts, strict=False))
    parts, n_carried = list(blank.parts), 0
    for place, likelihood in enumerate(getattr(plan, "likelihoods", ())):
        for other, part in earlier:
            if isinstance(likelihood, MultinomialWords) and type(other) is type(likelihood):
                if other.tokenizer.columns == likelihood.tokenizer.columns:
                    parts[place], n_carried = _with_tokens_of(likelihood, other, part), n_carried + 1
            elif is_typed_alike and not first_difference(other, likelihood):
                parts[place], n_carried = part, n_carried + 1
    return Tallies(old.classes, old.class_counts, tuple(parts)), n_carried == len(old.parts)


def _with_tokens_of(new: MultinomialWords, old: MultinomialWords, counts: WordCounts) -> WordCounts:
    """Without pairs or pieces, if those are no longer counted."""
    kinds = old.tokenizer.kinds(counts.whole.vocabulary.spans())
    is_spare = (kinds >= FIRST_PIECE) & (new.tokenizer.char_ngrams is None)
    is_spare |= (kinds == PHRASE) & (new.tokenizer.ngrams < old.tokenizer.ngrams)
    return WordCounts((counts.whole.keeping(~is_spare),), counts.missing)
