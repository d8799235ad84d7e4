"""Joint factors, against exact ones and under each of the counting rules."""

import joint_evidence as benchmark
import numpy as np
import pytest
from joint_cases import HELD_OUT, TUNED, forgetting
from scipy import stats

from bayesweep import InputError
from bayesweep.data.observed import Observed
from bayesweep.inference import context
from bayesweep.inference.estimators import joint as estimator
from bayesweep.inference.request import ComparisonRequest
from bayesweep.simulators.row_batch import DONE, FAILED, PENDING
from bayesweep.study.priors import parse_prior
from bayesweep.study.schema import StatisticSpec
from reductions import evidence_dataset, reduce_evidence, settled

ROWS = 12_000
AT = {"x": 0.2, "y": 0.3}
EXACT = 0.5  # at AT, between normals about (0, 0) and (1, 1)


@pytest.fixture
def normals():
    rng = np.random.default_rng(1)
    return lambda mean, rows=ROWS: {name: rng.normal(mean, 1, rows) for name in "xy"}


def evidence_in(simulations, *observed, **request):
    datasets = [
        o if isinstance(o, Observed) else Observed(str(k), o) for k, o in enumerate(observed)
    ]
    return reduce_evidence(simulations, ComparisonRequest(datasets, **{"joint": True} | request))


def joint(evidence, model="a", against="b"):
    rows = evidence.bayes_factors
    rows = rows[(rows.estimator == "joint") & (rows.model == model) & (rows.against == against)]
    return list(rows.itertuples())


def assert_near(row, exact, within=0.25):
    assert np.log(row.bayes_factor) == pytest.approx(exact, abs=within)
    assert np.log(row.high / row.low) < 0.9


@pytest.mark.slow
def test_intervals_cover_the_exact_factor():
    trials = [
        benchmark.trial(make, 20_000, 2, seed)
        for make in (TUNED | HELD_OUT).values()
        for seed in range(100, 102)
    ]
    exact, _, low, high = np.transpose(trials)
    assert np.mean((low < exact) & (exact < high)) >= 0.85
    assert np.median(high - low) < 1


@pytest.mark.slow
def test_people_with_like_designs_get_intervals_that_hold(monkeypatch):
    monkeypatch.setattr(benchmark, "PEOPLE", 18)  # the cost of pooling grows as the square
    exact, _, low, high = benchmark.people(forgetting, (38, 43), 2000, seed=100).T
    assert np.mean((low < exact) & (exact < high)) >= 0.85


@pytest.mark.parametrize(
    ("name", "draws", "useless", "width"),
    [
        ("two correlations", ROWS, 0, 0.6),
        ("at a ceiling", ROWS, 30, 0.7),
        ("a prior sd of 1000", 50_000, 0, 3),
    ],
)
def test_few_draws_hold_the_exact_factor(name, draws, useless, width):
    exact, _, low, high = benchmark.trial(TUNED[name], draws, useless, seed=1)
    assert low < exact < high < low + width


@pytest.mark.slow
def test_designs_are_pooled_only_as_far_as_they_agree(store, normals):
    person = np.arange(ROWS) % 12
    design = {"parameters": {"person": person}, "point": person}
    simulations = store(a=normals(0) | design, b=normals(np.where(person, 1, -1)) | design)
    datasets = [Observed(f"p{k}", {"x": 0.5, "y": 0.5}, {"person": k}) for k in range(12)]
    odd, *_ = joint(evidence_in(simulations, *datasets[:6]))
    assert odd.low < np.exp(2) < odd.high
    pooled = joint(evidence_in(simulations, *datasets[1:]))
    (alone,) = joint(evidence_in(simulations, datasets[1]))
    assert np.log(pooled[0].high / pooled[0].low) < 0.8 * np.log(alone.high / alone.low)
    assert sum(row.low < 1 < row.high for row in pooled) >= 10


def test_rows_beyond_the_sample_count_too(store, normals, monkeypatch):
    monkeypatch.setattr(context, "SAMPLE_ROWS", 500)
    b = normals(1, 60_000)
    b["y"][::2] = np.nan
    (row,) = joint(evidence_in(store(a=normals(0, 30_000), b=b), AT))
    assert row.low < 2 * np.exp(EXACT) < row.high
    monkeypatch.setattr(estimator, "SMALL_PART", 0)
    (rough,) = joint(evidence_in(store(a=normals(0, 30_000), b=b), AT))
    assert row.high / row.low < rough.high / rough.low


