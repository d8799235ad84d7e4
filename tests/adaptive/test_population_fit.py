"""A population's fit, on likelihoods whose evidence is known and without a run folder."""

import math
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from random_populations import Host, conjugate, fitted
from random_posteriors import Case, log_normal_density
from scipy import stats
from scipy.special import logsumexp

from bayesweep.adaptive.population.fit import PopulationFit
from bayesweep.adaptive.population.result import EFFECT_SCALES, Refusal
from bayesweep.adaptive.population.reweighting import Normals, PersonRows
from bayesweep.study.population import Population, Predictor


@given(st.integers(2, 7))
def test_offsets_sum_to_zero_and_any_two_groups_differ_by_one_effect_sd(count):
    coding = Predictor([0], [*map(str, range(count))]).coding
    np.testing.assert_allclose(coding.sum(axis=0), 0, atol=1e-12)
    distances = np.linalg.norm(coding[:, None] - coding, axis=2)
    np.testing.assert_allclose(distances, 1 - np.eye(count), atol=1e-12)
    assert count > 2 or coding.ravel().tolist() == [-0.5, 0.5]


@settings(max_examples=15)
@given(st.lists(st.sampled_from([0, 0.02, 0.2, 1.5]), min_size=2, max_size=2))
def test_a_correlated_normal_likelihood_is_reweighted_to_any_spread(spreads):
    rng, floor = np.random.default_rng(0), np.full(2, 0.3)
    covariance, measured = np.array([[0.2, 0.15], [0.15, 0.16]]), np.array([0.4, 0.1])
    scores = rng.normal(size=(40_000, 2))
    logs = stats.multivariate_normal(measured, covariance).logpdf(scores) - math.log(len(scores))
    rows, mean = PersonRows(scores, logs, {}), np.array([0.2, 0.2])
    prior, normals = np.diag(np.square(spreads)), Normals(mean[None], np.array([spreads], float))
    exact = stats.multivariate_normal(mean, covariance + prior).logpdf(measured)
    assert rows.log_evidence(normals, floor)[0] == pytest.approx(exact, abs=0.06)

    gain = prior @ np.linalg.inv(covariance + prior)
    drawn = rows.draws(rng, normals, floor, 2000)
    assert drawn.mean(axis=0) == pytest.approx(mean + gain @ (measured - mean), abs=0.04)
    assert drawn.std(axis=0) == pytest.approx(np.diag(prior - gain @ prior) ** 0.5, 0.1, 1e-9)


@pytest.mark.parametrize(
    "case",
    [
        {"people": 9, "parameters": 1, "groups": 3},
        {"people": 6, "parameters": 2, "spreads": [0, 1.5], "shared": ["p0"]},
        {"people": 8, "parameters": 1, "spreads": [0], "fixed_centres": {"p0": 0.5}},
        {"people": 2, "parameters": 2, "shared": ["p0", "p1"]},
        pytest.param({"people": 8, "parameters": 2, "noise": 100}, marks=pytest.mark.slow),
    ],
    ids=["three groups", "shared", "fixed median", "all shared", "noisy"],
)
def test_the_evidence_and_each_effects_factor_are_the_exact_ones(case):
    keys = {key: value for key, value in case.items() if key != "noise"}
    problem = replace(conjugate(np.random.default_rng(3), **keys), noise=case.get("noise", 0))
    result, exact = fitted(problem, 1)[0], problem.log_evidence()
    assert abs(result.log_evidence - exact) < 1.5 * result.error < (0.6 if problem.noise else 0.2)
    population = problem.population
    assert len(population.effects) == (3 if "groups" in case else 0)
    for effect, logs in zip(population.effects, result.log_factors, strict=True):
        for scale in (1, 0.7):
            other = replace(problem, population=replace(population, effect_sd=0.5 * scale))
            factor = other.log_evidence() - other.log_evidence(effect)
            assert logs[EFFECT_SCALES.index(scale)] == pytest.approx(factor, abs=0.15)


