"""The coverage benchmark's cases, with a few seeds of each."""

import numpy as np
import pytest
from interval_coverage import CASES, FRESH, measure, trial
from random_shapes import FAMILIES
from scipy import stats


@pytest.mark.slow
@pytest.mark.parametrize("names", [CASES, FAMILIES], ids=["fixed cases", "random shapes"])
def test_intervals_cover_the_exact_factors(names):
    seeds = range(FRESH, FRESH + 16)
    coverage = {name: measure(name, 5000, seeds)[0] for name in names}
    assert np.mean(list(coverage.values())) > 0.9
    assert min(coverage.values()) >= stats.binom.ppf(1e-3, len(seeds), 0.9) / len(seeds)


@pytest.mark.parametrize("name", ["smooth", "skewed", "near a hard boundary", "lattice k/182"])
def test_intervals_are_as_wide_as_the_errors_and_no_wider(name):
    ratios = [trial(CASES[name], 4000, seed) for seed in range(40)]
    errors = np.log([each.value / CASES[name].exact for each in ratios])
    width = np.median([np.log(each.high / each.low) for each in ratios])
    assert width < 1.4 * 3.92 * np.sqrt(np.mean(errors**2))
    assert width < 0.5


@pytest.mark.slow
def test_bins_stay_finer_than_the_windows_of_a_large_run():
    assert measure("bimodal, in the valley", 2_000_000, range(20))[0] >= 0.85
