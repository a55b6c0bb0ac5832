import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from openpyxl import Workbook

from ruleprune import (
    Condition,
    InputError,
    RulePruneWarning,
    condition_importance,
    read_rules,
    verify,
)
from tests.readers.samples import texts

RULE = "IF age > 30 AND colour in {blue, red} THEN class = yes"
X = pd.DataFrame({"age": [20, 40], "colour": ["red", "green"], "petal width": [1.0, 2.0]})


@pytest.mark.parametrize(
    "line",
    [
        "IF age > 30 AND colour in {red, blue} THEN yes",
        "if age>30 and colour IN (red,blue) then class=yes.",
        "age > 30 & colour in ['red', 'blue'] => yes",
        "(age > 30) && (colour == red || colour == blue) -> class == yes;",
        "30 < age ∧ colour ∈ {red; blue} → yes",
        "Rule 7: If `age` > 3e1, “colour” = {red, blue}, then class is yes  // why",
        "- WHEN NOT age ≤ 30 AND (colour is red OR colour is blue) THEN 'yes' # why",
        "R1: IF\tage\u00a0>\u00a030.0\n  AND colour in {red, blue}\n  THEN yes",
        "1) IF age > 30 AND\ncolour in {red, blue} THEN\nyes",
        "My rules\n\n# a comment\nIF age > 10 AND age > 30 AND colour in {red, blue} THEN: yes",
    ],
)
def test_spellings_of_one_rule(line, read):
    assert texts(read(line)) == [RULE]


@pytest.mark.parametrize(
    ("typed", "printed"),
    [
        ("10 < x <= 20", "10 < x <= 20"),
        ("20 >= x > −10", "-10 < x <= 20"),
        ("x in (10, 20]", "10 < x <= 20"),
        ("x between 1 and 5 and y <> 2", "1 <= x <= 5 AND y != 2"),
        ("x not between 1 and 5", "(x < 1 OR x > 5)"),
        ("x => 3 and y =< 4", "x >= 3 AND y <= 4"),
        ("petal width (cm) ≥ 0.5", '"petal width (cm)" >= 0.5'),
        ("time in hospital > 3", '"time in hospital" > 3'),
        ("born in town in {a}", '"born in town" = a'),
        ('"x and y" = "a, #b THEN"', '"x and y" = "a, #b THEN"'),
        ("purpose = new car and who = O'Neil", 'purpose = "new car" AND who = "O\'Neil"'),
        ("x is missing and y is not null", "x is missing AND y is present"),
        ("c not in {a, b} and code = 01", 'c not in {a, b} AND code = "01"'),
        ("in-patient = not-known", "in-patient = not-known"),
        ("TRUE", "TRUE"),
    ],
)
def test_conditions(typed, printed, read):
    assert texts(read(f"IF {typed} THEN yes")) == [f"IF {printed} THEN class = yes"]


@pytest.mark.parametrize(
    ("ending", "classes"),
    [
        (">50K", {">50K"}),
        ("pay = <=50K", {"<=50K"}),
        ("very good", {"very good"}),
        ("in bed", {"in bed"}),
        ("2", {2}),
        ('"2"', {"2"}),
        ("TRUE", {"TRUE"}),
        ("a OR b", {"a", "b"}),
        ("risk in {a, b}", {"a", "b"}),
    ],
)
def test_conclusions(ending, classes, read):
    assert read(f"IF x > 1 THEN {ending}")[0].conclusion == classes


@pytest.mark.parametrize(
    "text",
    [
        "IF x > 1 THEN a\nIF x > 0 THEN b\nELSE c",
        "IF x > 1 THEN a\nELSE IF x > 0 THEN b ELSE c",
        "x > 1 => a\nx > 0 => b\ndefault: c",
        "x > 1 -> a\nx > 0 -> b\nelse -> class = c",
    ],
)
def test_the_final_else(text, read):
    rules = read(text)
    assert rules.predict(pd.DataFrame({"x": [2, 1, 0]})).tolist() == ["a", "b", "c"]
    assert len(rules) == 2


