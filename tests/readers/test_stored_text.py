"""Text and CSV read back whole."""

import csv
import datetime
import io
import json
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ruleprune import Attribute, Condition, InputError, Rule, RuleSet, Schema, read_rules
from ruleprune.core.ruleset import packed, replaced
from ruleprune.io.rules.typed.writers import dump_csv, dump_text
from ruleprune.io.stored import dump_rules
from tests.readers.samples import FILES, texts
from tests.strategies import EVERY_ROW, rule_sets, tables

writers = pytest.mark.parametrize("dump", [dump_text, dump_csv])
AWKWARD = [
    *("=1+1", "-a", "@b", "a,b", 'say "x"', "it's", "two\nlines", "cr\rlf", " pad ", "", "a\\"),
    *("x and y", "a<=b", "THEN", "between", "else", "missing", "abstain", "none", "weight", "id"),
    *("scores", "{a}", "[1, 2]", "# c", "01", "1", "é", "a; b", "=>", "when", "IF a THEN b"),
    *("[RULES]", "<PMML>", "default", "otherwise", "elif", "nan", "r1", "\u2028", "\0", "..."),
]
words = st.sampled_from(AWKWARD) | st.text(max_size=4)


def everything(rules):
    stored = json.loads(dump_rules(rules))
    del stored["rules"]["conditions"], stored["rules"]["conclusion"]
    return texts(rules), [stored[part] for part in ("schema", "policy", "training", "rules")]


@writers
@given(rules=rule_sets(), table=tables())
def test_any_set_reads_back(dump, read, rules, table):
    for whole in (rules, rules.with_stats(*table)[::-1]):
        if len(whole):
            assert everything(read(dump(whole))) == everything(whole)
        assert read(dump(whole)).predict(EVERY_ROW).tolist() == whole.predict(EVERY_ROW).tolist()


def awkward_set(name, values, labels):
    schema = Schema([Attribute(name, "nominal", values), Attribute(f"{name}2")], labels, name)
    rules = [
        Rule([Condition(name, "=", values[0]), Condition(f"{name}2", ">", 0.1 + 0.2)], labels[0]),
        Rule([Condition(name, "not in", values)], labels, -2.5, dict.fromkeys(labels, -1e-300)),
    ]
    return RuleSet(rules, schema, "vote", labels[0])


@writers
def test_awkward_words_stay_text(dump, read):
    for word in AWKWARD:
        rules = awkward_set(word, [word, "other"], [word, "other"])
        assert everything(read(dump(rules))) == everything(rules), word


@writers
@given(name=words, values=st.lists(words, min_size=2, max_size=3, unique=True))
def test_any_words_stay_text(dump, read, name, values):
    rules = awkward_set(name, values, values)
    assert everything(read(dump(rules))) == everything(rules)


@writers
@pytest.mark.parametrize(
    "labels",
    [[False, True], [-1, 10**30], [0.5, 2.0], [1, "1"], [datetime.date(2024, 1, 31), "x"]],
    ids=str,
)
def test_labels_keep_their_type(dump, labels, read):
    rules = awkward_set("a", labels, labels)
    back = read(dump(rules))
    assert everything(back) == everything(rules)
    assert list(map(type, back.classes)) == list(map(type, labels))


@writers
def test_a_prior_infinite_weights_and_a_large_schema(dump, read):
    schema = Schema([Attribute("c", "nominal", [f"= v.{at}..." for at in range(9000)])], "ab")
    rules = RuleSet([Rule([], "a", np.inf), Rule([], "b", -np.inf)], schema, "best", "a")
    rules = replaced(rules, policy=replace(packed(rules).policy, prior=np.array([0.75, 0.25])))
    assert everything(read(dump(rules))) == everything(rules)


@pytest.mark.parametrize(("name", "dump"), [("txt", dump_text), ("csv", dump_csv)])
def test_the_files_of_version_1(name, dump, read):
    path = FILES / f"version-1.{name}"
    rules, text = read_rules(path), path.read_text()
    assert rules.ids.tolist() == [7, 3]
    assert rules[0].scores == {"high": 0, "low": 0.1 + 0.2}
    assert dump(rules) == text.replace("version: 1", "version: 2").replace('n"": 1', 'n"": 2')
    with pytest.raises(InputError, match="version 9.* Upgrade"):
        read(text.replace("version: 1", "version: 9").replace('version"": 1', 'version"": 9'))
    with pytest.raises(InputError, match="cut off"):
        read("".join(text.splitlines(True)[:-1]))


def test_no_cell_is_a_formula():
    for word in AWKWARD:
        text = dump_csv(awkward_set(word, [word, "z"], [word, "z"]))
        for cell in (cell for row in csv.reader(io.StringIO(text)) for cell in row):
            if cell.lstrip().startswith(("=", "+", "-", "@")):
                assert np.isfinite(float(cell))


@pytest.mark.filterwarnings("ignore:.*can never fire")
@given(rules=rule_sets(min_size=1), table=tables())
def test_a_printed_set_pastes_back(read, rules, table):
    rules = rules.with_stats(*table)
    X = EVERY_ROW.astype({"size": "category"})
    X["size"] = X["size"].cat.set_categories(rules.schema["size"].values, ordered=True)
    pasted = read(str(rules), data=X, classes=rules.classes)
    assert (pasted.policy, pasted.default) == (rules.policy, rules.default)
    assert pasted.support.tolist() == rules.support.tolist()
    assert (pasted.covers(X) != rules.covers(X)).nnz == 0
    if rules.policy != "first":
        assert pasted.predict(X).tolist() == rules.predict(X).tolist()


@pytest.mark.filterwarnings("ignore:.*name no policy")
def test_a_frame_of_rules_saved_by_pandas(read):
    rules = read_rules(FILES / "version-1.txt")
    with pytest.raises(InputError, match="save the set with write_rules"):  # The start is absent.
        read(rules.to_frame().to_csv())
    rules = rules.with_policy("first")
    back = read(rules.to_frame().to_csv())
    assert (texts(back), back.ids.tolist()) == (texts(rules), [7, 3])
