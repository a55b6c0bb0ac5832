import json
import random
import re
import shutil
from itertools import count, product

import pandas as pd
import pytest

from ruleprune import InputError, RulePruneError, RulePruneWarning, read_rules, write_rules
from tests.adapters import checks

FIELDS = """<DataField name="a" optype="continuous" dataType="double">{interval}</DataField>
<DataField name="b" optype="continuous" dataType="{single}"/>
<DataField name="c" optype="categorical" dataType="string">{values}</DataField>
<DataField name="y" optype="categorical" dataType="string">
<Value value="p"/><Value value="q"/><Value value="r"/></DataField>"""
SCHEMA = """<MiningSchema><MiningField name="a"/><MiningField name="b"{}/><MiningField name="c"/>
<MiningField name="y" usageType="target"/></MiningSchema>"""
PLAIN = SCHEMA.format("")
CELLS = list(product([None, 0, 1, 1.5, 2, 9], [None, 0, 1, 2, 3], [None, "u", "v", "w", "other"]))
ROWS = pd.DataFrame(CELLS, columns=list("abc"))


def document(model, limited=False, single="double"):
    fields = FIELDS.format(
        interval='<Interval closure="closedOpen" leftMargin="0" rightMargin="9"/>' * limited,
        values='<Value value="u"/><Value value="v"/><Value value="w"/>' * limited,
        single=single,
    )
    return (
        '<PMML xmlns="http://www.dmg.org/PMML-4_4" version="4.4"><Header/>\n'
        f"<DataDictionary>{fields}</DataDictionary>\n{model}</PMML>"
    )


def predicate(rng, names=None):
    """On the given fields, each the surrogate of the one before, or else any."""
    joint = "surrogate" if names else rng.choice(["and", "or", "surrogate"])
    parts = [comparison(rng, name) for name in names or rng.choices("abc", k=rng.choice([1, 1, 2]))]
    joined = f'<CompoundPredicate booleanOperator="{joint}">{"".join(parts)}</CompoundPredicate>'
    return joined if len(parts) > 1 else parts[0]


def comparison(rng, name):
    if name == "c":
        operator, value = rng.choice(["equal", "notEqual"]), rng.choice("uvw")
    else:
        operator, value = rng.choice(["lessThan", "lessOrEqual", "greaterThan"]), rng.choice("12")
    return f'<SimplePredicate field="{name}" operator="{operator}" value="{value}"/>'


def node(rng, ids, depth, test="<True/>", complete=False, alike=False):
    names = rng.sample("abc", rng.choice([1, 2])) if alike else None
    counts = dict(zip("pqr", rng.sample(range(1, 999), 3), strict=True))
    own, children, default = next(ids), "", ""
    for at in range(n_children := rng.choice([2, 3]) if depth else 0):
        below = "<True/>" if complete and at == n_children - 1 else predicate(rng, names)
        first, text = node(rng, ids, depth - 1, below, complete, alike)
        children += text
        default = f' defaultChild="{first}"' if not default or rng.random() < 0.5 else default
    shares = "".join(
        f'<ScoreDistribution value="{k}" recordCount="{n}"/>' for k, n in counts.items()
    )
    head = f'id="{own}" score="{max(counts, key=counts.get)}" recordCount="{sum(counts.values())}"'
    return own, f"<Node {head}{default}>{test}{shares}\n{children}</Node>"


def tree(seed, settings="", schema=PLAIN, complete=False, alike=False):
    _, root = node(random.Random(seed), count(), 2, complete=complete, alike=alike)
    return f'<TreeModel functionName="classification" {settings}>{schema}{root}</TreeModel>'


def ensemble(method):
    segments = "".join(
        f'<Segment weight="{1.1**seed}"><True/>{tree(seed, complete=True)}</Segment>'
        for seed in range(5)
    )
    return (
        f'<MiningModel functionName="classification">{PLAIN}'
        f'<Segmentation multipleModelMethod="{method}">{segments}</Segmentation></MiningModel>'
    )