def test_settings_and_remarks(read):
    rules = read(
        "policy: vote\nclasses: low, mid, high\n"
        "IF x > 1 THEN risk >= mid [weight 2.5; 3 of 4 right]\nIF x < 0 THEN low [id 9]"
    )
    assert (rules.policy, rules.weights.tolist(), rules.ids.tolist()) == ("vote", [2.5, 1], [10, 9])
    assert (rules[0].conclusion, rules[0].support, rules[0].covered) == ({"mid", "high"}, 3, 4)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("IF age > 30 yes", "no THEN"),
        ("age > 30 so yes", "no THEN"),
        ("IF age > 1,5 THEN yes", "decimal point"),
        ("IF age = 1,5 THEN yes", "with a point"),
        ("IF age > 30% THEN yes", "plain number"),
        ("IF age > 30 colour = red THEN yes", "is none"),
        ("IF colour = red age > 30 THEN yes", "join conditions by AND"),
        ("IF colour = red or blue THEN yes", "'blue' is no condition"),
        ("IF age is greater than 30 THEN yes", "in words"),
        ("IF age in [1, 5] THEN yes", "interval or two values"),
        ("IF (age > 30 THEN yes", "do not pair up"),
        ('IF colour = "red THEN yes', "Quote it"),
        ("IF age > 30 THEN", "absent"),
        ("IF age !in {1} THEN yes", "no condition"),
        ("IF age > 30 THEN yes [no +1, yes -1]", "scores favour 'no'"),
        ("IF THEN yes", "no condition"),
        ("IF age > 30 THEN yes (0.9)", "remarks after #"),
        ("IF age > 30 THEN yes [sure]", "remark 'sure'"),
        ("IF age > 30 THEN yes [5 of 4 right]", "more rows are right"),
        ("IF age > 30 THEN other = yes", "class column is 'class'"),
        ("IF age > 30 THEN class >= yes", "classes="),
        ("... and 12 more", "only the first rules"),
    ],
)
def test_a_slip_is_refused_by_line(line, message, read):
    with pytest.raises(InputError, match=message) as caught:
        read(f"IF x > 1 THEN class = no\n{line}")
    assert caught.value.line == 2


def test_nothing_follows_the_else(read):
    with pytest.raises(InputError, match="line 3: this line follows the final ELSE"):
        read("IF x > 1 THEN a\nELSE b\nIF x > 2 THEN c")


@pytest.mark.parametrize("text", ["", "# only a comment", "a,b\n1,2", "Just some words"])
def test_a_file_without_rules_is_refused(text, read):
    with pytest.raises(InputError, match="no rules"):
        read(text)


def test_the_table_gives_the_schema(read):
    rules = read("IF petalwidth = 1 AND colour = red THEN 1", data=(X, [1.0, 0.0]))
    assert rules.schema.names == ("age", "colour", "petal width")
    assert (rules.schema["petal width"].kind, rules.classes) == ("numeric", (0.0, 1.0))
    assert rules.predict(X.to_numpy()).tolist() == [1.0, None]


def test_an_ordered_column_can_be_compared(read):
    sizes = pd.Categorical(["small", "large"], ["small", "medium", "large"], ordered=True)
    X = pd.DataFrame({"size": sizes, "doors": ["2", "10"]})
    assert read("size > small & doors > 4 => a", data=X).predict(X).tolist() == [None, "a"]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("IF Age > 1 THEN yes", "no column 'Age'. Did you mean 'age'"),
        ("IF colour = gren THEN yes", "no value 'gren'. Did you mean 'green'"),
        ("IF colour = Red THEN yes", "Did you mean 'red'"),
        ("IF colour > red THEN yes", "without an order"),
        ("IF age = old THEN yes", "'old' is none"),
        ("IF age > 1 THEN Yes", "Did you mean 'yes'"),
    ],
)
def test_a_mismatch_with_the_table_names_the_nearest(line, message, read):
    with pytest.raises(InputError, match=message):
        read(line, data=(X, ["no", "yes"]))


