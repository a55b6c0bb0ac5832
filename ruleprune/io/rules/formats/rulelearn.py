"""ruleLearn's plain listing, and the metadata that it shares with RuleML."""

import re

from ruleprune.core.formula import all_of, tests_in
from ruleprune.files import naming, read_text
from ruleprune.io.numerals import is_numeral
from ruleprune.io.rules.conditions import below_titles, check_no_rules
from ruleprune.io.rules.formats.jmaf import dominance_rule
from ruleprune.io.rules.parsed import ParsedSet, ReadOptions, on_line
from ruleprune.io.tables.declarations import Declaration, numbered_lines
from ruleprune.io.tables.rulelearn import parse_metadata

ORDER = 170

_SIGNATURE = re.compile(r"\) *+\[supp(?:ort)?=\d++, *+(?:epsilon|cf|strength)|\) =>\s?\[[cpa]\] \(")
_MEASURE = re.compile(r"(?<![\w-])([\w-]++)=([^,\]]*+)")
_FIGURES = {
    **dict.fromkeys(("supp", "support"), "support"),
    **dict.fromkeys(("conf", "confidence"), "confidence"),
    **dict.fromkeys(("cf", "coveragefactor", "coverage-factor"), "coverage factor"),
    **dict.fromkeys(("epsilon", "epsilonmeasure"), "epsilon"),
    "strength": "strength",
    "coverage": "covered",
}


def recognises(text: str) -> bool:
    """Say whether a rule has ruleLearn's measures or its mark of certainty."""
    return bool(_SIGNATURE.search(text))


def parse(text: str, options: ReadOptions) -> list[ParsedSet]:
    """Read ``(a >= 1.0) => (d >= 2) [supp=11, epsilon=0.0, cf=0.5]``, a rule to a line."""
    parsed, declarations = ParsedSet("dominance"), metadata(options)
    parsed.declare(declarations)
    strict = {each.name for each in declarations if each.missing_type == "mv1.5"}
    for number, line in below_titles(numbered_lines(text, comment="#")):
        with on_line(number):
            line = re.sub(r"^\d++:|(?<==>)\s?\[[cpa]\]", "", line)
            line, _, measures = line.rpartition("[") if line.endswith("]") else (line, "", "")
            rule = dominance_rule(number, line)
            check_no_rules([(number, measures)])
        rule.body = all_of(t._replace(missing=t.name not in strict) for t in tests_in(rule.body))
        rule.figures = figures_of(_MEASURE.findall(measures))
        parsed.rules.append(rule)
    parsed.weigh_by("support")
    return [parsed] if parsed.rules else []


def metadata(options: ReadOptions) -> list[Declaration]:
    """Read the declarations, if the caller named their file."""
    if options.metadata is None:
        return []
    with naming(options.metadata):
        return parse_metadata(read_text(options.metadata, options.encoding))


def figures_of(measures: list[tuple[str, str]]) -> dict[str, float]:
    """Keep the measures that can be recounted, under the names of `verify`."""
    return {
        _FIGURES[name.lower()]: float(value)
        for name, value in measures
        if name.lower() in _FIGURES and is_numeral(value.strip())
    }
