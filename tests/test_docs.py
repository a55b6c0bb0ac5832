"""Every example, and every code block of the manual, runs as it stands.

A page's blocks run in order, in one namespace and one scratch folder. A block after the line
``<!-- file: name -->`` is written to that file instead. The README's commands that set up an
environment, marked ``<!-- setup -->``, are run by .ci/run. What a search finds differs a little
between processors and versions of libraries, so after ``<!-- varies -->`` an output need only
resemble the one shown.
"""

import difflib
import doctest
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import inducers
import ruleprune
from ruleprune.cli.app import app

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
BLOCK = re.compile(r"(?:^<!-- ([^\n]*?) -->\n+)?^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)


class Resembles(doctest.OutputChecker):
    """Accepts an output with half of the expected words, whatever its numbers and order."""

    def check_output(self, want, got, optionflags):
        words = (sorted(re.sub(r"-?\d[\d.,]*", "0", text).split()) for text in (want, got))
        return difflib.SequenceMatcher(None, *words, autojunk=False).ratio() >= 0.5


@pytest.fixture(autouse=True)
def scratch_folder(tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    monkeypatch.setenv("MPLBACKEND", "Agg")


@pytest.mark.filterwarnings("ignore::ruleprune.RulePruneWarning")
@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_code_blocks_run(page):
    namespace = {"__name__": "__main__"}
    for mark, language, code in BLOCK.findall(page.read_text()):
        if mark.startswith("file: "):
            Path(mark.removeprefix("file: ")).write_text(code)
        elif language == "python":
            exec(compile(code, page.name, "exec"), namespace)
        elif language == "pycon":
            session = doctest.DocTestParser().get_doctest(code, namespace, page.name, None, 0)
            runner = doctest.DocTestRunner(
                Resembles() if mark == "varies" else None,
                optionflags=doctest.NORMALIZE_WHITESPACE | doctest.ELLIPSIS,
            )
            assert not runner.run(session, clear_globs=False).failed
            namespace = session.globs
        elif language == "sh" and mark != "setup":
            done = subprocess.run(["bash", "-ec", code], capture_output=True, text=True)
            assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!http|#)([^)#\s]+)", BLOCK.sub("", page.read_text()))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_references_name_everything_and_the_readme_every_page():
    api, commands = ((ROOT / "docs" / name).read_text() for name in ("api.md", "commands.md"))
    assert [n for n in ruleprune.__all__ + inducers.__all__ if not re.search(rf"`{n}\b", api)] == []
    names = [command.callback.__name__ for command in app.registered_commands]
    assert [
        name for name in names if f"`{name} " not in commands and f"`{name}`" not in commands
    ] == []
    readme = PAGES[0].read_text()
    assert [page.name for page in PAGES[1:] if f"docs/{page.name}" not in readme] == []


@pytest.mark.parametrize("package", [ruleprune, inducers])
def test_public_names_have_an_example(package):
    assert [name for name in package.__all__ if ">>>" not in getattr(package, name).__doc__] == []


def example(*arguments):
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def test_the_paper_s_example_says_what_it_needs():
    assert "FIn.isf" in example("examples/paper_figures.py")


def test_the_paper_s_example_prints_its_figures(shared):
    printed = example("examples/paper_figures.py", shared / "data" / "stylometry")
    assert re.search(r"all rules\s+62,383\s+62,383", printed)


def test_the_readme_s_picture_can_be_drawn():
    subprocess.run(["ruleprune", "demo", "--save-data", "."], check=True)
    example("examples/frontier.py", "drawn.png")
    assert Path("drawn.png").read_bytes().startswith(b"\x89PNG")
