"""Tables for models, and the test that rules and model reach the same leaves."""

import random
import re
import warnings

import numpy as np
import pandas as pd

from ruleprune import RulePruneError, read_rules

COLOURS = ["red", "green", "blue", "dark, grey", "pink"]


def numbers(n_classes=2, missing=False, n_rows=300):
    rng = np.random.default_rng(n_classes)
    X = pd.DataFrame(
        {
            "petal width": rng.normal(size=n_rows).round(1),
            "é": rng.normal(1e3, 30, n_rows),
            "count": rng.integers(-2, 4, n_rows).astype(float),
        }
    )
    signal = X["petal width"] + (X["é"] - 1e3) / 30 + (X["count"] == 0) * 2
    y = pd.qcut(signal + rng.normal(0, 0.7, n_rows), n_classes, labels=False).to_numpy(copy=True)
    if missing:
        X = X.mask(rng.random(X.shape) < [0.2, 0, 0.1])
        y[X["petal width"].isna() & (rng.random(n_rows) < 0.8)] = 0
    return X, y


def mixed(n_classes=2, missing=True):
    X, y = numbers(n_classes, missing)
    rng = np.random.default_rng(7)
    colour = (y + rng.choice(5, len(y), p=[0.55, 0.3, 0.1, 0.04, 0.01])) % 5
    X.insert(1, "colour", np.array(COLOURS)[colour])
    X["code"] = 10 * ((y * rng.integers(1, 3, len(y)) + rng.integers(0, 3, len(y))) % 4 + 1)
    if missing:
        X["colour"] = X["colour"].mask(rng.random(len(y)) < 0.1)
    return X, y


def with_categories(X):
    return X.astype({"colour": pd.CategoricalDtype(COLOURS), "code": "category"})


def hard_rows(rules, X, missing=True, extra=()):
    """The table, and for each end of a condition, rows that reach it with values all around it."""
    rng, fired, edits = np.random.default_rng(0), rules.covers(X).tocsc(), []
    for at, rule in enumerate(rules):
        reaching = fired.indices[fired.indptr[at] : fired.indptr[at + 1]]
        row = rng.choice(reaching) if len(reaching) else 0
        for condition in rule.conditions:
            ends = [
                end for part in condition.intervals or () for end in part[:2] if abs(end) < 1e30
            ]
            edits += [(row, condition.attribute, value) for end in ends for value in _around(end)]
    for name in X.select_dtypes("float"):
        specials = [0.0, 2e-35, -2e-35, *([np.nan] if missing else [])]
        edits += [(row, name, value) for row in range(30) for value in specials]
    edits += [(row, name, value) for row in range(60) for name, value in extra]
    rows = X.iloc[[row for row, _, _ in edits]].reset_index(drop=True)
    for name in X:
        changed = {at: value for at, (_, column, value) in enumerate(edits) if column == name}
        if changed and X[name].dtype.kind == "f":
            rows.loc[list(changed), name] = np.array([*changed.values()], X[name].dtype)
        elif changed and not all(isinstance(value, float) for value in changed.values()):
            rows.loc[list(changed), name] = list(changed.values())
    return pd.concat([X, rows], ignore_index=True)


def _around(end):
    single = np.float32(end)
    if end == 0:  # Nearer to zero than this, a booster sees zero.
        return [-2e-35, 0.0, 2e-35]
    centres = [np.float64(end), single]
    return [
        float(np.nextafter(at, way * np.inf) if way else at) for at in centres for way in (-1, 0, 1)
    ]


def left_to_right(left, right):
    """Each leaf's place among the leaves of its tree."""
    places, waiting = {}, [0]
    while waiting:
        node = waiting.pop()
        if left[node] < 0:
            places[node] = len(places)
        else:
            waiting += [right[node], left[node]]
    return places


def assert_same_leaves(rules, rows, leaves, places):
    """`leaves` is rows by trees, in the model's numbers; `places` has a mapping for each tree."""
    starts = np.cumsum([0, *map(len, places)])
    assert len(rules) == starts[-1]
    leaves = np.reshape(leaves, (len(rows), -1)).astype(int)
    expected = [
        start + np.vectorize(place.get)(column)
        for start, place, column in zip(starts[:-1], places, leaves.T, strict=True)
    ]
    fired = rules.covers(rows).sorted_indices()
    assert set(np.diff(fired.indptr)) == {len(places)}
    np.testing.assert_array_equal(fired.indices.reshape(leaves.shape), np.transpose(expected))


def assert_same_leaves_as_trees(rules, rows, trees, inputs):
    """For scikit-learn's trees, each with the table that it is given."""
    leaves = [
        tree.apply(np.asarray(each) if isinstance(each, pd.DataFrame) else each)
        for tree, each in zip(trees, inputs, strict=False)
    ]
    places = [left_to_right(tree.tree_.children_left, tree.tree_.children_right) for tree in trees]
    assert_same_leaves(rules, rows, np.transpose(leaves), places)


def assert_same_predictions(rules, model, rows, tolerance=1e-12):
    expected = model.predict_proba(rows)
    np.testing.assert_allclose(rules.predict_proba(rows), expected, rtol=0, atol=tolerance)
    np.testing.assert_array_equal(rules.predict(rows), model.predict(rows))


def assert_survives_damage(path, n_trials=150, **options):
    """Seeded cuts and changed numbers end in a clear error, a warning, or as many rules."""
    text, rng, n_refused = path.read_text(), random.Random(0), 0
    numerals = list(re.finditer(r"-?\d+", text))
    with warnings.catch_warnings(action="ignore"):
        n_rules = len(read_rules(path, **options))
    for _ in range(n_trials):
        begin, end = rng.choice(numerals).span()
        other = rng.choice(["-1", "0", "1", "2", "-7", "99999999999", "1e999", "", "null", "[]"])
        rest = rng.choice([other + text[end:]] * 4 + [text[end + rng.randrange(40) :], ""])
        path.write_text(text[:begin] + rest)
        try:
            with warnings.catch_warnings(record=True, action="always") as caught:
                rules = read_rules(path, **options)
        except RulePruneError:
            n_refused += 1
        else:
            assert caught or len(rules) >= n_rules, text[max(begin - 80, 0) : begin] + rest[:80]
    assert n_refused
