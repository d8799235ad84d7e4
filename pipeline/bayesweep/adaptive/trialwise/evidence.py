"""The evidence and the posterior that one fit's rows give, or why they give none."""

import math
from collections.abc import Sequence

import numpy as np
from scipy.special import gammaincinv, logsumexp

from bayesweep.adaptive.trialwise import settings
from bayesweep.adaptive.trialwise.agreement import Explored
from bayesweep.estimates.intervals import Estimate
from bayesweep.estimates.notes import Code, Note
from bayesweep.estimates.weights import Weights
from bayesweep.study.proposal import LARGEST_SCORE, Proposal
from bayesweep.study.rounds import FEWER_COPIES, Round, Rows


def log_weights(rounds: Sequence[Round], rows: Rows) -> np.ndarray:
    """Return each row's log weight, scaled to sum to the evidence. More rows change all of them."""
    logs = _log_shares(rounds, len(rows)) + rows.log_ratio + rows.log_likelihood
    return np.where(np.isfinite(logs), logs, -np.inf)


def log_evidence(
    rounds: Sequence[Round],
    rows: Rows,
    explored: Explored | None = None,
    log_reweight: np.ndarray | None = None,
) -> Estimate:
    """Return the mean weight (Tran et al. 2013), or else a reason and at most a lower bound.

    What was `explored` shows whether the rows have missed some of the posterior. `log_reweight` is
    each row's log of another prior over the one that was sampled.
    """
    reweight = np.zeros(len(rows)) if log_reweight is None else log_reweight
    spans, logs = _counted_spans(rounds, len(rows)), log_weights(rounds, rows) + reweight
    judged = slice(spans[0].start if spans else 0, None)
    failed = ~(rows.log_likelihood < np.inf) & (reweight > -np.inf)
    is_failing = failed[judged].sum() > settings.MOST_FAILED * len(logs[judged])
    more = max(4 * len(rows), settings.MOST_FIRST_ROWS)
    work = {"rows": len(rows), "more": more, "explored": explored.rows if explored else 0}
    if not np.isfinite(logs).any():
        code = Code.NO_ROUNDS
        if is_failing:
            code = Code.TOO_MANY_FAILED
        elif np.isfinite(rows.log_ceiling).any():
            code = Code.UNDERFLOW
        elif len(rows) and not np.isfinite(rows.log_likelihood[judged]).any():
            code = Code.ALL_ZERO
        elif spans:
            code = Code.HEAVY_TAIL
        return Estimate.refused(Note.reason(code, **work))

    weights = Weights.from_logs(logs).values
    value = float(logs.max() + math.log(weights.sum()))
    weights /= weights.sum()
    effective, shape = Weights(weights).effective, _pareto_shape(weights)
    log_shares = _log_shares(rounds, len(rows))
    factors = log_shares + rows.log_ratio + reweight - value
    if _underflowing(rows, factors) > settings.MOST_UNDERFLOWING:
        return Estimate.refused(Note.reason(Code.UNDERFLOW), value + math.log(settings.TAIL))
    bias = abs(filter_bias(rows, factors)[0])
    if bias > settings.MOST_BIAS:
        return Estimate.refused(Note.reason(Code.BIASED))
    if rounds[-1].copies == rounds[-1].proposal.points == 1 and not (
        rows.scores.size or np.ptp(rows.log_likelihood)
    ):
        # It is exact, and there is nothing to integrate.
        return Estimate.from_logs(value, value, value, datasets=effective)

    copies = np.repeat([each.copies for each in rounds], [each.rows for each in rounds])
    variance = mean_noise(rows.noise / copies[: len(rows)], weights)
    if bias and variance > settings.MOST_BIASED_VARIANCE:
        return Estimate.refused(Note.reason(Code.BIASED))
    # Noise alone leaves exp(-variance) of the rows, even if no huge weight has yet shown it.
    expected = min(effective, len(logs[judged]) * math.exp(-variance))
    # Weights beyond the largest that was seen would sum to this many times it.
    unseen = 1 / (1 - min(shape, settings.HEAVY_SHAPE))
    # With a biased filter, rounds with far fewer copies are expected to differ.
    alike = [each for each in spans if not bias or 2 * copies[each.start] > copies[len(rows) - 1]]
    lost = math.inf if is_failing else _lost(rows, failed, factors, weights.max())
    unreached = uncovered_share(rounds, rows, explored, 0.1) if explored else 0.0
    if lost > settings.MOST_LOST:
        code = Code.TOO_MANY_FAILED
    elif weights[(np.abs(rows.scores) >= LARGEST_SCORE).any(axis=1)].sum() > settings.MOST_CLIPPED:
        code = Code.BEYOND_PRIOR
    elif explored and not explored.agree:
        code = Code.EXPLORATIONS_DISAGREE
    elif unreached > settings.MOST_UNREACHED or expected < (
        settings.AMPLE_EFFECTIVE if shape > settings.HEAVY_SHAPE else settings.FEWEST_EFFECTIVE
    ):
        is_capped = copies[len(rows) - 1] >= settings.MOST_COPIES and variance > 1
        code = Code.TOO_NOISY if is_capped else Code.HEAVY_TAIL
    elif _disagree([weights[span] / np.exp(log_shares[span]).sum() for span in alike], unseen):
        code = Code.ROUNDS_DISAGREE
    else:
        low, high = _interval([weights[span] for span in spans], unseen, settings.TAIL)
        low, high = (
            math.log(low) - settings.BIAS_MARGIN * bias,
            math.log((high + lost) / (1 - unreached)) + settings.BIAS_MARGIN * bias,
        )
        return Estimate.from_logs(value, value + low, value + high, datasets=effective)
    # Markov's inequality holds for any unbiased estimate, however heavy its tail.
    bound = -math.inf if code is Code.BEYOND_PRIOR else value + math.log(settings.TAIL)
    return Estimate.refused(Note.reason(code, **work), bound)


