"""Names the model behind a dataset: a multinomial logistic regression on flexible terms.

Beside a quadratic, the terms are hinges in random directions (Rahimi and Recht 2008).
"""

from collections.abc import Callable, Sequence

import numpy as np
from scipy.special import log_softmax, softmax

from bayesweep.adaptive.surrogate_likelihood.contrasts import Contrasts
from bayesweep.estimates.polynomials import REACH, quadratic, whitening
from bayesweep.estimates.scale import Scale
from bayesweep.inference.checks.settings import (
    BLOCK_ROWS,
    MOST_HINGES,
    MOST_STATISTICS,
    RIDGE,
    ROWS_PER_HINGE,
    SCALE_ROWS,
    STEPS,
)
from bayesweep.inference.estimators.joint.relevance import differ, differences


def train_classifier(
    seen: Sequence[tuple[np.ndarray, np.ndarray]],
) -> Callable[[np.ndarray], np.ndarray]:
    """Fit each model's values and weights. Return a map to (model, dataset) probabilities."""
    from scipy.optimize import minimize

    values, weights = (np.hstack(each) for each in zip(*seen, strict=True))
    model = np.repeat(np.arange(len(seen)), [len(own) for _, own in seen])
    contrasts = Contrasts.of(*(own for own, _ in seen))
    terms_of = _terms(values := contrasts(values), model, weights)
    terms, truth = terms_of(values), np.eye(len(seen), dtype=np.float32)[:, model]
    shares, ridge = (weights / weights.sum()).astype(np.float32), RIDGE / len(model)

    def loss(flat: np.ndarray) -> tuple[float, np.ndarray]:
        logs = log_softmax(flat.reshape(len(seen), -1).astype(np.float32) @ terms.T, axis=0)
        slope = ((np.exp(logs.clip(-30)) - truth) * shares) @ terms
        misses = -(logs * truth * shares).sum(dtype=float)
        return misses + ridge * flat @ flat / 2, slope.ravel() + ridge * flat

    start, options = np.zeros(len(seen) * terms.shape[1]), {"maxiter": STEPS, "ftol": 1e-6}
    found = minimize(loss, start, method="L-BFGS-B", jac=True, options=options).x
    slopes = found.reshape(len(seen), -1).astype(np.float32)
    return lambda values: softmax(slopes @ terms_of(contrasts(values)).T, axis=0).astype(float)


def _terms(
    values: np.ndarray, model: np.ndarray, weights: np.ndarray
) -> Callable[[np.ndarray], np.ndarray]:
    """Return a function from values to uncorrelated terms, of the statistics that tell anything."""
    some = slice(None, None, len(model) // SCALE_ROWS + 1)
    scores = Scale.of(values[:, some]).scores(values)
    squares = np.max([differences(scores, model == m, weights) for m in np.unique(model)], axis=0)
    count = np.clip(differ(squares).sum(), 1, MOST_STATISTICS)
    used = np.argsort(-squares.max(axis=1), kind="stable")[:count]
    scale, rng = Scale.of(values[used, some]), np.random.default_rng(0)
    hinges = min(len(model) // ROWS_PER_HINGE, MOST_HINGES, 10 * count**2)
    # Each hinge heeds a few statistics, so that some follow a single one closely.
    directions = rng.normal(size=(count, hinges)) ** 3
    directions /= np.linalg.norm(directions, axis=0)
    knots = rng.normal(size=hinges)

    def plain(values: np.ndarray) -> np.ndarray:
        z = scale(values[used]).clip(-REACH, REACH)
        return np.hstack([quadratic(z)[:, 1:], np.maximum(z @ directions - knots, 0)])

    sample = plain(values[:, some])
    centre, white = sample.mean(axis=0), whitening(sample)

    def terms(values: np.ndarray) -> np.ndarray:
        found = np.ones((values.shape[1], white.shape[1] + 1), np.float32)
        for start in range(0, len(found), BLOCK_ROWS):
            part = slice(start, start + BLOCK_ROWS)
            found[part, 1:] = (plain(values[:, part]) - centre) @ white
        return found

    return terms
