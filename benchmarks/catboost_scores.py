"""CatBoost on the hard tables. It takes a quarter of an hour, so other suites read the recorded scores."""

from benchmarks.auto import scores
from benchmarks.measure import header, row
from benchmarks.peers import CatBoost
from benchmarks.protocol import cross_validate, tables

# Error, log loss, AUC and seconds to fit of CatBoost 1.2.10. It does not finish ames-neighbourhood in ten minutes.
RECORDED = {
    "amazon-access": (0.0430, 0.132, 0.902, 31),
    "electricity": (0.1859, 0.401, 0.895, 5),
    "hotel-guests": (0.1113, 0.301, 0.931, 75),
    "lecture-ratings": (0.3427, 0.618, 0.707, 21),
    "loan-grade": (0.5075, 1.142, 0.774, 372),
    "magic": (0.1120, 0.283, 0.938, 3),
    "noaa-rain": (0.1930, 0.414, 0.865, 3),
    "pendigits": (0.0055, 0.030, 0.999, 11),
    "police-stops": (0.1153, 0.290, 0.812, 20),
    "remote-work": (0.1046, 0.322, 0.697, 3),
    "satimage": (0.0761, 0.202, 0.994, 82),
    "sleep": (0.2221, 0.601, 0.928, 83),
    "storms": (0.0612, 0.164, 0.997, 226),
    "taxi-tips": (0.0785, 0.265, 0.650, 5),
}


def run(data):
    header("Table", "CatBoost", "Fit, s")
    for name, X, y in tables(data, "hard"):
        if name in RECORDED:
            result = cross_validate(CatBoost, X, y, 1)
            row(name, scores(result, 2), f"{result.fit:.0f}")
