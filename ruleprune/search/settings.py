"""The search's constants. Losses and penalties are in nats, the units of a log-likelihood."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Settings:
    """Every number that tunes the search. `n` is the effective number of training rows."""

    # Rows
    max_rows: int = 40_000  # Of a larger table, the common classes are sampled.
    max_rows_by_classes: int = 300_000  # The work on a row grows with the classes.
    rare_share: float = 0.1  # A class that is rarer keeps all its rows.
    max_classes: int = 200

    # Learning from a teacher
    synthetic_rows: tuple[int, int] = (4500, 10_000)  # As many as real ones, within these bounds.
    synthetic_weight: float = 700  # In real rows: the least that they weigh together.
    swap_share: float = 0.3  # Of a synthetic row's values, those that come from another row.
    jitter: float = 0.3  # The spread of the shift of its numbers, as a share of their ranks.
    label_share: float = 0.25
    synthetic_ratio: float = 0.5
    small_label_share: float = 1.0
    full_noise: float = 0.1
    least_noise: float = 0.2

    # The teacher that is grown where no model is given: bagged boosting
    boosting_runs: int = 20
    boosting_rows: int = 20_000  # There are fewer runs where together they would see more rows.
    boosting_rounds: int = 100
    learning_rate: float = 0.4
    row_share: float = 0.6
    attribute_share: float = 0.3

    # The shape of a rule
    max_length: int = 5
    plain_length: int = 3  # Each further condition costs as much as `long_cost` of them.
    long_cost: float = 2.0
    max_values: int = 8  # In one list of categories.
    value_cost: float = 0.8  # A choice of m among k categories costs this times log C(k, m).
    support: float = 0.5  # A rule covers at least this times √n rows.
    max_joint_classes: int = 20  # With more classes, each rule speaks for one.

    # Fitting
    ridge: float = 1.2
    least_penalty: float = 0.055  # What a condition costs at the least, times √n,
    penalty_ceiling: float = 2.5  # up to this.
    most_penalty: float = 0.15
    penalty_share: float = 0.15  # Above that, it costs this share of what the last rule gained.
    rule_price: float = 3.3  # Without a budget, a rule must pay for so many conditions more,
    page_share: float = 0.003  # and gain this share of what all the rules gain.

    # Effort
    ample_rows: int = 25_000
    many_categories: int = 10
    significance: float = 0.01
    drop_share: float = 0.6
    n_shortlisted: int = 48
    fresh_rows: int = 3000
    fold_effort: float = 0.25
    small_table: int = 2000
    max_attributes: int = 100
    least_recall: float = 1e-6
    exact_score: float = 0.9999
    least_edited: int = 3
    grown_length: int = 3
    taught: float = 0.12
    max_candidates: int = 10_000
    n_offers: int = 12
    n_starts: int = 3
    n_directions: int = 4
    edit_work: int = 1_000_000  # After a move, rules are edited until so many cells were read.
    overshoot: int = 1  # The largest size, too, should have the chance to be reached from above.

    # Sizes
    page: int = 32
    max_size: int = 500
    n_folds: int = 5
    held_out_rows: int = 3000  # As many folds are run as hold so many rows.


SETTINGS = Settings()
