"""Backward elimination for a list: the order in which its rules can best be spared."""

import numpy as np

from ruleprune.engine.arrays import Bools, Floats, Ints
from ruleprune.logic.actions import PASS
from ruleprune.pruning.books.patterns import Patterns


def elimination_order(patterns: Patterns, start: Bools, pinned: Bools) -> tuple[Ints, Floats]:
    """Return the rules of `start` in the order of removal, and the loss before and after each.

    The loss is the share of what the whole list caught that is no longer flagged, plus the share
    of an action's rows that now get another. Each step removes the rule that loses least for the
    alerts that it saves, so of two that catch the same, the looser goes.
    """
    everything, kept = np.arange(len(patterns.rows)), start.copy()
    actions, losses = patterns.actions, _losses(patterns)
    first, second = patterns.first_two(kept, everything)
    # What removing each rule would lose and save. Only its patterns change when a rule goes.
    lost, saved = np.zeros((2, len(actions)))

    def count(at: Ints, sign: int) -> None:
        old, new = actions[first[at]], actions[second[at]]
        np.add.at(lost, first[at], sign * (losses[at, new] - losses[at, old]))
        turn = 1.0 * (new == PASS) - (old == PASS)
        np.add.at(saved, first[at], sign * turn * patterns.rows[at])

    count(everything, 1)
    # Being rid of a rule is worth as much as saving a rule's mean share of the alerts.
    rule_worth = (patterns.rows.sum() or 1) / max(patterns.n_rules, 1)
    widths = patterns.rows @ patterns.by_rule
    order, path = [], [losses[everything, actions[first]].sum()]
    for _ in range((kept & ~pinned).sum()):
        free = np.flatnonzero(kept & ~pinned)
        ratio = lost[free].round(12) / (saved[free].clip(0) + rule_worth)
        rule = free[np.lexsort((-free, -widths[free], -saved[free].round(6), ratio))[0]]
        order.append(rule)
        path.append(path[-1] + lost[rule])
        at = patterns.by_rule.indices[slice(*patterns.by_rule.indptr[rule : rule + 2])]
        at, kept[rule] = at[(first[at] == rule) | (second[at] == rule)], False
        count(at, -1)
        first[at], second[at] = patterns.first_two(kept, at)
        count(at, 1)
    return np.array(order, np.int64), np.array(path)


def _losses(patterns: Patterns) -> Floats:
    """Return, patterns by actions, what is lost if a pattern gets that action."""
    original = patterns.actions[patterns.deciding(np.ones(patterns.n_rules, bool))]
    n_actions = max(patterns.actions.max(), PASS + 1) + 1
    sizes = np.bincount(original, patterns.rows, n_actions)
    sizes[PASS] = np.inf
    losses = patterns.rows[:, None] / np.minimum.outer(sizes[original], sizes).clip(1e-9)
    # If the list catches nothing here, the rows cannot tell which alerts matter: keep them all.
    caught = patterns.values * (original != PASS)
    if not caught.any():
        caught = patterns.rows * (original != PASS)
    losses[:, PASS] = caught / (caught.sum() or 1)
    losses[np.arange(len(original)), original] = 0
    return losses
