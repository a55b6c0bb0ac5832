import operator
from functools import partial
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import ruleprune as rp
from inducers import DRSA, DomLEM, drsa

pytestmark = pytest.mark.filterwarnings("ignore:there are no certain rules")

UPWARD = {"gain": ">=", "cost": "<=", "unordered": "="}
DOWNWARD = {"gain": "<=", "cost": ">=", "unordered": "="}
TESTS = {">=": operator.ge, "<=": operator.le, "=": operator.eq}


def brute_force(X, y, directions, minimal, max_length, min_support, level):
    classes, found = sorted(set(y)), []
    unions = [(UPWARD, classes[at:]) for at in range(1, len(classes))]
    unions += [(DOWNWARD, classes[:at]) for at in range(1, len(classes))]
    for signs, union in unions:
        inside = np.isin(y, union)
        for row in np.flatnonzero(inside):
            tests = {
                name: (signs[directions[name]], X[name][row]) for name in X if X[name].notna()[row]
            }
            meets = {
                name: TESTS[sign](X[name].to_numpy(), value)
                for name, (sign, value) in tests.items()
            }
            certain, cone = [], np.all([np.ones(len(y), bool), *meets.values()], axis=0)
            if inside[cone].mean() < level:
                continue
            for names in (c for size in range(len(tests)) for c in combinations(tests, size + 1)):
                covered = np.all([meets[name] for name in names], axis=0)
                is_minimal = not any(set(each) < set(names) for each in certain)
                if is_minimal and inside[covered].mean() >= level:
                    certain.append(names)
                    found.append(
                        (
                            row,
                            {name: tests[name] for name in names},
                            set(union),
                            inside[covered].sum(),
                        )
                    )

    def drops(rule, other):
        general = all(
            name in other[1] and other[1][name][0] == sign and TESTS[sign](other[1][name][1], value)
            for name, (sign, value) in rule[1].items()
        )
        earlier = rule[0] < other[0] or (minimal == "strict" and rule[1:3] != other[1:3])
        return general and rule[2] <= other[2] and earlier

    return [
        (rp.Rule([rp.Condition(name, *test) for name, test in body.items()], union), support)
        for row, body, union, support in found
        if len(body) <= (max_length or len(body)) and support >= min_support
        if not any(drops(rule, (row, body, union)) for rule in found)
    ]


@settings(max_examples=240)
@given(
    st.integers(0, 10**6),
    st.sampled_from(["strict", "row-order"]),
    st.sampled_from([None, 1, 2]),
    st.sampled_from([1, 1, 2]),
    st.sampled_from([1, 1, 0.75, 0.6]),
)
def test_drsa_equals_brute_force(seed, minimal, max_length, min_support, level):
    rng = np.random.default_rng(seed)
    shape = rng.integers(3, 13), rng.integers(1, 6)
    X = pd.DataFrame(np.where(rng.random(shape) < 0.15, np.nan, rng.integers(4, size=shape)))
    X = X.add_prefix("a")
    y = np.append([0, 1], rng.integers(rng.integers(2, 5), size=len(X) - 2))
    directions = {name: str(rng.choice(list(UPWARD))) for name in X}
    limits = {"max_length": max_length, "min_support": min_support, "consistency": level}
    rules = DRSA(directions, minimal, **limits).fit(X, y).rules_
    expected = brute_force(X, y, directions, minimal, max_length, min_support, level)
    assert len(rules) == len(expected)
    assert {(rule, rule.support) for rule in rules} == set(expected)


def test_more_than_64_attributes():
    rng = np.random.default_rng(0)
    X, y = pd.DataFrame(rng.random((30, 4))).add_prefix("a"), rng.integers(3, size=30)
    padded = pd.concat([X.iloc[:, :2], pd.DataFrame(np.zeros((30, 70))), X.iloc[:, 2:]], axis=1)
    assert set(DRSA("gain").fit(padded, y).rules_) == set(DRSA("gain").fit(X, y).rules_)


def test_strict_rules_and_their_order_do_not_depend_on_the_order_of_rows():
    X, y, _, _ = rp.load_novels()
    rules = DRSA("gain").fit(X, y).rules_
    assert len(rules) == 56_541
    assert DRSA("gain").fit(X[::-1], y[::-1]).rules_.to_frame().equals(rules.to_frame())


def test_declared_orders_and_automatic_directions():
    grade = pd.Categorical(["poor", "fair", "good", "good"], ["poor", "fair", "good"], ordered=True)
    X = pd.DataFrame({"grade": grade, "debt": [9, 5, 2, 1], "town": list("abab")})
    y = pd.Categorical(["no", "maybe", "yes", "yes"], ["no", "maybe", "yes"])
    rules = DRSA().fit(X, y).rules_
    assert {"IF grade >= fair THEN class >= maybe", "IF debt <= 2 THEN class = yes"} <= set(
        map(str, rules)
    )
    assert (rules.policy, rules.predict(X).tolist()) == ("dominance", list(y))


def test_an_exploding_search_stops_and_names_the_remedies(monkeypatch):
    rng = np.random.default_rng(0)
    X, y = rng.random((200, 60)), rng.integers(2, size=200)
    with pytest.raises(rp.LimitError, match="max_rules=20,000.*max_length.*min_support"):
        DRSA(max_rules=20_000).fit(X, y)
    assert len(DRSA(max_rules=20_000, max_length=2).fit(X, y).rules_)
    monkeypatch.setattr(drsa, "MAX_WORK_A_ROW", 1000)
    with pytest.raises(rp.LimitError, match="1,000 steps"):
        DRSA().fit(X, y)
    with pytest.raises(rp.LimitError, match="every pair of rows"):
        DRSA().fit(np.zeros((10**6, 2)), np.arange(10**6) % 2)


@pytest.mark.parametrize(
    ("inducer", "y", "message"),
    [
        (DRSA(), "aa", "only one class"),
        (DRSA("up"), "ab", "directions must be one of"),
        (DRSA({"xx0": "gain"}), "ab", "Did you mean 'x0'"),
        (DRSA(minimal="loose"), "ab", "minimal must be one of"),
    ],
)
def test_mistakes_name_their_cause(inducer, y, message):
    with pytest.raises(rp.RulePruneError, match=message):
        inducer.fit([[1], [2]], list(y))


@pytest.mark.parametrize("words", ["low medium high", "poor fair good", "low high high"])
def test_words_without_an_order_are_refused(words):
    words, numbers = words.split(), pd.DataFrame({"x": [1, 2, 3]})
    for X, y in [(pd.DataFrame({"q": words}), [0, 1, 1]), (numbers, words)]:
        for method in DRSA("gain").fit, DomLEM("gain").fit, partial(rp.reducts, directions="gain"):
            with pytest.raises(rp.RulePruneError, match="has no order.*ordered categorical"):
                method(X, y)
    ordered = pd.Series(pd.Categorical(words, list(dict.fromkeys(words)), ordered=True))
    assert DRSA("gain").fit(numbers, ordered).predict(numbers).tolist() == words


@pytest.mark.parametrize("words", ["one two three", "g2 g9 g10", "a b c"])
def test_texts_that_tell_their_order_keep_it(words):
    assert DRSA().fit([[1], [2], [3]], words.split()).rules_.classes == tuple(words.split())


def test_an_empty_result_warns():
    with pytest.warns(rp.RulePruneWarning, match="no certain rules. Check the directions"):
        DRSA("cost").fit([[1], [2]], [0, 1])