def test_three_models_give_consistent_factors_and_probabilities(store, normals):
    means = {"a": 0, "b": 1, "c": -1}
    evidence = evidence_in(
        store(**{name: normals(mean, 50_000) for name, mean in means.items()}), AT
    )
    (ab,), (bc,), (ac,) = (joint(evidence, *pair) for pair in ("ab", "bc", "ac"))
    assert ab.bayes_factor * bc.bayes_factor == pytest.approx(ac.bayes_factor)
    assert ab.statistic == "x, y"
    assert "approximate" in ab.note
    exact = np.array([stats.norm.pdf([0.2, 0.3], mean).prod() for mean in means.values()])
    found = evidence.model_probabilities.query("estimator == 'joint'")
    assert found.probability.to_numpy() == pytest.approx(exact / exact.sum(), abs=0.08)
    assert (found.low < found.probability).all() and (found.probability < found.high).all()
    assert found.probability.sum() == pytest.approx(1)
    stored = evidence_dataset(evidence).sel(observed="0", statistic="x, y", estimator="joint")
    assert stored.bayes_factor.sel(model="a", against="b") == ab.bayes_factor
    assert stored.probability.to_numpy().tolist() == found.probability.tolist()


def test_a_copy_of_a_statistic_does_not_count_twice(store, normals):
    a, b = normals(0), normals(1)
    for model in (a, b):
        model |= {"gap": model["x"] - model["y"], "twice": 2 * model["x"], "n": np.full(ROWS, 7)}
    at = {"x": -0.3, "y": -0.2, "gap": -0.101, "twice": -0.6, "n": 7}
    assert_near(*joint(evidence_in(store(a=a, b=b), at)), 1.5)


def test_the_scheduler_changes_no_bit(store, normals, client):
    simulations = store(chunk_rows=256, a=normals(0, 3000), b=normals(1, 3000))
    request = ComparisonRequest([Observed("0", AT)], joint=True)
    here, there = (reduce_evidence(simulations, request, each) for each in (None, client))
    assert here.bayes_factors.equals(there.bayes_factors)
    assert here.recovery.confusion.equals(there.recovery.confusion)


def test_undefined_values_count_as_no_match(store, normals):
    b = normals(1)
    b["y"][np.arange(ROWS) % 4 > 0] = np.nan
    assert_near(*joint(evidence_in(store(a=normals(0), b=b), AT)), EXACT + np.log(4))


def test_failed_rows_widen_the_interval_and_pending_ones_end_the_sample(store, normals):
    a, b = normals(0), normals(1)
    a["status"] = np.where(np.arange(ROWS) % 10, DONE, FAILED)
    b["status"] = np.where(np.arange(ROWS) == 8000, PENDING, DONE)
    b["x"][8001:], b["y"][8001:] = AT.values()
    (row,) = joint(evidence_in(store(a=a, b=b), AT))
    assert np.log(row.bayes_factor) == pytest.approx(EXACT, abs=0.45)
    assert row.high > 4 * row.bayes_factor
    assert "failed rows of a" in row.note
    assert "8,000 of 12,000 rows of b" in row.note


def test_points_weigh_alike_however_many_rows_they_have(store, normals):
    point = (np.arange(ROWS) % 6 > 0).astype(int)
    b = {name: values + 20 * point for name, values in normals(1).items()} | {"point": point}
    assert_near(*joint(evidence_in(store(a=normals(0), b=b), AT)), EXACT + np.log(2))


def test_a_new_prior_reweights_the_draws(store, normals):
    side = np.random.default_rng(2).random(ROWS)
    b = {name: values + 20 * (side > 0.25) for name, values in normals(1).items()}
    old, new = (parse_prior({"prior": "uniform", "low": 0, "high": top}) for top in (1, 0.25))
    simulations = store(a=normals(0), b=b | {"parameters": {"side": side}})
    evidence = evidence_in(
        simulations, AT, priors={"b": {"side": old}}, new_priors={"b": {"side": new}}
    )
    assert_near(*joint(evidence), EXACT)


def test_each_observed_dataset_meets_its_own_design(store, normals):
    person = np.arange(ROWS) % 2
    b = normals(1 - 2 * person) | {"parameters": {"person": person}, "point": person}
    datasets = [Observed(f"p{k}", {"x": 0.5, "y": 0.5}, {"person": k}) for k in range(3)]
    first, second, absent = joint(evidence_in(store(a=normals(0), b=b), *datasets))
    assert_near(first, 0)
    assert_near(second, 2, within=0.6)
    assert absent.note.startswith("no factor: b has no datasets of this design")


def test_many_datasets_each_use_what_was_observed_of_them(store, normals):
    a, b = (normals(mean) | {"z": normals(0)["x"]} for mean in (0, 1))
    grid = np.linspace(-0.3, 1.3, 12)
    evidence = evidence_in(store(a=a, b=b), *({"x": v, "y": v} for v in grid), {"z": 0.0})
    *rows, alone = joint(evidence)
    errors = np.log([row.bayes_factor for row in rows]) - (1 - 2 * grid)
    assert np.abs(errors).mean() < 0.2
    single = evidence.bayes_factors.query("statistic == 'z' and estimator == 'density'").iloc[0]
    assert (alone.statistic, alone.bayes_factor) == ("z", single.bayes_factor)
    total = evidence.overall.query("estimator == 'joint' and model == 'a'").iloc[0]
    assert total.low < (1 - 2 * grid).sum() < total.high


