"""The small files of every format, with what each predicts for the rows of loans.csv."""

import re
import warnings
from pathlib import Path

from ruleprune import RulePruneWarning, read_rules
from ruleprune.core.ruleset import packed
from ruleprune.text.display import rule_texts

FILES = Path(__file__).parent / "files"

# The format, the policy, the number of rules, and the predictions: High, Low or "-" to abstain.
SAMPLES = {
    "loans.rls": ("4emka", "unanimous", 3, "HH--HLLLLL"),
    "loans.jmaf.rules": ("jmaf", "dominance", 2, "HH--HLLLLL"),
    "loans.rulelearn.rules": ("rulelearn", "dominance", 2, "HHLLLLLLLL"),
    "loans.ruleml.xml": ("ruleml", "dominance", 3, "HH--HLLLLL"),
    "loans.rul": ("rses", "vote", 4, "HLLHHL-L-L"),
    "loans.lers.txt": ("lers", "vote", 3, "HH-HHLLLLL"),
    "loans.pmml": ("pmml", "first", 3, "HHLHHLLLLL"),
    "loans.jrip.txt": ("weka", "first", 2, "HHLHHLLLHL"),
    "loans.part.txt": ("weka", "first", 2, "HHHHHLLLLL"),
    "loans.j48.txt": ("weka", "first", 5, "HHLHHLLLLL"),
    "loans.prism.txt": ("weka", "first", 2, "-LL-HL-L-L"),
    "loans.ridor.txt": ("weka", "first", 3, "HHLHHLHLLL"),
    "loans.oner.txt": ("weka", "first", 5, "HHLHHLLLLL"),
    "loans.c50.txt": ("c50", "vote", 2, "HHLHHLLLLL"),
    "loans.c50.rules": ("c50", "vote", 2, "HHLHHLLLLL"),
    "loans.c50tree.txt": ("c50", "first", 4, "HHLHHLLLLL"),
    "loans.c45rules.txt": ("c45rules", "first", 2, "HHLHHLLLLL"),
    "loans.randomtree.txt": ("weka", "first", 4, "HHLHHLLLLL"),
    "loans.reptree.txt": ("weka", "first", 2, "HHHHLLLLLL"),
    "loans.export-text.txt": ("export-text", "first", 4, "HHLHHLLLLL"),
    "loans.paths.txt": ("tree-paths", "first", 4, "HHLHHLLLLL"),
    "loans.rpart.txt": ("rpart", "first", 4, "HHLHHLLLLL"),
    "loans.rattle.txt": ("rpart", "first", 4, "HHLHHLLLLL"),
    "loans.knime.txt": ("knime", "first", 2, "HHLHHLLLLL"),
    "loans.rulekit.txt": ("rulekit", "vote", 2, "HLLHHLLLLL"),
    "loans.wittgenstein.txt": ("wittgenstein", "first", 3, "HHLHHLLLHL"),
    "loans.orange2.txt": ("orange", "first", 3, "HHHHHLLLLL"),
    "loans.orange3.csv": ("csv", "first", 3, "HLLHHLLLLL"),
    "loans.arules.csv": ("arules", "best", 3, "HHL-HL-L-L"),
    "loans.inspect.txt": ("arules", "best", 3, "HHL-HL-L-L"),
    "loans.typed.txt": ("text", "first", 3, "HHLHHLLLLL"),
    "loans.sheet.csv": ("csv", "first", 2, "HLLHHLLLLL"),
    "version-1.txt": ("text", "vote", 2, "HLLHHLLLLL"),
    "version-1.csv": ("csv", "vote", 2, "HLLHHLLLLL"),
}
OPTIONS = {"positive": "high", "metadata": FILES / "metadata.json"}


def read_quietly(path, *arguments, **options):
    with warnings.catch_warnings(action="ignore", category=RulePruneWarning):
        return read_rules(path, *arguments, **options)


def sample_options(path):
    classes = ["low", "high"] if "wittgenstein" in path.name else None
    classes = ["high", "low"] if "dump" in path.name else classes
    base_score = 0.5 if "dump" in path.name or "imodels" in path.name else None
    positive = "high" if re.search("wittgenstein|book|fields|iguanas|sql", path.name) else None
    return OPTIONS | {"positive": positive, "classes": classes, "base_score": base_score}


def read_sample(path, **options):
    return read_quietly(path, **sample_options(path) | options)


def initials(rules, X):
    return "".join("-" if label is None else label[0].upper() for label in rules.predict(X))


def texts(rules):
    return rule_texts(packed(rules), exact=True)
