"""Controls, rankings and users' own code meet on equal terms."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from sklearn import metrics
from sklearn.feature_selection import f_classif, mutual_info_classif
from sklearn.model_selection import GridSearchCV

import ruleprune as rp
from inducers import DRSA
from tests.experiments.studies import signal_table, write_table

TRAIN, TEST = signal_table(), signal_table(1)
GIVEN = {"t": (*TRAIN, *TEST)}


def run(*parts, sizes=(2, 5), **settings):
    return rp.run_experiment(rp.Study(*parts, sizes=sizes, **settings), n_jobs=1)


def kept(results, at):
    return {method: rules for (_, method, _, _), rules in results.rule_sets(at).items()}


def best_in_turns(rules, merit, size):
    rows = rules.to_frame().assign(merit=merit).sort_values("merit", ascending=False, kind="stable")
    rows["turn"] = rows.groupby("conclusion").cumcount()
    return sorted(rows.sort_values("turn", kind="stable")["id"][:size])


def test_the_control_is_no_constant_where_one_class_is_larger():
    X, _ = signal_table(n_rows=150)
    tables = {"t": (X, np.where(X.a0 + X.a1 > 24, "high", "low"))}
    recipes = {"fair": "support", "plain": {"sweep": "support", "cut": "support"}, "all": []}
    results = run(tables, ["drsa"], recipes=recipes, folds=2, sizes=[4])
    balanced = results.matrix(4, "balanced_accuracy").iloc[0]
    assert balanced["plain"] == 0.5
    assert balanced["fair"] == balanced["all"] > 0.75


@pytest.mark.parametrize("metric", ["accuracy", "auc"])
def test_a_ranking_is_cut_as_the_control_is(metric):
    recipes = {"a": {"sweep": "attributes", "metric": metric}}
    results, rules = run(GIVEN, ["drsa"], ["info_gain"], recipes), DRSA().fit(*TRAIN).rules_
    for row in results.scores.dropna(subset="max_rules").itertuples():
        recalled = rp.TopAttributes("info_gain", row.step).apply(rules, *TRAIN).rules
        found = kept(results, row.max_rules)["a / info_gain"]
        assert found.ids.tolist() == best_in_turns(recalled, recalled.support, row.max_rules)
        assert rp.evaluate(found, *TEST).accuracy == row.accuracy


class Longest:
    def apply(self, rules, X, y):
        return rules[np.argsort(-rules.lengths, kind="stable")]


class Last:
    def apply(self, rules, X, y, max_rules):
        return rules[-(max_rules or 9) :]


@dataclass
class First:
    max_rules: int = 3

    def apply(self, rules, X, y):
        return rules[: self.max_rules]


def test_a_users_step_is_told_the_size_or_keeps_its_order():
    results = run(GIVEN, ["drsa"], recipes={"a": [Longest()], "b": [Last()], "c": [First()]})
    rules = DRSA().fit(*TRAIN).rules_
    for size in (2, 5):
        found = [list(each) for each in kept(results, size).values()]
        longest = Longest().apply(rules, *TRAIN)
        assert found == [list(longest[:size]), list(rules[-size:]), list(rules[: min(size, 3)])]


def test_a_sweep_goes_by_any_score():
    recipes = {"named": {"sweep": "wracc"}, "own": {"sweep": lambda rules: rules.lengths}}
    results, rules = run(GIVEN, ["drsa"], recipes=recipes), DRSA().fit(*TRAIN).rules_
    for name, merit in [("named", rules.measure("wracc")), ("own", rules.lengths)]:
        assert kept(results, 5)[name].ids.tolist() == best_in_turns(rules, merit, 5)
    assert results.sweeps.groupby("recipe")["recalled"].max().tolist() == [len(rules)] * 2


def test_arguments_are_tuned_without_the_test_rows():
    recipes = {"r": {"steps": ["MinSupport(1)"], "tune": {"threshold": [1000, 3]}}}
    tables = GIVEN | {"other": (*TRAIN, 19 - TEST[0], TEST[1])}
    results = run(tables, ["drsa"], recipes=recipes)
    assert set(results.scores["tuned"]) == {"threshold=3"}
    assert kept(results, "chosen")["r"].support.min() == 3
    for tune, message in [
        ({"treshold": [1]}, "minsupport__threshold"),
        ({"threshold": [-1]}, "-1"),
    ]:
        with pytest.raises(rp.RulePruneError, match=message):
            rp.Study(GIVEN, ["drsa"], recipes={"r": {"steps": ["MinSupport(1)"], "tune": tune}})


def test_results_take_any_metric_and_name_their_score(tmp_path):
    X, _ = TRAIN
    grades = np.array(["low", "medium", "high"])[np.digitize(X.a0 + X.a1, [15, 24])]
    path = write_table(tmp_path / "t.csv", X, pd.Series(grades, name="grade"))
    tables = {
        "words": {"data": path, "classes": ["low", "medium", "high"]},
        "numbers": (X, pd.Series(grades).map({"low": 0, "medium": 1, "high": 2})),
    }
    run(tables, ["drsa"], ["random"], ["support", "qm", "length"], folds=2).write(
        tmp_path / "r.json"
    )
    results = rp.read_results(tmp_path / "r.json")
    own = results.select(table="numbers").matrix(metric=metrics.mean_absolute_error)
    assert (own > 0).all(axis=None)
    for _, row in results.matrix(metric="ordinal_mae").iterrows():
        assert row.tolist() == pytest.approx(own.iloc[0].tolist())
    assert results.friedman(metric="ordinal_mae").ranks.index[0] == own.iloc[0].idxmin()
    name = "accuracy over all sizes"
    assert results.matrix().columns.name == results.friedman().ranks.name == name
    assert set(results.compare()["score"]) == {name}
    assert name in results.plot_ranks(Figure().subplots()).get_title()
    with pytest.raises(rp.RulePruneError, match="needs the order of the classes"):
        run([path], ["tree"], recipes=["unpruned"], folds=2).matrix(metric="ordinal_mae")


def test_the_summary_fits_a_screen():
    recipes = {f"floor {n}": f"MinSupport({n})" for n in range(30)}
    lines = repr(run(GIVEN, ["tree"], recipes=recipes, sizes=[2])).splitlines()
    assert len(lines) <= 24 and max(map(len, lines)) <= 100
    assert "18 further methods" in " ".join(lines)


def spread(X, y, power=1):
    return X.std() ** power


def test_a_ranking_may_take_the_rows_alone_or_be_partial():
    rankings = {
        "plain": spread,
        "turned": partial(spread, power=-1),
        "ours": partial(rp.info_gain, nominal=["a3"]),
        "theirs": partial(mutual_info_classif, n_neighbors=5),
        "f": f_classif,
    }
    found = run(GIVEN, ["tree"], rankings, ["TopAttributes(ranking, 2)"]).rankings
    orders = found.groupby("ranking")["attribute"].agg(list)
    assert orders["plain"] == orders["turned"][::-1] == list(TRAIN[0].std().nlargest(4).index)
    assert orders["ours"] == rp.info_gain(*TRAIN, nominal=["a3"]).attributes
    assert set(orders["theirs"][:2]) == {"a0", "a1"}
    for wrong in (lambda X: X.std(), lambda X, y, rules, k: X.std()):
        with pytest.raises(rp.RulePruneError, match=r"cannot be called as <lambda>\(X, y\)"):
            rp.Study(GIVEN, ["tree"], [wrong])


def test_a_forest_for_a_number_is_swept_and_cut_as_one_for_classes():
    X = TRAIN[0]
    sources = {"forest": {"n_estimators": 3, "max_depth": 3}}
    parts = {"t": (X, X.a0 * 1.5 + X.a1)}, sources, ["mrevm"], ["attributes", "unpruned"]
    results = run(*parts, task="regression", folds=2)
    assert results.matrix("chosen")["unpruned"].item() > 0.6
    own = results.matrix(5, metrics.r2_score)
    assert own.to_numpy() == pytest.approx(results.matrix(5).to_numpy())
    assert "Sweep attributes: t, forest" in results.tables()


def test_a_grid_search_tunes_a_step():
    step = rp.MinSupport(1)
    model = rp.PrunedClassifier(DRSA(), steps=[step])
    grid = {"steps__minsupport__threshold": [1000, 3]}
    with pytest.warns(rp.RulePruneWarning, match="No rule is left"):
        search = GridSearchCV(model, grid, cv=2, error_score="raise").fit(*TRAIN)
    assert search.best_estimator_.rules_.support.min() == 3
    assert model.steps == [step]