def test_a_value_that_the_table_lacks_is_kept_with_a_warning(read):
    with pytest.warns(RulePruneWarning, match="'purple'"):
        rules = read("IF colour = purple THEN yes", data=X)
    assert rules.predict(X.assign(colour="purple")).tolist() == ["yes", "yes"]


@pytest.mark.parametrize(
    "text",
    [
        f'rule\n"{RULE}"\nELSE no',
        f"Rules\n{RULE}\nELSE no",
        f'"{RULE}"\n"ELSE no"',
        f"Our rules;;\n;;\nNr;Regel;Author\n1;{RULE};A, B\n;;\n2;ELSE no;",
        f"1\t{RULE}\n2\tELSE no",
        f'sep=,\nnote,Rule,\nif in doubt,"{RULE}",\n,ELSE no,',
        'IF,THEN\n"age > 30 & colour in {red, blue}",yes\nELSE,no',
    ],
)
def test_rules_in_a_column(text, read):
    rules = read(text, name="rules.csv")
    assert (texts(rules), rules.default) == ([RULE], "no")


def test_commas_in_plain_lines_do_not_make_a_table(read):
    with pytest.warns(RulePruneWarning, match="'Loans, second try' is taken as a title"):
        rules = read("Loans, second try\nage > 30, colour in {red, blue} -> yes", name="rules.csv")
    assert texts(rules) == [RULE]


def test_a_row_without_its_rule_is_refused(read):
    with pytest.raises(InputError, match="line 3: the row has no rule"):
        read("id,rule\n1,x > 1 => a\n2,\n")
    with pytest.raises(InputError, match="line 2: 'ask first' is no rule"):
        read("id,rule\n1,ask first\n2,x > 1 => a\n")


@pytest.mark.filterwarnings("ignore:.*name no policy")
def test_a_decimal_comma_in_a_weight(read):
    assert read("rule;weight\nx > 1 => a;0,5").weights.tolist() == [0.5]
    with pytest.raises(InputError, match="'1,500' is not a number"):
        read("rule;weight\nx > 1 => a;1,500")


@pytest.mark.filterwarnings("ignore:.*name no policy")
def test_a_workbook(tmp_path):
    book = Workbook()
    for row in (["Our rules"], [], [None, "Rule", "Weight"], [None, RULE, 0.5], [None, "ELSE no"]):
        book.active.append(row)
    book.save(tmp_path / "rules.xlsx")
    rules = read_rules(tmp_path / "rules.xlsx")
    assert (texts(rules), rules.default, rules.weights.tolist()) == ([RULE], "no", [0.5])


names = st.sampled_from(["x", "x-1", "not-x", "in", "is", "between", "else", "true", "é_2"])
values = st.sampled_from(["1", "-2.5", "1e-07", "01", "1e5", "inf", "red", "in", "not", "2b"])
plain_tests = st.builds("{} {} {}".format, names, st.sampled_from(["<", ">=", "=", "!="]), values)


@pytest.mark.filterwarnings("ignore:.*can never fire")
@given(parts=st.lists(plain_tests | plain_tests.map("0 < {}".format), min_size=1, max_size=3))
def test_the_plainest_spelling_reads_as_any_other(read, parts):
    def outcome(line):
        try:
            return texts(read(line))
        except InputError as error:
            return error.problem

    assert outcome(f"IF {' AND '.join(parts)} THEN a") == outcome(f"IF {' && '.join(parts)} Then a")


