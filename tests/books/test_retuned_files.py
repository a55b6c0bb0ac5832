"""A retuned book goes back into its owner's file, which then does what the book does."""

import numpy as np
import pandas as pd
import pytest

import ruleprune as rp

rng = np.random.default_rng(0)
X = pd.DataFrame(rng.integers(1, 100, (4000, 3)), columns=["amount", "usual", "age"])


def retuned_and_read_back(folder, name, text, y, max_alerts):
    (folder / name).write_text(text)
    book = rp.read_rules(folder / name, data=(X, y))
    tuned = rp.prune(book, X, y, keep_policy=True, refine=True, max_alerts=max_alerts).rules
    rp.write_rules(tuned, new := folder / f"new-{name}", like=folder / name)
    assert (rp.read_rules(new, data=(X, y)).predict(X) == tuned.predict(X)).all()
    assert new.read_text() != text
    return new.read_text()


def test_a_factor_is_edited_in_an_exception(tmp_path):
    y = ((X.amount > 60) & (X.usual <= 0.5 * X.age)) * 1
    text = "id,condition,exception,action\nA,amount > 60,usual > 2 * age,review\n"
    new = retuned_and_read_back(tmp_path, "book.csv", text, y, y.mean())
    assert "2 * age" not in new
    assert " * age,review" in new


def test_the_border_of_two_bands_stays(tmp_path):
    y = ((X.amount >= 90) | (X.amount.between(50, 69) & (X.age > 70))) * 1
    text = (
        "SELECT CASE WHEN amount >= 80 THEN 4 WHEN amount >= 30 THEN 2 ELSE 0 END\n"
        "+ CASE WHEN age > 40 THEN 2 ELSE 0 END >= 4 AS flagged FROM payments"
    )
    assert "amount >= 80" in retuned_and_read_back(tmp_path, "book.sql", text, y, 0.3)


def test_the_where_of_a_query_stays(tmp_path):
    y = ((X.amount > 80) & (X.age > 70)) * 1
    text = "SELECT CASE WHEN amount > 50 THEN 1 ELSE 0 END FROM payments WHERE age > 20"
    assert retuned_and_read_back(tmp_path, "book.sql", text, y, 0.16).endswith("age > 20")


def test_points_that_catch_no_more_than_chance_do_not_fill_a_budget(tmp_path):
    y = ((X.amount > 90) | (X.index % 30 == 0)) * 1
    (tmp_path / "book.csv").write_text("id,condition,points\nA,amount > 90,30\nB,age < 8,1\n")
    book = rp.read_rules(tmp_path / "book.csv", data=(X, y), cutoff=30)
    kept = rp.prune(book, X, y, keep_policy=True, max_alerts=0.2).rules
    assert (kept.names, kept.cutoff) == (["A"], 30)


def test_a_budget_that_no_rule_fits_points_to_retuning(tmp_path):
    y = (X.amount > 90) * 1
    (tmp_path / "book.csv").write_text("id,condition,action\nA,amount > 50,review\n")
    book = rp.read_rules(tmp_path / "book.csv", data=(X, y))
    with pytest.warns(UserWarning, match="No rule"):
        result = rp.prune(book, X, y, max_alerts=0.1)
    assert "refine=True" in " ".join(result.notes)
    with pytest.raises(rp.InputError, match="book.csv: would be left without a rule"):
        rp.write_rules(result.rules, tmp_path / "new.csv", like=tmp_path / "book.csv")


def test_a_test_beside_an_or_moves_as_one(tmp_path):
    y = (((X.age > 80) & (X.amount > 70)) | ((X.usual > 80) & (X.amount > 90))) * 1
    text = "id,condition,action\nA,(age > 80 OR usual > 80) AND amount > 30,review\n"
    new = retuned_and_read_back(tmp_path, "book.csv", text, y, 0.12)
    assert new.count("amount") == 1
    assert "amount > 30" not in new


def test_two_thresholds_of_one_column_keep_their_places(tmp_path):
    y = ((X.amount > 70) & (X.age > 50) | (X.amount > 90) & (X.usual > 50)) * 1
    condition = "amount > 40 AND age > 50 OR amount > 30 AND usual > 50"
    text = f"id,condition,unless,action\nA,{condition},age = 1,review\n"
    new = retuned_and_read_back(tmp_path, "book.csv", text, y, y.mean())
    assert "amount > 70 AND age > 50 OR amount > 90 AND usual > 50,age = 1" in new
