import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ruleprune import Condition, DropRedundant, Rule, RulePruneError, RuleSet, prune
from ruleprune.logic.redundancy import relations as meeting
from ruleprune.logic.redundancy import removals as votes
from tests.redundancy import cases
from tests.sample_books import books_with_actions, points_books
from tests.strategies import EVERY_ROW, POLICIES, rule_sets, tables

A, B, C = (Condition(name, ">", 0) for name in "abc")


def dropped(rules, keep="exact", X=None):
    return DropRedundant(keep).apply(rules, X, None).rules


def verdicts(rules, X):
    """The predictions, with the kind of each abstention."""
    told = rules.explain(X)
    return [(row.prediction, row.prediction is None and row.reason) for row in told.itertuples()]


@pytest.mark.parametrize("policy", POLICIES)
def test_exact_changes_no_prediction_on_any_row(policy):
    @settings(max_examples=150)
    @given(cases.repetitive_sets([policy]))
    def check(rules):
        kept = dropped(rules)
        assert kept.predict(EVERY_ROW).tolist() == rules.predict(EVERY_ROW).tolist()
        if policy == "vote":
            assert np.allclose(kept.predict_proba(EVERY_ROW), rules.predict_proba(EVERY_ROW))
        elif policy != "dominance":
            alike = cases.by_conclusion(kept, frozenset.__eq__) & cases.generality(kept)
            assert not (alike & alike.T)[~np.eye(len(kept), dtype=bool)].any()

    check()


@pytest.mark.parametrize("policy", POLICIES)
def test_data_changes_no_prediction_on_the_rows_and_leaves_nothing_to_drop(policy):
    @given(cases.repetitive_sets([policy]), tables(max_rows=40))
    def check(rules, table):
        kept, expected = dropped(rules, "data", table[0]), verdicts(rules, table[0])
        assert verdicts(kept, table[0]) == expected
        if len(rules) and not (rules.weights % 1).any():
            for rule in kept.ids:
                assert verdicts(kept[kept.ids != rule], table[0]) != expected

    check()


@pytest.mark.parametrize("policy", POLICIES)
@pytest.mark.parametrize("shape", ["items", "mixed"])
def test_promises_hold_for_hundreds_of_rules(shape, policy):
    rules, X, y = cases.crowded(shape, policy, n_rows=3000)
    assert dropped(rules).predict(X).tolist() == rules.predict(X).tolist()
    result = prune(rules, X, y, steps=[DropRedundant("data")])
    assert result.rules.predict(X).tolist() == rules.predict(X).tolist()
    assert len(result.rules) < len(rules)


def check_improving(rules):
    beats, around = cases.dominance(rules), cases.generality(rules)
    beats &= ~around.T | np.tri(len(rules), k=-1, dtype=bool).T
    outcome = DropRedundant("improving").apply(rules)
    gone = beats.any(axis=0)
    assert outcome.rules.ids.tolist() == rules.ids[~gone].tolist()
    for at in np.flatnonzero(gone):
        assert outcome.stand_ins[at] in rules.ids[beats[:, at]]


@given(cases.repetitive_sets(), tables())
def test_improving_equals_all_pairs(rules, table):
    check_improving(rules.with_stats(*table))


@pytest.mark.parametrize("shape", ["items", "sets", "thresholds", "mixed"])
def test_improving_equals_all_pairs_in_a_deep_index(shape):
    check_improving(cases.crowded(shape, n_rules=1500)[0])


@pytest.mark.parametrize(("support", "kept"), [(8, [0]), (9, [0, 1])])
def test_a_longer_rule_must_be_more_confident(support, kept):
    rules = [Rule([A], 1, covered=20, support=16), Rule([A, B], 1, covered=10, support=support)]
    assert dropped(RuleSet(rules), "improving").ids.tolist() == kept


@pytest.mark.parametrize(
    ("between", "kept"), [([A], [0, 1, 2]), ([~A], [1, 2]), ([Condition("b", "<", 0)], [1, 2])]
)
def test_a_later_rule_takes_over_only_if_none_intervenes(between, kept):
    rules = RuleSet([Rule([A, B], 1), Rule(between, 0), Rule([B], 1)])
    assert dropped(rules).ids.tolist() == kept


