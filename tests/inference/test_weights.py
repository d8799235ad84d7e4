"""The one weighted sample, and the one estimate, against their definitions."""

import math

import numpy as np
import pytest

from bayesweep.estimates.intervals import Estimate
from bayesweep.estimates.notes import Code, Note
from bayesweep.estimates.weights import Weights, temper
from bayesweep.inference.estimators.joint.pair import invert, leaning


@pytest.mark.parametrize("seed", range(5))
def test_resampling_gives_each_row_its_share_to_within_one_draw(seed):
    rng = np.random.default_rng(seed)
    logs = np.where(rng.random(200) < 0.3, -np.inf, rng.normal(-5000, 2, 200))
    weights = Weights.from_logs(logs)
    counts = np.bincount(weights.resample(1000, rng), minlength=200)
    assert np.abs(counts - 1000 * weights.values / weights.values.sum()).max() < 1
    assert not counts[np.isinf(logs)].any()


def test_equal_weights_are_worth_their_number():
    weights = Weights(np.array([0.3, 0.3, 0.3, 0]))
    assert (weights.effective, weights.efficiency) == pytest.approx((3, 0.75))
    assert Weights(np.zeros(4)).effective == 0


@pytest.mark.parametrize("sd", [3, 300])
def test_tempering_finds_nearly_the_highest_power_that_keeps_enough_rows(sd):
    logs = np.random.default_rng(0).normal(0, sd, 1000)
    power, weights = temper(logs, 100)
    assert Weights(weights).effective >= 100 > Weights.from_logs(1.03 * power * logs).effective
    assert temper(logs / sd / 10, 100)[0] == 1


def test_an_estimate_keeps_logs_that_no_float_holds():
    assert Estimate.from_logs(-9000, -9000.5, -8999).logs == pytest.approx((-9000, -9000.5, -8999))
    bound = Estimate.refused(Note.reason(Code.HEAVY_TAIL), -9000)
    assert bound.is_bound and (bound.log_low, bound.log_high) == (-9000, math.inf)


def test_an_inverted_bound_changes_its_side_and_its_leaning():
    bound = Estimate(math.nan, 4.0, math.inf, reason=Note.reason(Code.FEW_ALIKE, leaning=2.0))
    inverse = invert(bound)
    assert inverse.is_bound and (inverse.low, inverse.high, leaning(inverse)) == (0, 0.25, -2)
