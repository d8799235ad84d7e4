"""How often the 95% interval of a Bayes factor holds the exact one, and how wide it is.

    python benchmarks/interval_coverage.py [--seeds 200] [--draws 2000 50000] [CASE ...]

Each trial runs the reduction's own steps on values held in memory.
"""

import argparse
import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import stats

from bayesweep.evidence.histogram import Histogram, cuts_for
from bayesweep.evidence.intervals import Ratio, ratio
from bayesweep.evidence.likelihoods import likelihoods, window_probability
from bayesweep.evidence.passes import PILOT_ROWS, Survey, Tally
from bayesweep.evidence.targets import choose_targets
from bayesweep.evidence.usable import WeightedRows


@dataclass(frozen=True)
class Model:
    draw: Callable[[np.random.Generator, int], np.ndarray]
    likelihood: Callable[[float], float]
    weigh: Callable[[np.ndarray], np.ndarray] = np.ones_like


@dataclass(frozen=True)
class Case:
    observed: float
    model: Model
    against: Model
    tail: str | None = None

    @property
    def exact(self) -> float:
        return self.model.likelihood(self.observed) / self.against.likelihood(self.observed)


def plain(family, *arguments, likelihood: str = "pdf") -> Model:
    distribution = family(*arguments)
    return Model(
        lambda rng, n: distribution.rvs(size=n, random_state=rng).astype(float),
        getattr(distribution, likelihood),
    )


def normal(mean: float = 0, sd: float = 1) -> Model:
    return plain(stats.norm, mean, sd)


def mixture(share: float, first: Model, second: Model) -> Model:
    return Model(
        lambda rng, n: np.where(rng.random(n) < share, first.draw(rng, n), second.draw(rng, n)),
        lambda x: share * first.likelihood(x) + (1 - share) * second.likelihood(x),
    )


def proportion(trials: int, a: float, b: float) -> Model:
    """Stored as float32, as a fast simulator might give it."""
    return Model(
        lambda rng, n: np.float32(rng.binomial(trials, rng.beta(a, b, n)) / trials).astype(float),
        lambda x: stats.betabinom.pmf(round(x * trials), trials, a, b),
    )


def capped(mean: float, sd: float) -> Model:
    """A normal score with a ceiling at 1."""
    score = stats.norm(mean, sd)
    return Model(
        lambda rng, n: np.minimum(rng.normal(mean, sd, n), 1),
        lambda x: score.sf(1) if x == 1 else score.pdf(x),
    )


def reweighted(drawn: Model, wanted: Model) -> Model:
    return Model(
        drawn.draw, wanted.likelihood, lambda x: wanted.likelihood(x) / drawn.likelihood(x)
    )


def counts(family, *arguments) -> Model:
    return plain(family, *arguments, likelihood="pmf")