def test_a_resolution_compares_the_chances_of_its_window(store, normals):
    a, b = normals(0), normals(0)
    a["x"] *= 0.2
    evidence = evidence_in(
        store(a=a, b=b), {"x": 0.1, "y": 0}, specs={"x": StatisticSpec(resolution=3)}
    )
    assert_near(*joint(evidence), -np.log(np.diff(stats.norm.cdf([-1.4, 1.6]))[0]))


def test_whole_numbers_match_exactly(store):
    rng = np.random.default_rng(3)
    a, b = (
        {"x": step * rng.integers(0, 12 // step, ROWS), "y": rng.integers(0, 3, ROWS)}
        for step in (2, 1)
    )
    even, odd = joint(evidence_in(store(a=a, b=b), {"x": 4, "y": 1}, {"x": 5, "y": 1}))
    assert_near(even, np.log(2), within=0.25)
    assert odd.note.startswith("upper bound only")


def test_a_lattice_is_spread_evenly_when_the_other_model_has_none(store, normals):
    a = normals(0)
    a["x"] = np.round(a["x"] * 5) / 5
    assert_near(*joint(evidence_in(store(a=a, b=normals(1)), AT)), EXACT)


def test_models_that_barely_overlap_give_a_bound(store, normals):
    a, b = normals(0), normals(0)
    a["y"], b["y"] = a["x"] + 0.1 * a["y"], -b["x"] + 0.1 * b["y"]
    evidence = evidence_in(store(a=a, b=b), {"x": 1, "y": 1}, {"x": 1.5, "y": 0})
    inside, outside = joint(evidence)
    assert np.isnan(inside.bayes_factor)
    assert (inside.high, inside.note[:16]) == (np.inf, "lower bound only")
    assert 30 < inside.low < ROWS
    assert (outside.low, outside.high) == (0, np.inf)
    assert "outside every model" in outside.note
    found = evidence.model_probabilities.query("estimator == 'joint' and model == 'a'")
    assert found.low.tolist() == pytest.approx([1, 0], abs=0.03)


def test_models_that_lie_far_apart_give_a_bound_for_each_of_many_datasets(
    store, normals, monkeypatch
):
    monkeypatch.setattr(estimator, "ROWS_IN_ALL", 200_000)  # as few for each as 300 would get
    simulations = store(a=normals(0), b=normals(12))
    evidence = evidence_in(simulations, *({"x": v, "y": 0} for v in np.linspace(-1, 1, 20)))
    assert all(row.low > 100 and row.high == np.inf for row in joint(evidence))


def test_a_statistic_that_differs_only_in_its_tail_counts_there(store, normals):
    a, b = normals(0, 50_000), normals(0, 50_000)
    b["x"] += 1
    is_thinned = b["y"] > np.random.default_rng(5).logistic(2.9, 0.25, 50_000)
    b["y"][is_thinned] = 0
    (row,) = joint(evidence_in(store(a=a, b=b), {"x": 0.5, "y": 3.2}))
    assert 1 < row.low < 1 + np.exp(1.2) < row.high


def test_many_statistics_that_each_tell_a_little(store):
    rng, names = np.random.default_rng(4), [f"s{k}" for k in range(24)]
    a, b = ({name: rng.normal(mean, 1, ROWS) for name in names} for mean in (0, 0.2))
    at = rng.normal(0, 1, len(names))
    (row,) = joint(evidence_in(store(a=a, b=b), dict(zip(names, at.tolist(), strict=True))))
    assert row.low < np.exp(np.sum(0.02 - 0.2 * at)) < row.high < 3 * row.low


@pytest.mark.parametrize("rows", [1, 30, 100])
def test_a_tiny_run_claims_nothing_precise(store, normals, rows):
    evidence = evidence_in(store(a=normals(0, rows), b=normals(1, rows)), AT)
    (row,) = joint(evidence)
    assert row.low < np.exp(EXACT) / 1.3 < np.exp(EXACT) * 1.3 < row.high


def test_a_list_chooses_the_statistics_and_so_the_models(store, normals):
    a, b, c = (normals(0, 500) for _ in range(3))
    simulations = store(a=a | {"z": c["y"]}, b=b | {"z": c["x"]}, c=normals(0, 500))
    shared, listed = (evidence_in(simulations, AT | {"z": 0}, joint=j) for j in (True, ["y", "z"]))
    assert [row.statistic for row in joint(shared, "a", "c")] == ["x, y"]
    assert ([row.statistic for row in joint(listed)], joint(listed, "a", "c")) == (["y, z"], [])
    for bad, message in (
        (["x", "w"], "'w' is no compared statistic"),
        ([], "must be"),
        (3, "must be"),
    ):
        with pytest.raises(InputError, match=message):
            ComparisonRequest().with_joint(bad, False, simulations.models)


def test_until_does_not_wait_for_joint_factors(store, normals):
    a, b = normals(0), normals(0)
    a["y"], b["y"] = a["x"] + 0.5 * a["y"], -b["x"] + 0.5 * b["y"]
    evidence = evidence_in(store(a=a, b=b), {"x": 0.8, "y": 0.8})
    (row,) = joint(evidence)
    assert settled(evidence, 1.2)
    assert row.high / row.bayes_factor > 1.2
