"""A scorecard as a PMML ``Scorecard``, with its risk and reason codes."""

from typing import Any
from xml.etree import ElementTree as xml

from ruleprune.core.ruleset import RuleSet
from ruleprune.io.exports import pmml
from ruleprune.io.programs import XML_DECLARATION

N_REASONS = 4


def dump(card: Any, bin_rules: RuleSet, description: str) -> str:
    """Return a document whose outputs are the ``score``, the ``risk``, and ``reason_1`` onwards.

    `bin_rules` has a rule for each of the card's bins. The PMML of that list has the fields and
    predicates, which move into the scorecard.
    """
    document = xml.fromstring(pmml.dump(bin_rules))
    namespace = document.tag[1:].partition("}")[0]
    for element in document.iter():
        element.tag = element.tag.partition("}")[2]
    document.set("xmlns", namespace)
    header, dictionary, listed = document
    header.set("description", description)
    score, risk = (_unused(name, bin_rules) for name in ("score", "risk"))

    model = _add(
        document,
        "Scorecard",
        functionName="regression",
        initialScore=card.start,
        useReasonCodes="true",
        reasonCodeAlgorithm="pointsAbove" if card.unit > 0 else "pointsBelow",
        baselineMethod="mean",
    )
    # The list predicts a class, and the scorecard a number.
    target = _unused("points", bin_rules)
    dictionary[-1].clear()
    dictionary[-1].attrib.update(name=target, optype="continuous", dataType="double")
    mining = _add(model, "MiningSchema")
    mining.extend(listed.findall("MiningSchema/MiningField")[:-1])
    _add(mining, "MiningField", name=target, usageType="target")

    outputs = _add(model, "Output")
    number = {"optype": "continuous", "dataType": "double"}
    _add(outputs, "OutputField", name=score, feature="predictedValue", **number)
    formula = _add(outputs, "OutputField", name=risk, feature="transformedValue", **number)
    odds = _apply("exp", _apply("-", -card.offset, _apply("*", card.unit, score)))
    formula.append(_apply("/", 1.0, _apply("+", 1.0, odds)))
    for rank in range(1, 1 + min(N_REASONS, card.bins["attribute"].nunique())):
        text = {"optype": "categorical", "dataType": "string"}
        name = _unused(f"reason_{rank}", bin_rules)
        _add(outputs, "OutputField", name=name, feature="reasonCode", rank=rank, **text)

    characteristics, rules = _add(model, "Characteristics"), listed.findall(".//SimpleRule")
    for name, bins in card.bins.groupby("attribute", sort=False):
        mean = bins["points"] @ bins["rows"] / bins["rows"].sum()
        own = _add(characteristics, "Characteristic", name=name, baselineScore=mean)
        for each in bins.itertuples():
            code = card.reason_texts[each.Index]
            attribute = _add(own, "Attribute", partialScore=each.points, reasonCode=code)
            attribute.append(rules[each.Index][0])
    if card.bins.empty:  # The schema wants at least one.
        own = _add(characteristics, "Characteristic", reasonCode="start", baselineScore=0)
        _add(_add(own, "Attribute", partialScore=0), "True")
    document.remove(listed)
    xml.indent(document)
    return f"{XML_DECLARATION}\n{xml.tostring(document, 'unicode')}\n"


def _unused(name: str, rules: RuleSet) -> str:
    while name in rules.schema:
        name += "_"
    return name


def _add(parent: xml.Element, tag: str, **attributes: Any) -> xml.Element:
    return xml.SubElement(parent, tag, {name: str(value) for name, value in attributes.items()})


def _apply(function: str, *arguments: xml.Element | str | float) -> xml.Element:
    """Return a function of expressions, fields and numbers."""
    element = xml.Element("Apply", function=function)
    for each in arguments:
        if isinstance(each, xml.Element):
            element.append(each)
        elif isinstance(each, str):
            _add(element, "FieldRef", field=each)
        else:
            _add(element, "Constant", dataType="double").text = repr(each)
    return element
