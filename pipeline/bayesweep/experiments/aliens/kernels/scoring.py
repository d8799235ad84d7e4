"""Count the agents' actions, and regress their accuracy on the two values."""

import numpy as np
from numpy import float32, float64

from bayesweep.experiments.aliens.kernels.compiling import LANES, fma, kernel, scratch, step
from bayesweep.experiments.aliens.kernels.softmax import LOG2_E, larger, odds_against
from bayesweep.experiments.aliens.task import ACTION_VALUE, CONTEXT_VALUE, STIMULI

Array = np.ndarray

CELLS = ACTION_VALUE.size  # a cell is a context and a stimulus

# Centring changes only the intercept, and makes the equations better conditioned.
_ACTION_VALUE = ACTION_VALUE.ravel() - ACTION_VALUE.mean()
_CONTEXT_VALUE = np.repeat(CONTEXT_VALUE, STIMULI) - CONTEXT_VALUE.mean()
_MOST_STEPS = 100
_LONGEST_STEP = 3.0  # in log odds
_SETTLED = 1e-3  # a Newton step this short leaves an error of about its square

_new_fit = scratch(float64, 3)
_new_sums = scratch(float64, 9)
_new_lanes = scratch(float64)


@kernel
def count_matches(actions: Array, matches: Array, counts: Array) -> None:
    """Count the lanes that took the action, for each (trial, action, counter) in `matches`."""
    for index in range(len(matches)):
        trial, action, counter = matches[index, 0], matches[index, 1], matches[index, 2]
        for lane in range(LANES):
            counts[counter, lane] += actions[trial, lane] == np.uint8(action)


@step
def _sum_derivatives(fit: Array, correct: Array, shown: Array, sums: Array) -> None:
    """Sum the log-likelihood's gradient, and then its information matrix's upper triangle."""
    sums[:] = 0
    for cell in range(CELLS):
        x, y, trials = _ACTION_VALUE[cell], _CONTEXT_VALUE[cell], float64(shown[cell])
        for lane in range(LANES):
            log_odds = fit[0, lane] + fit[1, lane] * x + fit[2, lane] * y
            odds = float64(odds_against(float32(LOG2_E * log_odds)))
            chance = 1 / (1 + odds)
            miss, weight = correct[cell, lane] - trials * chance, trials * odds * chance * chance
            sums[0, lane] += miss
            sums[1, lane] = fma(miss, x, sums[1, lane])
            sums[2, lane] = fma(miss, y, sums[2, lane])
            sums[3, lane] += weight
            sums[4, lane] = fma(weight, x, sums[4, lane])
            sums[5, lane] = fma(weight, y, sums[5, lane])
            sums[6, lane] = fma(weight, x * x, sums[6, lane])
            sums[7, lane] = fma(weight, x * y, sums[7, lane])
            sums[8, lane] = fma(weight, y * y, sums[8, lane])


@step
def _newton_step(fit: Array, sums: Array, moving: Array) -> None:
    """Step the lanes that are still `moving`, so that none depends on its neighbours."""
    for lane in range(LANES):
        # Eliminate the intercept, and solve for the penalised slopes.
        miss, weight = sums[0, lane], sums[3, lane]
        mean_x, mean_y = sums[4, lane] / weight, sums[5, lane] / weight
        pull_x = sums[1, lane] - fit[1, lane] - mean_x * miss
        pull_y = sums[2, lane] - fit[2, lane] - mean_y * miss
        xx = sums[6, lane] + 1 - mean_x * sums[4, lane]
        xy = sums[7, lane] - mean_x * sums[5, lane]
        yy = sums[8, lane] + 1 - mean_y * sums[5, lane]
        step_x = (yy * pull_x - xy * pull_y) / (xx * yy - xy * xy)
        step_y = (xx * pull_y - xy * pull_x) / (xx * yy - xy * xy)
        step = miss / weight - mean_x * step_x - mean_y * step_y
        length = abs(step) + 3 * abs(step_x) + abs(step_y)
        share = moving[lane] * _LONGEST_STEP / larger(length, _LONGEST_STEP)
        fit[0, lane] += share * step
        fit[1, lane] += share * step_x
        fit[2, lane] += share * step_y
        moving[lane] = 0.0 if length < _SETTLED else moving[lane]


@kernel
def add_value_effects(correct: Array, shown: Array, slopes: Array) -> None:
    """Add each participant's slopes, for action value and context value, to `slopes`.

    `correct[participant, cell]` of `shown[participant, cell]` trials were correct. A fit that does
    not settle gives NaN.
    """
    fit, sums, moving = _new_fit(), _new_sums(), _new_lanes()
    fit[:] = 0  # after the first, each fit starts from the one before
    for participant in range(len(correct)):
        for lane in range(LANES):
            right = wrong = 0
            for cell in range(CELLS):
                right += correct[participant, cell, lane]
                wrong += shown[participant, cell] - correct[participant, cell, lane]
            # With one outcome only, the intercept runs off to infinity and the slopes go to 0.
            moving[lane] = 1.0 if right > 0 and wrong > 0 else 0.0
            for term in range(3):
                fit[term, lane] *= moving[lane]
        for _ in range(_MOST_STEPS):
            _sum_derivatives(fit, correct[participant], shown[participant], sums)
            _newton_step(fit, sums, moving)
            if not moving.any():
                break
        for lane in range(LANES):
            slopes[0, lane] += np.nan if moving[lane] else fit[1, lane]
            slopes[1, lane] += np.nan if moving[lane] else fit[2, lane]
