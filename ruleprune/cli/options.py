"""Arguments and options that several commands share."""

import inspect
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Annotated, Any

import typer

from ruleprune.errors import RulePruneError
from ruleprune.io.load import Inputs

RulesFile = Annotated[Path, typer.Argument(metavar="RULES", help="A rule file, in any format.")]
TableFile = Annotated[Path, typer.Argument(metavar="TABLE", help="A table with a class column.")]
TrainingFile = Annotated[
    Path | None,
    typer.Argument(metavar="[TABLE]", help="The training table, on which the rules are recounted."),
]
TypesFile = Annotated[
    Path | None, typer.Argument(metavar="[TABLE]", help="Rows, only for the columns' types.")
]
RulesOutput = Annotated[
    Path | None,
    typer.Option("--output", "-o", help="Write the rules here; the suffix tells the format."),
]
TableOutput = Annotated[Path | None, typer.Option("--output", "-o", help="Write a CSV file here.")]
HeldOutFile = Annotated[Path | None, typer.Option(help="Held-out rows, only to report on.")]
ReportOutput = Annotated[Path | None, typer.Option(help="Write an HTML page here.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON, for programs.")]
RankingName = Annotated[
    str,
    typer.Option(
        "--ranking",
        help="info_gain, mrevm, gain_ratio, symmetrical_uncertainty, chi_square, relief_f, one_r, "
        "rule_frequency, rule_importance, reduct_ranking, random, reversed:NAME, file:PATH or "
        "module:function.",
    ),
]
ValueColumn = Annotated[
    str | None, typer.Option("--value", help="The column of what each row is worth, as amount.")
]
SettingList = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="NAME=VALUE", help="Any argument of the method; repeatable."),
]
CostList = Annotated[
    list[str] | None,
    typer.Option("--cost", metavar="TRUTH,PREDICTION=COST", help="What an error costs, if not 1."),
]


def reading(
    *, rules: bool, counts_rows: bool = True, scans: bool = False
) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Give a command the options of `Inputs`, which it receives as its argument ``inputs``."""
    shared = [
        parameter.replace(kind=inspect.Parameter.KEYWORD_ONLY)
        for parameter in inspect.signature(Inputs).parameters.values()
        if (rules or parameter.name not in Inputs.FOR_RULES)
        and (counts_rows or parameter.name != "sample_weight")
        and (scans or parameter.name != "scan")
    ]

    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        @wraps(command)
        def gathered(**options: Any) -> None:
            inputs = Inputs(**{parameter.name: options.pop(parameter.name) for parameter in shared})
            inputs.takes_scans = scans
            command(inputs=inputs, **options)

        own = [p for p in inspect.signature(command).parameters.values() if p.name != "inputs"]
        gathered.__signature__ = inspect.Signature([*own, *shared])  # type: ignore[attr-defined]
        gathered.__annotations__ = {each.name: each.annotation for each in [*own, *shared]}
        return gathered

    return decorate


def pairs(flag: str, texts: list[str] | None, form: str = "NAME=VALUE") -> dict[str, Any]:
    """Read repeated ``name=value`` options."""
    from ruleprune.pruning.catalog import parse_value

    given = {}
    for text in texts or []:
        name, equals, value = text.rpartition("=")
        if not (equals and name.strip()):
            raise RulePruneError(f"{flag} takes {form}, not {text!r}.")
        given[name.strip()] = parse_value(value)
    return given


def parse_costs(texts: list[str] | None) -> Any:
    """Read ``--cost`` options as a mapping of (truth, prediction) to cost, or None."""
    import csv

    form = "TRUTH,PREDICTION=COST, such as bad,good=5"
    costs = {
        tuple(next(csv.reader([labels], skipinitialspace=True))): cost
        for labels, cost in pairs("--cost", texts, form).items()
    }
    if any(len(labels) != 2 for labels in costs):
        raise RulePruneError(f"--cost takes {form}; put a label that has a comma in double quotes.")
    return costs or None
