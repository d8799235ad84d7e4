"""What the next round of one fit should be, given its rows so far."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from bayesweep.adaptive.mixture import fit_proposal
from bayesweep.estimates.weights import Weights, temper
from bayesweep.plan.study import Plan
from bayesweep.study.proposal import Proposal
from bayesweep.study.rounds import FEWER_COPIES, Round, Rows

# Rows are simulated in blocks of this many.
BLOCK = 50
# With fewer copies the noise cannot be judged. With more, one row takes about a tenth of a second.
FEWEST_COPIES, MOST_COPIES = 32, 10_000
# The log likelihood's variance that gives least error for the time (Tran et al. 2013), and what
# tempered weights can bear.
COUNTED_VARIANCE, PILOT_VARIANCE = 1.0, 2.0
# Where the estimate is biased, the variance and the bias of its log that are aimed at.
BIASED_VARIANCE, LEAST_BIAS = 0.125, 0.02
# Noise measured with few copies is rough, so copies grow by at most this factor in a round.
COPIES_GROWTH = 6
# Rows may be noisier than they report. So copies triple after a counted round with a smaller
# effective share than this, or a pilot round that narrowed by fewer nats.
POOR_SHARE, LEAST_NARROWING = 0.05, 0.3
# Proposals aim at the likelihood to the power 1 - SOFTENING / √(dimensions + 1). That costs few
# effective rows, and reaches the thin ends of ridges, on which a posterior's sd can depend.
SOFTENING = 0.5
# Weights are tempered until they are worth this share of the smallest round.
FITTED_SHARE = 0.2
# The proposal has settled when the weights need no lower power than this.
SETTLED_POWER = 0.5
# Pilot rounds grow after the first few, and end after the last, since counted ones adapt too.
EVEN_PILOTS, MOST_PILOTS = 8, 20
# A proposal needs this many rows with some weight, for each dimension and one more.
FEWEST_FITTED = 3
# Older rounds add time to a fit, and little else.
FITTED_ROUNDS = 5
# The first round tries each grid point this often on average, and so misses 1 in 3,000.
TRIES = 8


def default_rows(dimensions: int, points: int, is_exact: bool) -> int:
    """Enough for the usual pilot rounds, and then an error of about 0.05 in log evidence."""
    if dimensions == 0 and points == 1:
        return BLOCK if is_exact else 20 * BLOCK
    pilots = (1 + 0.75 * dimensions) * _smallest_round(dimensions)
    counted = 3000 if is_exact else 1000
    return _whole_blocks(pilots + counted * max(1, dimensions / 3) + (TRIES + 1) * (points - 1))


def planned_rows(plan: Plan) -> dict[str, int]:
    """Return the rows of each trialwise model's fits: the study's `adaptive`, or the default."""
    return {
        name: each.rows
        or default_rows(len(each.model.priors), len(each.model.points), each.has_likelihood)
        for name, each in plan.trialwise.items()
    }


def next_round(
    dimensions: int,
    points: int,
    rounds: Sequence[Round],
    rows: Rows,
    is_exact: bool,
    least_copies: int,
) -> Round:
    """The round that follows `rounds`, all of whose rows must be in `rows`."""
    if len(rows) != sum(each.rows for each in rounds):
        raise ValueError("The next round needs exactly the rows of the rounds before it.")
    smallest = _smallest_round(dimensions)
    fewest = max(least_copies, 1 if is_exact else FEWEST_COPIES)
    if not rounds:
        size = _whole_blocks(max(smallest, TRIES * points))
        is_known = is_exact and dimensions == 0 and points == 1
        return Round(size, Proposal.prior(dimensions, points), fewest, not is_known)

    last, counted = rounds[-1], [each for each in rounds if not each.is_pilot]
    # A pilot's floor misleads, so noisy pilots are dropped once there is something better.
    recent = (counted if counted and not is_exact else rounds)[-FITTED_ROUNDS:]
    rows = rows[-sum(each.rows for each in recent) :]
    logs = pooled_log_weights(recent, rows)
    if np.isfinite(logs).sum() < FEWEST_FITTED * (dimensions + 1):
        # Nearly all zero: look again, with more rows and more copies.
        copies = last.copies if is_exact else _limit(math.inf, last.copies, fewest)
        is_pilot = last.is_pilot and len(rounds) < MOST_PILOTS
        return replace(last, rows=2 * last.rows, copies=copies, is_pilot=is_pilot)

    softening = SOFTENING / math.sqrt(dimensions + 1)
    softened = logs - softening * np.where(np.isfinite(logs), rows.log_likelihood, 0)
    power, weights = temper(softened, FITTED_SHARE * smallest)
    proposal = last.proposal
    if dimensions or points > 1:
        proposal = fit_proposal(rows.scores, rows.point, weights, points)
    noise = mean_noise(rows.noise[-last.rows :], weights[-last.rows :])
    is_only_noise = last.copies >= MOST_COPIES and power**2 * noise > last.copies
    is_settled = power >= SETTLED_POWER or is_only_noise or len(rounds) >= MOST_PILOTS
    is_pilot = last.is_pilot and not is_settled
    if is_pilot:
        size = _whole_blocks(smallest * 1.3 ** max(0, len(rounds) - EVEN_PILOTS))
        # A power shrinks the noise with it. The next may be about three times this one.
        wanted = noise * min(1 / PILOT_VARIANCE, (3 * power) ** 2)
    else:
        size = smallest + 2 * sum(each.rows for each in counted)
        wanted = noise / COUNTED_VARIANCE
    if counted:
        latest_weights = Weights(Weights.from_logs(logs).values[-last.rows :])
        is_stuck = latest_weights.effective < POOR_SHARE * last.rows
    else:
        is_stuck = is_pilot and _narrowing(recent, rows) < LEAST_NARROWING
    wanted = max(wanted, last.copies * (3 if is_stuck else 1))
    if not np.isnan(rows.log_with_fewer).all():
        latest = rows[-last.rows :]
        bias, error = filter_bias(latest, latest.log_ratio) if counted else (0.0, 0.0)
        enough = max(noise / BIASED_VARIANCE, last.copies * (abs(bias) - error) / LEAST_BIAS)
        wanted = max(wanted, enough) if is_settled or counted else wanted
    copies = fewest if is_exact else _limit(wanted, last.copies, fewest)
    return Round(size, proposal, copies, is_pilot)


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
    """The noise where the weight lies."""
    usable = (weights > 0) & np.isfinite(noise)
    return float(np.average(noise[usable], weights=weights[usable])) if usable.any() else 0.0


def _smallest_round(dimensions: int) -> int:
    return BLOCK * (1 + 2 * dimensions)


def _whole_blocks(rows: float) -> int:
    return BLOCK * math.ceil(rows / BLOCK)


def _limit(wanted: float, last_copies: int, fewest: int) -> int:
    return max(fewest, math.ceil(min(wanted, COPIES_GROWTH * last_copies, MOST_COPIES)))


def _narrowing(rounds: Sequence[Round], rows: Rows) -> float:
    """How much further the last proposal is from the prior than the one before, in nats."""
    if len(rounds) < 2:
        return math.inf
    *_, before, last = np.split(rows.log_ratio, np.cumsum([each.rows for each in rounds[:-1]]))
    return float(np.median(before) - np.median(last))


def pooled_log_weights(rounds: Sequence[Round], rows: Rows) -> np.ndarray:
    """Weights against the mixture of the rounds' proposals (Cornuet et al. 2012).

    Later proposals were fitted to earlier rows, which biases these: they never give evidence.
    """
    own = np.repeat(np.arange(len(rounds)), [each.rows for each in rounds])
    ratios = np.array([each.proposal.log_ratio(rows.scores, rows.point) for each in rounds])
    pooled = np.array([each.rows * each.copies for each in rounds], float) @ np.exp(-ratios)
    logs = rows.log_likelihood + np.log(np.array([each.copies for each in rounds])[own] / pooled)
    # Zero, except for a row whose scores were clipped.
    logs += rows.log_ratio - ratios[own, np.arange(len(rows))]
    return np.where(np.isfinite(logs), logs, -np.inf)
