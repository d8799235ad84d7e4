"""How near adaptive rounds come to a known log evidence, and how often their interval holds it.

    python benchmarks/adaptive_coverage.py [--seeds 40] [--times 1] [CASE ...]

The method was tuned on seeds below 20,000, so the default starts there. Of `HELD_OUT`, only the
grid led to a change. Every prior is a standard normal, which is what the rounds see of any prior.
"""

import argparse
import math
import time
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy import stats
from scipy.special import expit, logsumexp, ndtr

from bayesweep.adaptive.trialwise.evidence import log_evidence
from bayesweep.adaptive.trialwise.schedule import Round, Rows, default_rows, next_round

FRESH = 20_000


@dataclass(frozen=True)
class Case:
    dimensions: int
    exact: Callable  # (scores, point) -> log likelihood
    truth: float
    points: int = 1
    # (rng, scores, point, round) -> log of an estimated likelihood, and its noise
    noisy: Callable | None = None


def run(case: Case, seed: int, total: int | None = None) -> tuple[list[Round], Rows, float]:
    """The rounds, their rows, and the mean CPU seconds that planning a round took."""
    is_exact = case.noisy is None
    total = total or default_rows(case.dimensions, case.points, is_exact)
    rounds, rows, spent = [], Rows.empty(case.dimensions), 0.0
    while len(rows) < total:
        start = time.process_time()
        new = next_round(case.dimensions, case.points, rounds, rows, is_exact, 1)
        spent += time.process_time() - start
        rng = np.random.default_rng([seed, len(rounds)])
        scores, point, log_ratio = new.proposal.draw(rng, new.rows)
        if is_exact:
            found = case.exact(scores, point), np.zeros(new.rows)
        else:
            found = case.noisy(rng, scores, point, new)
        new_rows = Rows(scores, point, log_ratio, *found)
        pairs = zip(vars(rows).values(), vars(new_rows).values(), strict=True)
        rows = Rows(*map(np.concatenate, pairs))[:total]
        rounds.append(new)
    return rounds, rows, spent / max(len(rounds) - 1, 1)


def normals(*modes: tuple) -> Case:
    """A likelihood with normal modes, each given as its evidence, centre and sds on tilted axes."""
    dimensions, parts = len(modes[0][1]), []
    for index, (mass, centre, sds) in enumerate(modes):
        axes = np.linalg.qr(np.random.default_rng(index).normal(size=(dimensions,) * 2)).Q
        covariance = axes * np.square(sds) @ axes.T
        overlap = stats.multivariate_normal(cov=covariance + np.eye(dimensions)).logpdf(centre)
        parts.append((math.log(mass) - overlap, stats.multivariate_normal(centre, covariance)))

    def exact(scores, point):
        return np.logaddexp.reduce([height + mode.logpdf(scores) for height, mode in parts])

    return Case(dimensions, exact, math.log(sum(mode[0] for mode in modes)))


def curved(width: float, bend: Callable, dimensions: int = 2) -> Case:
    """The second score follows the first. Any further ones are measured to 0.2."""

    def exact(scores, point):
        rest = stats.norm.logpdf(scores[:, 2:], 0.5, 0.2).sum(axis=1)
        return stats.norm.logpdf(scores[:, 1], bend(scores[:, 0]), width) + rest

    first = np.linspace(-8, 8, 16_001)
    along = stats.norm.pdf(first) * stats.norm.pdf(bend(first), 0, math.hypot(1, width))
    rest = (dimensions - 2) * stats.norm.logpdf(0.5, 0, math.hypot(1, 0.2))
    return Case(dimensions, exact, math.log(np.trapezoid(along, first)) + rest)


def edge(dimensions: int, successes: int) -> Case:
    """Nothing but successes, with uniform priors on their chances."""
    truth = -dimensions * math.log(successes + 1)
    return Case(dimensions, lambda scores, _: successes * np.log(ndtr(scores)).sum(axis=1), truth)


def whole_numbers(values: int, sd: float) -> Case:
    """Two uniform whole numbers, of which the sum is known better than the difference."""

    def of_numbers(first, second):
        return -(((first + second - values) / sd) ** 2 + ((first - second - 3) / sd / 4) ** 2) / 2

    truth = logsumexp(of_numbers(*np.indices((values, values)))) - 2 * math.log(values)
    return Case(2, lambda scores, _: of_numbers(*np.floor(ndtr(scores) * values).T), truth)


