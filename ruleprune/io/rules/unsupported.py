"""Files that cannot be read as the rules that were asked for, each refused by name."""

import re
from pathlib import Path

from ruleprune.errors import InputError
from ruleprune.files import FilePath

_FROM_MODEL = "Load it yourself, if you trust it, and pass the model to ruleprune.from_model."
_FROM_R = "Load it in R, and save what print(model) or summary(model) shows as text."
_ORIGINAL = "Pass the original model to ruleprune.from_model, or export it as PMML."
_AS_TEXT = "Copy its rules into a text file."
_SURROGATE = "Fit a tree or a rule learner to its predictions, and read that."

# The kind, how its bytes begin, the suffixes of a file that has no such mark, and the way out.
_BINARY = (
    ("a pickle or joblib file", rb"\x80[\x02-\x05]", ".pkl .pickle .joblib .pkcls", _FROM_MODEL),
    ("an ONNX model", rb"\x08[\x03-\x0f]\x12", ".onnx", _ORIGINAL),
    ("a CatBoost model", rb"CBM1", ".cbm", _SURROGATE),
    ("an H2O model", rb"PK\x03\x04.*(?:model\.ini|trees/t\d)", ".mojo", _ORIGINAL),
    ("an R data file", rb"RD[XAB][23]\n|X\n\0\0\0", ".rdata .rda .rds", _FROM_R),
    (
        "a saved Java object, such as a Weka model",
        rb"\xac\xed\0\x05",
        "",
        "Load it in Weka, and save the classifier's output as text.",
    ),
    (
        "a binary XGBoost model",
        rb"binf|\{L\0\0\0",
        ".ubj",
        "Load it in XGBoost, and save it with save_model('model.json').",
    ),
    ("an HDF5 file, such as a neural network", rb"\x89HDF", "", _SURROGATE),
    ("a KNIME workflow", rb"(?!)", ".knwf .knar", "Copy the Rule Engine's rules into a text file."),
    ("a Word document", rb"(?!)", ".doc .docx .odt", _AS_TEXT),
    ("a PDF document", rb"%PDF-", "", _AS_TEXT),
    ("a picture", rb"\x89PNG|\xff\xd8\xff", "", "Print the model as text instead."),
    ("a Parquet table", rb"PAR1\x15", "", "Give it as the data, or save its rules as CSV."),
    ("a zip archive", rb"PK\x03\x04", "", "Unpack it; if it is a workbook, name it .xlsx."),
    ("a gzip archive", rb"\x1f\x8b", "", "Unpack it, or end its name in .gz."),
)
# The kind, what marks a line of it, and the way out.
_TEXT = (
    (
        "a Graphviz drawing",
        r"(?:strict )?digraph\b[^{\n]{0,200}+\s*+\{",
        "Print the tree with export_text instead, or pass it to ruleprune.from_model.",
    ),
    ("a CatBoost model", r'(?:\{.*)?"(?:oblivious_trees|features_info)"\s*+:', _SURROGATE),
    ("an H2O model", r"h2o_version ?=|import hex\.genmodel\.", _ORIGINAL),
    (
        "a Cubist model, whose rules end in linear formulas",
        r'Cubist \[Release|id="Cubist',
        "A rule here concludes one number: fit rpart, or for classes C5.0 with rules = TRUE.",
    ),
    (
        "a model tree of Weka's M5, whose leaves hold linear formulas",
        r"M5 (?:un)?pruned (?:model|regression) (?:tree|rules)",
        "A rule here concludes one number: fit REPTree, or for classes J48 or PART.",
    ),
    (
        "a Drools rule file",
        r'rule ++"[^"\n]*+"\s++(?:(?:salience|no-loop|dialect|\w++-group)\b.*+\s++)*+'
        r"when\s++(?:\$?\w++ *+: *+)?\w++ ?\(",
        "Write its conditions as typed rules, such as IF age < 30 THEN bad.",
    ),
    (
        "a C5.0 tree as it is stored",
        r'type="[0-3]" class="',
        "Save what summary(model) prints instead.",
    ),
    (
        "the report of C4.5's tree generator",
        r"C4\.5 \[release \d++\] decision tree generator",
        "Copy one of its trees alone, or read what c4.5rules prints.",
    ),
    (
        "rattle's compact list, which names no classes",
        r"R *+\d++ \[ ?\d++%,[\d.]++\]",
        "Save what asRules(model) or print(model) shows instead.",
    ),
    (
        "a tree of R's party or partykit",
        r"\[1\] root[ \t]*+$|Conditional inference tree with \d",
        "Export it as PMML, or fit it with rpart.",
    ),
    (
        "a tree of Spark",
        r"\w++ClassificationModel\b.*(?:depth[ =]\d|numTrees=|with \d++ trees)",
        "Export it as PMML.",
    ),
)
_HEAD = 2**16


def refuse_binary(path: FilePath, content: bytes) -> None:
    """Raise if a file is of a known binary kind."""
    head = content[:_HEAD]
    suffix = Path(path).suffix.lower() if re.search(rb"[\0-\x08]", head) else None
    for kind, mark, suffixes, remedy in _BINARY:
        if re.match(mark, head, re.DOTALL) or suffix in suffixes.split():
            raise InputError(f"is {kind}, and cannot be read as rules. {remedy}", path)


def refuse_text(text: str) -> None:
    """Raise if a text is of a known kind, which other readers might take for rules."""
    head = text[:_HEAD]
    for kind, mark, remedy in () if "ruleprune-" in head else _TEXT:
        if re.search(rf"(?m)^(?:##)?[ \t]*+(?:{mark})", head):
            raise InputError(f"is {kind}, and cannot be read as rules. {remedy}")