def uncovered_share(rounds: Sequence[Round], rows: Rows, explored: Explored, share: float) -> float:
    """Return how much of the explored posterior lies where one row would have this share of all.

    Rows are rare there, or absent, and their own weights cannot show it.
    """
    ends, own = np.cumsum([each.rows for each in rounds]), explored.sample
    densities = [
        math.log(span.stop - span.start) - proposal.log_ratio(own.scores, own.point)
        for span in _counted_spans(rounds, len(rows))
        for proposal in [rounds[np.searchsorted(ends, span.start, side="right")].proposal]
    ]
    logs = own.log_likelihood + Proposal.log_ratio_of(np.array(densities))
    # A particle's estimate was lucky, by half its variance on average.
    logs -= own.noise / explored.copies / 2
    return float(own.visits @ (logs > logsumexp(log_weights(rounds, rows)) + math.log(share)))


def filter_bias(rows: Rows, log_factors: np.ndarray) -> tuple[float, float]:
    """Return the bias of the log evidence and its standard error, by Richardson's extrapolation.

    `log_factors` turn likelihoods into weights. The bias falls as 1 / copies, so it follows from
    how much the evidence changes with fewer.
    """
    used = ~np.isnan(rows.log_with_fewer) & (log_factors > -np.inf)
    logs = np.array([rows.log_with_fewer[used], rows.log_likelihood[used]]) + log_factors[used]
    if not np.isfinite(logs[1]).any():
        return 0.0, 0.0
    if not np.isfinite(logs[0]).any():
        return math.inf, 0.0
    totals = np.logaddexp.reduce(logs, axis=1)
    shares = np.exp(logs - totals[:, None])
    change, error = totals[0] - totals[1], np.linalg.norm(shares[0] - shares[1])
    return float(change) / (FEWER_COPIES - 1), float(error) / (FEWER_COPIES - 1)


def mean_noise(noise: np.ndarray, weights: np.ndarray) -> float:
    """Return the noise where the weight lies."""
    usable = (weights > 0) & np.isfinite(noise)
    return float(np.average(noise[usable], weights=weights[usable])) if usable.any() else 0.0


