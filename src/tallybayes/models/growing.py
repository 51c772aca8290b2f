"""Join a new plan to the counts of earlier rows, which it has never seen. None of those counts is lost.

`AutoNB` keeps the earlier terms, which go on counting, and puts the new ones after them. The default text model has
one table of words under any plan, so the earlier counts join it.
"""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from tallybayes.base.arrays import Array
from tallybayes.encoding.text.piece_kernels import FIRST_PIECE, PHRASE
from tallybayes.encoding.text.tokenizer import Tokenizer
from tallybayes.models.auto.model import Weighted
from tallybayes.models.calibration import places_among
from tallybayes.models.plan import Naive, Plan, tally
from tallybayes.models.text.tuned import Blend, Gains, TunedWords
from tallybayes.schema.schema import Schema
from tallybayes.tables.column import Cells
from tallybayes.tables.labelled import Labelled, frame_of
from tallybayes.tallies.tallies import Tallies
from tallybayes.tallies.vocabulary import Lexicon, Vocabulary
from tallybayes.tallies.word_counts import WordCounts


class GrownPlan(NamedTuple):
    """A plan that has taken over earlier counts, with the tallies of all the rows."""

    plan: Plan
    tallies: Tallies
    is_whole: bool  # whether every part has counted the earlier rows


def grow_plan(old_plan: Any, old: Tallies, schema: Schema, plan: Any, later: Tallies) -> GrownPlan:
    """Join a new plan and its `later` tallies to the `old` ones."""
    total = later + carry_over_tallies(old_plan, old, schema, plan)
    if isinstance(plan, Weighted):
        return GrownPlan(plan, total, len(plan.likelihoods) == len(old_plan.likelihoods))
    first, second = old_plan.list_likelihoods()[0], plan.list_likelihoods()[0]
    words = _average_models(first, second, old, total)
    lacks_pieces = second.tokenizer.char_ngrams not in (None, first.tokenizer.char_ngrams)
    return GrownPlan(Naive((words,)), total, not lacks_pieces and second.tokenizer.ngrams <= first.tokenizer.ngrams)


def carry_over_tallies(old_plan: Any, old: Tallies, schema: Schema, plan: Any) -> Tallies:
    """Turn tallies under an earlier plan into tallies under one that has grown from it."""
    if not isinstance(plan, Weighted):
        tokenizers = (each.list_likelihoods()[0].tokenizer for each in (old_plan, plan))
        return replace(old, parts=(_drop_spare_tokens(old.parts[0], *tokenizers),))
    # The new parts start from the tally of one empty row for each class, which has that class's weight.
    classes = np.flatnonzero(old.class_counts).astype(np.int32)
    empty = frame_of(dict.fromkeys(schema.columns, Cells([None] * len(classes))), len(classes))
    blank = tally(plan, Labelled(schema.align(empty), old.classes, classes, old.class_counts[classes]))
    nothing = blank.scale_classes(np.zeros(len(old.classes)))  # to a table, a missing cell may be a value
    pairs = zip(blank.parts, nothing.parts, strict=True)
    later = [part if isinstance(part, WordCounts) else none for part, none in pairs]
    return replace(old, parts=(*old.parts, *later[len(old.parts) :]))


def _drop_spare_tokens(counts: WordCounts, old: Tokenizer, new: Tokenizer) -> WordCounts:
    """Leave out pairs or pieces, if those are no longer counted. The words that they were made of all stay."""
    kinds = old.kinds(counts.whole.vocabulary.spans())
    is_spare = (kinds >= FIRST_PIECE) & (new.char_ngrams is None) | (kinds == PHRASE) & (new.ngrams < old.ngrams)
    return WordCounts((counts.whole.keep_words(~is_spare),), counts.missing)


def _average_models(first: TunedWords, second: TunedWords, old: Tallies, total: Tallies) -> TunedWords:
    """Average two tuned text models by their rows. A word's gains go by the rows that have that word."""
    if len(first.classes) < 2 or first.gains.are_factors:
        return second
    if len(second.classes) < 2:
        return replace(first, tokenizer=second.tokenizer)
    classes = np.union1d(first.classes, second.classes)
    share = first.n_rows / (first.n_rows + second.n_rows)
    lexicon = Lexicon(second.gains.vocabulary)
    places = lexicon.add(first.gains.vocabulary.spans())
    vocabulary = lexicon.finish()
    in_all = _document_counts(first.gains.vocabulary, total)
    shares = (np.minimum(_document_counts(first.gains.vocabulary, old) / np.maximum(in_all, 1e-300), 1))[:, None]
    shares = np.where(np.isin(classes, second.classes), shares, 1)  # a class that the new rows lack keeps its gains
    gains = np.zeros((len(vocabulary), len(classes)), np.float32)
    gains[: len(second.gains.values)] = second.tuned.gain_weight * _spread(classes, second, second.gains.values)
    gains[places] += shares * (first.tuned.gain_weight * _spread(classes, first, first.gains.values) - gains[places])
    counted_words = np.flatnonzero(_document_counts(vocabulary, total))

    def average(own: Blend, other: Blend) -> Blend:
        kinds = np.minimum(np.arange(len(other.weights)), len(own.weights) - 1)
        offsets = share * _spread(classes, first, own.offsets) + (1 - share) * _spread(classes, second, other.offsets)
        gain_weight = share * own.gain_weight + (1 - share) * other.gain_weight
        return Blend(share * own.weights[kinds] + (1 - share) * other.weights, gain_weight, offsets)

    plain, tuned = average(first.plain, second.plain), average(first.tuned, second.tuned)
    kept = Gains(vocabulary.subset(counted_words), gains[counted_words] / np.float32(tuned.gain_weight or 1))
    return replace(second, classes=classes, n_rows=first.n_rows + second.n_rows, plain=plain, tuned=tuned, gains=kept)


def _spread(classes: Array, model: TunedWords, values: Array) -> Array:
    """Spread values over more classes, on their last axis. One that the model does not know gets their mean."""
    with_mean = np.concatenate([values, values.mean(axis=-1, keepdims=True)], axis=-1)
    return with_mean[..., places_among(model.classes, classes)]


def _document_counts(words: Vocabulary, tallies: Tallies) -> Array:
    """Return the weight of the documents that hold each of these words."""
    shard = tallies.parts[0].whole
    return np.append(shard.lines.totals(len(shard.vocabulary)), 0)[shard.vocabulary.find(words.spans())]
