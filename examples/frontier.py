"""Draw the README's picture: the AUC of each size on unseen loans, beside the booster's.

ruleprune demo --save-data . && python examples/frontier.py frontier.png
"""

import sys

from matplotlib.figure import Figure
from sklearn.ensemble import HistGradientBoostingClassifier

import ruleprune as rp

X, y = rp.read_table("loans-train.csv")
test = rp.read_table("loans-test.csv")
booster = HistGradientBoostingClassifier(max_depth=4, random_state=0).fit(X, y)
result = rp.prune(booster, X, y, max_rules=12)

sizes = result.frontier["rules"][1:]
aucs = [rp.evaluate(result.rules_at(size), *test).auc for size in sizes]
before = rp.evaluate(result.original, *test).auc

figure = Figure((6, 3), layout="constrained")
ax = figure.subplots()
ax.plot(sizes, aucs, "o-", label="pruned")
ax.axhline(before, color="grey", linestyle=":", label=f"the booster: {len(result.original)} leaves")
ax.set(xlabel="rules", ylabel="AUC on unseen loans")
ax.legend(loc="lower right")
figure.savefig(sys.argv[1] if len(sys.argv) > 1 else "frontier.png", dpi=110)
