"""Posteriors and the test of fit from prior draws, in cases where the right answer is known."""

import argparse
import time
from collections.abc import Callable, Iterable

import numpy as np
from joint_cases import (
    GRID,
    forgetting,
    growth,
    log_likelihoods,
    outliers,
    psychometric,
    useless,
    waves,
)
from joint_evidence import findings, named
from scipy.special import expit, softmax

from bayesweep.data.observed import Observed
from bayesweep.inference.request import ComparisonRequest
from bayesweep.study.priors import parse_prior

UNIT = parse_prior({"prior": "uniform", "low": 0, "high": 1})


def normal_mean(rng: np.random.Generator, draws: int, sd: float, size: int, extra: int) -> list:
    """The error of the posterior's mean in exact sds, and its sd over the exact one."""
    mu, seen = rng.normal(0, sd, draws), rng.normal(2.4, 0.2 * size**0.5, size)
    values = np.array(
        [*rng.normal(mu, 0.2 * size**0.5, (size, draws)), *useless(rng, draws, extra)]
    )
    observed = named([*seen, *(each[0] for each in useless(rng, 1, extra))])
    priors = {"a": {"mu": parse_prior({"prior": "normal", "mean": 0, "sd": sd})}}
    question = ComparisonRequest([Observed("x", observed)], priors=priors)
    with findings(question, a=({"mu": mu}, values)) as found:
        row = found.checks.posteriors.table.iloc[0]
    variance = 1 / (25 + sd**-2)
    return [(row["mean"] - 25 * variance * seen.mean()) / variance**0.5, row.sd / variance**0.5]


def diffusion(drift: np.ndarray, bound: np.ndarray, delay: np.ndarray) -> tuple:
    """Mean and sd of the accuracy and mean time of 300 trials, in each of three conditions."""
    v, a = (0.2 + 2 * drift) * np.array([[0.25], [0.5], [1]]), 0.6 + 1.6 * bound
    right, y = expit(v * a), -v * a
    variance = a / (2 * v**3) * (2 * y * np.exp(y) - np.exp(2 * y) + 1) / (np.exp(y) + 1) ** 2
    mean = np.vstack([right, 0.1 + 0.5 * delay + a / (2 * v) * (2 * right - 1)])
    return mean, np.sqrt(np.vstack([right * (1 - right), variance]) / 300)


def misfitting(rng: np.random.Generator) -> np.ndarray:
    """Statistics whose χ² under the diffusion model is 33 at the best parameters."""
    while True:
        own = rng.random((3, 1))
        mean, sd = (each[:, 0] for each in diffusion(*own))
        slopes = [diffusion(*own + 1e-5 * step[:, None])[0][:, 0] - mean for step in np.eye(3)]
        along, gap = np.linalg.qr((slopes / sd).T)[0], rng.normal(size=6)
        gap -= along @ (along.T @ gap)  # at right angles to all that the parameters can do
        values = mean + sd * gap * (33 / (gap @ gap)) ** 0.5
        means, sds = diffusion(*GRID)
        if np.square((values[:, None] - means) / sds).sum(axis=0).min() > 33:  # nor those far off
            return values


def checks_of(theta: np.ndarray, values: np.ndarray, datasets: Iterable[np.ndarray]) -> tuple:
    """The p-values of fit, and the table of posteriors."""
    observed = [Observed(str(k), named(each)) for k, each in enumerate(datasets)]
    question = ComparisonRequest(observed, priors={"a": dict.fromkeys("abc", UNIT)})
    with findings(question, a=(dict(zip("abc", theta, strict=True)), values)) as found:
        return found.checks.fit.query("joint").p_value.to_numpy(), found.checks.posteriors.table


def misfit(rng: np.random.Generator, draws: int, datasets: int) -> np.ndarray:
    theta = rng.random((3, draws))
    observed = [misfitting(rng) for _ in range(datasets)]
    return checks_of(theta, rng.normal(*diffusion(*theta)), observed)[0]


def own_datasets(rng: np.random.Generator, model: Callable, draws: int, datasets: int) -> list[str]:
    """How posteriors compare with exact ones, and how often the true model is called atypical."""
    theta = rng.random((3, draws + datasets))
    values = model(*theta[:, :, None]).rvs(random_state=rng).astype(float)
    p_values, table = checks_of(theta[:, :draws], values[:draws].T, values[draws:])
    weights = softmax([log_likelihoods(model, each) for each in values[draws:]], axis=1)
    mean, truth = (weights @ GRID.T).ravel(), theta[:, draws:].T.ravel()
    sd = np.sqrt((weights @ GRID.T**2).ravel() - mean**2)
    errors, held = np.abs(table["mean"] - mean) / sd, (table.low < truth) & (truth < table.high)
    shares = errors < 0.5, held, table.notes.map(bool), p_values < 0.01
    return [f"{np.median(errors):.2f}", f"{np.median(table.sd / sd):.2f}"] + [
        f"{np.mean(each):.0%}" for each in shares
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1000)
    parser.add_argument("--draws", type=int, default=50_000)
    parser.add_argument("--datasets", type=int, default=40)
    options = parser.parse_args()
    rng, draws = np.random.default_rng(options.seed), options.draws
    for name, case in ("30 useless statistics", (3, 1, 30)), ("A prior sd of 1000", (1e3, 3, 0)):
        errors, ratios = np.transpose([normal_mean(rng, draws, *case) for _ in range(8)])
        print(f"{name}: the mean erred by at most {np.abs(errors).max():.2f} sd", end=", ")
        print(f"and the sd was {ratios.min():.2f} to {ratios.max():.2f} times the exact one")
    p_values = misfit(rng, draws, options.datasets)
    print(f"χ² = 33: p < 0.01 for {np.sum(p_values < 0.01)} of {len(p_values)}", end=", ")
    print(f"and at most {p_values.max():.3f}\n")
    print("| Model | Error | Width | Within half an sd | Held | Cautions | Atypical |")
    print("|---|" + "--:|" * 6)
    for make in forgetting, waves, growth, psychometric, outliers:
        cells = own_datasets(rng, make(rng).likelihood, draws, options.datasets)
        print("|", " | ".join([make.__name__, *cells]), "|", flush=True)
    print(f"\n{time.process_time():.0f} CPU-seconds")


if __name__ == "__main__":
    main()
