"""The figures of Stańczyk's 2016 study, on its female writers."""

import numpy as np
import pandas as pd
import pytest

import ruleprune as rp
from inducers import DRSA
from ruleprune.ranking.from_rules import shortest_rule_counts


@pytest.fixture(scope="module")
def train(shared):
    return rp.read_table(shared / "data/stylometry/FIn.isf")


@pytest.fixture(scope="module")
def held_out(shared):
    return rp.read_table(shared / "data/stylometry/FTst.isf")


@pytest.fixture(scope="module")
def rules(train):
    return DRSA("gain", "row-order").fit(*train).rules_


def expected(shared, name):
    return pd.read_csv(shared / f"expected/stylometry-{name}.tsv", sep="\t")


def test_the_three_published_figures(rules, held_out):
    assert (len(rules), rules.n_conditions) == (62_383, 276_547)
    strong = rp.prune(rules, steps=[rp.MinSupport(66)]).rules
    assert len(strong) == 17
    assert rp.evaluate(strong, *held_out).correct == 78


def test_strict_minimality(train):
    rules = DRSA("gain").fit(*train).rules_
    assert (len(rules), (rules.support >= 66).sum()) == (59_963, 14)


def test_the_policy_alone_decides_the_accuracy(rules, held_out):
    assert rp.evaluate(rules, *held_out).abstentions == {"no rule": 0, "conflict": 90}
    assert rp.evaluate(rules.with_policy("vote"), *held_out).correct == 80


def test_info_gain(shared, train):
    ranking, table = rp.info_gain(*train), expected(shared, "infogain")
    assert ranking.attributes == table.attribute.tolist()
    assert np.allclose(ranking.scores, table.info_gain, atol=1e-6, rtol=0)


def test_mrevm(shared, rules):
    table = expected(shared, "mrevm").set_index("attribute")
    assert rp.mrevm(rules).attributes == table.index.tolist()
    counts = np.column_stack(shortest_rule_counts(rules))
    assert np.array_equal(counts, table.loc[list(rules.schema.names)])


@pytest.mark.parametrize("by", ["attributes", "qm"])
@pytest.mark.parametrize("ranking", ["infogain", "mrevm"])
def test_sweeps(shared, rules, train, held_out, ranking, by):
    table = expected(shared, f"sweep-{ranking}-{by}")
    curve = rp.sweep(rules, ranking, *held_out, by, max_steps=100, train=train)
    pd.testing.assert_frame_equal(curve.table[table.columns], table)
