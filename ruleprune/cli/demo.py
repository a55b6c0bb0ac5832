"""``ruleprune demo``."""

from pathlib import Path
from typing import Annotated, Any

import typer

from ruleprune.cli.options import AsJson
from ruleprune.cli.output import describe, figures, print_json
from ruleprune.files import read_text, write_text

_COMMANDS = """\
The cut-off counts a bad loan as eight good ones that are turned away.
The same on your own files (ruleprune demo --save-data . writes the loans to try it on):
  ruleprune induce train.csv --method boosting -o model.json
  ruleprune prune model.json train.csv --cost bad,good=8 --test test.csv -o small.json
  ruleprune predict small.json new.csv --explain"""

_BOOK_COMMANDS = """\
The same on your own files (ruleprune demo --book --save-data . writes these to try it on):
  ruleprune audit book.xlsx table.csv --value amount --period paid_on -o audited.xlsx
  ruleprune prune book.xlsx table.csv --value amount --max-alerts 0.01 --max-rules 10 -o kept.sql"""


def demo(
    save_data: Annotated[
        Path | None, typer.Option(metavar="FOLDER", help="Only write the demo's files there.")
    ] = None,
    json: AsJson = False,
    book: Annotated[
        bool, typer.Option("--book", help="Audit and prune a book of fraud rules instead.")
    ] = False,
) -> None:
    """Prune a booster of credit risk to a few rules, and compare the two on unseen loans."""
    if save_data:
        for name, text in _files(book).items():
            write_text(save_data / name, text)
            print(save_data / name)
    else:
        (_payments if book else _loans)(json)


def _files(book: bool) -> dict[str, str]:
    from ruleprune.datasets import FOLDER, PAYMENT_RULES, make_payments

    shipped = [PAYMENT_RULES] if book else sorted(FOLDER.glob("novels-*.csv"))
    invented = {"payments.csv": make_payments()} if book else _loan_tables()
    return {path.name: read_text(path) for path in shipped} | {
        name: table.to_csv(index=False, lineterminator="\n") for name, table in invented.items()
    }


def _loan_tables() -> dict[str, Any]:
    from ruleprune.datasets import make_loans

    return {"loans-train.csv": make_loans(20_000), "loans-test.csv": make_loans(10_000, seed=1)}


def _payments(json: bool) -> None:
    import ruleprune as rp
    from ruleprune.datasets import PAYMENT_RULES, make_payments
    from ruleprune.pruning.comparison import comparison_text, evaluations

    X = make_payments()
    y = X.pop("fraud")
    if not json:
        print("Auditing fraud rules on invented payments ...\n", flush=True)
    book = rp.read_rules(PAYMENT_RULES, data=(X, y), positive=1)
    audit = rp.audit(book, X, y, value="amount", period="paid_on")
    X, y, X_later, y_later = rp.split_by_time(X, y, "paid_on", "2025-10-01")
    result = rp.prune(book, X, y, keep_policy=True, value="amount", max_alerts=0.01, max_rules=10)
    scores = evaluations(result, X_later, y_later, value="amount")
    if json:
        test = figures(scores)
        print_json({"audit": audit.to_dict(), "rules": result.rules.to_frame(), "test": test})
        return
    choice = "The rules that catch the most value with alerts on 1% of the payments to September:"
    later = comparison_text(result, scores, "the later months")
    print(audit, choice, result.rules, later, _BOOK_COMMANDS, sep="\n\n")


def _loans(json: bool) -> None:
    from sklearn.ensemble import HistGradientBoostingClassifier

    from ruleprune import prune
    from ruleprune.pruning.comparison import comparison_text, evaluations

    def say(text: str) -> None:
        if not json:
            print(text, flush=True)

    X, X_test = _loan_tables().values()
    y, y_test = X.pop("outcome"), X_test.pop("outcome")
    say(
        f"Fitting a booster to {len(X):,} invented loans, {(y == 'bad').mean():.0%} of them bad ..."
    )
    booster = HistGradientBoostingClassifier(max_depth=4, random_state=0).fit(X, y)
    say("Pruning it ...\n")
    result = prune(booster, X, y, max_rules=8, costs={("bad", "good"): 8})
    scores = evaluations(result, X_test, y_test)
    say(f"{result.rules}\n\n{comparison_text(result, scores, 'unseen loans')}\n\n{_COMMANDS}")
    if json:
        sizes = {"before": describe(result.original), "after": describe(result.rules)}
        print_json(sizes | {"rules": result.rules.to_frame(), "test": figures(scores)})
