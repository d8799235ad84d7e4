"""Bayes factors that have a closed form, from 100,000 draws in a real store."""

import numpy as np
import pytest

DRAWS = 100_000


def poisson_geometric(rng):
    poisson = rng.poisson(10 * rng.exponential(size=DRAWS))
    return 10, poisson, rng.negative_binomial(10, 1 - rng.random(DRAWS)), 0.386673


def normal_mean(rng):
    return 0.5, rng.normal(0, 1.1**0.5, DRAWS), rng.normal(0, 0.1**0.5, DRAWS), -0.062584


def two_variances(rng):
    return 0.5, rng.normal(0, 1.1**0.5, DRAWS), rng.normal(0, 1.4**0.5, DRAWS), 0.096230


def beta_binomial(rng):
    flat, skilled = (rng.binomial(5, rng.beta(a, 1, DRAWS)) for a in (1, 10))
    return 2, flat, skilled, 2.208274


@pytest.mark.parametrize("case", [poisson_geometric, normal_mean, two_variances, beta_binomial])
def test_the_factor_is_close_to_the_exact_one(compare, case):
    observed, a, b, exact = case(np.random.default_rng(1))
    forward, backward = compare(observed, a=a, b=b).bayes_factors.itertuples()
    assert np.log(forward.bayes_factor) == pytest.approx(exact, abs=0.06)
    assert np.log(forward.high / forward.low) < 0.13
    assert (backward.bayes_factor, backward.low) == pytest.approx(
        (1 / forward.bayes_factor, 1 / forward.high)
    )
    assert forward.note == ""
