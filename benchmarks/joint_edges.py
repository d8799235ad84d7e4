"""Posteriors from prior draws that press against a constraint or a dependent prior.

Each parameter is observed once, with normal noise. The exact posterior is that noise around the
observed values, weighted by the prior. The method was tuned on seeds below 1,000.
"""

import argparse
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from joint_evidence import findings, named

from bayesweep.data.observed import Observed
from bayesweep.inference.request import ComparisonRequest
from bayesweep.study.joint_prior import JointPrior
from bayesweep.study.priors import parse_prior

NORMAL, VAGUE = ({"prior": "normal", "mean": 0, "sd": sd} for sd in (1, 20))
UNIT = {"prior": "uniform", "low": 0, "high": 1}


class Edge(NamedTuple):
    priors: list[dict]  # of a, b and so on
    constraint: str | None
    noise: float
    observed: list[float]
    gap: Callable[..., np.ndarray]  # what is summarised: how far the parameters lie from the edge


EDGES = {
    "a < b": Edge([NORMAL] * 2, "a < b", 0.2, [0.3, -0.3], lambda a, b: b - a),
    "a < b, near": Edge([NORMAL] * 2, "a < b", 0.2, [-0.25, 0.25], lambda a, b: b - a),
    "a < b, vague": Edge([VAGUE] * 2, "a < b", 0.2, [5.15, 4.85], lambda a, b: b - a),
    "a < b < c": Edge([NORMAL] * 3, "a < b < c", 0.2, [0.2, 0, -0.2], lambda a, b, c: c - a),
    "a corner": Edge(
        [UNIT] * 3, "a + b < 1 and b < c", 0.07, [0.6, 0.5, 0.4], lambda a, b, c: 1 - a - 2 * b + c
    ),
    "a disc": Edge([NORMAL] * 2, "a**2 + b**2 < 1", 0.15, [0.9, 0.9], lambda a, b: 1 - a**2 - b**2),
    "either side": Edge(
        [NORMAL] * 2, "a - b > 0.4 or b - a > 0.4", 0.2, [0, 0.1], lambda a, b: b - a
    ),
    "high: a": Edge([UNIT, UNIT | {"high": "a"}], None, 0.05, [0.45, 0.58], lambda a, b: a - b),
    "low: a, and b < c": Edge(
        [UNIT, UNIT | {"low": "a", "high": 2}, UNIT | {"high": 2}],
        "b < c",
        0.1,
        [0.7, 0.6, 0.5],
        lambda a, b, c: c - a,
    ),
}


def summary(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The mean, the sd, and the ends of the central 95%."""
    mean = np.average(values, weights=weights)
    sd = np.average((values - mean) ** 2, weights=weights) ** 0.5
    return np.r_[
        mean, sd, np.quantile(values, [0.025, 0.975], weights=weights, method="inverted_cdf")
    ]


def trial(edge: Edge, draws: int, seed: int, exact_draws: int = 2_000_000) -> np.ndarray:
    """The exact summary of the gap, and ours."""
    rng, names = np.random.default_rng(seed), "abc"[: len(edge.priors)]
    prior = JointPrior(
        dict(zip(names, map(parse_prior, edge.priors), strict=True)), edge.constraint
    )
    drawn = prior.at({name: rng.random(8 * draws) for name in names}, {})[0]
    kept = np.flatnonzero(np.ones(8 * draws, bool) & prior.meets_constraint(drawn))[:draws]
    drawn = {name: drawn[name][kept] for name in names}
    question = ComparisonRequest([Observed("x", named(edge.observed))], priors={"m": prior})
    with findings(question, m=(drawn, rng.normal([*drawn.values()], edge.noise))) as found:
        ours = found.checks.posteriors.of("x", "m")
    near = {
        n: rng.normal(x, edge.noise, exact_draws) for n, x in zip(names, edge.observed, strict=True)
    }
    weights = np.ones(exact_draws) * prior.meets_constraint(near)
    for name in names:
        own, is_valid = prior.given(name, near).mended()
        weights *= is_valid * np.exp(own.log_density(near[name]))
    exact = summary(edge.gap(**near)[weights > 0], weights[weights > 0])
    return np.array([exact, summary(edge.gap(**ours.parameters), ours.weights)])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=6)
    parser.add_argument("--first-seed", type=int, default=5000)
    parser.add_argument("--draws", type=int, default=50_000)
    options = parser.parse_args()
    print("| Edge | Exact | Ours, on average | Worst error of the mean, in sds |")
    print("|---|--:|--:|--:|")
    for name, edge in EDGES.items():
        seeds = range(options.first_seed, options.first_seed + options.seeds)
        results = np.array([trial(edge, options.draws, seed) for seed in seeds])
        cells = [f"{m:.3f} [{low:.3f}, {high:.3f}]" for m, _, low, high in results.mean(axis=0)]
        worst = np.abs((results[:, 1, 0] - results[:, 0, 0]) / results[:, 0, 1]).max()
        print("|", " | ".join([name, *cells, f"{worst:.2f}"]), "|", flush=True)


if __name__ == "__main__":
    main()
