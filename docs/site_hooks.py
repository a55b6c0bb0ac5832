"""Hooks for MkDocs: the README gives the home page and the menu, and docstrings the reference."""

import re
from pathlib import Path

from mkdocs.structure.files import File

import inducers
import ruleprune

ROOT = Path(__file__).parents[1]
COPIED = {
    "README.md": "index.md",
    "CONTRIBUTING.md": "CONTRIBUTING.md",
    "CHANGELOG.md": "CHANGELOG.md",
    "LICENSE": "LICENSE",
    "CITATION.cff": "CITATION.cff",
}


def on_config(config):
    """Make a section of each row in the README's table of pages."""
    table = (ROOT / "README.md").read_text().partition("## The manual")[2]
    rows = re.findall(r"^\| ([\w ]+) \| (.*\]\(.*)$", table, re.MULTILINE)
    sections = [
        {title.capitalize(): re.findall(r"\(docs/(\S+?\.md)\)", links)} for title, links in rows
    ]
    config.nav = [
        {"Home": "index.md"},
        *sections,
        "reference.md",
        "CHANGELOG.md",
        "CONTRIBUTING.md",
    ]


def on_files(files, config):
    """Add the pages that are not in this folder."""
    for source, name in COPIED.items():
        text = (ROOT / source).read_text().replace("](docs/", "](")
        files.append(File.generated(config, name, content=text))
    public = [getattr(each, name) for each in (ruleprune, inducers) for name in each.__all__]
    entries = [f"::: {each.__module__}.{each.__name__}" for each in public]
    files.append(
        File.generated(config, "reference.md", content="\n\n".join(["# Reference", *entries]))
    )


def on_page_markdown(markdown, **_):
    """Point at the home page, and show blank lines of output as such."""
    markdown = markdown.replace("](../README.md", "](index.md").replace("](../CHANGE", "](CHANGE")
    return markdown.replace("<BLANKLINE>", "")
