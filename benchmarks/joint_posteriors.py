"""Posteriors and the test of fit from prior draws, in cases where the right answer is known."""

import argparse
import time

import numpy as np
from joint_cases import useless
from joint_evidence import findings, named
from scipy.special import expit

from bayesweep.data.observed import Observed
from bayesweep.inference.question import Question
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
    question = Question([Observed("x", observed)], priors=priors)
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


def misfit(rng: np.random.Generator, draws: int, chi_squared: float, datasets: int) -> tuple:
    """p-values of datasets whose best fit has this χ², or with 0, of the model's own datasets.

    Also the share of 95% intervals that held the true parameters, and of posteriors with a warning.
    """
    theta, truth, observed = rng.random((3, draws)), rng.random((datasets, 3, 1)), []
    for own in truth:
        mean, sd = (each[:, 0] for each in diffusion(*own))
        noise = rng.normal(size=6)
        if chi_squared:  # move at right angles to all that the parameters can do
            slopes = [diffusion(*own + 1e-5 * step[:, None])[0][:, 0] - mean for step in np.eye(3)]
            noise -= (along := np.linalg.qr((slopes / sd).T)[0]) @ (along.T @ noise)
            noise *= (chi_squared / (noise @ noise)) ** 0.5
        observed.append(Observed(str(len(observed)), named(mean + sd * noise)))
    parameters = dict(zip("abc", theta, strict=True))
    question = Question(observed, priors={"a": dict.fromkeys(parameters, UNIT)})
    with findings(question, a=(parameters, rng.normal(*diffusion(*theta)))) as found:
        fit, table = found.checks.fit, found.checks.posteriors.table
    held = np.mean((table.low < truth.ravel()) & (truth.ravel() < table.high))
    return fit.p_value[fit.joint].to_numpy(), held, np.mean(table.note != "")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=1000)
    parser.add_argument("--draws", type=int, default=50_000)
    options = parser.parse_args()
    rng, draws = np.random.default_rng(options.seed), options.draws
    for name, case in {
        "30 useless statistics": (3, 1, 30),
        "a prior sd of 1000": (1e3, 3, 0),
    }.items():
        errors, ratios = np.transpose([normal_mean(rng, draws, *case) for _ in range(8)])
        print(f"{name}: the mean erred by at most {np.abs(errors).max():.2f} sd", end=", ")
        print(f"and the sd was {ratios.min():.2f} to {ratios.max():.2f} times the exact one")
    p_values = misfit(rng, draws, 33, 40)[0]
    print(
        f"χ² = 33 on 3 degrees of freedom: p < 0.01 for {np.sum(p_values < 0.01)} of 40", end=", "
    )
    print(f"and at most {p_values.max():.3f}")
    p_values, held, warned = misfit(rng, draws, 0, 100)
    print(f"The model's own datasets: p < 0.01 for {np.sum(p_values < 0.01)} of 100", end=", ")
    print(
        f"p < 0.1 for {np.sum(p_values < 0.1)}; {held:.0%} of 95% intervals held; {warned:.0%} warned"
    )
    print(f"{time.process_time():.0f} CPU-seconds")


if __name__ == "__main__":
    main()
