"""Alternatives, pins, row weights and users' policies."""

import warnings
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from ruleprune import (
    Condition,
    DropRedundant,
    Rule,
    RuleSet,
    ShortenRules,
    Significant,
    prune,
    redundancy_graph,
)
from ruleprune.core.policies import Policy
from tests import oracles
from tests.redundancy import cases
from tests.redundancy.test_drop_redundant import check_improving
from tests.redundancy.test_graph import check_against_all_pairs
from tests.strategies import EVERY_ROW, POLICIES, SCHEMA, repeated, row_weights, rule_sets, tables

A, B = Condition("x", ">", 0), Condition("z", ">", 0)
pins = st.sets(st.integers(0, 13), max_size=4).map(lambda ids: np.array(list(ids), int))


class Backwards(Policy):
    ranked = True

    def order(self, rules):
        return np.arange(len(rules.lengths))[::-1]


class EvenPlacesFirst(Policy):
    ranked = True

    def order(self, rules):
        return np.argsort(np.arange(len(rules.lengths)) % 2, kind="stable")


class Scaled(Policy):
    def contributions(self, rules):
        return rules.conclusions.sets[rules.conclusions.index] * self.votes_of(rules)[:, None]

    def votes_of(self, rules):
        return 2 * rules.weights_or_ones


class Squared(Scaled):
    def votes_of(self, rules):
        return rules.weights_or_ones**2


class ByPlace(Scaled):
    def votes_of(self, rules):
        return rules.weights_or_ones + np.arange(len(rules.lengths))


def run(step, rules, pinned=(), X=None, y=None, weights=None):
    pinned = [int(id) for id in pinned if id in rules.ids]
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "No rule is left")
        # Steps that promise nothing may get a pinned rule overruled, or strengthened.
        if not (promises := getattr(step, "keep", None) in ("exact", "data")):
            warnings.filterwarnings("ignore", ".*pinned rule")
        kept = prune(rules, X, y, [step], pin=pinned, sample_weight=weights).rules
    before, after = (each[np.isin(each.ids, pinned)] for each in (rules, kept))
    assert list(after) == list(before)
    if promises:
        assert [each.scores for each in after] == [each.scores for each in before]
        assert list(map(oracles.weight, after)) == list(map(oracles.weight, before))
    return kept


@pytest.mark.parametrize("policy", [*POLICIES, Backwards, EvenPlacesFirst, Squared, ByPlace])
@settings(max_examples=50)
@given(st.data(), pins, tables(max_rows=30))
def test_promises_hold_with_alternatives_and_pins(policy, data, pinned, table):
    built_in = isinstance(policy, str)
    rules = data.draw(cases.repetitive_sets([policy if built_in else "best"], alternatives=True))
    rules = rules if built_in else RuleSet(rules, SCHEMA, policy, rules.default)
    for keep, X in ("exact", EVERY_ROW), ("data", table[0]):
        kept = run(DropRedundant(keep), rules, pinned, *table)
        assert kept.predict(X).tolist() == rules.predict(X).tolist()
    run(ShortenRules(), rules, pinned, *table)
    run(DropRedundant("improving"), rules, pinned, *table)


@pytest.mark.parametrize(("policy", "weights"), [(Scaled, [5]), (Squared, [2, 3])])
def test_weights_are_added_only_where_the_votes_stay_the_same(policy, weights):
    rules = RuleSet([Rule([A], "a", 2), Rule([A], "a", 3)], SCHEMA, policy)
    assert run(DropRedundant(), rules).weights.tolist() == weights


@pytest.mark.parametrize("policy", ["first", "unanimous"])
def test_a_rule_is_implied_where_each_alternative_is(policy):
    bodies = [[A], [[A], [B]], [[B], [A]], [[B, ~A], [A, ~B]]]
    rules = RuleSet([Rule(body, "a") for body in bodies], SCHEMA, policy)
    assert run(DropRedundant(), rules).ids.tolist() == [1]
    assert run(DropRedundant(), rules, [0]).ids.tolist() == [0, 1]
    assert run(DropRedundant(), rules[:3], [2]).ids.tolist() == [2]


@settings(max_examples=100)
@given(cases.repetitive_sets(alternatives=True), tables())
def test_edges_and_improving_equal_all_pairs(rules, table):
    check_against_all_pairs(rules, *table)
    check_improving(rules.with_stats(*table))


def plainly_shortened(rule, X, y):
    right = y.isin(rule.conclusion).to_numpy()

    def fired(parts):
        return np.any([oracles.coverage([Rule(part, "a")], X)[:, 0] for part in parts], axis=0)

    def error(parts):
        good, bad = (fired(parts) & right).sum(), (fired(parts) & ~right).sum()
        return stats.beta.ppf(0.75, bad + 1, good) if good else 1

    parts = list(rule.alternatives)
    while shorter := [
        [*parts[:at], part[:gone] + part[gone + 1 :], *parts[at + 1 :]]
        for at, part in enumerate(parts)
        for gone in range(len(part) * (len(part) > 1))
    ]:
        if error(best := min(shorter[::-1], key=error)) > error(parts):
            break
        parts = best
    return Rule(parts, rule.conclusion)


@settings(max_examples=40)
@given(rule_sets(["vote"], 1, 3, alternatives=True), tables(max_rows=30))
def test_alternatives_are_shortened_by_the_whole_rules_error(rules, table):
    kept = run(ShortenRules(merge=False), rules, (), *table)
    expected = RuleSet([plainly_shortened(rules[at], *table) for at in kept.ids], SCHEMA)
    assert (kept.covers(EVERY_ROW) != expected.covers(EVERY_ROW)).nnz == 0


@settings(max_examples=40)
@given(cases.repetitive_sets(alternatives=True), tables(10, 40), st.data())
def test_a_row_counts_as_its_weight(rules, table, data):
    weights = data.draw(row_weights(len(table[0])))
    rows = repeated(*table, weights)
    for step in ShortenRules(), Significant(0.3, "none"), DropRedundant("data"):
        assert list(run(step, rules, (), *table, weights)) == list(run(step, rules, (), *rows))
    graph, expected = (
        redundancy_graph(rules, *table, sample_weight=weights),
        redundancy_graph(rules, *rows),
    )
    assert dict(graph.nodes) == dict(expected.nodes)
    eighths = redundancy_graph(rules, *table, sample_weight=weights / 8)
    assert similarities(graph) == similarities(expected)
    assert similarities(eighths) == pytest.approx(similarities(expected))


def similarities(graph):
    return {(a, b, edge["kind"]): edge.get("similarity", 0) for a, b, edge in graph.edges.data()}


def test_fractional_weights_count_in_shortening_and_significance():
    X, rules = EVERY_ROW.dropna(), RuleSet([Rule([A, B], "a")], SCHEMA)
    y = np.where((X.x > 0) & (X.z > -1), "a", "b")
    assert run(ShortenRules(), rules, (), X, y, 0.9)[0] == rules[0]
    assert run(ShortenRules(), rules, (), X, y, np.where(X.z < 0, 1e-4, 0.9))[0] == Rule([A], "a")
    assert [len(run(Significant(), rules, (), X, y, weight)) for weight in (0.3, 0.003)] == [1, 0]


def test_nodes_have_the_names_of_rules():
    rules = RuleSet([replace(Rule([A], "a"), name="R-1"), Rule([B], "a")])
    assert dict(redundancy_graph(rules).nodes(data="name")) == {0: "R-1", 1: None}
