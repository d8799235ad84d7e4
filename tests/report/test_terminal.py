import math
import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bayesweep.inference.request import label_of
from bayesweep.report.text import estimate
from bayesweep.simulators.row_batch import DONE, FAILED, PENDING
from bayesweep.study.schema import StatisticSpec
from bayesweep.wording import from_log, number
from reductions import evidence_text


def normals(rows=2000, **means):
    rng = np.random.default_rng(0)
    return {name: {"x": rng.normal(mean, 1, rows)} for name, mean in means.items()}


def test_each_pair_is_shown_once_with_the_numbers_of_its_own_direction(evidence_of):
    specs = {"x": StatisticSpec(tail="upper", label="Size")}
    evidence = evidence_of([{"x": 1.0}], normals(a=-1, b=1, c=0), specs=specs)
    text = evidence_text(evidence)
    rows = re.findall(r"(\w) / (\w) +([\d.]+) \[.*\] +([\d.]+) \[", text)
    assert [row[:2] for row in rows] == [("b", "a"), ("c", "a"), ("b", "c")]
    factors = evidence.bayes_factors.set_index(["model", "against", "estimator"]).bayes_factor
    for model, against, *shown in rows:
        expected = [factors[model, against, kind] for kind in ("density", "tail")]
        assert list(map(float, shown)) == pytest.approx(expected, rel=5e-3)
    assert "Size (x)" in text


def test_a_bound_is_a_bound_with_a_footnote(evidence_of):
    text = evidence_text(evidence_of([{"x": 0.0}], normals(far=50, near=0)))
    assert re.search(r"near / far +> [\d.,]+ \(1\)", text)
    assert "(1) far never reached the observed value" in text
    assert not re.search(r"\b(nan|inf)\b", text)


def test_unfinished_runs_and_failed_rows_are_marked_first(evidence_of):
    models = normals(a=0, b=1)
    models["a"]["status"] = np.repeat([DONE, PENDING], 1000)
    models["b"]["status"] = np.repeat([DONE, FAILED], [1990, 10])
    first, second, *_ = evidence_text(evidence_of([{"x": 0.0}], models)).splitlines()
    assert first == "Caution: unfinished run: 1,000 of 2,000 rows of a"
    assert second.startswith("Caution: failed rows of b (10)")


def test_a_new_prior_shows_its_effective_draws(awkward_run):
    prior = {"fragile.mean": {"prior": "uniform", "low": 0, "high": 0.5}}
    evidence = awkward_run.compare(priors=prior)
    draws = evidence.effective_draws["fragile"]
    assert f"new prior, with {draws:.0f} effective draws" in evidence_text(evidence)


def test_many_datasets_are_cut_and_summed(evidence_of):
    evidence = evidence_of([{"x": x} for x in np.linspace(-1, 0.4, 100)], normals(a=0, b=1))
    text = evidence_text(evidence)
    assert text.startswith("Among 100 observed datasets") and "95 more rows" in text
    total = evidence.overall.set_index("model").log_bayes_factor["a"]
    assert f" {number(total)} [" in text.partition("Over all observed datasets")[2]


def test_names_stay_text_and_lines_stay_short(evidence_of):
    names = {"[bold]\x1b[31m": 0, "long " * 30 + "one": 1, "long " * 30 + "two": 2}
    specs = {"x": StatisticSpec(label="two\nlines\x9b " * 20, tail="upper")}
    text = evidence_text(evidence_of([{"x": 0.0}], normals(**names), specs=specs))
    assert r"[bold]\x1b[31m" in text and "one" in text and "two" in text
    assert all(line.isprintable() and len(line) <= 100 for line in text.split("\n"))


def test_without_observed_values_each_models_datasets_are_described(evidence_of):
    k = np.arange(1000)
    a = {
        "even": np.random.default_rng(0).uniform(10, 20, 1000),
        "count": k % 7,
        "gap": (k % 7 - 3) / 7,
        "few": np.where(k < 100, 0, np.where(k < 700, 1, 1000)),
        "same": np.where(k < 90, np.inf, 5),
        "never": np.full(1000, np.nan),
        "curve[0]": -k,
        "curve[1]": k,
        "status": np.repeat([DONE, FAILED, PENDING], [900, 40, 60]),
    }
    models = {"a": a, "b": {"x": k, "status": np.full(1000, PENDING)}}
    first, even, *rest = evidence_text(evidence_of([], models)).splitlines()
    assert first == (
        "a: 900 datasets, from the first 940 of an unfinished 1,000 rows; 40 more rows failed."
    )
    shown = [float(each) for each in re.findall(r"\d+\.?\d*", even)]
    assert shown == pytest.approx(np.quantile(a["even"][:900], [0, 1, 0.5]), abs=0.07)
    assert rest[:8] == [
        "- count: 0 to 6, median about 3.",
        "- gap: -0.4286 to 0.4286, median about 0.",
        "- few: 0 to 1,000, median about 1.",
        "- same: only 5; undefined or infinite in 10.0%.",
        "- never: no finite value.",
        "- curve: 2 elements, -899 to 899.",
        "",
        "b has no usable datasets yet.",
    ]
    assert rest[9].startswith("No Bayes factors, as nothing was observed.")


def test_observed_values_that_were_left_out_are_not_called_absent(evidence_of):
    models = {"a": {"x": np.arange(9), "y": np.arange(9)}}
    text = evidence_text(evidence_of([{"x": 0.0}], models, statistics=["y"]))
    assert "no dataset gives an observed statistic" in text and "nothing was observed" not in text


def test_one_statistics_fit_is_not_passed_off_as_the_models(evidence_of):
    models = {"a": {"y": np.full(2000, np.nan), **normals(a=0)["a"]}}
    text = evidence_text(evidence_of([{"x": 9.0, "y": 0.0}], models))
    assert "- a: its statistics could not be tested together; singly, atypical on x." in text


def test_a_lone_model_has_its_likelihood(evidence_of):
    alone = evidence_text(evidence_of([{"x": 0.0}], normals(a=0)))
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