@pytest.mark.parametrize(
    "heading", ["if,and,then", "Conditions,Condition 2,Class", "condition 1,condition 2,class"]
)
def test_columns_of_conditions_are_joined(heading, read):
    rows = "IF income < 3 or income > 9,age > 30,high\n,age < 5,low\nelse,,low"
    typed = "IF (income < 3 or income > 9) AND age > 30 THEN high\nIF age < 5 THEN low\nELSE low"
    assert repr(read(f"{heading}\n{rows}")) == repr(read(typed))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("if,also,then\nx < 3,age > 30,high", "line 2: 'age > 30' in column 2 would not be read"),
        ("if,link,condition 2,then\nx < 3,OR,y > 1,high", "'OR' in column 2"),
        ("if,then\nx < 3,high\nx > 5,", "line 3: the cell of the class is empty"),
        ("IF x > 1 THEN a\nx > 2", "is no rule.*--rules-format"),
    ],
)
def test_slips_are_named(content, message, read):
    with pytest.raises(InputError, match=message):
        read(content)


def test_a_note_may_hold_a_condition(read):
    assert texts(read("if,then,note\nx < 3,a,was x < 4")) == ["IF x < 3 THEN class = a"]


@pytest.mark.parametrize("content", ["{}x > 1 => a [weight 2]", "if,then,weight\n{}x > 1,a,2"])
def test_weights_ask_for_a_policy(content, read):
    with pytest.warns(RulePruneWarning, match="policy: vote"):
        assert read(content.format("")).policy == "first"
    for policy in ("vote", "first"):
        assert read(content.format(f"policy: {policy}\n")).policy == policy


def test_a_rule_that_cannot_fire_is_reported(read):
    with pytest.warns(RulePruneWarning, match="line 2 can never fire"):
        assert len(read("IF age > 1 THEN a\nIF age > 60 AND age < 20 THEN b")) == 2


@pytest.mark.parametrize(
    ("threshold", "seconds", "dtype"),
    [
        ("1970-01-02", 86_400, "date"),
        ("1970-01-01T00:01:00.25", 60.25, "datetime"),
        ("P3DT4H", 273_600, "duration"),
        ("-PT1M0.5S", -60.5, "duration"),
    ],
)
def test_dates_and_durations(threshold, seconds, dtype, read):
    rules = read(f"IF t > {threshold} THEN a")
    assert (rules[0].conditions, rules.schema["t"].dtype) == (
        (Condition("t", ">", seconds),),
        dtype,
    )


def test_a_rule_without_scores_votes_as_in_python(read):
    rules = read("policy: vote\nx > 1 => a [scores a +0.5]\nx > 2 => b")
    assert rules[1].scores == {"a": 0, "b": 1}


def test_labels_in_another_order_bring_a_warning(read):
    y = pd.Series(["no", "yes"])[::-1]
    with pytest.warns(RulePruneWarning, match="order"):
        rules = read("age > 30 => yes", data=(X, y))
    with pytest.warns(RulePruneWarning, match="order"):
        verify(rules, X, y)


@pytest.mark.filterwarnings("ignore:.*can never fire")
def test_thresholds_on_one_attribute_join_as_conditions_do(read):
    tests = [(sign, value) for sign in ("<", "<=", ">", ">=") for value in (1, 2.5, -0.0)]
    pairs = [(first, second) for first in tests for second in tests]
    lines = ["IF x {} {} AND x {} {} THEN yes".format(*first, *second) for first, second in pairs]
    expected = [(Condition("x", *first) & Condition("x", *second),) for first, second in pairs]
    assert [rule.conditions for rule in read("\n".join(lines))] == expected


def test_a_condition_is_one_however_it_is_typed(read):
    bodies = ["1.0 < x <= 2.5", "x > 1 AND x <= 2.5", "NOT (x <= 1 OR x > 2.5)", "x in (1, 2.5]"]
    rules = read("\n".join(f"IF {body} THEN yes" for body in bodies))
    importance = condition_importance(rules, pd.DataFrame({"x": [2.0]}), ["yes"])
    assert importance[["condition", "rules"]].to_numpy().tolist() == [["1 < x <= 2.5", 4]]
