import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import RandomForestClassifier

import ruleprune as rp
from inducers import DRSA, Prism
from ruleprune.core.dataset import Dataset
from ruleprune.experiments import grid
from ruleprune.experiments.recipes import Recipe
from ruleprune.metrics.table import METRICS
from ruleprune.sources.inducing import induce_rules
from tests.experiments.studies import Watched, fits, signal_table


def run(*parts, **settings):
    return rp.run_experiment(rp.Study(*parts, **settings), n_jobs=1)


def chosen(results, protocol="honest"):
    scores = results.scores
    return scores[scores["max_rules"].isna() & (scores["protocol"] == protocol)]


def test_shuffled_labels_give_chance_when_honest_and_more_when_optimistic():
    X, y, _, _ = rp.load_novels()
    tables = {str(seed): (X, np.random.default_rng(seed).permutation(y)) for seed in range(3)}
    forest = RandomForestClassifier(5, max_depth=4)
    results = run(tables, [forest], ["info_gain"], ["attributes"], sizes=[8], optimistic=True)
    honest, optimistic = (chosen(results, name)["accuracy"] for name in ("honest", "optimistic"))
    # Each of 600 rows is tested once, so chance has a standard error of 0.02.
    assert honest.mean() == pytest.approx(0.5, abs=0.05)
    assert optimistic.mean() > 0.6


def test_test_rows_have_no_say_in_an_honest_choice():
    (X, y), (X_test, y_test) = signal_table(), signal_table(1)
    tables = {"real": (X, y, X_test, y_test), "other": (X, y, 19 - X_test, y_test)}
    results = run(tables, ["drsa"], ["mrevm"], ["attributes", "qm", "support"], optimistic=True)
    choice = ["step", "min_support", "rules", "conditions"]
    for protocol, same in [("honest", True), ("optimistic", False)]:
        real, other = (
            rows[choice].reset_index(drop=True)
            for _, rows in results.scores.query(f"protocol == '{protocol}'").groupby("table")
        )
        assert real.equals(other) == same


@pytest.mark.parametrize("by", ["attributes", "qm"])
@pytest.mark.parametrize("source", [DRSA(), Prism(), RandomForestClassifier(3, random_state=0)])
def test_the_optimistic_protocol_is_the_sweep_on_test_rows(source, by):
    train, test = signal_table(), signal_table(1)
    results = run({"t": (*train, *test)}, [source], ["mrevm"], [by], optimistic=True, policy="own")
    expected = rp.sweep(induce_rules(source, *train), "mrevm", *test, by).table
    columns = ["step", "recalled", "min_support", "rules", "accuracy"]
    found = results.sweeps.query("protocol == 'optimistic'")[columns]
    assert found.to_dict("list") == expected[columns].to_dict("list")
    assert chosen(results, "optimistic")["accuracy"].item() == expected["accuracy"].max()
    assert (results.scores["rules"] <= results.scores["max_rules"]).dropna().all()


@pytest.mark.parametrize("by, geometric", [("attributes", False), ("qm", False), ("qm", True)])
def test_inner_rules_are_scored_at_the_same_level_and_share_of_rows(by, geometric):
    X, y = signal_table()
    rules, inner = DRSA().fit(X, y).rules_, DRSA().fit(X[:40], y[:40]).rules_
    ranking, own_ranking = rp.mrevm(rules), rp.Ranking(["a3", "a1", "a0", "a2"])
    points = grid.Grid(rules, ranking, Recipe(sweep=by, geometric=geometric), METRICS["accuracy"])
    found = 20 * points.scores_of(inner, own_ranking, Dataset.of(inner.schema, X[40:], y[40:]))
    levels = np.unique(rp.qm(rules, ranking, geometric=geometric))[::-1]
    for (step, height), correct in np.ndenumerate(found):
        if by == "qm":
            recalled = inner[rp.qm(inner, own_ranking, geometric=geometric) >= levels[step]]
        else:
            recalled = rp.TopAttributes(own_ranking, step + 1).apply(inner).rules
        floor = points.floors[height] if height else 0
        kept = recalled[recalled.support * 60 >= floor * 40]
        assert round(correct) == (kept.predict(X[40:]) == y[40:]).sum()