@pytest.mark.slow
def test_a_decisive_effect_has_its_factor():
    problem = conjugate(np.random.default_rng(0), 20, 1, [0.1], groups=2)
    problem.measured[:, 0] = np.tile([-1, 1], 10) + np.linspace(-0.2, 0.2, 20)
    problem.errors[:] = 0.15
    (effect,), result = problem.population.effects, fitted(problem, 1)[0]
    exact = problem.log_evidence() - problem.log_evidence(effect)
    assert exact > 25
    assert result.log_factors[0, EFFECT_SCALES.index(1)] == pytest.approx(exact, abs=0.2)


def fit_of(cases, edges=None, **keys):
    population = Population([*map(str, range(len(cases)))], ["x"], **keys)
    return PopulationFit(population, Host(cases, 1, edges), 1, "model").run({})


@pytest.mark.slow
def test_both_signs_of_a_symmetric_parameter_count():
    measured, error = np.linspace(0.8, 1.4, 16), 0.15

    def both_signs(value, mean, sd):
        return np.logaddexp(
            log_normal_density(value, mean, sd), log_normal_density(value, -mean, sd)
        )

    cases = [Case(1, lambda x, _, y=y: both_signs(y, x[:, 0], error), 0) for y in measured]
    centre, spread = np.meshgrid(np.arange(-3, 3, 0.01), np.arange(0.005, 4, 0.01))
    logs = sum(both_signs(y, centre, np.hypot(error, spread)) for y in measured)
    logs += stats.norm.logpdf(centre) + stats.halfnorm.logpdf(spread)
    result = fit_of(cases)
    assert result.log_evidence == pytest.approx(logsumexp(logs) + 2 * math.log(0.01), abs=0.1)
    assert np.average(result.scores[:, 0] > 0, weights=result.weights) == pytest.approx(
        0.5, abs=0.05
    )


@pytest.mark.slow
def test_a_shared_parameter_with_a_sharp_edge_has_an_interval_that_holds():
    """Everyone's likelihood is flat, up to a limit of their own."""
    limits = np.linspace(0.1, 0.6, 6)
    cases = [
        Case(1, lambda x, _, k=k: np.where(x[:, 0] < k, 3 * x[:, 0], -np.inf), 0) for k in limits
    ]
    exact = 18**2 / 2 + stats.norm.logcdf(limits[0] - 18)
    result = fit_of(cases, shared=["x"])
    assert abs(result.log_evidence - exact) < result.error < 0.5


EDGES = stats.norm.ppf(np.arange(1, 12) / 12)
CHANGES = {"agree": [5] * 6, "one apart": [5, 5, 5, 5, 6, 6], "far apart": [2, 3, 5, 5, 8, 9]}


def change_point(changes):
    """Return people whose log likelihood falls by 4 a step, and their evidence for one value."""

    def case(own):
        return Case(1, lambda x, _: -4.0 * np.abs(np.searchsorted(EDGES, x[:, 0]) - own), 0)

    logs = -4.0 * np.abs(np.arange(12)[:, None] - changes).sum(axis=1)
    return [*map(case, changes)], logsumexp(logs) - math.log(12)


@pytest.mark.parametrize("name", CHANGES)
def test_a_shared_whole_number_has_its_exact_evidence(name):
    cases, exact = change_point(CHANGES[name])
    result = fit_of(cases, {0: EDGES}, shared=["x"])
    assert abs(result.log_evidence - exact) < 1.5 * result.error < 0.25


@pytest.mark.slow
@pytest.mark.parametrize("name", ["agree", "one apart"])
def test_jumps_along_a_continuous_shared_parameter_give_no_wrong_number(name):
    cases, exact = change_point(CHANGES[name])
    result = fit_of(cases, shared=["x"])
    if result.refusal:
        assert result.refusal == Refusal.NOT_SMOOTH and name != "agree"
    else:
        assert abs(result.log_evidence - exact) < result.error < 0.6


def test_people_beyond_the_largest_score_are_refused():
    cases = [Case(1, lambda x, _, y=y: log_normal_density(y, x[:, 0], 1), 0) for y in (4, 7, 9, 10)]
    result = fit_of(cases)
    assert math.isnan(result.log_evidence)
    assert (result.refusal, result.person) == (Refusal.CLIPPED, "3")
