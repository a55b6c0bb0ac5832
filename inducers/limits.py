"""The limits and thresholds that several inducers take."""

from fractions import Fraction
from numbers import Real

from ruleprune.core.measures import as_written
from ruleprune.errors import LimitError, RulePruneError, check_count


def exact_share(argument: str, share: float) -> Fraction:
    """Return a share as it was written, so that 7 of 100 rows meet 0.07."""
    if isinstance(share, bool) or not isinstance(share, Real) or not 0 <= float(share) <= 1:
        raise RulePruneError(f"{argument} must be a share from 0.0 to 1.0, not {share!r}.")
    return as_written(share)


def check_limits(max_length: int | None, max_rules: int) -> None:
    """Refuse limits that are not positive whole numbers."""
    if max_length is not None:
        check_count("max_length", max_length)
    check_count("max_rules", max_rules)


def check_rule_count(n_rules: int, max_rules: int, remedy: str) -> None:
    """Stop a search that has passed `max_rules`; it never returns a part of its rules."""
    if n_rules > max_rules:
        raise LimitError(
            f"there are more than max_rules={max_rules:,} rules. {remedy}, or raise max_rules."
        )
