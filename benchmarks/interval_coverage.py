"""How often the 95% interval of a Bayes factor holds the exact one, and how wide it is.

    python benchmarks/interval_coverage.py [--seeds 200] [--draws 2000 50000] [CASE ...]

A case is a fixed pair of models, or a family of random shapes with a new pair for each seed.
The estimators were tuned on seeds below 10,000, so the default starts there.
"""

import argparse
import math
from pathlib import Path

import numpy as np
from random_shapes import FAMILIES, Case, Model
from scipy import stats

from bayesweep.data.observed import Observed
from bayesweep.estimates.intervals import Ratio
from bayesweep.inference.context import AnalysisContext
from bayesweep.inference.estimators import ESTIMATORS
from bayesweep.inference.prior_rows import PriorRows, WeightedRows
from bayesweep.inference.request import ComparisonRequest
from bayesweep.store.layout import Layout, ModelLayout
from bayesweep.store.simulations import Simulations
from bayesweep.study.schema import StatisticSpec

FRESH = 10_000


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


class InMemory(PriorRows):
    """Spares each trial the writing of a store."""

    def read(self, span: tuple[int, int], with_parameters: bool = True) -> WeightedRows:
        return self.held[np.arange(*span)]


def trial(case: Case, draws: int, seed: int) -> Ratio:
    rng, models = np.random.default_rng(seed), {"a": case.model, "b": case.against}
    layout = Layout().with_models(dict.fromkeys(models, ModelLayout(draws, statistics=("x",))))
    store, usable = Simulations(Path(), layout), {}
    for name, model in models.items():
        values, usable[name] = model.draw(rng, draws), InMemory(store, name, draws, ("x",))
        failed = np.zeros(draws, bool)
        rows = WeightedRows(np.arange(draws), model.weigh(values), failed, {}, {"x": values})
        vars(usable[name])["held"] = rows
    question = ComparisonRequest(
        [Observed("o", {"x": case.observed})], {"x": StatisticSpec(tail=case.tail)}
    )
    estimator = ESTIMATORS["tail" if case.tail else "density"]
    (comparison,) = estimator.estimate(AnalysisContext(usable, question, "synchronous"))
    return comparison.ratio("a", "b")


def measure(name: str, draws: int, seeds: range) -> tuple[float, float, float]:
    """The coverage, the median of log(high / low) among estimates, and the share of bounds."""
    held, widths = 0, []
    for seed in seeds:
        case = CASES.get(name) or FAMILIES[name](np.random.default_rng([seed, 7]))
        found = trial(case, draws, seed)
        held += found.low <= case.exact <= found.high
        widths += [] if math.isnan(found.value) else [math.log(found.high / found.low)]
    width = float(np.median(widths)) if widths else math.nan
    return held / len(seeds), width, 1 - len(widths) / len(seeds)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("cases", nargs="*", metavar="CASE", help="a part of a case's name")
    parser.add_argument("--seeds", type=int, default=200)
    parser.add_argument("--first-seed", type=int, default=FRESH)
    parser.add_argument("--draws", type=int, nargs="+", default=[2000, 50_000])
    options = parser.parse_args()
    seeds = range(options.first_seed, options.first_seed + options.seeds)

    headings = [f"{n:,} draws: coverage | Width | Bounds" for n in options.draws]
    print("| Case |", " | ".join(headings), "|\n|---|" + "--:|" * 3 * len(headings))
    for name in [*CASES, *FAMILIES]:
        if not options.cases or any(part in name for part in options.cases):
            results = [measure(name, draws, seeds) for draws in options.draws]
            cells = [f"{c:.1%} | {w:.2f} | {b:.0%}".replace("nan", "") for c, w, b in results]
            print(f"| {name} |", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()
