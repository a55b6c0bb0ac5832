"""Programs that follow a released manual keep working, but for the breaks in the changelog."""

import re
from pathlib import Path

import pytest

from tests.released.surface import surface

RELEASES = sorted(Path(__file__).parent.glob("surface-*.txt"))
CHANGELOG = Path(__file__).parents[2] / "CHANGELOG.md"
# What went on purpose, with the words by which the changelog says so.
BREAKS = {
    r"ruleprune\.PruneResult\.calibrated": "`result.calibrated` is gone",
    r"ruleprune\.Objective\.(?!score|error_costs)": "`Objective` keeps only",
}

each_release = pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.stem)


@each_release
def test_every_released_name_argument_and_flag_is_still_there(release):
    today = set(surface())
    # An argument may have gained a default, or a place.
    today |= {line.replace(" optional", " required") for line in today}
    today |= {re.sub(r"\) \d+ ", ") keyword ", line) for line in today}
    gone = [line for line in release.read_text().splitlines() if line not in today]
    assert [line for line in gone if not any(re.match(each, line) for each in BREAKS)] == []


@each_release
def test_no_released_call_needs_a_further_argument(release):
    released = release.read_text().splitlines()
    calls = {line.partition("(")[0] for line in released if "(" in line}
    known = {line.split()[0] for line in released if line.endswith(" required")}
    required = [line.split()[0] for line in surface() if line.endswith(" required")]
    assert [
        each for each in required if each.partition("(")[0] in calls and each not in known
    ] == []


@pytest.mark.parametrize("words", BREAKS.values())
def test_the_changelog_has_each_break(words):
    assert words in CHANGELOG.read_text()
