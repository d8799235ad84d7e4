"""What the next round of a trialwise fit should be, and when the fit is done."""

import math
from collections.abc import Sequence

import numpy as np

from bayesweep.adaptive.trialwise import settings
from bayesweep.adaptive.trialwise.agreement import Explored
from bayesweep.adaptive.trialwise.evidence import (
    filter_bias,
    log_evidence,
    log_weights,
    mean_noise,
    uncovered_share,
)
from bayesweep.adaptive.trialwise.exploration import log_excess
from bayesweep.adaptive.trialwise.mixture import fit_mixture
from bayesweep.adaptive.trialwise.moves import Visited
from bayesweep.estimates.notes import Code
from bayesweep.estimates.weights import Weights, temper
from bayesweep.study.proposal import Proposal
from bayesweep.study.rounds import BLOCK_COPIES, Round, Rows

# The reasons for giving no number that more rows can remove.
CURABLE = (Code.NO_ROUNDS, Code.HEAVY_TAIL, Code.ROUNDS_DISAGREE, Code.BIASED)


def next_round(
    dimensions: int,
    points: int,
    explored: Explored | None,
    rounds: Sequence[Round],
    rows: Rows,
    is_exact: bool,
    is_biased: bool = False,
) -> Round:
    """Return the round that follows `rounds`, all of whose rows must be in `rows`.

    Only an exact likelihood without parameters has nothing `explored`.
    """
    if len(rows) != sum(each.rows for each in rounds):
        raise ValueError("The next round needs exactly the rows of the rounds before it.")
    if explored is None:
        size = max(2 * len(rows), settings.ROW_STEP)
        return Round(size, Proposal.prior(dimensions, points), 1, settings.BLOCK_ROWS)
    own, lacking = explored.sample, math.inf
    scores, point, weights = own.scores, own.point, _emphasised(own, points)
    copies = max(explored.copies, rounds[-1].copies if rounds else 0)
    logs = log_weights(rounds, rows)
    variance = settings.BIASED_VARIANCE if is_biased else settings.AIMED_VARIANCE
    wanted = math.inf if rounds else own.visits @ own.noise / variance
    if np.isfinite(logs).any():
        counted, logs = rows[np.isfinite(logs)], logs[np.isfinite(logs)]
        # Tempered, or a row that outweighs all others would get a component as small as itself.
        fitted, effective = temper(logs, 5 * (dimensions + 2))[1], Weights.from_logs(logs).effective
        worth = Weights(fitted).effective
        share = min(worth / (worth + Weights(weights).effective), 0.75)
        scores, point = np.concatenate([scores, counted.scores]), np.append(point, counted.point)
        weights = np.append((1 - share) * weights, share * fitted / fitted.sum())
        wanted = max(mean_noise(counted.noise, fitted) / variance, _copies_for_bias(rounds, rows))
        if effective < settings.POOR_SHARE * len(counted):
            wanted = max(wanted, 3 * copies)
        # With a margin, to spare another round.
        lacking = 1.5 * len(counted) * (settings.aimed_effective(copies) / effective - 1)
    most = min(settings.COPIES_GROWTH * copies if rounds else wanted, settings.MOST_COPIES)
    copies = 1 if is_exact else max(copies, settings.FEWEST_COPIES, math.ceil(min(wanted, most)))
    first = min(
        settings.FIRST_ROWS_PER_EFFECTIVE * settings.aimed_effective(copies),
        settings.MOST_FIRST_ROWS,
    )
    count = min(max(lacking, len(rows) / 2), max(2 * len(rows), first))
    return Round(
        settings.ROW_STEP * math.ceil(count / settings.ROW_STEP),
        fit_mixture(scores, point, weights, points, settings.MOST_KEPT),
        copies,
        min(max(BLOCK_COPIES // copies, 1), settings.BLOCK_ROWS),
        explored.rows,
    )


def is_done(explored: Explored | None, rounds: Sequence[Round], rows: Rows, is_exact: bool) -> bool:
    """Return whether a fit is precise, or beyond the help of more rows."""
    if explored is None or not len(rows):
        return bool(len(rows))
    found, copies = log_evidence(rounds, rows, explored), rounds[-1].copies
    has_most_copies = is_exact or copies >= settings.MOST_COPIES
    if found.has_reason(Code.ALL_ZERO) or found.has_reason(Code.BIASED):
        return has_most_copies
    if found.has_reason(Code.TOO_NOISY):
        variance = float(explored.sample.visits @ explored.sample.noise) / copies
        return most_rows(rounds) * math.exp(-variance) < settings.AMPLE_EFFECTIVE
    if found.reason:
        return found.reason.code not in CURABLE
    aimed = settings.aimed_effective(copies)
    share, weights = settings.UNCOVERED_ROWS / aimed, Weights.from_logs(log_weights(rounds, rows))
    largest, uncovered = 1 / weights.values.sum(), uncovered_share(rounds, rows, explored, share)
    has_little_bias = has_most_copies or _copies_for_bias(rounds, rows) <= copies
    is_resolved = found.datasets >= aimed and uncovered <= share
    is_resolved &= largest <= (settings.HEAVIEST_ROW / aimed if is_exact else share)
    return bool(is_resolved and has_little_bias)


def most_rows(rounds: Sequence[Round]) -> int:
    """Return the rows at which a fit reaches its cap, if it keeps its latest round's copies."""
    *earlier, last = rounds
    left = settings.MOST_TOTAL_COPIES - sum(each.rows * each.copies for each in earlier)
    return min(sum(each.rows for each in earlier) + left // last.copies, settings.MOST_ROWS)


def _emphasised(sample: Visited, points: int) -> np.ndarray:
    """Return weights that give tails and small modes more than their share. They sum to 1.

    A fit by likelihood neglects them, but an importance sampler's error comes from just there.
    """
    weights = np.sqrt(sample.visits)
    first = fit_mixture(sample.scores, sample.point, weights, points, settings.MOST_KEPT // 4)
    logs, usual = log_excess(sample, 1, first.log_ratio(sample.scores, sample.point), weights)
    weights *= np.exp(np.clip(logs - usual, 0, math.log(settings.UNCOVERED_WEIGHT)))
    return weights / weights.sum()


def _copies_for_bias(rounds: Sequence[Round], rows: Rows) -> float:
    """Return the copies that would leave little of the bias that the latest round shows."""
    latest = rows[sum(each.rows for each in rounds[:-1]) :]
    bias, error = filter_bias(latest, latest.log_ratio)
    return rounds[-1].copies * (abs(bias) - error) / settings.LEAST_BIAS
