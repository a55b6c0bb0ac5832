import numpy as np
import pandas as pd
import pytest

import ruleprune as rp
from tests.cli.test_commands import data, run


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    zone, row = np.repeat(["north", "south"], 50), np.tile(np.arange(50), 2)
    is_bad = row < np.where(zone == "north", 40, 5)
    pd.DataFrame({"zone": zone, "risk": np.where(is_bad, "bad", "good")}).to_csv(
        "t.csv", index=False
    )
    (tmp_path / "rules.txt").write_text("IF zone = north THEN risk = bad\nELSE risk = good\n")


def test_scorecard_prints_and_writes_the_card():
    line = "scorecard rules.txt t.csv --positive bad"
    assert "80.0%  zone = north" in run(f"{line} -o card.json --risks risks.csv")
    assert pd.read_csv("risks.csv")["observed"].tolist() == [0.1, 0.8]
    assert data("evaluate card.json t.csv")["brier"] == pytest.approx(0.125, abs=0.005)
    assert data(f"{line} -o whole.json --integers")["points"][0]["points"] == 1
    assert rp.read_rules("whole.json").weights.tolist() == [1]
    assert "20 more points" in run(f"{line} --base 600,50 -o card.pmml --bins bins.csv")
    assert pd.read_csv("bins.csv")["rows"].tolist() == [50, 50, 0]
    assert "t.csv" in run(f"{line} --risks t.csv", status=1)


def test_scorecard_writes_a_page_and_scores_held_out_rows(tmp_path):
    pd.read_csv("t.csv")[40:60].to_csv("new.csv", index=False)
    line = "scorecard rules.txt t.csv --positive bad --test new.csv"
    assert "On the rows of new.csv:\naccuracy 25.0%" in run(f"{line} --report card.html")
    page = (tmp_path / "card.html").read_text("utf-8")
    assert "A scorecard of 1 rule" in page and "On 20 held-out rows" in page
    assert data(line)["test"]["correct"] == 5
    assert "new.csv" in run(f"{line} --report new.csv", status=1)


def test_stability_prints_and_writes_its_table():
    line = "stability t.csv --method tree --repeats 3"
    assert "3 refits, of 2 rules, agree on 100.0%" in run(f"{line} -o out.csv")
    assert pd.read_csv("out.csv")["similar"].tolist() == [1, 1]
    assert data(f"{line} --max-rules 1")["refit_sizes"] == [1, 1, 1]
    assert "subsample" in run("stability t.csv --subsample 2", status=1)


def test_evaluate_validates(tmp_path):
    pd.read_csv("t.csv")[30:].drop(columns="risk").to_csv("old.csv", index=False)
    run("scorecard rules.txt t.csv -o card.json")
    line = "evaluate card.json t.csv --by zone --reference old.csv --baseline rules.txt"
    result = data(f"{line} --metric mcc")
    assert [group["alert_rate_before"] for group in result["groups"]] == [1, 0]
    assert result["psi"] == pytest.approx(3 / 14 * np.log(2.5))
    assert "captured so far" in run(f"{line} --lift")
    assert "--lift needs" in run("evaluate rules.txt t.csv --lift", status=1)
