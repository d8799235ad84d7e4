"""The coverage benchmark's cases, with a few seeds of each."""

import runpy
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

BENCHMARK = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks" / "interval_coverage.py"))
CASES, measure = BENCHMARK["CASES"], BENCHMARK["measure"]
HELD = [name for name in CASES if name != "cusp"]  # a documented limit


def test_intervals_cover_the_exact_factors():
    seeds = 25
    coverage = {name: measure(CASES[name], 4000, seeds)[0] for name in HELD}
    assert np.mean(list(coverage.values())) > 0.92
    assert min(coverage.values()) >= stats.binom.ppf(1e-3, seeds, 0.93) / seeds


@pytest.mark.parametrize("name", ["smooth", "skewed", "near a hard boundary", "lattice k/182"])
def test_intervals_are_as_wide_as_the_errors_and_no_wider(name):
    ratios = [BENCHMARK["trial"](CASES[name], 4000, seed) for seed in range(40)]
    errors = np.log([each.value / CASES[name].exact for each in ratios])
    width = np.median([np.log(each.high / each.low) for each in ratios])
    assert width < 1.4 * 3.92 * np.sqrt(np.mean(errors**2))
    assert width < 0.4


@pytest.mark.slow
def test_bins_stay_finer_than_the_windows_of_a_large_run():
    assert measure(CASES["bimodal, in the valley"], 2_000_000, 40)[0] >= 0.9
