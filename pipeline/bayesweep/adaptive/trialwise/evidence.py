"""The evidence and the posterior that one fit's rows give, or why they give none."""

import math
from collections.abc import Sequence

import numpy as np
from scipy.special import gammaincinv

from bayesweep.adaptive.trialwise.schedule import (
    BLOCK,
    MOST_COPIES,
    Round,
    Rows,
    filter_bias,
    mean_noise,
)
from bayesweep.estimates.intervals import Estimate
from bayesweep.estimates.notes import Code, Note
from bayesweep.estimates.weights import Weights
from bayesweep.study.proposal import LARGEST_SCORE

# The chance that each end of an interval is wrong, and the same where rounds check each other.
TAIL, CHECKING_TAIL = 0.025, 0.002
# Rounds triple, so these hold nine rows in ten or more, and a bad early round is outgrown.
COUNTED_ROUNDS = 3
# Above this Pareto shape a mean converges too slowly to trust (Vehtari et al. 2024).
HEAVY_SHAPE = 0.7
# Effective rows that a number needs, and that it needs if the tail is heavy.
FEWEST_EFFECTIVE, AMPLE_EFFECTIVE = 20, 30
# The share of rows that may fail, and what they may be worth beside the evidence that was found.
MOST_FAILED, MOST_LOST = 0.05, 0.5
# This many failed rows side by side are a failing region, rather than chance.
REGION = 4
# The share of the posterior that may lie where scores are clipped.
MOST_CLIPPED = 0.001
# The same where a trial's chance is too small for a float.
MOST_UNDERFLOWING = 0.01
# A filter's bias widens the interval by this many times its estimate, up to a limit.
BIAS_MARGIN, MOST_BIAS = 1.5, 0.5


def log_weights(rounds: Sequence[Round], rows: Rows) -> np.ndarray:
    """Each row's weight, scaled to sum to the evidence. More rows change all of them."""
    logs = _log_shares(rounds, len(rows)) + rows.log_ratio + rows.log_likelihood
    return np.where(np.isfinite(logs), logs, -np.inf)


def log_evidence(
    rounds: Sequence[Round], rows: Rows, log_reweight: np.ndarray | None = None
) -> Estimate:
    """Return the mean weight (Tran et al. 2013), or else a reason and at most a lower bound.

    `log_reweight` is each row's log of another prior over the one that was sampled.
    """
    reweight = np.zeros(len(rows)) if log_reweight is None else log_reweight
    spans, logs = _counted_spans(rounds, len(rows)), log_weights(rounds, rows) + reweight
    judged = slice(spans[0].start if spans else 0, None)
    failed = ~(rows.log_likelihood < np.inf) & (reweight > -np.inf)
    is_failing = failed[judged].sum() > MOST_FAILED * len(logs[judged])
    if not np.isfinite(logs).any():
        code = Code.PILOT
        if is_failing:
            code = Code.TOO_MANY_FAILED
        elif np.isfinite(rows.log_ceiling).any():
            code = Code.UNDERFLOW
        elif len(rows) and not np.isfinite(rows.log_likelihood[judged]).any():
            code = Code.ALL_ZERO
        elif spans:
            code = Code.HEAVY_TAIL
        return Estimate.refused(Note.reason(code))

    weights = Weights.from_logs(logs).values
    value = float(logs.max() + math.log(weights.sum()))
    weights /= weights.sum()
    effective, shape = Weights(weights).effective, _pareto_shape(weights)
    log_shares = _log_shares(rounds, len(rows))
    factors = log_shares + rows.log_ratio + reweight - value
    if _underflowing(rows, factors) > MOST_UNDERFLOWING:
        return Estimate.refused(Note.reason(Code.UNDERFLOW), value + math.log(TAIL))
    bias = abs(filter_bias(rows, factors)[0])
    if bias > MOST_BIAS:
        return Estimate.refused(Note.reason(Code.BIASED))
    if not rounds[0].is_pilot and rows.scores.size == 0:
        # It is exact, and there is nothing to integrate.
        return Estimate.from_logs(value, value, value, datasets=effective)

    copies = np.repeat([each.copies for each in rounds], [each.rows for each in rounds])
    variance = mean_noise(rows.noise / copies[: len(rows)], weights)
    # Noise alone leaves exp(-variance) of the rows, even if no huge weight has yet shown it.
    expected = min(effective, len(logs[judged]) * math.exp(-variance))
    # Weights beyond the largest that was seen would sum to this many times it.
    unseen = 1 / (1 - min(shape, HEAVY_SHAPE))
    # With a biased filter, rounds with far fewer copies are expected to differ.
    alike = [each for each in spans if not bias or 2 * copies[each.start] > copies[len(rows) - 1]]
    lost = math.inf if is_failing else _lost(rows, failed, factors, weights.max())
    if lost > MOST_LOST:
        code = Code.TOO_MANY_FAILED
    elif weights[(np.abs(rows.scores) >= LARGEST_SCORE).any(axis=1)].sum() > MOST_CLIPPED:
        code = Code.BEYOND_PRIOR
    elif expected < (AMPLE_EFFECTIVE if shape > HEAVY_SHAPE else FEWEST_EFFECTIVE):
        is_capped = copies[len(rows) - 1] >= MOST_COPIES and variance > 1
        code = Code.TOO_NOISY if is_capped else Code.HEAVY_TAIL
    elif _disagree([weights[span] / np.exp(log_shares[span]).sum() for span in alike], unseen):
        code = Code.ROUNDS_DISAGREE
    else:
        low, high = _interval([weights[span] for span in spans], unseen, TAIL)
        low, high = math.log(low) - BIAS_MARGIN * bias, math.log(high + lost) + BIAS_MARGIN * bias
        return Estimate.from_logs(value, value + low, value + high, datasets=effective)
    # Markov's inequality holds for any unbiased estimate, however heavy its tail.
    bound = -math.inf if code is Code.BEYOND_PRIOR else value + math.log(TAIL)
    return Estimate.refused(Note.reason(code), bound)


