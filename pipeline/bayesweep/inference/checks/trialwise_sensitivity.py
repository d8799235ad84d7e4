"""How the factors of all trials move when one parameter is held to a part of its prior.

The evidence within a part is the whole evidence, times the part's share of the posterior, over its
share of the prior.
"""

import math
from collections.abc import Iterator

import numpy as np

from bayesweep.estimates.intervals import Estimate, ratio
from bayesweep.estimates.weighted_draws import WeightedDraws
from bayesweep.estimates.weights import Weights
from bayesweep.inference.adaptive_fits import posterior_of, trialwise_fits
from bayesweep.inference.checks.prior_parts import split_draws, split_prior
from bayesweep.inference.checks.settings import FEWEST_IN_PART, MOST_OBSERVED
from bayesweep.inference.context import AnalysisContext

_Z = 1.96


def trialwise_rows(context: AnalysisContext) -> Iterator[tuple]:
    """Yield the rows of the table of sensitivity, for the first few participants."""
    for name, fits in [*context.once(trialwise_fits).items()][:MOST_OBSERVED]:
        for model, fit in fits.items() if len(fits) > 1 else ():
            label = ", ".join(context.request.trialwise[model].responses)
            draws, new = posterior_of(context, fit), context.request.new_priors.get(model, {})
            priors = fit.model.priors_of(fit.result.key).with_priors(new)
            for parameter in priors if draws else ():
                assert draws is not None
                prior = draws.prior[parameter]
                parts = split_draws(prior, np.ones(len(prior)))
                for part in split_prior(priors[parameter]) if priors.is_alone(parameter) else parts:
                    own = _within(fit.result.evidence, draws, parameter, part[0], part[2])
                    for against, other in fits.items():
                        if against != model:
                            factor = ratio(own, other.result.evidence)[:3]
                            yield name, label, model, against, parameter, *part, *factor


def _within(
    whole: Estimate, draws: WeightedDraws, name: str, start: float, stop: float
) -> Estimate:
    """Return the evidence with a parameter between two values, or a bound if few rows are there."""
    is_inside, in_prior = (
        (v[name] >= start) & (v[name] <= stop) for v in (draws.parameters, draws.prior)
    )
    weights = draws.weights / draws.weights.sum()
    share, scale = weights[is_inside].sum(), -math.log(max(in_prior.mean(), 1e-300))
    error = _Z * np.linalg.norm(weights * (is_inside - share))
    if Weights(weights[is_inside]).effective < FEWEST_IN_PART:
        most = min(share + error + 3 / draws.effective, 1)  # the rule of three
        return Estimate.from_logs(math.nan, -math.inf, whole.log_high + math.log(most) + scale)
    value = whole.log_value + math.log(share) + scale
    reach = math.hypot(error / share, whole.log_high - whole.log_value)
    return Estimate.from_logs(value, value - reach, value + reach)
