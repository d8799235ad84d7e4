"""What counts in a likelihood: undefined values, failed and pending rows, points, ties, bounds."""

import numpy as np
import pytest
from scipy import stats

from bayesweep.inference.request import ComparisonRequest
from bayesweep.simulators.row_batch import DONE, FAILED, PENDING
from bayesweep.study.schema import StatisticSpec
from reductions import settled


def repeat(**counts):
    """repeat(v1=3, v0=7) is three ones and seven zeros."""
    return np.repeat([float(name[1:]) for name in counts], list(counts.values()))


def first(evidence, estimator="density"):
    return next(evidence.bayes_factors.query("estimator == @estimator").itertuples())


def likelihood(evidence, model="a", estimator="density"):
    table = evidence.likelihoods
    return next(table[(table.model == model) & (table.estimator == estimator)].itertuples())


def normal(seed, mean=0, sd=1, size=20_000):
    return np.random.default_rng(seed).normal(mean, sd, size)


def test_whole_numbers_get_the_ratio_of_their_shares(compare):
    evidence = compare(1, tail="upper", a=repeat(v0=50, v1=30, v2=20), b=repeat(v0=180, v1=20))
    assert first(evidence).bayes_factor == pytest.approx(3)
    assert first(evidence, "tail").bayes_factor == pytest.approx(5)
    assert set(evidence.likelihoods.kind) == {"probability"}
    assert "rests on about 20 datasets of b" in first(evidence).note


def test_one_continuous_model_makes_every_likelihood_a_density(compare):
    evidence = compare(5, a=np.random.default_rng(0).poisson(5, 20_000), b=normal(1, 5, 2))
    assert set(evidence.likelihoods.kind) == {"density"}
    exact = stats.poisson.pmf(5, 5) / stats.norm.pdf(5, 5, 2)
    assert first(evidence).bayes_factor == pytest.approx(exact, rel=0.05)
    assert "only some models move in steps" in first(evidence).note


def test_a_resolution_counts_its_window_with_each_limit_on_one_side(compare):
    values = np.arange(100) / 100
    evidence = compare(0.3, resolution=0.1, a=values, b=np.float32(values))
    assert evidence.likelihoods.likelihood.tolist() == pytest.approx([0.1, 0.1])


def test_a_fraction_observed_for_whole_numbers_is_said_and_still_has_a_tail(compare):
    evidence = compare(0.5, tail="upper", a=repeat(v0=50, v1=50), b=repeat(v0=75, v1=25))
    row = first(evidence)
    assert np.isnan(row.bayes_factor) and (row.low, row.high) == (0, np.inf)
    assert "0.5 is not one" in row.note
    assert first(evidence, "tail").bayes_factor == pytest.approx(2)


@pytest.mark.parametrize("constant", [0.0, 3.0, 0.3])
def test_the_same_constant_gives_no_evidence(compare, constant):
    same = np.full(50, constant)
    evidence = compare([constant, 7.0], tail="upper", a=same, b=same)
    table = evidence.bayes_factors
    assert table.note.str.contains("no evidence").all()
    assert (table.query("observed == '0'")[["bayes_factor", "low", "high"]] == 1).all(axis=None)
    assert table.query("observed == '1'").bayes_factor.isna().all()
    assert settled(evidence, 1.01)


def test_undefined_values_stay_in_the_denominator(compare):
    values = normal(0)
    broken = np.concatenate([values, np.full(len(values), np.nan)])
    evidence = compare(0.3, tail="upper", a=broken, b=values)
    assert first(evidence, "tail").bayes_factor == pytest.approx(0.5)
    assert first(evidence).bayes_factor == pytest.approx(0.5, rel=0.03)
    assert "50% of a's values are undefined" in first(evidence).note


def test_a_model_that_is_always_undefined_gets_an_upper_bound(compare):
    row = first(compare(0.3, a=np.full(20_000, np.nan), b=normal(0)))
    assert np.isnan(row.bayes_factor) and row.low == 0 and row.high < 0.01


def test_infinite_values_count_in_their_tail_only(compare):
    values = np.concatenate([repeat(v0=40, v1=40), np.full(15, np.inf), np.full(5, -np.inf)])
    upper, lower = compare(1, tail="upper", a=values), compare(0, tail="lower", a=values)
    assert upper.likelihoods.likelihood.tolist() == pytest.approx([0.4, 0.55])
    assert lower.likelihoods.likelihood.tolist() == pytest.approx([0.4, 0.45])