def _counted_spans(rounds: Sequence[Round], finished: int) -> list[slice]:
    spans, start = [], 0
    for each in rounds:
        if start < finished and not each.is_pilot:
            spans.append(slice(start, min(start + each.rows, finished)))
        start += each.rows
    if finished > start:
        raise ValueError("There are more rows than the rounds hold.")
    return spans[-COUNTED_ROUNDS:]


def _log_shares(rounds: Sequence[Round], finished: int) -> np.ndarray:
    """Each row's share in the mean. Later rounds have better proposals (Owen and Zhou 2019)."""
    shares, ends = np.zeros(finished), np.cumsum([each.rows for each in rounds])
    for span in _counted_spans(rounds, finished):
        copies = rounds[np.searchsorted(ends, span.start, side="right")].copies
        shares[span] = copies * math.sqrt(span.start + BLOCK)
    with np.errstate(divide="ignore"):
        return np.log(shares / (shares.sum() or 1))


def _underflowing(rows: Rows, log_factors: np.ndarray) -> float:
    """Return what the rows at the edge of underflow weigh, and the grid points beyond it may."""
    is_reached = np.isin(rows.point, rows.point[rows.log_likelihood > -np.inf])
    counted = np.isfinite(rows.log_ceiling) & ((rows.log_likelihood > -np.inf) | ~is_reached)
    logs = np.where(is_reached, rows.log_likelihood, rows.log_ceiling)[counted]
    return float(np.exp((log_factors[counted] + logs).clip(max=0)).sum())


def _lost(rows: Rows, failed: np.ndarray, log_factors: np.ndarray, largest: float) -> float:
    """What the failed rows may weigh, where `log_factors` turn likelihoods into weights.

    A stray failure counts as the largest weight. Proposals avoid a failing region, so its few
    rows stand for much more: they get twice the likelihood of the nearest row that did not fail,
    or of the best row if their whole grid point fails.
    """
    which = np.flatnonzero(failed & (log_factors > -np.inf))
    if not len(which):
        return 0.0
    places = np.column_stack([rows.scores, 2 * LARGEST_SCORE * rows.point])
    from scipy.spatial import KDTree  # slow to load, and every run imports this module

    _, around = KDTree(places).query(places[which], min(REGION, len(rows)))
    region, usable = which[failed[around].all(axis=1)], rows.log_likelihood < np.inf
    nearest = np.flatnonzero(usable)[KDTree(places[usable]).query(places[region])[1]]
    is_alike = rows.point[nearest] == rows.point[region]
    likely = np.where(is_alike, rows.log_likelihood[nearest], rows.log_likelihood[usable].max())
    logs = log_factors[region] + likely + math.log(2)
    return float((len(which) - len(region)) * largest + np.exp(logs.clip(max=0)).sum())


def _pareto_shape(weights: np.ndarray) -> float:
    """Hill's (1975) estimate, from the largest 2√n of n positive weights."""
    positive = np.sort(weights[weights > 0])
    tail = np.log(positive[-2 * math.isqrt(len(positive)) :])
    return float(np.sum(tail - tail[0]) / max(len(tail) - 1, 1))


def _interval(by_round: list[np.ndarray], unseen: float, tail: float) -> tuple[float, float]:
    """Gamma limits for a sum of weights, the upper with one more large one (Fay and Feuer 1997)."""
    total = sum(weights.sum() for weights in by_round)
    variance = sum(len(weights) * weights.var() for weights in by_round)
    extra = unseen * max(weights.max() for weights in by_round)

    def limit(mean: float, spread: float, chance: float) -> float:
        return float(gammaincinv(mean**2 / spread, chance) * spread / mean) if spread else mean

    return limit(total, variance, tail), limit(total + extra, variance + extra**2, 1 - tail)


def _disagree(by_round: list[np.ndarray], unseen: float) -> bool:
    """Whether two rounds' own intervals lie apart. A few rows cannot judge their own error."""
    able = [weights for weights in by_round if Weights(weights).effective >= FEWEST_EFFECTIVE]
    limits = [_interval([weights], unseen, CHECKING_TAIL) for weights in able]
    return any(low > high for low, _ in limits for _, high in limits)
