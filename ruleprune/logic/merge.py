"""One rule set from two."""

from collections.abc import Hashable
from dataclasses import replace
from itertools import count

from ruleprune.core.policies import Policy
from ruleprune.core.rule import Rule
from ruleprune.core.ruleset import RuleSet, packed, replaced, require_rule_set
from ruleprune.errors import RulePruneError, check_choice
from ruleprune.logic.findings import called
from ruleprune.logic.pairing import Pairing, differing_settings, settings

_PREFER = "prefer='left' or 'right' (--prefer)"
_OPTIONAL = "fallback", "default_action", "positive"  # A set without one takes the other's.


def merge(
    rules: RuleSet, other: RuleSet, *, prefer: str | None = None, rename: bool = False
) -> RuleSet:
    """Return the rules of one set, and after them those of another that it lacks.

    The schemas are united. A rule that both have, by meaning, is kept once, as the first set has
    it. Training counts are dropped, as they may come from different tables.

    Parameters
    ----------
    rules, other : RuleSet
    prefer : {"left", "right"}, optional
        Which set has its way where they clash: on a setting such as the policy or the cut-off,
        on what a name stands for, or on a rule's weight, value or action. Without it, a clash is
        an error.
    rename : bool
        Keep both of two different rules with one name, the second as ``name (2)``.

    Examples
    --------
    >>> from ruleprune import Condition, Rule
    >>> large = Rule([Condition("amount", ">", 900)], "flag", name="large")
    >>> night = Rule([Condition("hour", "<", 5)], "flag", name="night")
    >>> merge(RuleSet([large], default="pass"), RuleSet([night, large])).names
    ['large', 'night']
    """
    for each in rules, other:
        require_rule_set(each, "merge", numbers=True)
    if prefer is not None:
        check_choice("prefer", prefer, ("left", "right"))
    pairing = Pairing(rules, other)
    if prefer is None:
        _refuse_other_settings(rules, other, pairing)
    leading, following = (other, rules) if prefer == "right" else (rules, other)
    policy, chosen = packed(leading).policy, settings(leading, pairing.schema)
    for name in _OPTIONAL:
        if chosen[name] is None:
            chosen[name] = settings(following, pairing.schema)[name]
    joined = RuleSet(
        _joined(pairing, prefer, rename, policy),
        pairing.schema,
        type(policy),
        chosen.pop("fallback"),
        **{name: setting for name, setting in chosen.items() if name != "policy"},
    )
    outline = [(each.classes, each.default, each.positive) for each in (joined, leading)]
    if outline[0] != outline[1]:
        return joined
    # The probabilities where no rule fires are no argument of RuleSet.
    return replaced(joined, policy=replace(policy, default_action=chosen["default_action"]))


def _refuse_other_settings(rules: RuleSet, other: RuleSet, pairing: Pairing) -> None:
    for name, (left, right) in differing_settings(rules, other, pairing.schema).items():
        if name not in _OPTIONAL or None not in (left, right):
            raise RulePruneError(
                f"the sets differ in their {name}: {left!r} and {right!r}. Choose with {_PREFER}."
            )


def _joined(pairing: Pairing, prefer: str | None, rename: bool, policy: Policy) -> list[Rule]:
    weighs = policy.adds or bool(policy.weigh_by)
    first, second = list(pairing.first), list(pairing.second)
    named = {rule.name: old for old, rule in enumerate(first) if rule.name}
    namesakes = {new: named[rule.name] for new, rule in enumerate(second) if rule.name in named}
    differing = {new for new, old in namesakes.items() if not _mean_the_same(pairing, old, new)}
    if rename:
        taken = {rule.name for rule in first + second}
        for new in differing:
            names = (f"{second[new].name} ({number})" for number in count(2))
            second[new] = replace(second[new], name=next(n for n in names if n not in taken))
            del namesakes[new]
        differing = set()
    overwritten = {namesakes[new] for new in differing if prefer == "right"}
    partners = _copies(pairing, overwritten, namesakes, policy) | namesakes
    clashes = {
        old: new
        for new, old in sorted(partners.items())
        if new in differing
        or not _act_alike(pairing, first[old], second[new])
        or (weighs and pairing.strength(first[old]) != pairing.strength(second[new]))
    }
    if clashes and prefer is None:
        labels = [first[old].name or first[old].id or 0 for old in clashes]
        more = f" (and {len(labels) - 8:,} more)" if len(labels) > 8 else ""
        raise RulePruneError(
            f"the sets have different versions of {called(*labels[:8])}{more}. Choose with "
            f"{_PREFER}, or keep rules of one name apart with rename=True (--rename)."
        )
    for old, new in clashes.items() if prefer == "right" else ():
        own = first[old]
        first[old] = replace(second[new], id=own.id, name=own.name, part_of=own.part_of)
    shift = max((rule.id or 0 for rule in first), default=-1) + 1
    added = [_shifted(rule, shift) for new, rule in enumerate(second) if new not in partners]
    return [
        replace(rule, covered=None, support=None, mean=None, spread=None) for rule in first + added
    ]


def _copies(
    pairing: Pairing, overwritten: set[int], namesakes: dict[int, int], policy: Policy
) -> dict[int, int]:
    """Find for second rules a first one that means the same, and if possible weighs the same."""

    def key(rule: Rule, body: int) -> Hashable:
        # Where numbers are added or averaged, another value is another version of one rule.
        is_term = policy.adds and not pairing.schema.classes
        return body, rule.linear is None if is_term else pairing.conclusion(rule)

    equal: dict[Hashable, list[int]] = {}
    for old, rule in enumerate(pairing.first):
        if old not in overwritten:
            equal.setdefault(key(rule, pairing.bodies[0][old]), []).append(old)
    found = {}
    for new, rule in enumerate(pairing.second):
        copies = equal.get(key(rule, pairing.bodies[1][new]))
        if copies and new not in namesakes:
            alike = (
                old
                for old in copies
                if pairing.strength(pairing.first[old]) == pairing.strength(rule)
                and _act_alike(pairing, pairing.first[old], rule)
            )
            found[new] = next(alike, copies[0])
            if policy.adds or policy.weigh_by:  # Each copy of a rule casts its own vote.
                copies.remove(found[new])
    return found


def _shifted(rule: Rule, shift: int) -> Rule:
    origin = None if rule.part_of is None else rule.part_of + shift
    return replace(rule, id=(rule.id or 0) + shift, part_of=origin)


def _mean_the_same(pairing: Pairing, at: int, other: int) -> bool:
    agree = _act_alike(pairing, pairing.first[at], pairing.second[other])
    return agree and pairing.fire_alike(at, other)


def _act_alike(pairing: Pairing, rule: Rule, other: Rule) -> bool:
    actions = {each.action.casefold() for each in (rule, other) if each.action}
    agree = pairing.conclusion(rule) == pairing.conclusion(other)
    return agree and len(actions) < 2 and rule.shadow == other.shadow
