"""Kernels and twins against the means and spreads of an independent simulator."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from bayesweep.experiments import aliens
from bayesweep.experiments.aliens import twin
from bayesweep.experiments.aliens.statistics import statistics

# A correct simulator fails one of about a thousand comparisons for 1 seed in 100.
LEVEL = 1e-5
Z_LIMIT = stats.norm.isf(LEVEL / 2)
ROUNDING = 0.5e-5  # the reference has five decimals


def assert_means_agree(found, reference):
    assert sorted(found) == sorted(reference.index)
    for name, row in reference.iterrows():
        error = row["sd"] * np.sqrt(1 / len(found[name]) + 1 / row["datasets"])
        assert abs(np.mean(found[name]) - row["mean"]) < Z_LIMIT * error + ROUNDING, name


def assert_spreads_agree(found, reference):
    for name, row in reference.iterrows():
        kurtosis = stats.kurtosis(found[name], fisher=False)
        error = row["sd"] * np.sqrt(
            (kurtosis - 1) / 4 * (1 / len(found[name]) + 1 / row["datasets"])
        )
        assert abs(np.std(found[name], ddof=1) - row["sd"]) < Z_LIMIT * error + ROUNDING, name


@pytest.mark.parametrize("size", [2048, pytest.param(30_000, marks=pytest.mark.slow)])
@pytest.mark.parametrize("point", ["prior", "A", "B"])
def test_kernel(study, model, point, size, expected, parameters_at):
    rng = np.random.default_rng(1)
    parameters = parameters_at(study, model, point, rng, size)
    found = getattr(aliens, model)(rng, size=size, **parameters)
    assert_means_agree(found, expected.loc[study, model, point])
    assert_spreads_agree(found, expected.loc[study, model, point])


def twin_datasets(model, parameters, count):
    rng = np.random.default_rng(2)
    return pd.DataFrame(statistics(twin.simulate(model, rng, **parameters)) for _ in range(count))


def test_one_dataset_of_the_twin(model, expected, parameters_at):
    found = twin_datasets(model, parameters_at("aliens", model, "A"), 1)
    assert_means_agree(found, expected.loc["aliens", model, "A"])


@pytest.mark.slow
@pytest.mark.parametrize("point", ["A", "B"])
def test_twin(study, model, point, expected, parameters_at):
    count = 12
    found = twin_datasets(model, parameters_at(study, model, point), count)
    reference = expected.loc[study, model, point]
    assert_means_agree(found, reference)
    # At one point a statistic is a mean of 26 like terms, and so nearly normal.
    for name, row in reference.iterrows():
        low, high = stats.f.interval(1 - LEVEL, count - 1, row["datasets"] - 1)
        assert low < found[name].var() / row["sd"] ** 2 < high, name


def test_each_row_has_the_statistics_of_its_own_parameters(model, expected, parameters_at):
    """Four settings, shuffled over rows that do not fill the lanes, with words as arrays too."""
    rng = np.random.default_rng(3)
    cases = [(study, point) for study in ("aliens", "aliens-published") for point in "AB"]
    case_of_row = rng.integers(len(cases), size=1003)
    table = pd.DataFrame([parameters_at(study, model, point) for study, point in cases])
    parameters = {name: table[name].to_numpy()[case_of_row] for name in table}
    found = pd.DataFrame(getattr(aliens, model)(rng, **parameters))
    for index, (study, point) in enumerate(cases):
        own = found[case_of_row == index].dropna(axis="columns", how="all")
        assert_means_agree(own, expected.loc[study, model, point])
        assert_spreads_agree(own, expected.loc[study, model, point])
