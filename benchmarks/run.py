"""Run the speed benchmarks, each in a process of its own: all of them, or those that are named."""

import importlib
import sys

from harness import in_fresh_process, show

NAMES = [
    *("counting", "stylometry", "filtering", "forest", "classifier", "prism", "association_rules"),
    *("redundancy", "scale", "report", "books", "regression", "scores", "reasons", "survival"),
    *("rough_sets", "growth", "scans", "baskets", "database"),
]


def rows_of(name):
    return [row.without_answers() for row in importlib.import_module(name).comparisons()]


if __name__ == "__main__":
    if unknown := set(sys.argv[1:]) - set(NAMES):
        sys.exit(f"There is no benchmark {', '.join(unknown)}. There are {', '.join(NAMES)}.")
    agreed = [show(in_fresh_process(rows_of, name)) for name in sys.argv[1:] or NAMES]
    sys.exit(0 if all(agreed) else 1)