TWO_MODES = mixture(0.5, normal(-2, 0.5), normal(2, 0.5))
CASES = {
    "smooth": Case(0.5, normal(0, 1.1**0.5), normal(0, 0.1**0.5)),
    "skewed": Case(0.4, plain(stats.lognorm, 1), plain(stats.gamma, 2)),
    "skewed, in the tail": Case(8.0, plain(stats.lognorm, 1), plain(stats.gamma, 2)),
    "heavy-tailed": Case(0.2, plain(stats.cauchy), normal()),
    "heavy-tailed, in the tail": Case(12.0, plain(stats.cauchy), plain(stats.t, 2)),
    "bimodal, on a mode": Case(2.0, TWO_MODES, normal(0, 2)),
    "bimodal, in the valley": Case(0.3, TWO_MODES, normal(0, 2)),
    "narrow peak on a broad one": Case(0.0, mixture(0.1, normal(0, 0.05), normal()), normal()),
    "cusp": Case(0.0, plain(stats.laplace), normal()),
    "near a hard boundary": Case(0.02, plain(stats.expon), plain(stats.uniform, 0, 3)),
    "vanishing at a boundary": Case(0.97, plain(stats.beta, 5, 2), plain(stats.beta, 2, 1)),
    "infinite at a boundary": Case(0.01, plain(stats.chi2, 1), plain(stats.expon)),
    "far tail": Case(3.5, normal(), normal(1, 1.5)),
    "far tail, not normal": Case(8.5, plain(stats.logistic), plain(stats.t, 5)),
    "beyond the draws": Case(6.0, normal(), normal(3, 2)),
    "scales 1000 apart": Case(0.001, normal(0, 0.001), normal()),
    "whole numbers": Case(10, counts(stats.geom, 1 / 11), counts(stats.poisson, 6)),
    "whole numbers, rare": Case(15, counts(stats.geom, 1 / 11), counts(stats.poisson, 6)),
    "whole numbers, wide": Case(9000, counts(stats.geom, 1e-4), counts(stats.nbinom, 5, 5e-4)),
    "lattice k/182": Case(0.412, proportion(182, 20, 40), proportion(182, 3, 3)),
    "lattice k/182, in the tail": Case(0.412, proportion(182, 50, 150), proportion(182, 3, 3)),
    "lattice k/12": Case(0.917, proportion(12, 4, 1), proportion(12, 3, 3)),
    "at a ceiling": Case(1.0, capped(0.9, 0.1), capped(0.7, 0.2)),
    "just below a ceiling": Case(0.98, capped(0.9, 0.1), capped(0.7, 0.2)),
    "reweighted": Case(0.5, reweighted(normal(0, 2), normal(1, 0.5)), normal()),
    "tail factor": Case(
        3.0,
        plain(stats.norm, likelihood="sf"),
        plain(stats.t, 5, likelihood="sf"),
        tail="upper",
    ),
}


def trial(case: Case, draws: int, seed: int) -> Ratio:
    rng = np.random.default_rng(seed)
    samples = []
    for model in (case.model, case.against):
        values = model.draw(rng, draws)
        failed = np.zeros(draws, bool)
        samples.append(
            WeightedRows(np.arange(draws), model.weigh(values), failed, {}, {"x": values})
        )
    surveys = [Survey.of(rows, rows.row[:PILOT_ROWS]) for rows in samples]
    shapes = [survey.shapes()[0] for survey in surveys]
    whole = all(survey.whole[0] for survey in surveys)
    targets = choose_targets(case.observed, shapes, whole, None, case.tail)
    estimates = []
    for rows, shape, target in zip(samples, shapes, targets, strict=True):
        cuts = cuts_for(shape, target.limits)
        tally = Tally.of(rows, {"x": cuts})
        histogram = Histogram(shape, tally.totals, cuts, tally.below["x"])
        if target.tail:
            estimates.append(window_probability(histogram, target.tail))
        else:
            estimates += likelihoods(histogram, [target])
    return ratio(*estimates)


def measure(case: Case, draws: int, seeds: int) -> tuple[float, float, float]:
    """The coverage, the median of log(high / low) among estimates, and the share of bounds."""
    ratios, exact = [trial(case, draws, seed) for seed in range(seeds)], case.exact
    widths = [math.log(each.high / each.low) for each in ratios if not math.isnan(each.value)]
    coverage = sum(each.low <= exact <= each.high for each in ratios) / seeds
    return coverage, float(np.median(widths)) if widths else math.nan, 1 - len(widths) / seeds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("cases", nargs="*", metavar="CASE", help="a part of a case's name")
    parser.add_argument("--seeds", type=int, default=200)
    parser.add_argument("--draws", type=int, nargs="+", default=[2000, 50_000])
    options = parser.parse_args()
    headings = [f"{n:,} draws: coverage | Width | Bounds" for n in options.draws]
    print("| Case |", " | ".join(headings), "|\n|---|" + "--:|" * 3 * len(headings))
    for name, case in CASES.items():
        if not options.cases or any(part in name for part in options.cases):
            results = [measure(case, draws, options.seeds) for draws in options.draws]
            cells = [f"{c:.1%} | {w:.2f} | {b:.0%}".replace("nan", "") for c, w, b in results]
            print(f"| {name} |", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()
