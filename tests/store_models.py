"""Store a model file for each case that has none in the current format, with the answers that it gives.

Run it as `python -m tests.store_models`. Never rewrite a stored model: users have files like it.
"""

import json
import pickle
import warnings

import numpy as np
import pandas as pd

import tallybayes as tb
from tallybayes.persistence.migrations import VERSION
from tests.support.cases import CASES, Case, counts, documents, table
from tests.support.model_files import FIXTURES, letters, load


def visits(rng, y):
    """Dates with a trend and cycles, hundreds of shops, truths, long integers and a column with nothing in it."""
    hours = 24 * (rng.integers(0, 400, len(y)) + 90 * y) + rng.integers(0, 8, len(y)) + 6 * y
    return pd.DataFrame(
        {
            "when": np.datetime_as_string(np.datetime64("2023-01-01T00:30") + hours * 60),
            "shop": [f"s{number}" for number in rng.zipf(1.2, len(y)) % 150 * 3 + (y + (rng.random(len(y)) < 0.4)) % 3],
            "member": rng.random(len(y)) < 0.2 + 0.3 * y,
            "plan": np.array([2**60 + 1, 2**60 + 2, 2**60 + 3], object)[(y + (rng.random(len(y)) < 0.3)) % 3],
            "spent": rng.normal(y, 1.5),
            "note": None,
        }
    )


def copied_columns(rng, y):
    """Naive Bayes counts one column four times, so boosting has something to mend."""
    weak, strong = ((y + (rng.random(len(y)) < noise) * rng.integers(1, 3, len(y))) % 3 for noise in (0.45, 0.1))
    return pd.DataFrame({"a": weak, "b": weak, "c": weak, "d": weak, "e": strong})


def fitted(case, rows=150):
    return case.model().fit(*case.data(rows=rows))


def in_batches(case):
    model = fitted(case, 600)
    for seed, rows in enumerate([3, 1], 2):
        model.partial_fit(*case.data(seed, rows, missing=0))
    return model


def on_an_array(case):
    X, y = case.data()
    return case.model().fit(X.to_numpy(), y)


def with_unlabelled(case):
    return case.model().fit(*case.data(rows=40), unlabelled=case.data(2)[0])


def grown(case):
    """Its first rows are only counts, and one class has come since its last plan."""
    model = pickle.loads(pickle.dumps(fitted(case, 40))).partial_fit(*case.data(2, 300))
    return model.partial_fit(case.data(3, 5)[0], ["yak"] * 5)


KINDS = {"columns": {"plan": "categorical"}}
WEIGHED = {"alpha": np.array([0.5, 1, 2, 3]), "class_prior": [0.2, 0.3, 0.5], "class_weight": {"bee": 2.0}}
STORED = [
    *((case, fitted) for case in CASES),
    *((Case(name, visits, KINDS, "visits"), lambda case: fitted(case, 1500)) for name in ["MixedNB", "TAN", "AutoNB"]),
    (Case("MixedNB", table, label="calibrated"), lambda case: fitted(case).calibrate(*case.data(2))),
    (Case("BoostedNB", copied_columns, {"estimator": tb.CategoricalNB()}, "vote"), lambda case: fitted(case, 600)),
    (Case("TextNB", documents, {"model": "multinomial"}, "shards"), in_batches),
    (Case("TextNB", documents, {"model": "multinomial", "tokenizer": letters}, "tokenizer"), fitted),
    (Case("TextNB", documents, {"char_ngrams": (2, 4)}, "unlabelled"), with_unlabelled),
    (Case("ComplementNB", counts, WEIGHED | {"norm": True}, "array"), on_an_array),
    (Case("CategoricalNB", counts, {"min_categories": [9, 1, 12, 1]}, "levels"), fitted),
    (Case("AODE", table, {"min_count": 40, "weighted": True, "class_weight": "balanced"}, "weighted"), fitted),
    (Case("AutoNB", table, label="grown"), grown),
    (Case("TextNB", documents, label="grown"), grown),
]


def answers(model, case):
    """The probabilities of some rows, before and after the model learns those rows."""
    X, y = case.data(1, rows=6)
    rows = json.loads(X.to_json(orient="records"))
    found = {"rows": rows, "probabilities": model.predict_proba(rows).tolist()}
    if hasattr(model, "partial_fit"):
        found |= {"labels": y.tolist(), "updated": model.partial_fit(rows, y).predict_proba(rows).tolist()}
    return found


if __name__ == "__main__":
    warnings.filterwarnings("ignore", "A model file holds no code")
    for case, fit in STORED:
        if not (path := FIXTURES / f"v{VERSION}" / f"{case}.tb").exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            fit(case).save(path, keep_rows=case.label == "grown")
        if not path.with_suffix(".json").exists():
            path.with_suffix(".json").write_text(json.dumps(answers(load(path), case)) + "\n")
