"""The method that fits a trialwise model, on likelihoods whose evidence is known."""

import json
from dataclasses import replace

import numpy as np
import pytest
from adaptive_coverage import CASES, FRESH, explore, grid, log_likelihood, normals, run
from random_posteriors import FAMILIES, Case, random_case, with_noise
from scipy import stats
from scipy.special import logsumexp

from bayesweep.adaptive.trialwise import settings
from bayesweep.adaptive.trialwise.evidence import log_evidence, log_weights
from bayesweep.adaptive.trialwise.exploration import Exploration, advance
from bayesweep.adaptive.trialwise.mixture import fit_mixture
from bayesweep.adaptive.trialwise.moves import Space, move_chains
from bayesweep.adaptive.trialwise.schedule import is_done, next_round
from bayesweep.estimates.notes import Code
from bayesweep.estimates.weights import Weights
from bayesweep.study.proposal import Proposal
from bayesweep.study.rounds import Round, Rows

PEAK = normals((1, [1.0], [0.2]))


def evidence(case, seed=0, total=None):
    return log_evidence(*run(case, seed, total))


def space_of(case):
    return Space(case.dimensions, case.points, None, lambda *given: log_likelihood(case, *given))


def from_the_prior(*log_likelihoods):
    """A round for each array."""
    rounds = [Round(len(each), Proposal.prior(1, 1)) for each in log_likelihoods]
    zeros = np.zeros(sum(each.rows for each in rounds))
    logs = np.concatenate(log_likelihoods)
    return rounds, Rows(zeros[:, None], zeros.astype(int), zeros, logs, zeros)


def failing(case, where):
    return replace(case, exact=lambda x, point: np.where(where(x), np.nan, case.exact(x, point)))


@pytest.mark.parametrize(
    "name",
    [
        "straight ridge",
        "curved ridge",
        "unequal far modes",
        "prior's edge",
        "10 parameters",
        "whole numbers",
        "grid of 3,000",
        "grid of 40, 2 priors",
        "no parameters, noisy",
        "noisy ridge",
        "noise understated 8 times",
        "matching",
    ],
)
def test_a_default_fit_gives_the_known_evidence(name):
    case = CASES[name]()
    found = evidence(case, FRESH)
    assert found.log_value == pytest.approx(case.truth, abs=0.2 if case.noisy else 0.06)
    assert found.log_high - found.log_low < (0.3 if case.noisy else 0.1)


@pytest.mark.slow
@pytest.mark.parametrize("family", FAMILIES)
def test_random_problems_of_each_family_are_solved(family):
    cases = (random_case(family, seed) for seed in range(100, 200))
    for seed, case in zip(range(2), (each for each in cases if each.dimensions <= 5), strict=False):
        assert evidence(case, seed).log_value == pytest.approx(case.truth, abs=0.2)


def test_a_narrow_mode_outlasts_the_powers_at_which_it_weighs_little():
    case = normals((1, [0.8, -0.5, 0.3, 0, 1], [0.01] * 5), (1, [-0.5] * 5, [0.022] * 5))
    assert evidence(case).log_value == pytest.approx(case.truth, abs=0.06)


@pytest.mark.slow
def test_the_neck_of_a_funnel_is_reached():
    def exact(x, _):
        return stats.norm.logpdf(x[:, 1:], 0, 0.1 * np.exp(1.2 * x[:, :1])).sum(axis=1)

    first = np.linspace(-8, 8, 4001)
    density = stats.norm.pdf(first) * np.hypot(1, 0.1 * np.exp(1.2 * first)) ** -4.0
    rounds, rows, _ = run(Case(5, exact, np.nan), 0)
    weights = Weights.from_logs(log_weights(rounds, rows)).values
    in_neck = np.average(rows.scores[:, 0] < -1, weights=weights)
    assert in_neck == pytest.approx(np.average(first < -1, weights=density), abs=0.02)


def test_an_easy_fit_stays_cheap():
    rounds, rows, explored = run(PEAK, 0)
    assert len(rows) == rounds[0].rows == settings.MOST_FIRST_ROWS and explored.rows < len(rows) * 2


