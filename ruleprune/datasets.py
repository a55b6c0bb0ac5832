"""The tables that ship with the package."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ruleprune.errors import check_choice
from ruleprune.io.tables import read_table

FOLDER = Path(__file__).with_name("data")
WRITERS = ("female", "male")
PARTS = ("train", "test")
PAYMENT_RULES = FOLDER / "payment-rules.csv"


def load_novels(writers: str = "female") -> tuple[pd.DataFrame, pd.Series, pd.DataFrame, pd.Series]:
    """Return ``X, y, X_test, y_test`` for telling two novelists apart.

    A row holds the frequencies of 25 function words and punctuation marks in a block of 2,000
    words from a public-domain novel. The 100 test rows come from other novels than the 200
    training rows.

    Parameters
    ----------
    writers : {"female", "male"}
        Austen and Wharton, or Hardy and James.

    Examples
    --------
    >>> X, y, X_test, y_test = load_novels("male")
    >>> X.shape, X_test.shape, sorted(set(y))
    ((200, 25), (100, 25), ['Hardy', 'James'])
    """
    check_choice("writers", writers, WRITERS)
    train, test = (read_table(FOLDER / f"novels-{writers}-{part}.csv") for part in PARTS)
    return *train, *test


def make_loans(rows: int = 20_000, seed: int = 0) -> pd.DataFrame:
    """Invent loans, of which about one in twenty goes bad. The last column is ``outcome``.

    The risk has steps, smooth trends and an interaction, and ignores the region and the amount.
    """
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "age": rng.integers(19, 75, rows),
            "income": np.exp(rng.normal(10.6, 0.5, rows)).round(-2).astype(int),
            "amount": np.exp(rng.normal(9, 0.7, rows)).round(-2).astype(int),
            "debt_ratio": rng.beta(2, 5, rows).round(2),
            "card_use": rng.beta(1, 1.5, rows).round(2),
            "late_payments": rng.poisson(0.4, rows),
            "years_in_job": np.where(rng.random(rows) < 0.06, np.nan, rng.poisson(5, rows)),
            "home": rng.choice(["rent", "mortgage", "own"], rows, p=[0.4, 0.4, 0.2]),
            "purpose": rng.choice(["car", "house", "study", "business"], rows),
            "region": rng.choice(["north", "south", "west"], rows),
        }
    )
    log_odds = (
        -4.6
        + 0.9 * X.late_payments.clip(0, 3)
        + 1.5 * (X.card_use > 0.8)
        + 3.5 * X.debt_ratio**2
        - 0.5 * np.log(X.income / 40_000)
        + 1.6 * ((X.age < 27) & (X.home == "rent"))
        + 0.8 * (X.purpose == "business")
        + 0.5 * X.years_in_job.isna()
    )
    X["outcome"] = np.where(rng.logistic(size=rows) < log_odds, "bad", "good")
    return X.astype(dict.fromkeys(["home", "purpose", "region"], "category"))


def make_payments(rows: int = 50_000, seed: int = 0) -> pd.DataFrame:
    """Invent a year of payments for the book `PAYMENT_RULES`. The last column is ``fraud``.

    Fraud follows six patterns, of which the one by phone ends in July.
    """
    rng = np.random.default_rng(seed)

    def pick(values: list[Any], weights: list[int]) -> Any:
        return rng.choice(values, rows, p=np.divide(weights, sum(weights)))

    countries = ["US", "GB", "DE", "FR", "BR", "NG", "RO", "VN"], [50, 15, 12, 10, 6, 2, 3, 2]
    usual = np.exp(rng.normal(3.8, 0.7, rows)).round(2)
    X = pd.DataFrame(
        {
            "paid_on": pd.Timestamp("2025-01-01")
            + pd.to_timedelta(rng.integers(365, size=rows), "D"),
            "amount": (usual * np.exp(rng.normal(0, 0.7, rows))).round(2),
            "avg_amount": usual,
            "bill_country": pick(*countries),
            "mcc": pick([5411, 5812, 5732, 7995, 6051, 4829, 5999], [35, 25, 12, 3, 2, 3, 20]),
            "channel": pick(["web", "app", "shop", "phone"], [40, 30, 27, 3]),
            "email": np.char.add(
                "u@",
                pick(
                    ["mail.example", "post.example", "tempbox.example", "corp.example"],
                    [55, 25, 3, 17],
                ),
            ),
            "account_days": rng.exponential(500, rows).astype(int),
            "tries_1h": rng.poisson(0.5, rows),
            "device_score": np.where(
                rng.random(rows) < 0.08, np.nan, rng.beta(2, 6, rows).round(3)
            ),
            "new_device": rng.random(rows) < 0.12,
            "cvv_ok": rng.random(rows) < 0.96,
        }
    )
    X["ship_country"] = np.where(rng.random(rows) < 0.06, pick(*countries), X.bill_country)
    X["month"] = X.paid_on.dt.strftime("%Y-%m")
    patterns = [
        (X.amount / X.avg_amount > 4) & X.new_device,
        (X.ship_country != X.bill_country) & (X.amount > 250),
        X.email.str.contains("tempbox") & (X.account_days < 40),
        X.mcc.isin([7995, 6051]) & (X.tries_1h >= 3),
        ~X.cvv_ok & (X.device_score > 0.55),
        (X.channel == "phone") & (X.amount > 200) & (X.paid_on < "2025-07-01"),
    ]
    X["fraud"] = (rng.random(rows) < np.where(np.any(patterns, axis=0), 0.6, 0.001)).astype(int)
    return X
