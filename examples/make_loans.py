"""Write the made-up tables of the tutorial on ranking."""

from pathlib import Path

import numpy as np
import polars as pl

N_PAST, N_NEW = 4000, 300

rng, n_rows = np.random.default_rng(0), N_PAST + N_NEW
income = np.round(rng.lognormal(10.6, 0.5, n_rows), -2)
debt_ratio = rng.beta(2, 5, n_rows).round(2)
late_payments = rng.poisson(0.4, n_rows)
home = rng.choice(["rent", "mortgage", "own"], n_rows, p=[0.45, 0.4, 0.15])
purpose = rng.choice(["car", "repairs", "business", "other"], n_rows)
has_income = rng.random(n_rows) > 0.06
odds = -4.9 - 0.9 * np.log(income / 40_000) + 3 * debt_ratio + 0.7 * late_payments + 0.5 * (home == "rent")
odds += 0.7 * (purpose == "business") + 0.6 * ~has_income
table = pl.DataFrame(
    {
        "id": np.arange(n_rows) + 10_001,
        "income": pl.Series(np.where(has_income, income, np.nan), nan_to_null=True).cast(pl.Int64),
        "debt_ratio": debt_ratio,
        "late_payments": late_payments,
        "home": home,
        "purpose": purpose,
        "defaulted": np.where(rng.logistic(size=n_rows) < odds, "yes", "no"),
    }
)
table[:N_PAST].write_csv(Path(__file__).with_name("loans.csv"))
table[N_PAST:].drop("defaulted").write_csv(Path(__file__).with_name("applicants.csv"))
