"""Importance weights that turn draws from one prior into draws from another."""

import math

import numpy as np

from bayesweep.errors import InputError
from bayesweep.study.priors import Prior

UNDRAWN = 1e-6  # this much of an endless tail is taken as never drawn
MAX_BEYOND = 0.01  # of a new prior, in such tails; leaving it out errs by about as much


def check_new_prior(name: str, simulated: Prior, new: Prior) -> None:
    if new.discrete != simulated.discrete:
        kind = "whole numbers" if simulated.discrete else "a continuous prior"
        raise InputError(f"prior: {name} was drawn from {kind}, {simulated}, and {new} is not so")
    old, wanted = simulated.distribution(), new.distribution()
    (low, high), (new_low, new_high) = old.support(), wanted.support()
    rounding = 1e-12 * max((abs(end) for end in (low, high) if math.isfinite(end)), default=0)
    beyond = wanted.cdf(old.ppf(UNDRAWN) - new.discrete) if math.isinf(low) else 0
    beyond += wanted.sf(old.isf(UNDRAWN)) if math.isinf(high) else 0
    passed = [f"{low:g} or above"] * bool(new_low < low - rounding)
    passed += [f"{high:g} or below"] * bool(new_high > high + rounding)
    if passed or beyond > MAX_BEYOND:
        advice = f"Keep all of it to {' and '.join(passed)}" if passed else "Narrow it"
        raise InputError(
            f"prior: {new} reaches beyond the draws of {name}, which came from {simulated}. "
            f"{advice}, or simulate the wider prior in a new run."
        )


def prior_ratio(simulated: Prior, new: Prior, values: np.ndarray) -> np.ndarray:
    old, wanted = simulated.distribution(), new.distribution()
    if not simulated.discrete:
        # A draw can round to an end of the support, where both densities may be 0 or infinite.
        low, high = old.support()
        values = np.clip(values, np.nextafter(low, high) + 1e-300, np.nextafter(high, low))
        return np.exp(wanted.logpdf(values) - old.logpdf(values))
    return np.exp(wanted.logpmf(values) - old.logpmf(values))
