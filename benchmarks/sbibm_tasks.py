"""The simulators and priors of seven tasks from Lueckmann et al. (2021), as bayesweep models."""

from pathlib import Path

import numpy as np
from scipy.special import expit

import bayesweep

vectorized = bayesweep.vectorized(block=250)


def _columns(parameters: dict) -> np.ndarray:
    return np.column_stack([parameters[name] for name in sorted(parameters)])


def _runge_kutta(slope, state: np.ndarray, step: float, steps: int) -> np.ndarray:
    """The state at ten times, which lie `steps` apart."""
    states = [state]
    for _ in range(9):
        for _ in range(steps):
            first = slope(state)
            second = slope(state + step / 2 * first)
            third = slope(state + step / 2 * second)
            state = state + step / 6 * (
                first + 2 * second + 2 * third + slope(state + step * third)
            )
        states.append(state)
    return np.stack(states, axis=-1)


@vectorized
def two_moons(rng, t0, t1):
    angle, radius = rng.uniform(-np.pi / 2, np.pi / 2, len(t0)), rng.normal(0.1, 0.01, len(t0))
    first = radius * np.cos(angle) + 0.25 - abs(t0 + t1) / 2**0.5
    return {"x": np.column_stack([first, radius * np.sin(angle) + (t1 - t0) / 2**0.5])}


@vectorized
def gaussian_mixture(rng, **t):
    means = _columns(t)
    return {"x": rng.normal(means, rng.choice([1, 0.1], (len(means), 1)))}


@vectorized
def gaussian_linear(rng, **t):
    return {"x": rng.normal(_columns(t), 0.1**0.5)}


@vectorized
def slcp(rng, t0, t1, t2, t3, t4):
    sds = np.sqrt(t2**4 + 1e-6), np.sqrt(t3**4 + 1e-6)
    rho = np.tanh(t4) * t2**2 * t3**2 / (sds[0] * sds[1])
    first, second = rng.standard_normal((2, 4, len(t0)))
    pairs = t0 + sds[0] * first, t1 + sds[1] * (rho * first + np.sqrt(1 - rho**2) * second)
    return {"x": np.stack(pairs, axis=1).reshape(8, -1).T}


def glm_parameters(scores: np.ndarray, precision: Path) -> np.ndarray:
    """Its correlated prior, from independent standard normals."""
    covariance = np.linalg.inv(np.loadtxt(precision, delimiter=",", skiprows=1))
    return scores @ np.linalg.cholesky(covariance).T


@vectorized
def bernoulli_glm(rng, design, precision, **t):
    matrix = np.loadtxt(design, delimiter=",", skiprows=1)
    chances = expit(glm_parameters(_columns(t), precision) @ matrix.T)
    return {"x": (rng.random(chances.shape) < chances) @ matrix}


@vectorized
def sir(rng, t0, t1):
    def slope(shares):
        caught = t0 * shares[0] * shares[1]
        return np.array([-caught, caught - t1 * shares[1]])

    start = np.array([[1 - 1e-6], [1e-6]]) * np.ones(len(t0))
    return {"x": rng.binomial(1000, _runge_kutta(slope, start, 0.25, 68)[1].clip(0, 1))}


@vectorized
def lotka_volterra(rng, t0, t1, t2, t3):
    def slope(logs):
        prey, predators = np.exp(logs.clip(max=50))
        return np.array([t0 - t1 * predators, t3 * prey - t2])

    logs = _runge_kutta(slope, np.log([[30], [1]]) * np.ones(len(t0)), 0.05, 42)
    return {"x": rng.lognormal(np.hstack(logs).clip(np.log(1e-10), np.log(1e4)), 0.1)}


def _uniform(reach: float) -> dict:
    return {"prior": "uniform", "low": -reach, "high": reach}


def _lognormal(meanlog: float, sdlog: float) -> dict:
    return {"prior": "lognormal", "meanlog": float(meanlog), "sdlog": sdlog}


PRIORS = {
    "two_moons": [_uniform(1)] * 2,
    "gaussian_mixture": [_uniform(10)] * 2,
    "gaussian_linear": [{"prior": "normal", "mean": 0, "sd": 0.1**0.5}] * 10,
    "slcp": [_uniform(3)] * 5,
    "bernoulli_glm": [{"prior": "normal", "mean": 0, "sd": 1}] * 10,
    "sir": [_lognormal(np.log(0.4), 0.5), _lognormal(np.log(0.125), 0.2)],
    "lotka_volterra": [_lognormal(-0.125, 0.5), _lognormal(-3, 0.5)] * 2,
}
