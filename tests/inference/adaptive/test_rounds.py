from dataclasses import replace

import numpy as np
import pytest
from adaptive_coverage import CASES, FRESH, Case, grid, log_normal, normals, run
from scipy import stats
from scipy.special import logsumexp

from bayesweep.adaptive.trialwise.evidence import log_evidence, log_weights
from bayesweep.adaptive.trialwise.schedule import MOST_COPIES, Round, Rows, next_round
from bayesweep.estimates.notes import Code
from bayesweep.estimates.weights import Weights
from bayesweep.study.proposal import Proposal

PEAK = normals((1, [1.0], [0.2]))


def evidence(case, seed=0, total=None):
    return log_evidence(*run(case, seed, total)[:2])


def from_the_prior(*log_likelihoods):
    """A counted round for each array."""
    rounds = [Round(len(each), Proposal.prior(1, 1), 1, False) for each in log_likelihoods]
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
        "matching",
    ],
)
def test_default_rows_give_the_known_evidence(name):
    case = CASES[name]()
    found = [evidence(case, FRESH + seed) for seed in range(3)]
    assert [each.log_value for each in found] == pytest.approx([case.truth] * 3, abs=0.2)
    assert sum(each.log_low <= case.truth <= each.log_high for each in found) >= 2


def test_intervals_hold_and_are_not_idly_wide():
    case = log_normal(PEAK, 200)
    found = [evidence(case, FRESH + seed, 700) for seed in range(60)]
    assert sum(each.log_low <= case.truth <= each.log_high for each in found) >= 54
    spread = np.std([each.log_value for each in found])
    assert np.median([each.log_high - each.log_low for each in found]) < 6 * spread


def test_an_exact_model_without_parameters_has_no_error():
    found = evidence(Case(0, lambda _, point: np.full(len(point), -1234.5), -1234.5))
    assert found.logs == pytest.approx([-1234.5] * 3, abs=1e-9)


def test_a_likelihood_that_is_mostly_zero_is_found():
    box = Case(1, lambda x, _: np.where(x[:, 0] > 2.7, 0, -np.inf), stats.norm.logsf(2.7))
    assert evidence(box, total=10_000).log_value == pytest.approx(box.truth, abs=0.1)


def test_a_longer_run_begins_with_the_shorter_and_needs_few_rounds():
    (few, first, _), (many, rows, _) = run(PEAK, 0, 1234), run(PEAK, 0, 100_000)
    assert many[: len(few)] == few
    assert log_evidence(many, rows[:1234]) == log_evidence(few, first)
    assert len(many) <= 9
    assert all(each.rows % 50 == 0 for each in many)
    with pytest.raises(ValueError, match="exactly the rows"):
        next_round(1, 1, few, first, True, 1)


def test_copies_follow_the_noise_and_the_least_allowed():
    rounds, rows, _ = run(log_normal(PEAK, 700), 0)
    assert rounds[0].copies < 50
    assert rounds[-1].copies == pytest.approx(700, abs=2)
    assert next_round(1, 1, rounds[:1], rows[: rounds[0].rows], False, 20_000).copies == 20_000


def test_more_rows_cure_noise_that_was_understated():
    case = CASES["noise understated 8 times"]()
    assert evidence(case, total=8000).log_value == pytest.approx(case.truth, abs=0.2)


def test_draws_follow_the_posterior():
    rounds, rows, _ = run(PEAK, 0)
    logs = log_weights(rounds, rows)
    assert logsumexp(logs) == pytest.approx(log_evidence(rounds, rows).log_value)
    assert np.all(logs[: rounds[0].rows] == -np.inf)
    draws = rows.scores[Weights.from_logs(logs).resample(4000, np.random.default_rng(0))]
    assert (draws.mean(), draws.std()) == pytest.approx((1 / 1.04, 0.2 / 1.04**0.5), abs=0.01)
    with pytest.raises(ValueError, match="No row has any weight"):
        Weights.from_logs(logs[:10])


def test_a_narrower_prior_gives_its_own_evidence():
    rounds, rows, _ = run(PEAK, 0)
    reweight = (stats.norm.logpdf(rows.scores, 0, 0.5) - stats.norm.logpdf(rows.scores))[:, 0]
    change = stats.norm.logpdf(1, 0, np.hypot(0.2, 0.5)) - stats.norm.logpdf(1, 0, np.hypot(0.2, 1))
    assert log_evidence(rounds, rows, reweight).log_value == pytest.approx(change, abs=0.05)
    assert log_evidence(rounds, rows, reweight - np.inf).has_reason(Code.HEAVY_TAIL)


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
        (PEAK, 100, Code.PILOT),
        (log_normal(PEAK, 20 * MOST_COPIES), 3000, Code.TOO_NOISY),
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
