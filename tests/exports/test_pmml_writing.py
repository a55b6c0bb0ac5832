"""The PMML export in a real engine: its classes follow the cut-off, its probabilities do not."""

import json
import shutil

import numpy as np
import pytest
from sklearn import ensemble

import ruleprune as rp
from ruleprune import Condition, Rule, RuleSet
from tests.adapters import checks

pypmml = pytest.importorskip("pypmml")
pytestmark = pytest.mark.skipif(not shutil.which("java"), reason="pypmml needs Java")


def in_engine(path, X):
    cells = X.astype(object).where(X.notna(), None).to_numpy().tolist()
    table = json.dumps({"columns": list(X), "data": cells})
    result = json.loads(pypmml.Model.fromFile(str(path)).predict(table))
    return dict(zip(result["columns"], map(list, zip(*result["data"], strict=True)), strict=True))


def make(kind, X, y):
    if kind == "booster":
        return rp.from_model(ensemble.HistGradientBoostingClassifier(max_iter=3).fit(X, y), X)
    forest = ensemble.RandomForestClassifier(
        1 if kind == "list" else 3, max_depth=3, random_state=0
    )
    rules = rp.from_model(forest.fit(X, y), X)
    return {"forest": rules, "part": rules[:5], "list": rules[1:].with_policy("first")}[kind]


@pytest.mark.parametrize("kind", ["booster", "forest", "part", "list"])
@pytest.mark.parametrize(("n_classes", "cutoff"), [(2, None), (2, 0.43), (2, 0.6), (3, {2: 1.3})])
def test_classes_and_probabilities(kind, n_classes, cutoff, tmp_path):
    X, y = checks.numbers(n_classes, missing=True, n_rows=120)
    plain = make(kind, X, y)
    rules = plain.with_cutoff(cutoff)
    rp.write_rules(rules, path := tmp_path / "rules.pmml")
    result, back = in_engine(path, X), rp.read_rules(path)
    assert result["predicted_class"] == back.predict(X).tolist() == rules.predict(X).tolist()
    name = "probability_{}" if kind == "list" else "probability({})"
    shares = np.transpose([result[name.format(label)] for label in rules.classes])
    np.testing.assert_allclose(shares, plain.predict_proba(X), atol=1e-9)
    order = [back.classes.index(label) for label in rules.classes]
    np.testing.assert_allclose(back.predict_proba(X)[:, order], shares, atol=1e-9)
    assert back.positive == rules.positive


def test_points_and_tiers(tmp_path):
    X, _ = checks.numbers(missing=True, n_rows=60)
    terms = [Rule([Condition("count", ">", 0)], 30), Rule([Condition("é", ">", 1000)], 20)]
    book = RuleSet(
        terms, policy="sum", intercept=-5, tiers={25: "review", 45: "block"}, default_action="allow"
    )
    rp.write_rules(book, path := tmp_path / "book.pmml")
    result, back = in_engine(path, X[["count", "é"]]), rp.read_rules(path)
    assert result["predicted_y"] == back.predict(X).tolist() == book.predict(X).tolist()
    assert result["points"] == back.points(X).tolist() == book.points(X).tolist()
    assert result["action"] == back.actions(X).tolist() == book.actions(X).tolist()
    path.write_text(path.read_text().replace('value="25.0"', 'value="26.0"'))
    with pytest.raises(rp.InputError, match="not as ruleprune wrote it"):
        rp.read_rules(path)


def test_an_exposure_is_refused(tmp_path):
    rules = RuleSet([Rule([], 0.5)], policy="sum", link="log", exposure="years")
    with pytest.raises(rp.RulePruneError, match="exposure 'years'"):
        rp.write_rules(rules, tmp_path / "rules.pmml")
