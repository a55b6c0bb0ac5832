import numpy as np
import pandas as pd
import pytest

from ruleprune import RulePruneError, RulePruneWarning, from_model
from tests.adapters import checks

patterns = pytest.importorskip("mlxtend.frequent_patterns")


@pytest.fixture(scope="module")
def table():
    X, y = checks.mixed()
    return X[["colour", "code"]].rename(columns={"code": "post_code"}).assign(risk=y)


def mine(table, join="_", use_colnames=True):
    items = pd.get_dummies(table, columns=list(table), prefix_sep=join)
    frequent = patterns.apriori(items, min_support=0.02, use_colnames=use_colnames)
    return items, patterns.association_rules(frequent, min_threshold=0.3)


def read(frame, X, **options):
    with pytest.warns(RulePruneWarning) as caught:
        rules = from_model(frame, X, **options)
    assert f"left out {len(frame) - len(rules)} rules of {len(frame)}" in str(caught[0].message)
    return rules


def assert_counts_hold(rules, X, y):
    recounted = rules.with_stats(X, y)
    np.testing.assert_array_equal(rules.covered, recounted.covered)
    np.testing.assert_array_equal(rules.support, recounted.support)


@pytest.mark.parametrize("join", ["_", "="])
def test_items_become_the_original_columns_and_values(table, join):
    _, frame = mine(table, join)
    rules = read(frame, table, target="risk")
    about_risk = [head <= {f"risk{join}0", f"risk{join}1"} for head in frame["consequents"]]
    assert sorted(rules.ids) == np.flatnonzero(about_risk).tolist()
    assert (rules.attributes, rules.classes) == (("colour", "post_code"), (0, 1))
    assert rules.policy == "best"
    np.testing.assert_array_equal(rules.weights, frame["confidence"][rules.ids])
    assert_counts_hold(rules, table, table["risk"])


@pytest.mark.parametrize("use_colnames", [True, False])
def test_on_the_table_of_items(table, use_colnames):
    items, frame = mine(table, use_colnames=use_colnames)
    assert_counts_hold(read(frame, items, target="risk", classes=[0, 1]), items, table["risk"])
    assert_counts_hold(read(frame, items, target="risk_1"), items, items["risk_1"])


def test_without_a_table(table):
    _, frame = mine(table, "=")
    alone, informed = read(frame, None, target="risk"), read(frame, table, target="risk")
    assert (alone.covers(table) != informed.covers(table)).nnz == 0
    assert alone[0].support is None


def test_refusals(table):
    _, frame = mine(table)
    for given, target, message in [
        (frame, "rsk", "no rule concludes 'rsk'.*'risk_"),
        (frame[:0], "risk", "no rule concludes"),
        (table, "risk", "lacks 'antecedents'"),
        (frame.astype({"antecedents": str}), "risk", "items are text"),
    ]:
        with pytest.raises(RulePruneError, match=message):
            from_model(given, target=target)