def rule_set(criterion, weight):
    return f"""<RuleSetModel functionName="classification">{PLAIN}
<RuleSet defaultScore="q" defaultConfidence="0.5"><RuleSelectionMethod criterion="{criterion}"/>
<SimpleRule score="r" weight="{weight}">
<SimplePredicate field="b" operator="greaterThan" value="1"/></SimpleRule>
<SimpleRule score="p" weight="0.5">
<SimplePredicate field="b" operator="greaterThan" value="2"/></SimpleRule>
</RuleSet></RuleSetModel>"""


@pytest.fixture
def read(tmp_path):
    def read(text, **options):
        (tmp_path / "model.pmml").write_text(text)
        return read_rules(tmp_path / "model.pmml", **options)

    return read


def by_engine(text, cells=CELLS):
    if not shutil.which("java"):
        pytest.skip("pypmml needs Java")
    model = pytest.importorskip("pypmml").Model.fromString(text)
    table = json.loads(model.predict(json.dumps({"columns": list("abc"), "data": cells})))
    return [row[table["columns"].index("predicted_y")] for row in table["data"]]


def labels(rules, rows=ROWS):
    return [None if pd.isna(label) else label for label in rules.predict(rows)]


@pytest.mark.parametrize("missing", ["none", "lastPrediction", "nullPrediction", "defaultChild"])
@pytest.mark.parametrize("no_child", ["returnNullPrediction", "returnLastPrediction"])
def test_trees_predict_as_an_engine(read, missing, no_child):
    settings = f'missingValueStrategy="{missing}" noTrueChildStrategy="{no_child}"'
    for seed in range(4):
        schema = SCHEMA.format(' missingValueReplacement="2"' * (seed == 3))
        # pypmml looks past an unknown child for a true one, where the standard stops.
        model = tree(seed, settings, schema, alike=missing != "none")
        rules = read(text := document(model, limited=seed == 2))
        if (missing, no_child) == ("nullPrediction", "returnLastPrediction"):
            # On a missing value, pypmml then gives the last prediction, and the standard none.
            complete = [row for row in CELLS if None not in row]
            assert labels(rules, ROWS.dropna()) == by_engine(text, complete)
        else:
            assert labels(rules) == by_engine(text)
        assert rules.covers(ROWS).sum(axis=1).max() == 1


@pytest.mark.parametrize("method", ["weightedMajorityVote", "average", "weightedAverage"])
def test_ensembles_predict_as_an_engine(read, method):
    assert labels(read(text := document(ensemble(method)))) == by_engine(text)


def test_a_majority_counts_each_tree_once(read):
    votes = pd.DataFrame([labels(read(document(tree(at, complete=True)))) for at in range(5)])
    assert labels(read(document(ensemble("majorityVote")))) == votes.mode().iloc[0].tolist()


@pytest.mark.parametrize("criterion", ["firstHit", "weightedSum", "weightedMax"])
@pytest.mark.parametrize("limited", [False, True])
def test_invalid_values_and_a_weight_of_zero(read, criterion, limited):
    text = document(rule_set(criterion, 0), limited)
    assert labels(read(text, data=ROWS)) == by_engine(text)
    # Without a table, only the fields that the rules test are held to their valid values.
    text = text.replace('"b" operator="greaterThan" value="2"', '"c" operator="notEqual" value="u"')
    text = text.replace('"b" operator', '"a" operator')
    assert labels(read(text)) == by_engine(text)


def test_a_table_of_valid_values_keeps_the_rules_short(read):
    valid = ROWS[(ROWS["a"] != 9) & (ROWS["c"] != "other")]
    rules = read(document(rule_set("firstHit", 1), limited=True), data=valid)
    assert ([len(rule.conditions) for rule in rules], rules.default) == ([1, 1], "q")


def test_a_float_field_is_rounded_before_it_is_compared(read):
    test = '<SimplePredicate field="b" operator="lessOrEqual" value="0.1"/>'
    nodes = f'<Node><True/><Node score="p">{test}</Node><Node score="q"><True/></Node></Node>'
    model = f'<TreeModel functionName="classification">{PLAIN}{nodes}</TreeModel>'
    rows = pd.DataFrame({"b": [0.1, 0.100000003, 0.10000001]})
    assert labels(read(document(model, single="float")), rows) == ["p", "p", "q"]
    assert labels(read(document(model)), rows) == ["p", "q", "q"]