@pytest.mark.parametrize("kind", ["whole", "lattice", "continuous"])
def test_the_interval_holds_whatever_the_failed_rows_would_have_given(compare, kind):
    shape = {"whole": np.rint, "lattice": lambda x: np.rint(x * 10) / 10, "continuous": np.copy}
    a, b = shape[kind](normal(0)), shape[kind](normal(1))
    failed = np.abs(a) < 0.05  # the worst case: those that would have matched
    partial = compare(0, a={"x": a, "status": np.where(failed, FAILED, DONE)}, b=b)
    assert first(partial).high > 1
    assert f"failed rows of a ({failed.sum():,})" in first(partial).note

    failed = np.abs(a) > 1.5  # and the other extreme: none would have
    partial = compare(0, a={"x": a, "status": np.where(failed, FAILED, DONE)}, b=b)
    assert first(partial).low < 1 < first(partial).bayes_factor
    assert settled(partial, 1.2)


def test_an_unfinished_run_stops_at_its_first_pending_row(compare):
    status = np.full(100, DONE)
    status[40] = PENDING
    a = {"x": repeat(v1=10, v0=30, v7=60), "status": status}
    evidence = compare(1, a=a, b=repeat(v1=50, v0=50))
    assert first(evidence).bayes_factor == pytest.approx(0.5)
    assert "unfinished run: 40 of 100 rows of a" in first(evidence).note


def test_points_weigh_alike_however_many_rows_each_has(compare):
    a = {"x": repeat(v1=900, v0=100), "point": repeat(v0=900, v1=100)}
    assert likelihood(compare(1, a=a)).likelihood == pytest.approx(0.5)
    a = {"x": np.append(normal(0), normal(1, 3, size=2000)), "point": repeat(v0=20_000, v1=2000)}
    exact = stats.norm.pdf(2, [0, 3]).mean()
    assert likelihood(compare(2, a=a)).likelihood == pytest.approx(exact, rel=0.1)


@pytest.mark.parametrize(
    ("model", "reason", "is_settled"),
    [
        ({"point": np.arange(4), "status": [DONE, DONE, PENDING, DONE]}, "2 of its 4", False),
        ({"status": [PENDING] * 4}, "a has no usable datasets yet", False),
        ({"status": [FAILED] * 4}, "every row of a failed", True),
        ({"status": [FAILED, PENDING, DONE, DONE]}, "every row of a failed", True),
    ],
)
def test_a_model_without_usable_rows_gets_no_factor(compare, model, reason, is_settled):
    evidence = compare(1, a={"x": np.ones(4), **model}, b=repeat(v0=50, v1=50))
    for row in evidence.bayes_factors.itertuples():
        assert np.isnan(row.bayes_factor) and (row.low, row.high) == (0, np.inf)
        assert row.note.startswith("no factor") and reason in row.note
    assert len(evidence.bayes_factors) == 2
    assert settled(evidence, 1.2) == is_settled


@pytest.mark.parametrize("tail", ["upper", "lower"])
@pytest.mark.parametrize("observed", [72 / 182, float(np.float32(72 / 182)), 0.396])
def test_ties_count_in_a_tail_whatever_their_rounding(compare, observed, tail):
    k = np.random.default_rng(0).binomial(182, 0.4, 5000)
    noisy = np.where(np.arange(5000) % 2, np.float32(k / 182), k / 26 / 7)
    evidence = compare(observed, tail=tail, a=k / 182, b=noisy)
    exact = np.mean(k >= 72 if tail == "upper" else k <= 72)
    for model in "ab":
        assert likelihood(evidence, model, "tail").likelihood == pytest.approx(exact)


def test_a_difference_that_misses_zero_by_rounding_ties_with_it(compare):
    values = np.tile([0.1 + 0.2 - 0.3, 0.3 - 0.2 - 0.1, 0.1, -0.25], 50)
    assert compare(0, tail="upper", a=values).likelihoods.likelihood.tolist() == [0.5, 0.75]


@pytest.mark.parametrize(("offset", "scale"), [(1e9, 1), (0, 1e-12), (0, 1e30), (-5, 1e-3)])
def test_units_do_not_matter(compare, offset, scale):
    a, b = normal(0), normal(1, 1, 2)
    plain = compare(0.7123, tail="upper", a=a, b=b).bayes_factors
    a, b, observed = (offset + scale * each for each in (a, b, 0.7123))
    moved = compare(observed, tail="upper", a=a, b=b).bayes_factors
    assert moved.bayes_factor.tolist() == pytest.approx(plain.bayes_factor.tolist(), rel=0.02)


def test_tiny_values_are_not_taken_for_ties(compare):
    values = np.random.default_rng(0).random(20_000) ** 10
    tail = likelihood(compare(1e-12, tail="lower", a=values), estimator="tail")
    assert tail.likelihood == np.mean(values <= 1e-12)


def test_a_model_that_never_came_near_gives_a_bound(compare):
    evidence = compare(8, tail="upper", a=normal(0, 8), b=normal(1))
    for row in evidence.bayes_factors.itertuples():
        assert np.isnan(row.bayes_factor) and "b " in row.note
        if row.model == "a":
            assert row.low > 1000 and row.high == np.inf and row.note.startswith("lower bound")
        else:
            assert row.low == 0 and row.high < 1e-3 and row.note.startswith("upper bound")
    assert settled(evidence, 1.01)