def grid(points: int, width: float, dimensions: int = 0) -> Case:
    """A peak about `width` points wide, in no order. The scores' best values move across it."""
    offset = (np.random.default_rng(0).permutation(points) - points // 3) / width
    height, centre = -(offset**2) / 2, np.tanh(offset / 2)

    def exact(scores, point):
        return height[point] + stats.norm.logpdf(scores, centre[point, None], 0.15).sum(axis=1)

    by_point = height + dimensions * stats.norm.logpdf(centre, 0, math.hypot(1, 0.15))
    return Case(dimensions, exact, logsumexp(by_point) - math.log(points), points)


def log_normal(case: Case, noise: float, reported: float = 1.0) -> Case:
    def noisy(rng, scores, point, new):
        variance = noise / new.copies
        error = rng.normal(-variance / 2, math.sqrt(variance), len(point))
        return case.exact(scores, point) + error, np.full(len(point), noise * reported)

    return replace(case, noisy=noisy)


def matched(rng, chances: np.ndarray, new: Round) -> tuple[np.ndarray, np.ndarray]:
    """The share of copies that give each trial's real response, from chances by row and trial."""
    shares = rng.binomial(new.copies, chances) / new.copies
    floored = np.maximum(shares, 0.5 / new.copies)
    with np.errstate(divide="ignore"):
        logs = np.log(floored if new.is_pilot else shares).sum(axis=1)
    return logs, (1 / floored - 1).sum(axis=1)


def matching(trials: int, slips: int) -> Case:
    """A logistic choice, with `slips` errors on the easiest trials, which copies seldom make."""
    rng, ease = np.random.default_rng(trials), np.linspace(0, 3, trials)
    sign = np.where(rng.random(trials) < expit(2.5 * ease), 1, -1)
    sign[trials - slips :] = -1

    def chances(scores):
        return expit(sign * (np.exp(scores[:, :1]) * ease + scores[:, 1:]))

    def exact(scores, point):
        return np.log(chances(scores).clip(1e-300)).sum(axis=1)

    mesh = np.stack(np.meshgrid(*[np.linspace(-5, 5, 201)] * 2), axis=-1).reshape(-1, 2)
    truth = logsumexp(exact(mesh, None) + stats.norm.logpdf(mesh).sum(axis=1)) + 2 * math.log(0.05)
    return Case(
        2, exact, truth, noisy=lambda rng, scores, _, new: matched(rng, chances(scores), new)
    )


TEN = (1, np.linspace(-1.5, 1.5, 10), np.geomspace(0.03, 0.3, 10))
TUNED = {
    "straight ridge": lambda: normals((1, [0.5, -1], [0.01, 2])),
    "curved ridge": lambda: curved(0.05, lambda x: x**2 - 1),
    "two modes": lambda: normals((1, [-1, 1], [0.1, 0.2]), (1, [1, -0.5], [0.1, 0.2])),
    "unequal far modes": lambda: normals((4, [-2, -1], [0.1, 0.1]), (1, [2, 1.5], [0.2, 0.3])),
    "prior's edge": lambda: edge(2, 1000),
    "10 parameters": lambda: normals(TEN),
    "whole numbers": lambda: whole_numbers(20, 0.5),
    "grid of 3,000": lambda: grid(3000, 2),
    "grid of 40, 2 priors": lambda: grid(40, 4, 2),
    "no parameters, noisy": lambda: log_normal(grid(1, 1), 300),
    "noisy ridge": lambda: log_normal(normals((1, [0.5, -1, 0], [0.05, 0.3, 2])), 300),
    "noise understated 8 times": lambda: log_normal(normals((1, [1, 0], [0.1, 0.2])), 800, 1 / 8),
    "matching": lambda: matching(60, 1),
}
HELD_OUT = {
    "wavy ridge, 4 parameters": lambda: curved(0.1, lambda x: np.sin(2 * x), 4),
    "three modes, 3 parameters": lambda: normals(
        (3, [1, 1, 0], [0.1, 0.2, 0.3]), (2, [-1, 0, 1], [0.2] * 3), (1, [0, -1.5, -1], [0.15] * 3)
    ),
    "two modes, 6 parameters": lambda: normals(
        (2, [0.7] * 6, [0.2] * 6), (1, [-0.7] * 6, [0.2] * 6)
    ),
    "prior's edge, 5 parameters": lambda: edge(5, 200),
    "5 sd into the prior's tail": lambda: normals((1, [5, -1, 0], [0.05, 0.1, 0.2])),
    "10 parameters, noisy": lambda: log_normal(normals(TEN), 300),
    "whole numbers, noisy": lambda: log_normal(whole_numbers(100, 1), 1000),
    "grid of 2,000, 1 prior": lambda: grid(2000, 30, 1),
    "matching, 3 slips": lambda: matching(100, 3),
    "noise beyond the cap": lambda: log_normal(normals((1, [1], [0.1])), 100_000),
    "needle beside a broad mode": lambda: normals((1, [0, 0], [0.5] * 2), (1, [2, 1], [0.01] * 2)),
}
CASES = TUNED | HELD_OUT


def measure(name: str, seeds: range, times: float) -> str:
    case, found, rounds_used, costs, seconds = CASES[name](), [], [], [], []
    total = int(times * default_rows(case.dimensions, case.points, case.noisy is None))
    for seed in seeds:
        rounds, rows, spent = run(case, seed, total)
        found.append(log_evidence(rounds, rows))
        rounds_used.append(len(rounds))
        costs.append(np.repeat([r.copies for r in rounds], [r.rows for r in rounds])[:total].sum())
        seconds.append(spent)
    given = [each for each in found if each.reason is None]
    errors = [abs(each.log_value - case.truth) for each in given] or [math.nan]
    held = sum(each.log_low <= case.truth <= each.log_high for each in given)
    reasons = sorted({each.reason.code.name for each in found if each.reason})
    return (
        f"| {name} | {total:,} | {np.mean(rounds_used):.0f} | {np.mean(costs) / total:,.0f} "
        f"| {np.median(errors):.3f} | {max(errors):.2f} | {held} of {len(given)} "
        f"| {len(found) - len(given)} {' '.join(reasons)} | {1000 * np.mean(seconds):.0f} |"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=list(CASES))
    parser.add_argument("--seeds", type=int, default=40)
    parser.add_argument("--first", type=int, default=FRESH)
    parser.add_argument("--times", type=float, default=1, help="multiplies the default rows")
    options = parser.parse_args()
    print("| Case | Rows | Rounds | Copies | Median error | Worst | Held | Refused | ms a round |")
    for name in options.cases:
        seeds = range(options.first, options.first + options.seeds)
        print(measure(name, seeds, options.times), flush=True)
