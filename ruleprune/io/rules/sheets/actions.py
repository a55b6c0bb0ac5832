"""What rule books have in common, in a sheet or in SQL: their two classes, names and faults."""

from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from contextlib import contextmanager

from ruleprune.core.frames import infer_classes
from ruleprune.core.values import Vocabulary
from ruleprune.errors import InputError, RulePruneError, listing, suggestion
from ruleprune.io.rules.parsed import ParsedRule, ReadOptions
from ruleprune.io.rules.typed.tokens import literal

_PAIRS: list[tuple[Hashable, Hashable]] = [
    *[(1, 0), ("true", "false"), ("yes", "no"), ("Yes", "No"), ("YES", "NO"), ("Y", "N")],
    ("y", "n"),
]
_MOST_LISTED = 200


def flag_classes(options: ReadOptions) -> tuple[Hashable, Hashable | None]:
    """Return the class that a flag concludes, and that of the other rows if it is known."""
    y, positive = options.y, options.positive
    classes = list(options.classes or (() if y is None else infer_classes(y)))
    find = Vocabulary(classes).find
    if len(classes) < 2:
        positive = literal(positive) if isinstance(positive, str) and positive else positive
        positive = classes[0] if classes and find(positive) == 0 else positive
        positive = 1 if positive is None else positive
        opposites = dict(_PAIRS) | {no: yes for yes, no in _PAIRS}
        other = not positive if isinstance(positive, bool) else opposites.get(positive)
        return positive, next((each for each in classes if each != positive), other)
    if positive is None:
        pairs = (yes for yes, no in _PAIRS if len(classes) == 2 and min(find(yes), find(no)) >= 0)
        if (positive := next(pairs, None)) is None:
            raise InputError(
                f"the rules only flag rows, and the classes are {listing(classes)}. Name the one "
                "that a flag stands for with positive= (--positive)."
            )
    if find(positive) < 0:
        raise InputError(
            f"positive is {positive!r}, which is no class. {suggestion(positive, classes)}"
        )
    positive = classes.pop(find(positive))
    if len(classes) == 1:
        return positive, classes[0]
    return positive, None if y is None else y[y != positive].mode().tolist()[0]


def make_names_unique(rules: Sequence[ParsedRule], place: str) -> None:
    """Add its row or line to each name that several rules share."""
    counts = Counter(rule.name for rule in rules)
    for rule in rules:
        if rule.name and counts[rule.name] > 1:
            rule.name = f"{rule.name} ({place} {rule.line})"


class Faults:
    """Gathers what is wrong with each rule, so that one error lists them all."""

    def __init__(self, place: str) -> None:
        self._place, self._found = place, list[tuple[int, str]]()

    @contextmanager
    def of(self, number: int, name: str | None) -> Iterator[None]:
        """Note an error in the block under a rule's row or line, and its name."""
        try:
            yield
        except RulePruneError as error:
            called = f" ({name[:80]!r})" if name else ""
            self._found.append((number, f"{self._place} {number}{called}: {error}"))

    def report(self) -> None:
        """Raise the error, if any rule was bad."""
        found = [text for _, text in sorted(self._found)]
        if len(found) == 1:
            raise InputError(found[0])
        if found:
            more = [f"and {len(found) - _MOST_LISTED:,} more"] * (len(found) > _MOST_LISTED)
            lines = [f"{len(found):,} rules cannot be read.", *found[:_MOST_LISTED], *more]
            raise InputError("\n  ".join(lines))
