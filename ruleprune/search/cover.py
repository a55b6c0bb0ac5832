"""Greedy weighted covering, and CBA's database coverage."""

import numpy as np

from ruleprune.core.dataset import Dataset
from ruleprune.core.ruleset import RuleSet, matcher_of, packed
from ruleprune.engine.arrays import Ints, Words, totals_by
from ruleprune.engine.bits import ZERO, pack
from ruleprune.engine.threads import kernel
from ruleprune.progress import track
from ruleprune.search.pool import Pool, paired_sums

_LEAST_SHARE_OF_FIRST_GAIN = 0.05
_WORDS_AT_ONCE = 2**22


def weighted_cover(pool: Pool, data: Dataset, most: int) -> Ints:
    """Return the chosen positions in the pool, the pinned and then in the order of their choice."""
    conclusions, weights = packed(pool.rules).conclusions, data.weights_or_ones.astype(float)
    signs = np.where(conclusions.sets[:, data.truth], 1.0, -1.0)
    lengths, values = pool.rules.lengths, np.zeros((*signs.shape, 2))
    # A wrong row costs in full, however often it has been covered.
    values[..., 1] = np.minimum(signs, 0) * weights
    chosen: list[int] = []
    least = 0.0
    while len(chosen) < min(most, len(lengths)):
        values[..., 0] = np.maximum(signs, 0) * weights
        gains = paired_sums(pool.bits, np.arange(len(lengths)), conclusions.index, values).sum(
            axis=1
        )
        gains[chosen] = -np.inf
        best = int(np.lexsort((lengths, -gains))[0])
        if len(chosen) < len(pool.pinned):
            best = pool.pinned[len(chosen)]
        elif gains[best] <= least:
            break
        else:
            least = least or gains[best] * _LEAST_SHARE_OF_FIRST_GAIN
        chosen.append(best)
        weights[pool.fired(best) & (signs[conclusions.index[best]] > 0)] /= 2
    return np.array(chosen, np.int64)


def database_coverage(rules: RuleSet, data: Dataset, most: int, n_pinned: int) -> tuple[Ints, int]:
    """Go through rules in order, the pinned first; return CBA's list, and its fallback."""
    matcher, classes, labels = matcher_of(rules, data), packed(rules).own_classes, data.truth
    of_class = pack(labels == np.arange(n_classes := len(rules.classes))[:, None])
    kept = list(range(n_pinned))
    waiting = pack(matcher.first_hits(np.arange(n_pinned)) < 0)
    starts = range(n_pinned, len(rules), max(_WORDS_AT_ONCE // len(waiting), 1))
    for begin in track(starts, "Covering", len(starts)):
        if len(kept) >= most or not waiting.any():
            break
        positions = np.arange(begin, min(begin + starts.step, len(rules)))
        bits, at = matcher.take(positions).bitsets(), -1
        while (
            len(kept) < most
            and (at := _next_useful(bits, at, classes[positions], of_class, waiting)) >= 0
        ):
            waiting &= ~bits[at]
            kept.append(positions[at])
    positions = np.array(kept, np.int64)
    places = matcher.take(positions).first_hits(np.arange(len(kept))) % (len(kept) + 1)
    decided = totals_by(places * n_classes + labels, data.weights, (len(kept) + 1) * n_classes)
    decided = decided.reshape(-1, n_classes)
    left, won = decided[::-1].cumsum(axis=0)[::-1], decided[range(len(kept)), classes[positions]]
    cut = n_pinned + int(np.argmax((np.append(0, won.cumsum()) + left.max(axis=1))[n_pinned:]))
    return positions[:cut], int((left[cut] if left[cut].any() else left[0]).argmax())


@kernel
def _next_useful(bits: Words, after: int, classes: Ints, of_class: Words, waiting: Words) -> int:
    """Return the next rule that is right on a waiting row, or -1."""
    for rule in range(after + 1, len(bits)):
        right = ZERO
        for w in range(len(waiting)):
            right |= bits[rule, w] & waiting[w] & of_class[classes[rule], w]
        if right:
            return rule
    return -1
