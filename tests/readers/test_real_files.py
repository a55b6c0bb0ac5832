"""Files that the tools themselves wrote."""

import csv
import re

import numpy as np
import pandas as pd
import pytest

from ruleprune import InputError, RulePruneWarning, read_rules, read_table, verify
from ruleprune.core.ruleset import packed
from tests.conftest import SHARED
from tests.readers.samples import read_quietly

pytestmark = pytest.mark.filterwarnings("ignore:The LERS table")

RULES = SHARED / "rules"
EXPECTED = {}
if RULES.is_dir():
    with (RULES / "expected.tsv").open() as file:
        rows = csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE)
        EXPECTED = {row["file"]: row for row in rows}
PRINT_OUTS = sorted(
    f"{tool}/{path.name}"
    for tool in ("weka", "c50", "rulekit", "wittgenstein")
    for path in (RULES / tool).glob("*")
    if path.suffix != ".pred"
)
PAIRS = "jmaf/Houses7_partialPCT.rules"
VIRTUAL = "jmaf/ThierrysChoice2_partialPCT.rules"
POSITIVE = {"vote": "republican", "credit-g": "bad", "diabetes": "tested_positive"}
DIFFERING = {
    "jmaf/AirlinesIntCardinal_partialPCT.rules": {6: "rounded thresholds"},
    "lers/car.p.txt": dict.fromkeys(range(4), "missing values"),
}
SUPPORTS = {
    "ruleml/ERA-train-0.xml": 4113,
    "ruleml/zabytki.rules.xml": 1839,
    "ruleml/windsor-mv-certain.rules.xml": 13857,
    "ruleml/windsor-mv1.5-possible.rules.xml": 12546,
    "rses/female.rul": 11405,
}
# Rows whose prediction the print-out has lost, because Weka splits a row with a missing value
# over branches, and prints no class distributions. They are counted from 0.
SPLIT_ROWS = {
    "weka/breast-cancer.j48.txt": [20, 31, 50, 54, 71, 92, 149, 264],
    "weka/labor.j48.txt": [2, 3, 22, 47],
    "weka/labor.part.txt": [13, 40, 51],
    "weka/soybean.j48.txt": [
        31,
        32,
        34,
        35,
        38,
        40,
        41,
        45,
        47,
        *range(51, 55),
        *range(56, 62),
        63,
        64,
        66,
        67,
        69,
        *range(290, 303),
        304,
        305,
        *range(341, 385),
        *range(647, 681),
    ],
}


def options_of(name):
    metadata = re.search(r"Metadata (\S+json)", EXPECTED[name]["note"])
    return {"metadata": RULES / metadata[1]} if metadata else {}


def sets_in(name, **options):
    indices = range(4) if "four-lists" in name else [None]
    return [read_quietly(RULES / name, index=at, **options_of(name), **options) for at in indices]


def uci_table(name):
    stem = re.sub(r"(\.[^.]+)?\.[^.]+$", "", name.split("/")[1])
    return stem, read_table(SHARED / "data" / "uci" / f"{stem}.arff")


@pytest.mark.parametrize("name", [name for name in EXPECTED if name not in (PAIRS, VIRTUAL)])
def test_numbers_of_rules_and_tests(name):
    # Without a table, PMML's rules also test that their values are valid.
    sets = sets_in(name, **({"data": pd.DataFrame()} if name.startswith("pmml") else {}))
    assert sum(map(len, sets)) == int(EXPECTED[name]["rules"])
    assert sum(packed(rules).printed.notes["tests"] for rules in sets) == int(
        EXPECTED[name]["conditions"]
    )


@pytest.mark.parametrize("name", [n for n, row in EXPECTED.items() if row["data"] and n != PAIRS])
def test_printed_counts(name):
    encoding = "cp1250" if "zabytki" in name else None
    marks = {"missing": ["?", "*", "-"]} if name.startswith("lers") else {}
    X, y = read_table(
        RULES / EXPECTED[name]["data"], encoding=encoding, **marks, **options_of(name)
    )
    for rules in sets_in(name, data=(X, y)):
        table = verify(rules, X, y).table
        assert len(table) == (0 if re.search("windsor|knime", name) else len(rules))
        assert table[~table["ok"]].set_index("id")["cause"].to_dict() == DIFFERING.get(name, {})
        if name in SUPPORTS:
            assert rules.with_stats(X, y).support.sum() == SUPPORTS[name]


def test_a_jmaf_file_without_rules_is_refused(shared):
    with pytest.raises(InputError, match=r"no \[RULES\] section.* virtual"):
        read_rules(RULES / VIRTUAL)


def test_pairs_are_refused_and_lers_is_warned_of(shared):
    with pytest.raises(InputError, match="line 36: a PAIR condition"):
        read_rules(RULES / PAIRS)
    with pytest.warns(RulePruneWarning, match="in part"):
        read_rules(RULES / "lers/car.p.txt")


@pytest.mark.parametrize("name", PRINT_OUTS)
def test_predictions_are_the_tools_own(name):
    stem, (X, y) = uci_table(name)
    rules = read_quietly(RULES / name, data=(X, y), positive=POSITIVE.get(stem))
    own = np.array((RULES / name).with_suffix(".pred").read_text().splitlines())
    differing = np.flatnonzero(rules.predict(X) != own)
    assert differing.tolist() == SPLIT_ROWS.get(name, [])
    assert X.iloc[differing].isna().any(axis=1).all()
    splits_rows = re.search("j48|part", name) and X.isna().any(axis=None)
    assert set(verify(rules, X, y).table["cause"]) <= (
        {"", "missing values"} if splits_rows else {""}
    )


@pytest.mark.parametrize("name", sorted(path.name for path in (RULES / "arules").glob("*")))
def test_association_rules(name):
    _, (X, y) = uci_table(f"arules/{name}")
    listed = pd.read_csv(RULES / "arules" / f"{name.split('.')[0]}.csv")
    rules = read_rules(RULES / "arules" / name)
    assert rules.support.tolist() == listed["count"].tolist()
    assert rules.covered.tolist() == (listed["coverage"] * len(X)).round().tolist()
    assert verify(rules, X, y).table["ok"].tolist() == [True] * len(listed)


@pytest.mark.parametrize("name", ["SimpleRuleTest.pmml", "CompoundRuleTest.pmml"])
def test_pmml_selection_methods(name, shared):
    rules = read_rules(RULES / "pmml-ruleset" / name)
    X = pd.DataFrame({"BP": ["HIGH", "LOW"], "K": 0.0621, "Age": 36, "Na": 0.5023})
    answers = [
        rules.with_policy(policy).predict(X).tolist() for policy in ("vote", "best", "first")
    ]
    assert answers == [["drugA", "drugY"], ["drugB", "drugY"], ["drugB", "drugY"]]


def test_knime_and_rses_predictions(shared):
    X, y = read_table(RULES / "pmml-ruleset/knime-audit-input.csv")
    rules = read_rules(RULES / "pmml-ruleset/knime-audit.pmml", data=(X, y))
    expected = pd.read_csv(RULES / "pmml-ruleset/knime-audit-expected.csv")["Adjusted"]
    assert rules.predict(X).tolist() == expected.tolist()
    X, y = read_table(RULES / "rses/Fts.tab")
    assert (read_rules(RULES / "rses/female.rul").predict(X) == y).sum() == 88
