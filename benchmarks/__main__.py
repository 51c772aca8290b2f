import argparse
import importlib
import warnings
from pathlib import Path

from benchmarks.measure import SEED

SUITES = [
    "classic",
    "mixed",
    "dependence",
    "text",
    "auto",
    "hard",
    "updates",
    "reasons",
    "scorecards",
    "files",
    "deployment",
    "jobs",
    "chart",
]
ON_REQUEST = ["catboost_scores"]


def main():
    parser = argparse.ArgumentParser(description="Measure tallybayes beside its peers, and print Markdown tables.")
    choices = f"any of {', '.join(SUITES)}, which are the default, or {', '.join(ON_REQUEST)}"
    parser.add_argument("suites", nargs="*", metavar="SUITE", help=choices)
    parser.add_argument(
        "--data", type=Path, required=True, help="folder of public data, with tabular/, hard/, text/ and short-text/"
    )
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    print(f"SEED={SEED}")
    for suite in arguments.suites or SUITES:
        if suite not in SUITES + ON_REQUEST:
            parser.error(f"there is no suite {suite!r}")
        print(f"\n## {suite}\n")
        importlib.import_module(f"benchmarks.{suite}").run(arguments.data)


if __name__ == "__main__":  # Dask's workers import this file too
    main()
