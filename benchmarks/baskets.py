"""Association rules with any right-hand side, beside mlxtend and R's arules.

The baskets are arules' Groceries if R has that package, and else made up. Set RSCRIPT to use
another ``Rscript`` than that on the path. Reading and encoding the baskets is not timed.
"""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from harness import Comparison, Timing, absent, is_installed, main, timed

import ruleprune as rp
from inducers import AssociationRules

RSCRIPT = shutil.which(os.environ.get("RSCRIPT", "Rscript"))
CONFIDENCE = 0.1
# It writes the baskets and the rules that stay, and prints the least time of is.redundant.
REDUNDANT = """
suppressMessages(library(arules)); data(Groceries)
write(Groceries, "baskets.csv", format = "basket", sep = ",")
settings <- list(support = {support}, confidence = {confidence}, minlen = 2, maxlen = 20)
rules <- apriori(Groceries, parameter = settings, control = list(verbose = FALSE))
write(rules[!is.redundant(rules)], "kept.csv", sep = ",")
cat(min(replicate(3, system.time(is.redundant(rules))[["elapsed"]])))
"""


def invented_baskets(n_baskets=10_000, n_items=170):
    """Items of falling popularity, which larger baskets hold more often."""
    rng = np.random.default_rng(0)
    chances = 0.25 / np.arange(1, n_items + 1) ** 0.65 * rng.gamma(1.5, 0.7, (n_baskets, 1))
    return pd.DataFrame(rng.random(chances.shape) < chances).add_prefix("item ")


def mining(name, baskets, support):
    from mlxtend.frequent_patterns import association_rules, fpgrowth

    def with_mlxtend():
        itemsets = fpgrowth(baskets, support, use_colnames=True)
        # Its confidence is a quotient of rounded shares, which can fall just short of a tie.
        return association_rules(itemsets, len(baskets), min_threshold=CONFIDENCE - 1e-9)

    ours = timed(lambda: AssociationRules(support, CONFIDENCE).fit(baskets).rules_)
    theirs = timed(with_mlxtend, 1, warm_up=False)
    agree = set(ours.answer) == set(rp.from_model(theirs.answer, baskets))
    work = f"mining {name}, support {support:.2%}"
    return Comparison(work, "mlxtend", ours, theirs, 10, agree, f"{len(ours.answer):,} rules")


def dominated(folder, support):
    """Return the comparison with arules, and Groceries; or None if arules does not run."""
    script = REDUNDANT.format(support=support, confidence=CONFIDENCE)
    run = RSCRIPT and subprocess.run([RSCRIPT, "-e", script], cwd=folder, capture_output=True)
    if not run or run.returncode:
        return None
    baskets = rp.read_baskets(folder / "baskets.csv")
    rules = AssociationRules(support, CONFIDENCE, max_conclusion=1).fit(baskets).rules_
    ours = timed(lambda: rp.prune(rules, steps=[rp.DropRedundant("improving")]).rules)
    agree = set(ours.answer) == set(rp.read_rules(folder / "kept.csv"))
    work, note = f"dominated rules among {len(rules):,}", f"{len(ours.answer):,} stay"
    return Comparison(work, "arules", ours, Timing(float(run.stdout), 0), 2, agree, note), baskets


def comparisons():
    name, baskets = "made-up baskets", invented_baskets()
    with tempfile.TemporaryDirectory() as folder:
        for support in (0.001, 0.0005):
            if not (found := dominated(Path(folder), support)):
                yield absent("dominated rules", "arules", "it needs R with arules")
                break
            yield found[0]
            name, baskets = "Groceries", found[1].sparse.to_dense()
    if not is_installed("mlxtend"):
        yield absent("mining baskets", "mlxtend", "it needs mlxtend")
        return
    for support in (0.01, 0.001, 0.0005):
        yield mining(name, baskets, support)


if __name__ == "__main__":
    main(comparisons)
