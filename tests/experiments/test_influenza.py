"""The bundled influenza study states the model and data whose exact factor is 77.3."""

import numpy as np
import pytest
from scipy.special import logsumexp

from bayesweep.experiments import influenza
from projects import plan_of


def test_its_counts_and_chances_give_the_known_factor():
    counts = np.reshape([*plan_of("influenza").observed[0].values.values()], (2, 20))
    line = np.linspace(0.5, 0.999, 200)
    chances = np.hstack(influenza.chances(*(each.ravel() for each in np.meshgrid(line, line))))
    seasons = counts @ np.log(chances.clip(1e-300)).T
    different = logsumexp(seasons, axis=1).sum() + 2 * np.log(line[1] - line[0])
    assert np.exp(logsumexp(seasons.sum(axis=0)) - different) == pytest.approx(77.3, abs=0.1)


def test_it_simulates_the_observed_households_in_each_season():
    observed = plan_of("influenza").observed[0].values
    never, always = np.zeros(1), np.ones(1)
    simulated = influenza.different(np.random.default_rng(0), always, always, never, always)
    for name, (counts,) in simulated.items():
        households = sum(observed[f"{name}[{k}]"] for k in range(len(counts)))
        assert counts[0 if name.endswith("1977") else -1] == counts.sum() == households
