"""The evidence and the posterior that a fitted likelihood gives, or why it gives none."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy.special import logsumexp, stdtrit

from bayesweep.adaptive.surrogate_likelihood import settings
from bayesweep.adaptive.surrogate_likelihood.likelihood import NOTHING
from bayesweep.estimates.intervals import TAIL, Estimate
from bayesweep.estimates.notes import Code, Note
from bayesweep.estimates.weights import Weights
from bayesweep.study.proposal import LARGEST_SCORE

# By the key under which a fit's file names the statistic that is to blame.
_STORED_REASONS = {
    "impossible": Code.NOT_WHOLE,
    "broken": Code.CONTRADICTED,
    "noiseless": Code.NOISELESS,
}


def log_weights(fit: Mapping[str, np.ndarray]) -> np.ndarray:
    """Return the posterior's log weight at each of the fit's draws."""
    return fit["log_ratio"] + fit["likelihood"].mean(axis=0, dtype=float)


def joint_evidence(
    fit: Mapping[str, np.ndarray],
    diagnostics: Mapping[str, Any],
    log_reweight: np.ndarray | float = 0.0,
) -> Estimate:
    """Return the mean of the refits, with an interval from their spread (McCarthy 1969).

    A refit has half the rows, so it strays from the fit to all of them about as far as that does
    from the truth. `log_reweight` is the log of another prior over the one that was sampled.
    """
    logs, prior = log_weights(fit) + log_reweight, fit["log_ratio"] + log_reweight
    if not np.isfinite(logs).any():
        return Estimate.refused(Note.reason(Code.TOO_FEW_ROWS))
    weights, count = np.exp(logs - logsumexp(logs)), len(logs)
    draws = Weights(weights).effective
    # The real rows' density over the posterior's: how many rows it would take to sample it so.
    excess = np.log(count * weights.clip(1e-300)) - fit["log_ratio"] - fit["log_rows"]
    rows = math.exp(-np.quantile(excess, settings.COVERED, weights=weights, method="inverted_cdf"))
    value, spread, reach = _summary(prior + fit["likelihood"], 1 / draws - 1 / count)
    # Where the regressions are too simple, all refits are too low. Their errors at single draws
    # then grow alike, although those average out of the evidence.
    roughness = float(weights @ fit["likelihood"].var(axis=0, ddof=1, dtype=float))
    reach = math.hypot(reach, roughness, settings.LEAST_REACH)
    lost = float(logsumexp(-fit["worked"].astype(float), b=weights))

    def refused(code: Code, log_high: float = math.inf, **values: str) -> Estimate:
        return Estimate.refused(Note.reason(code, **values), log_high=log_high, datasets=rows)

    rarest = min(diagnostics["log_hits"], key=diagnostics["log_hits"].get, default="")
    smoothest = max(diagnostics["likeness"], key=diagnostics["likeness"].get, default="")
    if lost > math.log1p(settings.MOST_LOST):
        return refused(Code.TOO_MANY_FAILED)
    if fit["likelihood"].max() <= NOTHING and not diagnostics["log_hits"]:
        return refused(Code.UNDEFINED)
    for key, code in _STORED_REASONS.items():
        if name := diagnostics[key]:
            return refused(code, statistic=name)
    found = Estimate.from_logs(value, value - reach, value + reach + lost, datasets=rows)
    if smoothest and diagnostics["likeness"][smoothest] > settings.MOST_LIKENESS:
        found = refused(Code.NOISELESS, statistic=smoothest)
    elif (
        weights[(np.abs(fit["scores"]) >= LARGEST_SCORE).any(axis=1)].sum() > settings.MOST_CLIPPED
    ):
        found = refused(Code.BEYOND_PRIOR)
    elif rows < settings.FEWEST_ROWS or (
        fit["scores"].shape[1] and draws < settings.FEWEST_EFFECTIVE_DRAWS
    ):
        found = refused(Code.TOO_FEW_ROWS)
    elif weights @ fit["log_hits"] < math.log(settings.RAREST_HITS):
        found = refused(Code.UNREACHED, statistic=rarest)
    elif max(spread, roughness / 2) > settings.WIDEST_SPREAD:
        found = refused(Code.REFITS_DISAGREE, value + settings.BOUND_REACHES * reach + lost)
    if diagnostics["unreached"]:  # what was fitted is only a ceiling
        return refused(Code.UNREACHED, found.log_high, statistic=diagnostics["unreached"][0])
    return found


def _summary(logs: np.ndarray, variance: float) -> tuple[float, float, float]:
    """Return the refits' mean log evidence, their sd, and half the interval, with `variance`."""
    refits, draws = logs.shape
    each = logsumexp(logs, axis=1) - math.log(draws)
    spread = float(each.std(ddof=1))
    error = math.sqrt(spread**2 * (1 + 1 / refits) + max(variance, 0))
    return float(each.mean()), spread, float(stdtrit(refits - 1, 1 - TAIL)) * error
