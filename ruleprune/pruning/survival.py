"""Survival as a problem that the search knows: counts with an exposure.

Under a piecewise-exponential model, a row's likelihood is Poisson's for its event, with the
cumulative baseline hazard at its time as the exposure. So the rules' factors are hazard ratios.
"""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from ruleprune.core.dataset import Dataset
from ruleprune.core.policies import HazardRatios, Sum
from ruleprune.core.ruleset import RuleSet, decide, packed, replaced
from ruleprune.core.scan import AnyDataset
from ruleprune.core.schema import Schema, with_exposure
from ruleprune.core.survival import AT_RISK, Baseline, life_table, occurred
from ruleprune.core.task import REGRESSION, SURVIVAL
from ruleprune.pruning.options import Options
from ruleprune.search.settings import SETTINGS
from ruleprune.text.numbers import rounded

_MOST_STEPS = 20


def baseline_of(data: Dataset, risks: Any = 1.0) -> Baseline:
    """Return the baseline hazard of some rows, given their relative hazards."""
    return Baseline.of(life_table(data.truth, data.weights, risks))


def as_counts(data: Dataset, baseline: Baseline) -> Dataset:
    """Return rows whose target is the event, and whose exposure is the baseline hazard."""
    whole = data.with_hidden_columns()
    frame = whole.X.assign(**{AT_RISK: baseline.cumulative(abs(data.truth))})
    events = pd.Series(1.0 * occurred(data.truth), frame.index, name=data.y.name)
    counts = Dataset.labelled(_of_rates(data.schema), frame, events).with_weights(data.weights)
    return counts.without_columns(set(whole.names) - set(data.names))


def for_counts(options: Options, schema: Schema, baseline: Baseline) -> Options:
    """Return the options of the search on `as_counts`."""
    if options.validation is None:
        return replace(options, exposure=AT_RISK)
    rows = as_counts(Dataset.labelled(schema, *options.validation), baseline)
    rows = rows.take(np.asarray(rows.exposure) > 0)
    return replace(options, exposure=AT_RISK, validation=(rows, None))


def as_rates(rules: RuleSet) -> RuleSet:
    """Return survival rules as factors of a rate of events."""
    policy, values = packed(rules).policy, packed(rules).values
    if not isinstance(policy, Sum):
        values = np.log(np.clip(np.asarray(values), 1e-3, None))
    policy = Sum(intercept=policy.intercept, link="log")
    return replaced(rules, schema=_of_rates(rules.schema), policy=policy, values=values)


def as_hazards(rules: RuleSet) -> RuleSet:
    """Undo `as_rates`. The start is left to the baseline, which `with_baseline` adds."""
    attributes = tuple(each for each in rules.schema.attributes if each.name != AT_RISK)
    schema = replace(rules.schema, attributes=attributes, task=SURVIVAL, exposure=None)
    return replaced(rules, schema=schema, policy=HazardRatios())


def with_baseline(rules: RuleSet, data: AnyDataset) -> RuleSet:
    """Estimate the rules' baseline hazard, on all the rows of a table or a scan."""
    table = data.total(partial(_life_table, rules), rules.attributes)
    policy: Any = packed(rules).policy
    return replaced(rules, policy=replace(policy, baseline=Baseline.of(table)))


def with_cox_ratios(rules: RuleSet, data: AnyDataset) -> RuleSet:
    """Fit hazard ratios that were found on a sample to all the rows, by Cox's likelihood."""
    if not len(rules) or packed(rules).is_linear.any():
        return rules
    table = data.total(partial(_by_pattern, rules), rules.attributes).sort_index()
    time, *fires = (table.index.get_level_values(at) for at in range(1 + len(rules)))
    fired, (events, rows) = np.column_stack(fires).astype(float), table.to_numpy().T
    first = time.searchsorted(time)  # Of the rows that are still at risk at each one's time.
    values, ridge = np.array(rules.values), SETTINGS.ridge * np.eye(len(rules))
    for _ in range(_MOST_STEPS):  # Newton's method.
        risks = rows * np.exp(fired @ values)
        totals = (risks[:, None] * np.column_stack([np.ones(len(rows)), fired]))[::-1].cumsum(0)
        totals = totals[::-1][first]
        means = totals[:, 1:] / totals[:, :1]
        expected = risks * np.bincount(first, events / totals[:, 0], len(rows)).cumsum()
        hessian = (fired.T * expected) @ fired - (means.T * events) @ means + ridge
        step = np.linalg.solve(hessian, (events - expected) @ fired - ridge @ values)
        values += step / max(abs(step).max(), 1)
        if abs(step).max() < 1e-6:
            break
    return replaced(rules, values=rounded(values, 4))


def _by_pattern(rules: RuleSet, data: Dataset) -> pd.DataFrame:
    """Sum the events and the rows by their time, and by which rules fire."""
    sums = pd.DataFrame(
        {"events": data.weights_or_ones * data.targets, "rows": data.weights_or_ones}
    )
    return sums.groupby([abs(data.truth), *rules.covers(data).toarray().T]).sum()


def _life_table(rules: RuleSet, data: Dataset) -> pd.DataFrame:
    return life_table(data.truth, data.weights, decide(rules, data).final)


def _of_rates(schema: Schema) -> Schema:
    return with_exposure(replace(schema, task=REGRESSION), AT_RISK)