@pytest.mark.parametrize(
    ("missing", "label"),
    [("none", "q"), ("lastPrediction", "r"), ("nullPrediction", None), ("defaultChild", "p")],
)
def test_the_first_unknown_child_starts_the_strategy(read, missing, label):
    model = f"""<TreeModel functionName="classification" missingValueStrategy="{missing}">{PLAIN}
<Node score="r" defaultChild="1"><True/>
<Node id="1" score="p"><SimplePredicate field="a" operator="lessThan" value="1"/></Node>
<Node id="2" score="q"><True/></Node></Node></TreeModel>"""
    rows = pd.DataFrame({"a": [0, 2, None]})
    assert labels(read(document(model)), rows) == ["p", "q", label]


def test_blended_leaves_are_named(read):
    with pytest.warns(RulePruneWarning, match="weightedConfidence"):
        rules = read(document(tree(0, 'missingValueStrategy="weightedConfidence"')))
    assert labels(rules) == labels(read(document(tree(0, 'missingValueStrategy="nullPrediction"'))))


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (ensemble("modelChain"), "'modelChain'.*from_model"),
        (tree(0).replace("classification", "clustering"), "functionName"),
        (tree(0).replace("<True/>", "<True/><Regression/>"), "<Regression>"),
        ("<NeuralNetwork/>", "'NeuralNetwork'"),
    ],
    ids=range(4),
)
def test_refusals(read, model, message):
    with pytest.raises(InputError, match=message):
        read(document(model))


def test_damage(tmp_path):
    (path := tmp_path / "model.pmml").write_text(document(tree(1, complete=True), limited=True))
    checks.assert_survives_damage(path, 60)


def in_engine(path):
    pypmml = pytest.importorskip("pypmml")
    if not shutil.which("java"):
        pytest.skip("pypmml needs Java")
    table = json.dumps({"columns": list("abc"), "data": CELLS})
    return [row[0] for row in json.loads(pypmml.Model.fromFile(str(path)).predict(table))["data"]]


@pytest.mark.parametrize(
    "treatment",
    [
        '"asMissing"',
        '"asMissing" missingValueReplacement="v"',
        '"asValue" invalidValueReplacement="u"',
    ],
)
@pytest.mark.parametrize("seed", range(3))
def test_invalid_values_are_recoded_as_in_an_engine(treatment, seed, tmp_path):
    schema = PLAIN.replace('"c"/>', f'"c" invalidValueTreatment={treatment}/>')
    schema = schema.replace('"a"/>', '"a" invalidValueTreatment="asMissing"/>')
    text = document(tree(seed, schema=schema, complete=True), limited=True)
    (path := tmp_path / "tree.pmml").write_text(text)
    expected = in_engine(path)
    path.write_text(text.replace('value="2"', 'value="   2"'))
    assert read_rules(path).predict(ROWS).tolist() == expected


def test_return_invalid_holds_for_rows_that_come_later(tmp_path):
    schema = PLAIN.replace('"c"/>', '"c" invalidValueTreatment="returnInvalid"/>')
    (path := tmp_path / "tree.pmml").write_text(
        document(tree(0, schema=schema, complete=True), True)
    )
    rules = read_rules(path, data=ROWS.query("c != 'other' and a != 9"))
    later = ROWS.query("a != 9")
    assert (pd.notna(rules.predict(later)) == (later["c"] != "other")).all()


