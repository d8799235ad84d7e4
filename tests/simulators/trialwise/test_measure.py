"""Right models raise no alarm, slips do, and `likelihood` weighs a bin as `respond` does."""

import numpy as np
import pytest
from model_families import FAMILIES, participant, prior_rows, variant
from scipy.special import ndtr
from vetting import binned_error, mistake

from bayesweep.simulators.trialwise.likelihood_estimator import LikelihoodEstimator
from bayesweep.simulators.trialwise.quadrature import integrate

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")  # of the unguarded formulas

COSTLY = {"LargeCounts", "Pair", "Race", "Tens", "Truncated", "Withheld"}
# Simulations seldom reach the bin of an outlier from these tails.
BINNED = {name for name, each in FAMILIES.items() if each.bins} - {"Ballistic", "Heavy"}


def among(names):
    return [pytest.param(n, marks=pytest.mark.slow) if n in COSTLY else n for n in sorted(names)]


@pytest.mark.parametrize("name", among(FAMILIES))
def test_a_right_model_passes_and_a_slip_does_not(name):
    family = FAMILIES[name]
    assert mistake(family, 1) == ""
    assert mistake(family, 2, respond=False, logs=True) == ""
    if name != "Arrivals":  # no other trial shows how late its response could have come
        assert "where a likelihood totals 1" in mistake(family, 2, respond=False, times=1.5)
    if family.respond:
        assert "different models" in mistake(family, 1, times=0.7)


@pytest.mark.slow
@pytest.mark.parametrize("name", among(BINNED))
def test_one_model_written_both_ways_has_one_likelihood(name):
    for seed, changes in (1, {}), (2, {"respond": False, "logs": True}):
        error, spread = binned_error(FAMILIES[name], seed, **changes)
        assert spread < 0.3 and abs(error) < 4 * spread + 0.02


def test_one_trials_ceiling_does_not_end_the_bin_of_another():
    error, spread = binned_error(FAMILIES["Capped"], 101, respond=False)
    assert abs(error) < 4 * spread < 0.5


def test_a_ceiling_and_its_bin_are_exact():
    rng = np.random.default_rng(4)
    trials, _ = participant(family := FAMILIES["ExactCeiling"], rng, 200)
    estimator, rows = (
        LikelihoodEstimator(variant(family), trials, {}, family.bins),
        prior_rows(family, rng, 64),
    )
    centres = np.rint(trials.table.y.to_numpy()[:, None] * 10) / 10
    high = np.where(centres == 1, 1, ndtr((centres + 0.05 - rows["mean"]) / rows["sd"]))
    low = np.where(centres == 0, 0, ndtr((centres - 0.05 - rows["mean"]) / rows["sd"]))
    found = estimator.weigh(rng, rows, 64, 1, floor=False)
    exact = np.log((high - low) / 0.1).sum(axis=0)
    fitting = exact > exact.max() - 50
    assert found.is_exact and found.log_likelihood[fitting] == pytest.approx(
        exact[fitting], abs=0.02
    )


@pytest.mark.parametrize("is_elementwise", [True, False])
def test_each_copy_finds_its_own_jump(is_elementwise):
    starts = np.random.default_rng(0).uniform(0, 0.9, 200 if is_elementwise else 1)

    def density(x):
        assert is_elementwise or np.ptp(x) == 0
        return np.array([np.where(x > starts, np.exp(starts - x), 0), 0 * starts])

    ends = np.array([[[0.0]], [[1.0]]])
    found, error = integrate(density, *ends, 24, 1e-4, is_elementwise)
    exact = 1 - np.exp(starts - 1)
    assert found == pytest.approx(exact, rel=5e-4) and (np.abs(found - exact) < 3 * error).all()
