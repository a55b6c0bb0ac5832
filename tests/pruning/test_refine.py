import numpy as np
import pandas as pd
import pytest
from sklearn import metrics
from sklearn.ensemble import HistGradientBoostingClassifier

import ruleprune as rp
from ruleprune import Condition, Rule, RuleSet

pytestmark = pytest.mark.filterwarnings("ignore:No rule is left")
FORMS = pytest.mark.parametrize("ordered", [False, True])


def loans(n_rows, seed=0, noise=0.05):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "age": rng.integers(18, 80, n_rows),
            "debt": rng.random(n_rows),
            "job": rng.choice(list("abcde"), n_rows),
            "luck": rng.random(n_rows),
        }
    )
    bad = ((X.age < 30) & (X.debt > 0.4)) | ((X.job != "a") & (X.debt > 0.85))
    return X, pd.Series(np.where(bad ^ (rng.random(n_rows) < noise), "bad", "good"), name="risk")


def graded(n_rows, seed=0):
    """The risk rises with u but for a dip, and falls with v."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.random((n_rows, 3)), columns=list("uvw"))
    odds = 4 * X.u - 3 * X.u.between(0.6, 0.75) - 3 * X.v + 2 * (X.w > 0.5) - 2
    return X, (rng.random(n_rows) < 1 / (1 + np.exp(-odds))).astype(int)


@pytest.fixture(scope="module")
def table():
    return loans(600)


@pytest.fixture(scope="module")
def written():
    young = [Condition("age", "<", 40), Condition("luck", "<", 0.9)]
    lucky = [Condition("luck", ">", 0.97)]
    return RuleSet([Rule(young, "bad", name="young"), Rule(lucky, "bad")], default="good")


@FORMS
def test_given_rules_are_edited_and_grown_only_when_asked(table, written, ordered):
    plain, result = (rp.prune(written, *table, ordered=ordered, refine=r) for r in (False, True))
    assert {rule.conditions for rule in plain.rules} <= {rule.conditions for rule in written}
    unseen = loans(2000, 1, noise=0)
    assert rp.evaluate(result.rules, *unseen).accuracy > 0.97
    assert rp.evaluate(plain.rules, *unseen).accuracy < 0.85
    added = result.log.rules.query("action == 'added'").id
    assert set(added) == set(result.rules.ids) - set(written.ids) != set()
    assert np.array_equal(result.rules.support, result.rules.with_stats(*table).support)


def test_the_log_names_each_edit(table, written):
    X, _ = table
    result = rp.prune(
        written, X, np.where((X.age < 30) & (X.job == "b"), "bad", "good"), refine=True
    )
    assert result.rules.names[0] == "young"
    for edit in ("age < 40 became age < 30", "luck < 0.9 was dropped", "job = b was added"):
        assert edit in result.log.why("young")


@FORMS
def test_pins_forbidden_columns_and_earlier_steps_hold(table, written, ordered):
    options = {"refine": True, "ordered": ordered}
    rules = rp.prune(written, *table, pin=[1], forbid=["job"], **options).rules
    assert written[1] in list(rules)
    assert set(rules.predict(table[0][table[0].luck > 0.97])) == {"bad"}
    assert "job" not in rules.attributes
    assert "debt" in rules.attributes
    short = rp.prune(written, *table, [rp.MaxLength(1)], **options).rules
    assert list(short.attributes) in ([], ["luck"])


def test_a_refined_rule_can_be_pinned_in_the_next_fit(table):
    rule = rp.PrunedClassifier(max_rules=3).fit(*table).rules_[0]
    assert rule in list(rp.PrunedClassifier(max_rules=3, pin=[rule]).fit(*table).rules_)


@pytest.mark.parametrize("options", [{}, {"ordered": True}, {"refine": False}])
def test_a_budget_is_a_ceiling(table, options):
    X, _ = table
    rules = rp.PrunedClassifier(max_rules=6, **options).fit(X, X.age < 30).rules_
    assert (len(rules), rules.n_conditions) == (1, 1)
    assert np.array_equal(rules.predict(X), X.age < 30)


def test_thresholds_are_round_and_complete_columns_have_no_missing_test():
    x = np.r_[np.linspace(0.001, 0.003984, 50), np.linspace(0.004458, 0.009, 50)]
    given = RuleSet([Rule([Condition("x0", "<=", 0.003984, missing=True)], True)], default=False)
    (rule,) = rp.prune(given, x[:, None], x < 0.004, refine=True).rules
    assert "IF x0 <= 0.004 THEN" in repr(rule)
    assert rule.conditions[0].intervals[0].high == 0.004


@FORMS
def test_the_order_and_type_of_the_labels_do_not_matter(ordered):
    X, y = loans(200, noise=0.2)
    y = y.mask(X.luck > 0.7, "open")
    backwards, numbers = ["open", "good", "bad"], {"good": 0, "open": 1, "bad": 2}
    plain, declared, numbered = (
        rp.PrunedClassifier(max_rules=4, ordered=ordered).fit(X, labels)
        for labels in (y, y.astype(pd.CategoricalDtype(backwards)), y.map(numbers))
    )
    assert list(declared.rules_.classes) == backwards
    assert list(plain.rules_) == list(declared.rules_)
    assert plain.predict_proba(X) == pytest.approx(declared.predict_proba(X))
    assert [numbers[label] for label in plain.predict(X)] == list(numbered.predict(X))


@FORMS
@pytest.mark.parametrize("refine", [False, True])
def test_limits_on_conditions(table, ordered, refine):
    def fitted(**limits):
        return rp.PrunedClassifier(ordered=ordered, refine=refine, **limits).fit(*table).rules_

    assert 0 < fitted(max_conditions=3).n_conditions <= 3
    positive = fitted(negation=False, max_length=2, max_rules=4)
    assert positive.lengths.max() <= 2
    assert "job" in positive.attributes
    assert not any(condition.negated for rule in positive for condition in rule.conditions)


def assert_monotone(predict_proba):
    axis = np.linspace(-0.1, 1.1, 31)
    grid = pd.DataFrame(np.stack(np.meshgrid(*[axis] * 3, indexing="ij"), -1).reshape(-1, 3))
    risk = predict_proba(grid.set_axis(list("uvw"), axis=1))[:, 1].reshape(31, 31, 31)
    assert np.diff(risk, axis=0).min() >= -1e-12
    assert np.diff(risk, axis=1).max() <= 1e-12
    assert np.ptp(risk, axis=0).max() > 0.2


@FORMS
@pytest.mark.parametrize("refine", [False, True])
def test_monotone_holds_on_a_grid(ordered, refine):
    model = rp.PrunedClassifier(max_rules=8, ordered=ordered, refine=refine, metric="auc")
    assert_monotone(model.set_params(monotone={"u": 1, "v": -1}).fit(*graded(1200)).predict_proba)


def test_a_booster_s_constraints_carry_over():
    X, y = graded(1200)
    booster = HistGradientBoostingClassifier(max_iter=30, max_depth=2, monotonic_cst=[1, -1, 0])
    rules = rp.from_model(booster.fit(X, y), X)
    assert_monotone(rp.prune(rules, X, y, max_rules=10, metric="auc").rules.predict_proba)
    assert "need not be monotone" in rp.prune(rules, X, y, max_rules=2, keep_policy=True).notes[0]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"monotone": {"job": 1}}, "no order"),
        ({"monotone": {"age": 2}}, r"\+1 or -1"),
        ({"monotone": {"agee": 1}}, "Did you mean 'age'"),
        ({"monotone": {"luck": -1}, "pin": [1]}, "goes against monotone"),
        ({"keep_policy": True, "ordered": True}, "not both"),
        ({"max_conditions": 1, "pin": [0]}, "pinned rules have 2 conditions"),
    ],
)
def test_options_that_cannot_hold_are_refused(table, written, options, message):
    with pytest.raises(rp.RulePruneError, match=message):
        rp.prune(written, *table, refine=True, **options)


@pytest.mark.parametrize(
    ("name", "metric"), [("auc", metrics.roc_auc_score), ("log_loss", metrics.log_loss)]
)
def test_the_frontier_scores_probabilities(name, metric):
    X, y = held_out = graded(500, 1)
    result = rp.PrunedClassifier(max_rules=4, metric=name, validation=held_out).fit(*graded(500))
    for row in result.result_.frontier.itertuples():
        shares = result.result_.rules_at(row.rules).predict_proba(X)
        assert row.score == pytest.approx(metric(y, shares[:, 1]))


@FORMS
def test_costs_move_the_decision_and_not_the_probabilities(ordered):
    model = rp.PrunedClassifier(max_rules=5, ordered=ordered, costs={(1, 0): 6}).fit(*graded(1500))
    X, y = graded(5000, 1)
    assert model.predict(X).mean() > y.mean() + 0.15
    assert model.predict_proba(X)[:, 1].mean() == pytest.approx(y.mean(), abs=0.03)


def test_a_recall_floor_holds_on_new_rows():
    X, y = graded(5000, 9)
    model = rp.PrunedClassifier(max_rules=6, min_recall={1: 0.9})
    recalls = [model.fit(*graded(400, seed)).predict(X)[y == 1].mean() for seed in range(3)]
    assert 0.88 < np.mean(recalls) < 0.99


def test_a_recall_that_only_the_training_rows_meet_warns():
    X, y = np.arange(20)[:, None], np.arange(20) < 5
    one_each = RuleSet([Rule([Condition("x0", "=", x)], True) for x in range(5)], default=False)
    with pytest.warns(rp.RulePruneWarning, match=r"not met on held-out rows: True has 0.0%"):
        rp.prune(one_each, X, y, min_recall=0.8, keep_policy=True)


def test_a_cover_of_tiny_rules_is_mended(shared):
    X, y = rp.read_table(shared / "rules/4emka/FIn.isf")
    rules = rp.read_rules(shared / "rules/4emka/female_4K.rls", data=(X, y))
    assert "refine=True" in " ".join(rp.prune(rules, X, y).notes)
    assert rp.evaluate(rp.prune(rules, X, y, refine=True).rules, X, y).accuracy > 0.95


def test_too_many_classes_are_refused():
    X, y = np.arange(30_000)[:, None], np.arange(30_000).astype(str)
    with pytest.raises(rp.LimitError, match="at most 200 classes"):
        rp.PrunedClassifier().fit(X, y)
    with pytest.raises(rp.LimitError, match="identifier"):
        rp.prune(RuleSet([Rule([], "0")]), X, y)


def test_a_vote_in_a_tight_budget_is_as_accurate_as_a_list_and_still_calibrated():
    rng, centres = np.random.default_rng(0), np.random.default_rng(0).normal(size=(5, 3))
    y = rng.integers(5, size=2500)
    X = centres[y] + 0.6 * rng.normal(size=(2500, 3))
    vote, listed = (rp.PrunedClassifier(max_rules=4, ordered=o).fit(X, y) for o in (False, True))
    assert vote.rules_.policy == "vote" and len(vote.rules_) <= 4
    assert vote.score(X, y) > listed.score(X, y) - 0.02
    assert vote.predict_proba(X).max(axis=1).mean() == pytest.approx(vote.score(X, y), abs=0.03)


def test_the_notes_name_the_class_of_a_direction_and_the_recall_reached(table):
    X, y = table
    y = y.astype(pd.CategoricalDtype(["good", "bad"]))
    model = rp.PrunedClassifier(max_rules=3, monotone={"debt": 1}, min_recall={"bad": 0.5})
    notes = " ".join(model.fit(X, y).result_.notes)
    assert "'bad' only rises with debt" in notes
    assert "min_recall is met on the rows that chose the size: 'bad' has" in notes
