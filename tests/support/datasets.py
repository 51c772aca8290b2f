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


def survey(n_rows, seed=0):
    """So coarse that many people answer alike."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({f"q{j}": rng.integers(0, size, n_rows).astype(str) for j, size in enumerate([2, 2, 3, 4, 5, 9])})
    return X, rng.random(n_rows) < expit(1.5 * (X["q0"] == X["q1"]) - 1).to_numpy()


def visits(n_patients, seed=0):
    """Each patient has a risk of their own, which their measurements betray only by being theirs."""
    rng = np.random.default_rng(seed)
    patient = np.arange(n_patients).repeat(6)
    X = pd.DataFrame(rng.normal(size=(n_patients, 4))[patient], columns=["age", "height", "weight", "pulse"])
    X["pressure"] = rng.normal(size=n_patients)[patient] + 0.1 * rng.normal(size=len(patient))
    risk = X["age"].to_numpy() + 2.5 * rng.normal(size=n_patients)[patient]
    return X, rng.random(len(patient)) < expit(risk), np.char.add("p", patient.astype(str))


def flights(n_rows=6000):
    """Delays are common in the last weeks of the first nine months, and then rare again."""
    rng = np.random.default_rng(0)
    days = np.sort(rng.uniform(0, 364, n_rows))
    X = pd.DataFrame({"when": pd.Timestamp("2023-01-01") + pd.to_timedelta(days, "D"), "load": rng.normal(size=n_rows)})
    y = rng.random(n_rows) < expit(-1.5 + X["load"].to_numpy() + 2.5 * ((days > 245) & (days < 273)))
    return X, y, days < 273


def region(name, n_rows, rule, seed):
    rng = np.random.default_rng(seed)
    city, x = rng.integers(0, 20, n_rows), rng.normal(size=n_rows)
    is_yes = (city % 2 == 0 if rule == "city" else x > 0) ^ (rng.random(n_rows) < 0.04)
    return pd.DataFrame({"city": [f"{name}{number}" for number in city], "x": x, "y": np.where(is_yes, "yes", "no")})


TEXTS, LABELS = ["hi refund please", "lunch at noon", "refund now", "noon it is"], ["bill", "chat"] * 2
