"""Each case pairs an estimator with seeded data that suits it."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

import tallybayes as tb

LABELS = np.array(["ant", "bee", "cow"])


def numbers(rng, y):
    return pd.DataFrame({name: rng.normal(y * (j % 3), 1 + j) for j, name in enumerate(["p", "d", "q", "a"])})


def counts(rng, y):
    return pd.DataFrame({name: rng.poisson(0.4 + (y == j % 3)) * 1.0 for j, name in enumerate(["p", "d", "q", "a"])})


def table(rng, y):
    n = len(y)
    flip = rng.integers(0, 2, n)
    return pd.DataFrame(
        {
            "size": rng.lognormal(y / 2, 0.5),
            "colour": np.array(["red", "green", "blue", "grey"])[(y + flip) % 4],
            "flip": np.array(["up", "down"])[flip],
            "rooms": rng.integers(1, 3, n) + (y == 1) * 1.0,
            "depth": rng.normal(y, 2),
        }
    )


def documents(rng, y):
    words = np.array(
        ["red", "green", "blue", "cat", "dog", "émeu", "run", "jump", "好", "坏", "吃饭", "🙂", "the", "a", "of"]
    )
    texts = [" ".join(words[(rng.integers(0, 8, rng.integers(2, 9)) + 3 * c) % len(words)]) for c in y]
    return pd.DataFrame({"text": texts})


def tickets(rng, y):
    return pd.concat([table(rng, y), documents(rng, y)], axis=1)


@dataclass
class Case:
    estimator: str
    features: object
    parameters: dict = field(default_factory=dict)
    label: str = ""
    has_plan: bool = False  # one that depends on the first batch
    is_tuned: bool = False  # on held-out rows, so that a repeated row is not a heavier one
    empty_row_gets_prior: bool = True

    def __str__(self):
        return self.estimator + (f"-{self.label}" if self.label else "")

    def model(self, **parameters):
        return getattr(tb, self.estimator)(**self.parameters | parameters)

    def data(self, seed=0, rows=150, missing=0.1):
        rng = np.random.default_rng(seed)
        y = rng.choice(3, rows, p=[0.5, 0.3, 0.2])
        X = self.features(rng, y)
        return X.mask(rng.random(X.shape) < missing), LABELS[y]


OTHER_KINDS = {"size": "lognormal", "rooms": "poisson", "depth": "bernoulli"}
RENNIE = {"model": "complement", "sublinear_tf": True, "use_idf": True, "length_norm": True, "norm": True}
CASES = [
    Case("GaussianNB", numbers),
    Case("MultinomialNB", counts),
    Case("ComplementNB", counts, empty_row_gets_prior=False),
    Case("BernoulliNB", counts),
    Case("CategoricalNB", counts),
    Case("CategoricalNB", lambda rng, y: table(rng, y)[["colour", "flip", "rooms"]], label="strings"),
    Case("MixedNB", table, has_plan=True),
    Case("MixedNB", table, {"columns": OTHER_KINDS}, label="kinds"),
    Case("MixedNB", table, {"columns": {"size": "kde", "depth": "binned"}}, label="grids", has_plan=True),
    *(Case(name, table, has_plan=True) for name in ["SPODE", "AODE", "TAN", "KDB", "GroupedNB", "CorrelatedNB"]),
    Case("MixedNB", tickets, label="text", has_plan=True),
    Case("TextNB", documents, has_plan=True, is_tuned=True),
    Case("TextNB", documents, {"model": "multinomial", "ngrams": 2, "max_features": 60}, label="multinomial"),
    Case("TextNB", documents, {"model": "bernoulli", "min_count": 3}, label="bernoulli", empty_row_gets_prior=False),
    Case("TextNB", documents, RENNIE, label="complement", has_plan=True, empty_row_gets_prior=False),
    Case("AutoNB", table, has_plan=True, is_tuned=True, empty_row_gets_prior=False),
    Case("AutoNB", tickets, label="text", has_plan=True, is_tuned=True, empty_row_gets_prior=False),
    Case("ScorecardNB", table, has_plan=True, is_tuned=True, empty_row_gets_prior=False),
    Case("BoostedNB", table, has_plan=True, is_tuned=True, empty_row_gets_prior=False),
]

TABLE, TEXT = Case("AutoNB", table), Case("TextNB", documents)