def test_rules_that_only_repeat_the_fallback_go():
    rules = RuleSet([Rule([A, B], 0), Rule([A], 1), Rule([C], 0)], default=0)
    assert dropped(rules).ids.tolist() == [0, 1]


@pytest.mark.parametrize(
    ("policy", "other", "kept"),
    [
        ("unanimous", C, [0, 2]),
        ("vote", C, [0, 1, 2]),
        ("dominance", C, [0, 1, 2]),
        ("dominance", ~B, [0, 2]),
    ],
)
def test_a_subsumed_rule_stays_where_its_weight_can_count(policy, other, kept):
    rules = RuleSet([Rule([A], 1), Rule([A, B], 1), Rule([other], 0, 1.5)], policy=policy)
    assert dropped(rules).ids.tolist() == kept


def test_duplicates_add_their_votes_and_the_log_says_so():
    rules = RuleSet([Rule([A, B], 1, 0.1), Rule([C], 0, 0.25), Rule([B, A], 1, 0.2)], policy="vote")
    result = prune(rules, steps=[DropRedundant()])
    assert result.rules.weights.tolist() == [0.1 + 0.2, 0.25]
    assert "repeats" in result.log.why(2)
    assert "votes" in result.log.why(0)


@pytest.mark.parametrize("kinds_of_row", [0, 1000])
def test_duplicates_stay_where_their_sum_would_move_a_tie(kinds_of_row, monkeypatch):
    monkeypatch.setattr(votes, "MAX_KINDS_OF_ROW", kinds_of_row)
    # (0.1 + 0.2) + 0.3 beats 0.6, but 0.1 + (0.2 + 0.3) ties with it.
    listed = [Rule([A], 1, 0.1), Rule([B], 1, 0.2), Rule([B], 1, 0.3), Rule([A], 0, 0.6)]
    rules, X = RuleSet(listed, policy="vote"), pd.DataFrame({"a": [1], "b": [1]})
    for kept in dropped(rules), dropped(rules, "data", X):
        assert kept.predict(X).tolist() == rules.predict(X).tolist() == [1]


def test_a_search_that_gives_up_proves_nothing(monkeypatch):
    monkeypatch.setattr(meeting, "MAX_COMPARISONS", 0)
    monkeypatch.setattr("ruleprune.pruning.steps.redundancy.look_ahead", meeting.look_ahead.py_func)
    rules = RuleSet([Rule([A, B], 1), Rule([~A], 0), Rule([C], 1)], default=1)
    assert dropped(rules).ids.tolist() == [0, 1]


def test_what_a_promise_lacks_is_named():
    rules = RuleSet([Rule([A], 1)])
    with pytest.raises(RulePruneError, match="keep must be one of"):
        DropRedundant("all")
    with pytest.raises(RulePruneError, match="training table"):
        dropped(rules, "data")
    with pytest.raises(RulePruneError, match="training counts"):
        dropped(rules, "improving")


@given(books_with_actions() | points_books(), tables(), st.sampled_from(["exact", "data"]))
def test_no_action_changes(rules, table, keep):
    X, y = table[0], 1 * (table[1] == "a")
    left = DropRedundant(keep).apply(rules, X, y).rules
    rows = EVERY_ROW if keep == "exact" else X
    assert left.actions(rows).tolist() == rules.actions(rows).tolist()


@given(rule_sets(["vote", "first"]), tables(), st.sampled_from(["exact", "data"]))
def test_no_decision_at_a_cut_off_changes(rules, table, keep):
    rules = RuleSet(rules, rules.schema, rules.policy, rules.default, link="softmax")
    rules = rules.with_cutoff({"a": 3, "b": 0.5})
    rows = EVERY_ROW if keep == "exact" else table[0]
    left = DropRedundant(keep).apply(rules, *table).rules
    assert left.predict(rows).tolist() == rules.predict(rows).tolist()