def _counted_spans(rounds: Sequence[Round], finished: int) -> list[slice]:
    spans, start = [], 0
    for each in rounds:
        if start < finished and not each.is_pilot:
            spans.append(slice(start, min(start + each.rows, finished)))
        start += each.rows
    if finished > start:
        raise ValueError("There are more rows than the rounds hold.")
    return spans[-settings.COUNTED_ROUNDS :]


def _log_shares(rounds: Sequence[Round], finished: int) -> np.ndarray:
    """Return each row's share in the mean. Later proposals are better (Owen and Zhou 2019)."""
    shares, ends = np.zeros(finished), np.cumsum([each.rows for each in rounds])
    for span in _counted_spans(rounds, finished):
        own = rounds[np.searchsorted(ends, span.start, side="right")]
        shares[span] = own.copies * math.sqrt(span.start + own.explored + settings.ROW_STEP)
    with np.errstate(divide="ignore"):
        return np.log(shares / (shares.sum() or 1))


def _underflowing(rows: Rows, log_factors: np.ndarray) -> float:
    """Return what the rows at the edge of underflow weigh, and the grid points beyond it may."""
    is_reached = np.isin(rows.point, rows.point[rows.log_likelihood > -np.inf])
    counted = np.isfinite(rows.log_ceiling) & ((rows.log_likelihood > -np.inf) | ~is_reached)
    logs = np.where(is_reached, rows.log_likelihood, rows.log_ceiling)[counted]
    return float(np.exp((log_factors[counted] + logs).clip(max=0)).sum())


def _lost(rows: Rows, failed: np.ndarray, log_factors: np.ndarray, largest: float) -> float:
    """Return what the failed rows may weigh, where `log_factors` turn likelihoods into weights.

    A stray failure counts as the largest weight. Proposals avoid a failing region, so its few
    rows stand for much more: they get twice the likelihood of the nearest row that did not fail,
    or of the best row if their whole grid point fails.
    """
    which = np.flatnonzero(failed & (log_factors > -np.inf))
    if not len(which):
        return 0.0
    places = np.column_stack([rows.scores, 2 * LARGEST_SCORE * rows.point])
    from scipy.spatial import KDTree  # slow to load, and every run imports this module

    _, around = KDTree(places).query(places[which], min(settings.FAILING_REGION, len(rows)))
    region, usable = which[failed[around].all(axis=1)], rows.log_likelihood < np.inf
    nearest = np.flatnonzero(usable)[KDTree(places[usable]).query(places[region])[1]]
    is_alike = rows.point[nearest] == rows.point[region]
    likely = np.where(is_alike, rows.log_likelihood[nearest], rows.log_likelihood[usable].max())
    logs = log_factors[region] + likely + math.log(2)
    return float((len(which) - len(region)) * largest + np.exp(logs.clip(max=0)).sum())


def _pareto_shape(weights: np.ndarray) -> float:
    """Return Hill's (1975) estimate, from the largest 2√n of n positive weights."""
    positive = np.sort(weights[weights > 0])
    tail = np.log(positive[-2 * math.isqrt(len(positive)) :])
    return float(np.sum(tail - tail[0]) / max(len(tail) - 1, 1))


def _interval(by_round: list[np.ndarray], unseen: float, tail: float) -> tuple[float, float]:
    """Return gamma limits for a sum, the upper with one more large weight (Fay and Feuer 1997)."""
    total = sum(weights.sum() for weights in by_round)
    variance = sum(len(weights) * weights.var() for weights in by_round)
    extra = unseen * max(weights.max() for weights in by_round)

    def limit(mean: float, spread: float, chance: float) -> float:
        return float(gammaincinv(mean**2 / spread, chance) * spread / mean) if spread else mean

    return limit(total, variance, tail), limit(total + extra, variance + extra**2, 1 - tail)


def _disagree(by_round: list[np.ndarray], unseen: float) -> bool:
    """Return whether two rounds' intervals lie apart. A few rows cannot judge their own error."""
    able = [
        weights for weights in by_round if Weights(weights).effective >= settings.FEWEST_EFFECTIVE
    ]
    limits = [_interval([weights], unseen, settings.CHECKING_TAIL) for weights in able]
    return any(low > high for low, _ in limits for _, high in limits)
