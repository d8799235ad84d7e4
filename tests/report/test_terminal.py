import math
import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bayesweep.report.terminal import MAX_ROWS, evidence_text
from bayesweep.report.text import estimate, from_log, label_of, number
from bayesweep.store.layout import DONE, FAILED, PENDING
from bayesweep.study.schema import StatisticSpec


def normals(rows=2000, **means):
    rng = np.random.default_rng(0)
    return {name: {"x": rng.normal(mean, 1, rows)} for name, mean in means.items()}


def test_each_pair_is_shown_once_with_the_numbers_of_its_own_direction(evidence_of):
    specs = {"x": StatisticSpec(tail="upper", label="Size")}
    evidence = evidence_of([{"x": 1.0}], normals(a=-1, b=1, c=0), specs=specs)
    text = evidence_text(evidence, specs)
    rows = re.findall(r"(\w) / (\w) +([\d.]+) \[.*\] +([\d.]+) \[", text)
    assert [row[:2] for row in rows] == [("b", "a"), ("c", "a"), ("b", "c")]
    factors = evidence.bayes_factors.set_index(["model", "against", "estimator"]).bayes_factor
    for model, against, *shown in rows:
        expected = [factors[model, against, kind] for kind in ("density", "tail")]
        assert list(map(float, shown)) == pytest.approx(expected, rel=5e-3)
    assert "Size (x)" in text


def test_a_bound_is_a_bound_with_a_footnote(evidence_of):
    text = evidence_text(evidence_of([{"x": 0.0}], normals(far=50, near=0)), {})
    assert re.search(r"near / far +> [\d.,]+ \(1\)", text)
    assert "(1) far never reached the observed value" in text
    assert not re.search(r"\b(nan|inf)\b", text)


def test_unfinished_runs_and_failed_rows_are_marked_first(evidence_of):
    models = normals(a=0, b=1)
    models["a"]["status"] = np.repeat([DONE, PENDING], 1000)
    models["b"]["status"] = np.repeat([DONE, FAILED], [1990, 10])
    first, second, *_ = evidence_text(evidence_of([{"x": 0.0}], models), {}).splitlines()
    assert first == "Caution: unfinished run: 1,000 of 2,000 rows of a"
    assert second.startswith("Caution: failed rows of b (10)")


def test_a_new_prior_shows_its_effective_draws(awkward_run):
    prior = {"fragile.mean": {"prior": "uniform", "low": 0, "high": 0.5}}
    evidence = awkward_run.compare(priors=prior)
    draws = evidence.effective_draws["fragile"]
    assert f"new prior, with {draws:.0f} effective draws" in evidence_text(evidence, {})


def test_many_datasets_are_cut_and_summed(evidence_of):
    evidence = evidence_of([{"x": x} for x in np.linspace(-1, 0.4, 100)], normals(a=0, b=1))
    text = evidence_text(evidence, {})
    assert f"{100 - MAX_ROWS} more rows: see bayes_factors.csv" in text
    total = evidence.overall.set_index("model").log_bayes_factor["a"]
    assert f" {number(total)} [" in text.partition("Over all observed datasets")[2]


def test_names_stay_text_and_lines_stay_short(evidence_of):
    names = {"[bold]\x1b[31m": 0, "long " * 30 + "one": 1, "long " * 30 + "two": 2}
    specs = {"x": StatisticSpec(label="two\nlines\x9b " * 20, tail="upper")}
    text = evidence_text(evidence_of([{"x": 0.0}], normals(**names), specs=specs), specs)
    assert r"[bold]\x1b[31m" in text and "one" in text and "two" in text
    assert all(line.isprintable() and len(line) <= 100 for line in text.split("\n"))


def test_studies_without_factors_say_what_there_is(evidence_of):
    assert "a: 2,000 usable datasets, giving x." in evidence_text(evidence_of([], normals(a=0)), {})
    alone = evidence_text(evidence_of([{"x": 0.0}], normals(a=0)), {})
    assert float(re.search(r"a, density +([\d.]+)", alone)[1]) == pytest.approx(0.399, abs=0.04)


@given(st.lists(st.floats(1e-250, 1e250), min_size=3, max_size=3).map(sorted))
def test_a_written_interval_is_never_narrower(ends):
    low, value, high = ends
    texts = estimate(value, low, high)[1].strip("[]").split(", ")
    below, above = (float(text.replace(",", "")) for text in texts)
    assert 0.99 * low <= below <= low * (1 + 1e-13) and high * (1 - 1e-13) <= above <= 1.01 * high


def test_numbers_and_labels():
    assert [number(x) for x in (0, 1171.2, 0.00123456, 2.5e9)] == ["0", "1,170", "0.00123", "2.5e9"]
    assert from_log(5000 * math.log(10)) == "1e5000"
    assert estimate(math.nan, 0, math.inf) == ("unknown", "")
    assert label_of("curve[3]", {"curve": StatisticSpec(label="Curve")}) == "Curve [3]"
