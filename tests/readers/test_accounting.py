"""Whatever is added to a format's sample is refused, and never passed over."""

import json
import re
from xml.etree import ElementTree

import pytest

from ruleprune import InputError
from tests.readers.samples import FILES, read_sample

CLAUSE = "unless zork > 5"
SAMPLES = [
    path
    for path in sorted(FILES.iterdir())
    if path.name not in ("loans.csv", "metadata.json") and not path.name.startswith("version-")
]
XML = [path for path in SAMPLES if path.suffix in (".xml", ".pmml", ".dmn")]
JSON = [path for path in SAMPLES if path.suffix == ".json"]
SHEETS = [path for path in SAMPLES if path.suffix == ".csv"]
PRINTED = [path for path in SAMPLES if path not in XML + JSON + SHEETS]
# The parts of a file that only describe it.
DESCRIPTIVE = re.compile(
    r"Header|Application|Extension|evaluations?|ruleSemantics|ruleType|definitions|decision$|variable"
    r"|informationRequirement|requiredInput|inputData|PMML"
)


def passed_over(path, texts, tmp_path, **options):
    """Return the labels of the texts that are read without a fault."""
    (copy := tmp_path / path.name).write_text(path.read_text())
    read_sample(copy, **options)
    found = []
    for label, text in texts:
        copy.write_text(text)
        try:
            read_sample(copy, **options)
        except InputError:
            continue
        found.append(label)
    return found


@pytest.mark.parametrize("path", PRINTED, ids=lambda path: path.name)
def test_a_further_clause(path, tmp_path):
    lines = path.read_text().split("end of trees")[0].splitlines()
    rest = path.read_text().splitlines()[len(lines) :]

    def texts():
        for at, line in enumerate(lines):
            for added in [f"{line} {CLAUSE}"], [line, CLAUSE]:
                is_comment = re.search(r"#|//|^!|-- [A-Z]|^>|^RULE_SET", added[-1])
                if not is_comment:
                    yield added, "\n".join([*lines[:at], *added, *lines[at + 1 :], *rest, ""])

    assert not passed_over(path, texts(), tmp_path)


@pytest.mark.parametrize("path", SHEETS, ids=lambda path: path.name)
@pytest.mark.parametrize("cell", ["5", "web"])
def test_a_further_column(path, cell, tmp_path, loans):
    heading, *rows = path.read_text().splitlines()
    text = "\n".join([f"{heading},zork", *(f"{row},{cell}" for row in rows), ""])
    # In a decision table it is a further input or output, which only the table can rule out.
    data = loans if "grid" in path.name else None
    assert not passed_over(path, [("zork", text)], tmp_path, data=data)


@pytest.mark.parametrize("path", XML, ids=lambda path: path.name)
def test_a_further_element_or_attribute(path, tmp_path):
    root = ElementTree.parse(path).getroot()

    def texts():
        for element in list(root.iter()):
            if DESCRIPTIVE.match(tag := element.tag.rpartition("}")[2]):
                continue
            element.set("zork", "5")
            yield f"{tag} zork=", ElementTree.tostring(root, "unicode")
            del element.attrib["zork"]
            child = ElementTree.SubElement(element, "zork")
            yield f"{tag} <zork>", ElementTree.tostring(root, "unicode")
            element.remove(child)

    assert not passed_over(path, texts(), tmp_path)


@pytest.mark.parametrize("path", JSON, ids=lambda path: path.name)
def test_a_further_field(path, tmp_path):
    root = json.loads(path.read_text())
    marks = {"nodeid", "left_children", "objective", "premise", "subconditions", "attributes"}

    def objects(node):
        children = node.values() if isinstance(node, dict) else node
        yield from [node] if isinstance(node, dict) and marks & node.keys() else []
        for child in children:
            yield from objects(child) if isinstance(child, dict | list) else ()

    def texts():
        for each in list(objects(root)):
            each["zork"] = 5
            yield list(each), json.dumps(root)
            del each["zork"]

    assert not passed_over(path, texts(), tmp_path)
