"""What a program can rely on: the names, members, arguments and flags that the manual shows.

At a release, ``python tests/released/surface.py > tests/released/surface-COMMIT.txt`` keeps them.
"""

import dataclasses
import inspect
import re
from pathlib import Path

import typer

import inducers
import ruleprune
from ruleprune.cli.app import app


def arguments(title, function):
    """A line an argument, with its place if it can be given by position."""
    try:
        parameters = inspect.signature(function).parameters.values()
    except ValueError:  # An exception with the built-in constructor.
        return
    for place, each in enumerate(parameters):
        if each.kind in (each.VAR_POSITIONAL, each.VAR_KEYWORD) or each.name == "self":
            continue
        where = "keyword" if each.kind is each.KEYWORD_ONLY else place
        need = "required" if each.default is each.empty else "optional"
        yield f"{title}({each.name}) {where} {need}"


def members(title, kind):
    names = set(getattr(kind, "__dataclass_fields__", ()))
    for base in kind.__mro__:
        if base.__module__.partition(".")[0] in ("ruleprune", "inducers"):
            names |= set(vars(base))
    for name in sorted(names):
        if not name.startswith(("_", "set_")):
            yield f"{title}.{name}"
            if callable(member := getattr(kind, name, None)):
                yield from arguments(f"{title}.{name}", member)


def public_names():
    for package in (ruleprune, inducers):
        for name in sorted(package.__all__):
            yield f"{package.__name__}.{name}", getattr(package, name)


def surface():
    """Everything that can be reached, whether or not the manual shows it."""
    for title, public in public_names():
        yield title
        yield from arguments(title, public)
        if inspect.isclass(public):
            yield from members(title, public)
    for name, command in typer.main.get_command(app).commands.items():
        positional = [each.name for each in command.params if each.param_type_name == "argument"]
        yield from (f"$ {name} <{place}>" for place in range(len(positional)))
        for option in command.params:
            yield from (f"$ {name} {flag}" for flag in option.opts if flag.startswith("-"))


def shown_surface():
    """The lines of `surface` whose names all occur in the code of the manual."""
    root = Path(ruleprune.__file__).parents[1]
    manual = "".join(page.read_text() for page in [root / "README.md", *root.glob("docs/*.md")])
    code = " ".join(re.findall(r"```.*?```|`[^`]+`", manual, re.DOTALL))
    words = set(re.findall(r"-+[\w-]+|\w+", code))
    # The manual only reads a result, and never builds one.
    results = {
        title
        for title, public in public_names()
        if dataclasses.is_dataclass(public) and f"{public.__name__}(" not in code
    }
    for line in surface():
        if line.startswith("$"):
            names = [word for word in line.split()[1:] if not word.startswith("<")]
        elif "(" in line and line.partition("(")[0] in results:
            continue
        else:
            path = line.partition("(")[0] if line.endswith("required") else line.split()[0]
            names = re.findall(r"\w+", path)
        if words.issuperset(names):
            yield line


if __name__ == "__main__":
    print(*shown_surface(), sep="\n")
