"""These are slow, plain versions of the dependence models. A row is a dict of strings, with None where missing."""

import copy
import itertools
import math
from collections import Counter

import numpy as np


class Plain:
    """`rows` are counted; levels and classes come from `everyone`, so that they stay fixed when a row is left out."""

    backoff_weights = False

    def __init__(self, rows, labels, alpha, shrinkage, everyone=None):
        self.rows, self.labels, self.alpha, self.shrinkage = rows, list(labels), alpha, shrinkage
        all_rows, all_labels = everyone or (rows, labels)
        self.classes = sorted(set(all_labels))
        self.levels = {name: sorted({row[name] for row in all_rows} - {None}) for name in sorted(rows[0])}

    def count(self, c, values, observed=()):
        return sum(
            (c is None or label == c)
            and all(row[name] == value for name, value in values.items())
            and all(row[name] is not None for name in observed)
            for row, label in zip(self.rows, self.labels, strict=True)
        )

    def known(self, row, names):
        return [name for name in names if row[name] in self.levels[name]]

    def prior(self, c):
        alpha = self.alpha or 0
        return (self.count(c, {}) + alpha) / (len(self.rows) + alpha * len(self.classes))

    def smooth(self, count, total, cells, coarser=None):
        if self.alpha is not None:
            return (count + self.alpha) / (total + self.alpha * cells)
        if coarser is None:
            return (count + 1 / cells) / (total + 1)
        return (count + self.shrinkage * coarser) / (total + self.shrinkage)

    def conditional(self, c, row, child, parents=()):
        if not self.known(row, [child]):
            return 1.0
        parents = self.known(row, parents)
        given = {name: row[name] for name in parents}
        coarser = self.conditional(c, row, child, parents[:-1]) if parents else None
        count, total = self.count(c, given | {child: row[child]}), self.count(c, given, [child])
        share = self.smooth(count, total, len(self.levels[child]), coarser)
        if not self.backoff_weights:
            return share
        overall = self.smooth(
            self.count(None, {child: row[child]}), self.count(None, {}, [child]), len(self.levels[child])
        )
        freedom = (len(self.levels[child]) - 1) * (
            len(self.classes) * (len(self.levels[parents[0]]) - 1) if parents else len(self.classes) - 1
        )
        doubt = min(1, freedom / (2 * len(self.rows) * self.information(child, *parents)))
        return (1 - doubt) * share + doubt * (coarser if parents else overall)

    def joint(self, c, row, group):
        known = self.known(row, group)
        independent = math.prod(self.conditional(c, row, name) for name in known)
        if len(group) == 1:
            return independent
        cells, total = math.prod(len(self.levels[name]) for name in group), self.count(c, {}, group)
        if self.alpha is None:
            return self.smooth(self.count(c, {name: row[name] for name in known}, group), total, cells, independent)
        fillings = itertools.product(*([row[name]] if name in known else self.levels[name] for name in group))
        return sum(self.smooth(self.count(c, dict(zip(group, each, strict=True))), total, cells) for each in fillings)

    def network(self, c, row, parents):
        return self.prior(c) * math.prod(self.conditional(c, row, child, own) for child, own in parents.items())

    def spode(self, c, row, parent):
        children = math.prod(self.conditional(c, row, name, [parent]) for name in self.levels if name != parent)
        if self.alpha is None or not self.known(row, [parent]):
            return self.prior(c) * self.conditional(c, row, parent) * children
        cells = len(self.classes) * len(self.levels[parent])
        return self.smooth(self.count(c, {parent: row[parent]}), self.count(None, {}, [parent]), cells) * children

    def aode(self, c, row, min_count=1, weighted=False):
        parents = [name for name in self.known(row, self.levels) if self.count(None, {name: row[name]}) >= min_count]
        if not parents:
            return self.network(c, row, dict.fromkeys(self.levels, ()))
        member = copy.copy(self)
        member.backoff_weights = self.alpha is None
        return sum((self.information(name) if weighted else 1) * member.spode(c, row, name) for name in parents)

    def grouped(self, c, row, groups):
        return self.prior(c) * math.prod(self.joint(c, row, group) for group in groups)

    def correlated(self, c, row, beta):
        score = self.network(c, row, dict.fromkeys(self.levels, ()))
        for i, j in itertools.combinations(self.known(row, self.levels), 2):
            score *= (self.joint(c, row, [i, j]) / self.conditional(c, row, i) / self.conditional(c, row, j)) ** beta
        return score

    def information(self, i, j=None):
        """I(i; class), or I(i; j | class)."""
        pairs = zip(self.rows, self.labels, strict=True)
        triples = [(row[i], row[j], c) if j else (row[i], c, "") for row, c in pairs]
        triples = [triple for triple in triples if None not in triple]
        left, right = Counter((a, c) for a, _, c in triples), Counter((b, c) for _, b, c in triples)
        given = Counter(c for *_, c in triples)
        return sum(
            n * math.log(n * given[c] / left[a, c] / right[b, c]) for (a, b, c), n in Counter(triples).items()
        ) / len(triples)

    def probabilities(self, model, rows, *structure):
        scores = np.array([[getattr(self, model)(c, row, *structure) for c in self.classes] for row in rows])
        return scores / scores.sum(axis=1, keepdims=True)

    def left_out(self, model, *structure):
        """What each row gives to its own class, from a real refit without it."""
        truths = []
        for r, (row, label) in enumerate(zip(self.rows, self.labels, strict=True)):
            rest = self.rows[:r] + self.rows[r + 1 :], self.labels[:r] + self.labels[r + 1 :]
            refit = Plain(*rest, self.alpha, self.shrinkage, (self.rows, self.labels))
            truths.append(refit.probabilities(model, [row], *structure)[0, self.classes.index(label)])
        return np.array(truths)