def test_explorations_that_keep_finding_other_modes_give_only_a_bound(monkeypatch):
    monkeypatch.setattr(settings, "CHAINS", 2)
    monkeypatch.setattr(settings, "MOST_EXPLORED", 20_000)
    case = normals(
        *((1, each, [1e-3] * 3) for each in np.random.default_rng(0).normal(size=(60, 3)))
    )
    found = evidence(case)
    assert found.has_reason(Code.EXPLORATIONS_DISAGREE) and np.isnan(found.log_value)
    assert -np.inf < found.log_low < case.truth


def test_rows_that_miss_an_explored_mode_give_no_number():
    both, one = normals((1, [1.0], [1e-5]), (1, [-0.5], [1e-5])), normals((1, [1.0], [1e-5]))
    rounds, rows, _ = run(one, 0)
    assert log_evidence(rounds, rows, explored := explore(both, 0)).has_reason(Code.HEAVY_TAIL)
    assert not is_done(explored, rounds, rows, True)


def test_the_cap_ends_a_fit_that_is_not_yet_precise(monkeypatch):
    monkeypatch.setattr(settings, "MOST_ROWS", 700)
    assert len(run(PEAK, 0).rows) == 700


def test_moves_leave_the_posterior_as_it_is():
    """Also with a mixture that fits badly."""
    rng, count = np.random.default_rng(0), 20_000
    mean, sd = np.array([1.0, -0.5]), np.array([0.3, 0.6])

    def exact(x, _):
        return (stats.norm.logpdf(x, mean, sd) - stats.norm.logpdf(x)).sum(axis=1)

    space, point = space_of(Case(2, exact, 0)), np.zeros(count, int)
    mixture = fit_mixture(
        rng.exponential(size=(500, 2)) - [0, 1.5], point[:500], np.ones(500), 1, 500
    )
    start = space.visit(rng, rng.normal(mean, sd, (count, 2)), point, 1, np.full(count, 0.5))
    moved, moves = move_chains(rng, space, mixture, start, np.arange(count), np.ones(count), 1, 1)
    assert (
        mixture.knots is not None and moved.visits.sum() == count * moves and len(moved) > 2 * count
    )
    centre = np.average(moved.scores, axis=0, weights=moved.visits)
    spread = np.average((moved.scores - centre) ** 2, axis=0, weights=moved.visits) ** 0.5
    assert [*centre, *spread] == pytest.approx([*mean, *sd], abs=0.015)


def test_an_exploration_that_is_stored_at_every_step_ends_the_same():
    def stored_and_read(exploration):
        stored = exploration.to_stored()
        plain = {k: v for k, v in stored.items() if not isinstance(v, np.ndarray)}
        return Exploration.from_stored(stored | json.loads(json.dumps(plain)))

    space, ends = space_of(with_noise(CASES["two modes"](), 100)), []
    for pause in (stored_and_read, lambda each: each):
        exploration = Exploration(100, 16)
        while not exploration.has_ended:
            exploration = advance(
                np.random.default_rng(exploration.steps), pause(exploration), space
            )
        ends.append(exploration.sample.scores)
    assert np.array_equal(*ends)


@pytest.mark.slow
def test_intervals_hold_and_are_not_idly_wide():
    case = with_noise(PEAK, 200)
    found = [evidence(case, FRESH + seed, 400) for seed in range(60)]
    assert sum(each.log_low <= case.truth <= each.log_high for each in found) >= 54
    spread = np.std([each.log_value for each in found])
    assert np.median([each.log_high - each.log_low for each in found]) < 6 * spread


def test_an_exact_model_without_parameters_has_no_error():
    rounds = [next_round(0, 1, None, [], Rows.empty(0), True)]
    zeros = np.zeros(rounds[0].rows)
    rows = Rows(np.empty((len(zeros), 0)), zeros.astype(int), zeros, zeros - 1234.5, zeros)
    assert is_done(None, rounds, rows, True)
    assert log_evidence(rounds, rows).logs == pytest.approx([-1234.5] * 3, abs=1e-9)


def test_a_likelihood_that_is_mostly_zero_is_found():
    box = Case(1, lambda x, _: np.where(x[:, 0] > 2.7, 0, -np.inf), stats.norm.logsf(2.7))
    assert evidence(box).log_value == pytest.approx(box.truth, abs=0.1)


def test_a_longer_run_begins_with_the_shorter_and_needs_few_rounds():
    (few, first, explored), (many, rows, _) = run(PEAK, 0, 1234), run(PEAK, 0, 100_000)
    assert many[: len(few)] == few
    assert log_evidence(many, rows[:1234]) == log_evidence(few, first)
    assert len(many) <= 9
    with pytest.raises(ValueError, match="exactly the rows"):
        next_round(1, 1, explored, few, first, True)


