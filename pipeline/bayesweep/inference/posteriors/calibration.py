"""Whether posteriors hold the true parameters of simulated datasets as often as they claim."""

import numpy as np
from scipy.special import chdtrc, eval_legendre

from bayesweep.estimates.intervals import TAIL
from bayesweep.estimates.weights import Weights


def calibration(ranks: np.ndarray, weights: np.ndarray) -> tuple[float, float]:
    """The share of 95% intervals that held, and a p-value.

    `ranks` place each of the first rows' true value in its own posterior, from 0 to 1. They should
    be uniform (Talts et al. 2018). Neyman's smooth test looks for a tilt or a hump.
    """
    shares = weights[: len(ranks)] / weights[: len(ranks)].sum()
    moments = [(2 * k + 1) * (shares @ eval_legendre(k, 2 * ranks - 1)) ** 2 for k in (1, 2)]
    held = shares @ (np.abs(ranks - 0.5) < 0.5 - TAIL)
    return float(held), float(chdtrc(2, sum(moments) * Weights(shares).effective))
