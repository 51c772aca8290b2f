import argparse
import importlib
import warnings
from pathlib import Path

SUITES = ["classic", "mixed", "dependence", "text", "auto", "files", "deployment", "paths"]


def main():
    parser = argparse.ArgumentParser(description="Measure tallybayes beside its peers, and print Markdown tables.")
    parser.add_argument("suites", nargs="*", metavar="SUITE", help=f"any of {', '.join(SUITES)}; all by default")
    parser.add_argument("--data", type=Path, required=True, help="folder of public data, with tabular/ and text/")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    for suite in arguments.suites or SUITES:
        if suite not in SUITES:
            parser.error(f"there is no suite {suite!r}")
        print(f"\n## {suite}\n")
        importlib.import_module(f"benchmarks.{suite}").run(arguments.data)


if __name__ == "__main__":  # Dask's workers import this file too
    main()
