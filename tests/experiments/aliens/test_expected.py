"""The kernels against the means and spreads of an independent simulator."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from bayesweep.experiments import aliens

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


# The reference has 50,000 datasets from the prior, and 2,000 at each point: there, more than a
# few times that would add little power.
@pytest.mark.parametrize(
    ("point", "size"),
    [
        *((point, 2048) for point in ["prior", "A", "B"]),
        pytest.param("prior", 16_384, marks=pytest.mark.slow),
        *(pytest.param(point, 6144, marks=pytest.mark.slow) for point in "AB"),
    ],
)
def test_kernel(study, model, point, size, expected, parameters_at):
    rng = np.random.default_rng(1)
    parameters = parameters_at(study, model, point, rng, size)
    found = getattr(aliens, model)(rng, size=size, **parameters)
    assert_means_agree(found, expected.loc[study, model, point])
    assert_spreads_agree(found, expected.loc[study, model, point])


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
