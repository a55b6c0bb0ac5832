"""Counting 100,000 rules on 100,000 rows, and how near the kernel is to the machine's limit."""

import tempfile
from pathlib import Path

import numba
import numpy as np
import pandas as pd
from harness import Comparison, Timing, absent, in_fresh_process, main, timed
from peers import NO_ARULES, has_arules, run_r
from workloads import noisy_table, random_rules

from ruleprune.core.packed import unpack_conditions
from ruleprune.core.ruleset import matcher_of, packed
from ruleprune.engine.bits import popcount
from ruleprune.engine.blocks import BitsetBlock

WORK = "count 100,000 rules on 100,000 rows"

ARULES = """
suppressMessages(library(arules))
given <- commandArgs(trailingOnly = TRUE)
rows <- transactions(read.csv(given[1], colClasses = "factor"))
sets <- function(path) encode(strsplit(readLines(path), ","), itemLabels(rows))
bodies <- sets(given[2]); wholes <- sets(given[3])
count <- function(x) support(x, rows, type = "absolute", method = "tidlists")
seconds <- system.time({ covered <- count(bodies); right <- count(wholes) })[["elapsed"]]
writeLines(as.character(c(seconds, covered, right)))
"""


def workload():
    X, y = noisy_table(100_000)
    X = X.apply(lambda column: pd.cut(column, [-1, 0.25, 0.5, 0.75, 1], labels=list("abcd")))
    return random_rules(100_000, X, y), X, y


def counts(rules, X, y):
    counted = rules.with_stats(X, y)
    return np.concatenate([counted.covered, counted.support])


def ours():
    rules, X, y = workload()
    return timed(lambda: counts(rules, X, y), repeats=7)


def with_masks(rules, X, y):
    """NumPy at its best without packing bits: one cached mask a condition, and no temporaries."""
    tests = unpack_conditions(packed(rules).bodies.table, rules.schema)
    masks = [(X[test.attribute] == next(iter(test.values))).to_numpy() for test in tests]
    of_class = [(y == label).to_numpy() for label in rules.classes]
    bodies = np.split(packed(rules).bodies.members, packed(rules).bodies.offsets[1:-1])
    fired, covered, support = np.empty(len(X), bool), [], []
    for (first, second, *others), label in zip(
        bodies, packed(rules).conclusions.index, strict=True
    ):
        np.logical_and(masks[first], masks[second], out=fired)
        for other in others:
            fired &= masks[other]
        covered.append(np.count_nonzero(fired))
        fired &= of_class[label]
        support.append(np.count_nonzero(fired))
    return np.array(covered + support)


def with_arules(rules, X, y):
    bodies = [[f"{c.attribute}={next(iter(c.values))}" for c in rule.conditions] for rule in rules]
    wholes = [
        [*body, f"class={label}"]
        for body, label in zip(bodies, packed(rules).conclusions.index, strict=True)
    ]
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder, name) for name in ("rows.csv", "bodies.txt", "wholes.txt")]
        X.join(y).to_csv(paths[0], index=False)
        for path, sets in zip(paths[1:], (bodies, wholes), strict=True):
            path.write_text("".join(",".join(items) + "\n" for items in sets))
        run = timed(lambda: run_r(ARULES, *paths), repeats=1, warm_up=False)
    seconds, *answer = np.array(run.answer.split(), float)
    return Timing(seconds, run.peak_bytes, np.array(answer))


@numba.njit
def bare_loop(words, repeats):
    """AND four rows that stay in the first-level cache, and count the bits."""
    total = 0
    for turn in range(repeats):
        a, b, c, d = words[turn & 1], words[2], words[3], words[4]
        for w in range(words.shape[1]):
            total += popcount(a[w] & b[w] & c[w] & d[w])
    return total


def beside_the_limit(rules, X):
    matcher = matcher_of(rules, X)
    block = BitsetBlock.of(matcher.bodies, matcher.columns, np.arange(matcher._bitset_rows()))
    n_words = rules.n_conditions * block.conditions.shape[1]
    words = np.random.default_rng(0).integers(2**63, size=(5, 512), dtype=np.uint64)
    kernel = timed(block.counts, repeats=7)
    bare = timed(lambda: bare_loop(words, n_words // (4 * 512)), repeats=7)
    rates = f"{n_words / kernel.seconds / 1e9:.1f} and {n_words / bare.seconds / 1e9:.1f}"
    note = f"{rates} billion words ANDed a second"
    return Comparison("the counting kernel, one core", "a bare loop", kernel, bare, note=note)


def comparisons():
    own, (rules, X, y) = in_fresh_process(ours), workload()
    masks = timed(lambda: with_masks(rules, X, y), repeats=1, warm_up=False)
    yield Comparison(WORK, "NumPy masks", own, masks, 50, np.array_equal(own.answer, masks.answer))
    if has_arules():
        lists = with_arules(rules, X, y)
        yield Comparison(
            WORK, "arules tid-lists", own, lists, 20, np.array_equal(own.answer, lists.answer)
        )
    else:
        yield absent(WORK, "arules tid-lists", NO_ARULES)
    alone = in_fresh_process(ours, NUMBA_NUM_THREADS="1")
    yield Comparison(
        WORK, "itself on one core", own, alone, agree=np.array_equal(own.answer, alone.answer)
    )
    yield beside_the_limit(rules, X)


if __name__ == "__main__":
    main(comparisons)