def test_copies_follow_the_noise_and_the_least_allowed():
    rounds, _, explored = run(with_noise(PEAK, 700), 0)
    assert explored.copies < rounds[-1].copies == pytest.approx(700, abs=2)
    assert (
        next_round(1, 1, replace(explored, copies=20_000), [], Rows.empty(1), False).copies
        == 20_000
    )


def test_draws_follow_the_posterior():
    rounds, rows, _ = run(PEAK, 0)
    logs = log_weights(rounds, rows)
    assert logsumexp(logs) == pytest.approx(log_evidence(rounds, rows).log_value)
    draws = rows.scores[Weights.from_logs(logs).resample(4000, np.random.default_rng(0))]
    assert (draws.mean(), draws.std()) == pytest.approx((1 / 1.04, 0.2 / 1.04**0.5), abs=0.01)


def test_the_pilots_of_an_earlier_release_do_not_count():
    rounds, rows = from_the_prior(np.full(100, 5.0), np.zeros(100))
    rounds[0] = replace(rounds[0], is_pilot=True)
    assert log_evidence(rounds, rows).log_value == pytest.approx(0)
    assert log_evidence(rounds, rows[:100]).has_reason(Code.NO_ROUNDS)


def test_a_narrower_prior_gives_its_own_evidence():
    rounds, rows, _ = run(PEAK, 0)
    reweight = (stats.norm.logpdf(rows.scores, 0, 0.5) - stats.norm.logpdf(rows.scores))[:, 0]
    change = stats.norm.logpdf(1, 0, np.hypot(0.2, 0.5)) - stats.norm.logpdf(1, 0, np.hypot(0.2, 1))
    assert log_evidence(rounds, rows, None, reweight).log_value == pytest.approx(change, abs=0.05)
    assert log_evidence(rounds, rows, None, reweight - np.inf).has_reason(Code.HEAVY_TAIL)


def test_a_few_failed_rows_widen_the_interval():
    found = evidence(failing(PEAK, lambda x: np.arange(len(x)) % 25 == 24))
    assert found.log_value < PEAK.truth - 0.02
    assert found.log_low < PEAK.truth < found.log_high


@pytest.mark.parametrize("start", [1.45, 1.6, 2])
def test_a_failing_region_widens_the_interval_by_what_it_may_hold(start):
    found = evidence(failing(PEAK, lambda x: x[:, 0] > start))
    assert found.log_low < PEAK.truth < found.log_high < PEAK.truth + 2.1 - start


@pytest.mark.parametrize(
    ("case", "total", "code"),
    [
        (PEAK, 10, Code.HEAVY_TAIL),
        (with_noise(PEAK, 20 * settings.MOST_COPIES), 3000, Code.TOO_NOISY),
        (Case(1, lambda x, _: x[:, 0] - np.inf, -np.inf), 3000, Code.ALL_ZERO),
        (failing(PEAK, lambda x: x[:, 0] > 1), 3000, Code.TOO_MANY_FAILED),
        (failing(grid(1, 1), lambda x: np.ones(len(x), bool)), 200, Code.TOO_MANY_FAILED),
        (normals((1, [11.0], [0.2])), 5000, Code.BEYOND_PRIOR),
    ],
)
def test_untrusted_rows_give_no_number(case, total, code):
    found = evidence(case, total=total)
    assert found.has_reason(code)
    assert np.isnan(found.log_value)
    assert found.log_low <= case.truth <= found.log_high


def test_a_heavy_tail_gives_only_a_bound():
    found = log_evidence(*from_the_prior(np.random.default_rng(0).normal(-8, 4, 2000)))
    assert found.has_reason(Code.HEAVY_TAIL)
    assert -np.inf < found.log_low < 0


def test_rounds_that_disagree_give_no_number_until_they_are_outgrown():
    logs = np.random.default_rng(0).normal(0, 0.5, (4, 500)) + np.array([[-1], [0], [0], [0]])
    assert log_evidence(*from_the_prior(*logs[:3])).has_reason(Code.ROUNDS_DISAGREE)
    assert log_evidence(*from_the_prior(*logs)).log_value == pytest.approx(0.125, abs=0.04)
