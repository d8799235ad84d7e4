"""How near a trialwise fit comes to a known log evidence, and how often its interval holds it.

    python benchmarks/adaptive_coverage.py [--seeds 40] [--first 20000] [CASE ...]

A case is a family of random_posteriors.py, which gives another problem for each seed, or one of
the fixed cases here. The method was tuned on seeds below 20,000, so the default starts there.
Every prior is a standard normal, which is what a fit sees of any prior.
"""

import argparse
import math
import time
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from random_posteriors import FAMILIES, Case, random_case, with_noise
from scipy import stats
from scipy.special import expit, logsumexp, ndtr

from bayesweep.adaptive.trialwise.agreement import Explored, next_explorations, pooled
from bayesweep.adaptive.trialwise.evidence import log_evidence
from bayesweep.adaptive.trialwise.exploration import advance
from bayesweep.adaptive.trialwise.moves import Space
from bayesweep.adaptive.trialwise.schedule import is_done, most_rows, next_round
from bayesweep.study.rounds import Round, Rows

FRESH = 20_000


class Fit(NamedTuple):
    rounds: list[Round]
    rows: Rows
    explored: Explored


def log_likelihood(case, rng, scores, point, copies, floor=True):
    if case.noisy:
        return case.noisy(rng, scores, point, copies, floor)
    logs = case.exact(scores, point)
    return np.where(np.isfinite(logs) | (not floor), logs, -1e6), np.zeros(len(point))


def explore(case: Case, seed: int) -> Explored:
    space = Space(case.dimensions, case.points, None, lambda *given: log_likelihood(case, *given))
    ended = []
    while new := next_explorations(ended, case.dimensions, case.noisy is None, 1):
        for each in new:
            while not each.has_ended:
                each = advance(np.random.default_rng([seed, len(ended), each.steps]), each, space)
            ended.append(each)
    return pooled(ended)


def run(case: Case, seed: int, total: int | None = None) -> Fit:
    """A fit at the default settings, or with a `total` of rows."""
    is_exact, explored = case.noisy is None, explore(case, seed)
    rounds, rows = [], Rows.empty(case.dimensions)
    while True:
        rounds.append(
            new := next_round(case.dimensions, case.points, explored, rounds, rows, is_exact)
        )
        rng = np.random.default_rng([seed, 1000, len(rounds)])
        scores, point, log_ratio = new.proposal.draw(rng, new.rows)
        found = log_likelihood(case, rng, scores, point, new.copies, floor=False)
        new_rows = Rows(scores, point, log_ratio, *found)
        pairs = zip(vars(rows).values(), vars(new_rows).values(), strict=True)
        rows = Rows(*map(np.concatenate, pairs))[: (most := total or most_rows(rounds))]
        if len(rows) >= most or (not total and is_done(explored, rounds, rows, is_exact)):
            return Fit(rounds, rows, explored)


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


def matched(rng, chances: np.ndarray, copies: int, floor: bool) -> tuple[np.ndarray, np.ndarray]:
    """The share of copies that give each trial's real response, from chances by row and trial."""
    shares = rng.binomial(copies, chances) / copies
    floored = np.maximum(shares, 0.5 / copies)
    with np.errstate(divide="ignore"):
        logs = np.log(floored if floor else shares).sum(axis=1)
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
        2, exact, truth, noisy=lambda rng, scores, _, *rest: matched(rng, chances(scores), *rest)
    )