def test_a_gap_between_modes_is_not_bridged(compare):
    apart = np.append(normal(0, -500), normal(1, 500))
    for row in compare([0, -490], a=apart, b=normal(2, 0, 400)).bayes_factors.itertuples():
        assert np.isnan(row.bayes_factor) and "too few of a's" in row.note


def test_when_neither_came_near_there_is_no_factor(compare):
    evidence = compare(30, a=normal(0), b=normal(1, 1))
    row = first(evidence)
    assert np.isnan(row.bayes_factor) and (row.low, row.high) == (0, np.inf)
    assert "a never reached" in row.note and "b never reached" in row.note
    assert not settled(evidence, 1.2)


def test_a_ceiling_is_compared_as_a_probability_and_adds_no_density_beside_it(compare):
    a, b = np.minimum(normal(0, 0.9, 0.1), 1), np.minimum(normal(1, 0.7, 0.2), 1)
    at, beside = compare(1, a=a, b=b), compare(0.99, a=a, b=b)
    assert first(at).bayes_factor == pytest.approx(np.mean(a == 1) / np.mean(b == 1))
    assert "point mass" in first(at).note and "point mass" in first(beside).note
    assert likelihood(beside).likelihood == pytest.approx(stats.norm.pdf(0.99, 0.9, 0.1), rel=0.1)


def test_unlike_lattices_are_compared_as_probabilities(compare):
    rng = np.random.default_rng(0)
    a, b = rng.binomial(10, 0.5, 5000) / 10, rng.binomial(20, 0.5, 5000) / 20
    exact = np.mean(a == 0.4) / np.mean(b == 0.4)
    assert first(compare(0.4, a=a, b=b)).bayes_factor == pytest.approx(exact)


def test_a_lattice_with_a_sawtooth_is_not_smoothed(compare):
    rng = np.random.default_rng(0)
    even = rng.binomial(100, 0.5, 20_000)
    jagged = np.where(rng.random(20_000) < 0.6, even // 2 * 2, even)
    row = first(compare(0.51, a=jagged / 100, b=even / 100))
    assert row.bayes_factor == pytest.approx(0.4, rel=0.1)


def test_scattered_values_match_whatever_rounds_to_the_observed_one(compare):
    rng = np.random.default_rng(0)
    a, b = (
        rng.binomial(n, 0.4) / n for n in (rng.integers(10, high, 20_000) for high in (40, 400))
    )
    exact = np.mean(a.round(3) == 0.412) / np.mean(np.abs(b - 0.412) < 0.000501)
    assert first(compare(0.412, a=a, b=b)).bayes_factor == pytest.approx(exact)


def test_settled_follows_the_width_of_the_interval(compare):
    evidence = compare(0.5, a=normal(0), b=normal(1, 1))
    row = first(evidence)
    reach = row.high / row.bayes_factor
    assert settled(evidence, reach * 1.001) and not settled(evidence, reach * 0.999)


@pytest.mark.parametrize(("observed", "resolution"), [(0.92, 0.01), (0.92, None), (0.917, None)])
def test_a_tail_includes_the_step_that_was_observed(compare, observed, resolution):
    rng = np.random.default_rng(1)
    a, b = (rng.binomial(12, p, 20_000) for p in (0.85, 0.6))
    evidence = compare(observed, "upper", resolution, a=a / 12, b=b / 12)
    assert first(evidence, "tail").bayes_factor == pytest.approx((a >= 11).sum() / (b >= 11).sum())


def test_a_tail_that_leaves_out_the_nearest_step_says_so(compare):
    a, b = (np.random.default_rng(1).binomial(12, p, 20_000) for p in (0.85, 0.6))
    factor = first(compare(0.93, "upper", a=a / 12, b=b / 12), "tail")
    assert factor.bayes_factor == pytest.approx((a == 12).sum() / (b == 12).sum())
    assert "the tail leaves out the nearer, 0.9167" in factor.note


def test_failed_rows_do_not_keep_a_decisive_bound_from_settling(compare):
    status = np.where(np.arange(20_000) % 50, DONE, FAILED)
    evidence = compare(
        1, a=repeat(v1=10_000, v0=10_000), b={"x": repeat(v0=19_000, v2=1_000), "status": status}
    )
    assert first(evidence).low < 100
    assert settled(evidence, 1.2)


def test_an_element_takes_from_its_array_what_it_does_not_say():
    specs = {"v": StatisticSpec(resolution=2, tail="upper"), "v[1]": StatisticSpec(tail="lower")}
    assert ComparisonRequest(specs=specs).spec("v[1]") == StatisticSpec(resolution=2, tail="lower")
