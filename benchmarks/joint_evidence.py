"""Error and coverage of joint Bayes factors, in cases where the exact factor is known."""

import argparse
import math
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy import stats
from scipy.special import gammaln

from bayesweep.data.observed import Observed
from bayesweep.inference.basis import Basis
from bayesweep.inference.findings import find
from bayesweep.inference.question import Question
from bayesweep.simulators.piece import DONE, Piece
from bayesweep.store.layout import Layout, ModelLayout
from bayesweep.store.simulations import Simulations
from bayesweep.store.writer import Writer

Simulator = Callable[[np.random.Generator, int], list[np.ndarray]]


@dataclass(frozen=True)
class Case:
    model: Simulator
    against: Simulator
    observed: list[float]
    exact: float  # the natural log of the factor


def of_counts(counts: np.ndarray) -> list[np.ndarray]:
    return [counts.sum(axis=-1), gammaln(counts + 1).sum(axis=-1)]


def poisson_geometric(data: list[int]) -> Case:
    """Ten counts, with rate ~ Exp(1) or p ~ U(0, 1) (Didelot et al. 2011; Robert et al. 2011)."""
    total, factorials = map(float, of_counts(np.array(data)))
    exact = gammaln(total + 12) - gammaln(11) - (total + 1) * math.log(11) - factorials
    return Case(
        lambda rng, n: of_counts(rng.poisson(rng.exponential(size=(n, 1)), (n, 10))),
        lambda rng, n: of_counts(rng.geometric(1 - rng.random((n, 1)), (n, 10)) - 1),
        [total, factorials],
        exact,
    )


def two_variances(mean: float, squares: float) -> Case:
    """The mean and the sum of squared deviations of ten normals with sd 1 or 2; mu ~ N(0, 1)."""

    def model(variance: float) -> Simulator:
        sd = (1 + variance / 10) ** 0.5
        return lambda rng, n: [rng.normal(0, sd, n), variance * rng.chisquare(9, n)]

    first, second = (
        stats.norm.logpdf(mean, 0, (1 + v / 10) ** 0.5) + stats.chi2.logpdf(squares, 9, scale=v)
        for v in (1, 4)
    )
    return Case(model(1), model(4), [mean, squares], first - second)


def correlations(first: float, second: float, observed: list[float]) -> Case:
    """Standard normals that differ in their correlation alone, so no single one tells anything."""
    size = len(observed)
    a, b = (stats.multivariate_normal(cov=r + (1 - r) * np.eye(size)) for r in (first, second))
    return Case(
        lambda rng, n: list(a.rvs(n, rng).T),
        lambda rng, n: list(b.rvs(n, rng).T),
        observed,
        a.logpdf(observed) - b.logpdf(observed),
    )


def ceiling() -> Case:
    """A score capped at 1, observed there, and a normal beside it."""

    def model(score: float, other: float) -> Simulator:
        return lambda rng, n: [np.minimum(rng.normal(score, 0.2, n), 1), rng.normal(other, 1, n)]

    exact = stats.norm.logsf(1, 0.9, 0.2) - stats.norm.logsf(1, 0.7, 0.2)
    return Case(model(0.9, 0), model(0.7, 1), [1, 0.2], exact + (0.8**2 - 0.2**2) / 2)


CASES = {
    "Poisson or geometric, even counts": poisson_geometric([0, 1, 1, 2, 1, 0, 1, 2, 1, 1]),
    "Poisson or geometric, uneven counts": poisson_geometric([0, 0, 0, 5, 0, 1, 0, 4, 0, 0]),
    "two variances, in a tail": two_variances(0.5, 110 / 27),
    "two variances, unusual mean": two_variances(3, 14),
    "two correlations, 6 statistics": correlations(0.6, 0.2, [1.0, 0.4, 1.3, 0.8, 0.2, 1.1]),
    "at a ceiling": ceiling(),
}


def useless(rng: np.random.Generator, rows: int, count: int) -> list[np.ndarray]:
    kinds = [rng.standard_normal, rng.random, rng.standard_exponential, lambda n: rng.poisson(4, n)]
    return [kinds[k % len(kinds)](rows) for k in range(count)]


def trial(case: Case, draws: int, extra: int, seed: int) -> np.ndarray:
    """The logs of the factor and its interval's ends, from a real store."""
    rng = np.random.default_rng(seed)
    observed = [*case.observed, *(float(each[0]) for each in useless(rng, 1, extra))]
    names = tuple(f"s{k}" for k in range(len(observed)))
    with tempfile.TemporaryDirectory() as folder:
        path, layouts = (
            Path(folder, "s.zarr"),
            dict.fromkeys("ab", ModelLayout(draws, 1, (), names)),
        )
        writer = Writer.create(path, Layout().with_models(layouts))
        for name, simulator in (("a", case.model), ("b", case.against)):
            values = np.array([*simulator(rng, draws), *useless(rng, draws, extra)], float)
            status, point = np.full(draws, DONE, np.int8), np.zeros(draws, np.int32)
            writer.commit([Piece(name, 0, status, point, np.empty((0, draws)), names, values)])
        question = Question([Observed("x", dict(zip(names, observed, strict=True)))], joint=True)
        factors = find(Basis.of(Simulations.open(path), question)).factors
    row = factors[factors.estimator == "joint"].iloc[0]
    with np.errstate(divide="ignore"):
        return np.log([row.bayes_factor, row.low, row.high])


def measure(case: Case, draws: int, extra: int, seeds: int) -> list[str]:
    value, low, high = np.transpose([trial(case, draws, extra, seed) for seed in range(seeds)])
    given = ~np.isnan(value)
    errors, widths = np.abs(value - case.exact)[given], (high - low)[given]
    sizes = (np.median(errors), errors.max(), np.median(widths)) if given.any() else ()
    covered = np.count_nonzero((low <= case.exact) & (case.exact <= high))
    cells = [f"{each:.2f}" for each in sizes] or [""] * 3
    return [f"{covered}/{seeds}", *cells, f"{np.count_nonzero(~given)}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", metavar="CASE", help="a part of a case's name")
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--draws", type=int, default=50_000)
    parser.add_argument("--useless", type=int, nargs="+", default=[0, 6])
    options = parser.parse_args()
    print("| Case | Exact | Useless | Covered | Median error | Worst | Width | Bounds |")
    print("|---|" + "--:|" * 7)
    for name, case in CASES.items():
        if not options.cases or any(part in name for part in options.cases):
            for extra in options.useless:
                cells = measure(case, options.draws, extra, options.seeds)
                print(
                    f"| {name} | {case.exact:.2f} | {extra} |", " | ".join(cells), "|", flush=True
                )
    print(f"\n{time.process_time():.0f} CPU-seconds")


if __name__ == "__main__":
    main()