TEN = (1, np.linspace(-1.5, 1.5, 10), np.geomspace(0.03, 0.3, 10))
CASES = {
    "straight ridge": lambda: normals((1, [0.5, -1], [0.01, 2])),
    "curved ridge": lambda: curved(0.05, lambda x: x**2 - 1),
    "two modes": lambda: normals((1, [-1, 1], [0.1, 0.2]), (1, [1, -0.5], [0.1, 0.2])),
    "unequal far modes": lambda: normals((4, [-2, -1], [0.1, 0.1]), (1, [2, 1.5], [0.2, 0.3])),
    "prior's edge": lambda: edge(2, 1000),
    "10 parameters": lambda: normals(TEN),
    "whole numbers": lambda: whole_numbers(20, 0.5),
    "grid of 3,000": lambda: grid(3000, 2),
    "grid of 40, 2 priors": lambda: grid(40, 4, 2),
    "no parameters, noisy": lambda: with_noise(grid(1, 1), 300),
    "noisy ridge": lambda: with_noise(normals((1, [0.5, -1, 0], [0.05, 0.3, 2])), 300),
    "noise understated 8 times": lambda: with_noise(normals((1, [1, 0], [0.1, 0.2])), 800, 1 / 8),
    "matching": lambda: matching(60, 1),
    "wavy ridge, 4 parameters": lambda: curved(0.1, lambda x: np.sin(2 * x), 4),
    "three modes, 3 parameters": lambda: normals(
        (3, [1, 1, 0], [0.1, 0.2, 0.3]), (2, [-1, 0, 1], [0.2] * 3), (1, [0, -1.5, -1], [0.15] * 3)
    ),
    "two modes, 6 parameters": lambda: normals(
        (2, [0.7] * 6, [0.2] * 6), (1, [-0.7] * 6, [0.2] * 6)
    ),
    "prior's edge, 5 parameters": lambda: edge(5, 200),
    "5 sd into the prior's tail": lambda: normals((1, [5, -1, 0], [0.05, 0.1, 0.2])),
    "10 parameters, noisy": lambda: with_noise(normals(TEN), 300),
    "whole numbers, noisy": lambda: with_noise(whole_numbers(100, 1), 1000),
    "grid of 2,000, 1 prior": lambda: grid(2000, 30, 1),
    "matching, 3 slips": lambda: matching(100, 3),
    "noise beyond the cap": lambda: with_noise(normals((1, [1], [0.1])), 100_000),
    "needle beside a broad mode": lambda: normals((1, [0, 0], [0.5] * 2), (1, [2, 1], [0.01] * 2)),
}


def measure(name: str, seeds: range, is_listed: bool) -> str:
    errors, misses, reasons, values, seconds = [], [], [], [], []
    for seed in seeds:
        case = random_case(name, seed) if name in FAMILIES else CASES[name]()
        start = time.process_time()
        found = log_evidence(*(fit := run(case, seed)))
        seconds.append(time.process_time() - start)
        values.append(fit.explored.rows + len(fit.rows))
        value, low, high = found.logs
        if found.reason:
            reasons.append(found.reason.code.name)
        else:
            errors.append(abs(value - case.truth))
            misses.append(max(low - case.truth, case.truth - high, 0))
        if is_listed:
            print(
                f"  {seed}: {case.dimensions} parameters, {fit.rounds[-1].copies} copies, "
                f"{fit.explored.rows:,} + {len(fit.rows):,} rows, {seconds[-1]:.1f} s, error "
                f"{value - case.truth:.3f} in [{low - value:.3f}, {high - value:.3f}]"
            )
    return (
        f"| {name} | {len(errors)} of {len(seeds)} {' '.join(sorted({*reasons}))} "
        f"| {misses.count(0)} | {np.median(errors or math.nan):.3f} | {max(errors, default=0):.2f} "
        f"| {np.median(values):,.0f} | {np.median(seconds):.1f} |"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=[*FAMILIES, *CASES])
    parser.add_argument("--seeds", type=int, default=40)
    parser.add_argument("--first", type=int, default=FRESH)
    parser.add_argument("--list", action="store_true", help="print each fit")
    options = parser.parse_args()
    print("| Case | Numbers | Intervals held | Median error | Worst | Likelihoods | CPU s |")
    for name in options.cases:
        seeds = range(options.first, options.first + options.seeds)
        print(measure(name, seeds, options.list), flush=True)