@pytest.mark.parametrize("seed", range(3))
def test_a_scorecard_adds_the_first_attribute_of_each_characteristic(seed, tmp_path):
    rng, parts = random.Random(seed), ""
    for name in "xyz":
        tests = [predicate(rng), predicate(rng), "<True/>"]
        bins = "".join(
            f'<Attribute partialScore="{rng.randint(-9, 40)}">{t}</Attribute>' for t in tests
        )
        parts += f'<Characteristic name="{name}">{bins}</Characteristic>'
    model = (
        f'<Scorecard functionName="regression" initialScore="100" useReasonCodes="false">{PLAIN}'
        f"<Characteristics>{parts}</Characteristics></Scorecard>"
    )
    text = re.sub(
        r'(?s)(name="y") optype="cat.*?</DataField>',
        r'\1 optype="continuous" dataType="double"/>',
        document(model),
    )
    # In a scorecard, pypmml takes a surrogate that is true for false.
    (path := tmp_path / "card.pmml").write_text(text.replace("surrogate", "or"))
    totals = in_engine(path)
    assert read_rules(path).predict(ROWS).tolist() == totals
    flagged = read_rules(path, cutoff=150).predict(ROWS)
    assert flagged.tolist() == [int(total >= 150) for total in totals]


BOUNDED = """<PMML version="4.4"><DataDictionary>
<DataField name="age" optype="continuous" dataType="double">
  <Interval closure="closedClosed" leftMargin="0" rightMargin="120"/></DataField>
<DataField name="job" optype="categorical" dataType="string">
  <Value value="clerk"/><Value value="cook"/></DataField>
<DataField name="y" optype="continuous" dataType="double"/></DataDictionary>{}</PMML>"""
USED = """<MiningSchema><MiningField name="age"/><MiningField name="job"/>
<MiningField name="y" usageType="target"/></MiningSchema>"""
YOUNG, OLD, CLERK = (
    '<SimplePredicate field="age" operator="lessThan" value="30"/>',
    '<SimplePredicate field="age" operator="greaterOrEqual" value="40"/>',
    '<SimplePredicate field="job" operator="equal" value="clerk"/>',
)
VALID = pd.DataFrame({"age": [20, 50], "job": ["clerk", "cook"]})


def card(*characteristics):
    parts = "".join(
        "<Characteristic>"
        + "".join(f'<Attribute partialScore="{n}">{t}</Attribute>' for n, t in enumerate(tests, 1))
        + "</Characteristic>"
        for tests in characteristics
    )
    return BOUNDED.format(
        f'<Scorecard functionName="regression">{USED}<Characteristics>{parts}</Characteristics>'
        "</Scorecard>"
    )


@pytest.mark.parametrize("suffix", ["", ".json", ".txt", ".csv"])
def test_a_scorecard_refuses_rows_that_it_cannot_score(suffix, tmp_path):
    (path := tmp_path / "card.pmml").write_text(card([YOUNG, OLD], [CLERK, "<True/>"]))
    rules = read_rules(path)
    if suffix:
        write_rules(rules, tmp_path / f"card{suffix}")
        rules = read_rules(tmp_path / f"card{suffix}")
    assert rules.predict(VALID).tolist() == [2, 4]
    assert rules.predict(VALID.assign(job=None)).tolist() == [3, 4]
    for name, cell in ("age", 30), ("age", None), ("age", 121), ("job", "pilot"):
        with pytest.raises(RulePruneError, match=f"where '{name}' is {cell or 'missing'}"):
            rules.predict(VALID.assign(**{name: cell}))


def test_a_characteristic_of_several_fields_must_score_every_row(tmp_path):
    (path := tmp_path / "card.pmml").write_text(card([YOUNG, CLERK]))
    with pytest.raises(InputError, match="<True/>"):
        read_rules(path)


def test_a_value_that_is_invalid_by_default_never_gets_a_result(tmp_path):
    nodes = f'<Node><True/><Node score="1">{CLERK}</Node><Node score="2"><True/></Node></Node>'
    model = f'<TreeModel functionName="regression">{USED}{nodes}</TreeModel>'
    (path := tmp_path / "tree.pmml").write_text(BOUNDED.format(model))
    later = VALID.assign(job=["clerk", "pilot"])
    assert pd.isna(read_rules(path, data=later).predict(later)).tolist() == [False, True]
    with pytest.raises(RulePruneError, match="where 'job' is pilot"):
        read_rules(path, data=VALID).predict(later)
