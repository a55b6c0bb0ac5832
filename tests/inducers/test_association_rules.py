from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import ruleprune as rp
from inducers import ClassAssociationRules
from inducers import association_rules as apriori
from tests.inducers import plain


@given(
    plain.nominal_tables(),
    st.integers(1, 5),
    st.sampled_from(["0", "0.3", "0.5", "0.7", "1"]),
    st.sampled_from([None, 1, 2, 3]),
    st.sampled_from([40, 2**20]),
)
def test_the_rules_are_those_of_brute_force(monkeypatch, table, least, share, max_length, batch):
    monkeypatch.setattr(apriori, "_COUNTS_A_BATCH", batch)
    rules = ClassAssociationRules(least, float(share), max_length).fit(*table).rules_
    expected = plain.association_rules(*table, least, Fraction(share), max_length)
    counts = list(zip(rules.covered.tolist(), rules.support.tolist(), strict=True))
    assert dict(zip(plain.listed(rules), counts, strict=True)) == expected
    assert len(rules) == len(expected)
    precedence = [(-Fraction(r.support, r.covered), -r.support, len(r)) for r in rules]
    assert precedence == sorted(precedence)


def test_shares_are_taken_as_written():
    X, y = [["a"]] * 100, [1] * 7 + [0] * 93
    sizes = [
        len(ClassAssociationRules(*thresholds).fit(X, y).rules_)
        for thresholds in [(0.07, 0.07), (0.071, 0.07), (0.07, 0.071)]
    ]
    assert sizes == [2, 1, 1]


def test_max_rules_refuses_and_never_truncates():
    X, y = [["a", "c"], ["b", "d"]], [0, 1]
    assert len(ClassAssociationRules(max_rules=6).fit(X, y).rules_) == 6
    with pytest.raises(rp.LimitError, match="max_rules=5 rules. Raise min_support"):
        ClassAssociationRules(max_rules=5).fit(X, y)


def test_a_search_that_explodes_without_finding_rules_is_refused():
    X = np.random.default_rng(0).choice(["a", "b"], (60, 300))
    with pytest.raises(rp.LimitError, match="candidate bodies of length 3.*max_length=2"):
        ClassAssociationRules(1, 1.0).fit(np.vstack([X, X]), [0] * 60 + [1] * 60)
