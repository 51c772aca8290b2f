"""Each of these seeded tables poses one problem to a model."""

import numpy as np
import pandas as pd
from scipy.special import expit


def loans(n_rows, seed=0):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {"income": rng.lognormal(size=n_rows), "debt": rng.normal(size=n_rows), "age": rng.normal(size=n_rows)}
    )
    X["purpose"] = rng.choice(list("abcdef"), n_rows)
    return X, rng.random(n_rows) < expit(-2.2 + X["debt"] - 0.7 * np.log(X["income"])).to_numpy()


def shops(rows, seed=0):
    """In a few rows, the shops look like keys. They alone tell the class."""
    rng = np.random.default_rng(seed)
    shop = np.concatenate([np.arange(min(rows, 20)), rng.integers(0, 60, max(rows - 20, 0))])
    return pd.DataFrame({"shop": [f"s{number}" for number in shop], "noise": rng.normal(size=rows), "y": shop % 2})


def slanted(n_rows, seed=0):
    """The class turns on a difference that is small beside each column's spread."""
    rng = np.random.default_rng(seed)
    size = rng.normal(size=n_rows)
    X = pd.DataFrame({name: size + 0.2 * rng.normal(size=n_rows) for name in ("length", "width", "depth")})
    return X, X["length"] + X["depth"] > 2 * X["width"]


def corner_problem(n_rows, seed=0):
    """The columns repeat each other, which misleads naive Bayes."""
    rng = np.random.default_rng(seed)
    X = rng.integers(0, 4, (n_rows, 3))
    return X[:, [0, 0, 0, 0, 1, 2]], np.digitize(X.sum(axis=1), [4, 6])