def test_many_supports_are_thinned_but_keep_both_ends():
    floors = grid._thinned(np.arange(100_000, 0, -1), grid.MOST_FLOORS)[::-1]
    assert len(floors) <= grid.MOST_FLOORS
    assert floors[0] == 1
    assert floors[-20:].tolist() == list(range(99_981, 100_001))


def test_rules_are_induced_once_a_fold_and_groups_stay_whole(tmp_path):
    X, y = signal_table()
    table = {"data": (X.assign(row=range(60)), y), "groups": np.arange(60) // 5}
    results = run({"t": table}, [Watched(tmp_path / "log")], folds=3, inner_folds=2)
    seen = [set(rows) for _, *rows in fits(tmp_path / "log")]
    assert len(chosen(results)) == 3 * 8
    assert len(seen) == 3 * (1 + 2)
    for outer, first, second in zip(seen[::3], seen[1::3], seen[2::3], strict=True):
        assert first | second == outer
        assert not first & second
    assert all(len(rows) == 5 * len({row // 5 for row in rows}) for rows in seen)
    assert sorted(row for outer in seen[::3] for row in set(range(60)) - outer) == list(range(60))


@pytest.mark.parametrize(
    "table, settings, kind, n_tests",
    [
        ({}, {"folds": 3, "repeats": 2}, "cv", [20] * 6),
        ({}, {"holdout": 0.25, "repeats": 3}, "holdout", [15] * 3),
        ({"groups": np.arange(60) // 20}, {"holdout": 0.3}, "holdout", [20]),
        ({"folds": [7] * 10 + [9] * 50}, {"repeats": 2}, "given", [10, 50]),
        ({"test": signal_table(1, 25)}, {"repeats": 2}, "test", [25, 25]),
    ],
)
def test_ways_to_split(table, settings, kind, n_tests):
    tables = {"t": {"data": signal_table(), **table}}
    scores = chosen(run(tables, ["tree"], recipes=["unpruned"], sizes=[2], **settings))
    assert set(scores["split"]) == {kind}
    assert scores["n_test"].tolist() == n_tests
    assert scores["seed"].is_unique


def test_steps_take_each_ranking_and_are_cut_to_their_strongest_rules():
    train, test = signal_table(), signal_table(1)
    recipes = {"top": {"policy": "vote", "steps": ["TopAttributes(ranking, 2)", "MinSupport(2)"]}}
    rankings = {"up": ["a0", "a1", "a2", "a3"], "down": ["a3", "a2", "a1", "a0"]}
    results = run({"t": (*train, *test)}, ["drsa"], rankings, recipes, sizes=[2], cut="support")
    rules = DRSA().fit(*train).rules_.with_policy("vote")
    for name, order in rankings.items():
        kept = rp.prune(rules, *train, [rp.TopAttributes(order, 2), rp.MinSupport(2)]).rules
        strongest = kept[pd.Series(kept.support).nlargest(2).index]
        expected = [rp.evaluate(each, *test).accuracy for each in (kept, strongest)]
        assert results.scores[results.scores["ranking"] == name]["accuracy"].tolist() == expected


def test_the_automatic_recipe_is_scored_along_its_frontier():
    train, test = signal_table(), signal_table(1)
    recipes = {"list": {"automatic": True, "ordered": True}}
    scores = run({"t": (*train, *test)}, ["drsa"], recipes=recipes, sizes=[1, 4]).scores
    result = rp.prune(DRSA().fit(*train).rules_, *train, ordered=True, random_state=scores.seed[0])
    sets = [result.rules, result.rules_at(1), result.rules_at(4)]
    assert scores["accuracy"].tolist() == [rp.evaluate(each, *test).accuracy for each in sets]


def test_a_size_that_the_frontier_lacks_does_not_fail_the_cell():
    recipes = {"both": {"automatic": True, "keep_policy": True, "min_recall": 0.5}}
    scores = run({"t": signal_table()}, ["drsa"], recipes=recipes, folds=2, sizes=[1]).scores
    assert (scores["rules"] <= scores["max_rules"]).dropna().tolist() == [True, True]


def test_a_source_without_rules_scores_as_its_fallback():
    for policy, accuracy in [("own", 0), ("vote", 0.5)]:
        parts = {"t": signal_table()}, [DRSA(min_support=60)], ["mrevm"]
        scores = run(*parts, folds=2, policy=policy).scores
        assert scores[["rules", "accuracy"]].to_numpy().tolist() == [[0, accuracy]] * (2 * 2 * 6)
