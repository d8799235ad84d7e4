"""Which statistics differ between two models' datasets, alone or in step with others."""

import numpy as np

from bayesweep.estimates.scale import RIDGE
from bayesweep.inference.estimators.joint.settings import (
    FEWEST_DATASETS,
    MOST_CROSSED,
    MOST_VALUES,
    RELEVANT_Z,
    WHITENED_ROWS,
)


def differences(scores: np.ndarray, is_first: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return squared z-scores for each statistic's mean, its skew and its product with each one.

    Then the same without the correlations, which can hide a difference in a contrast. Last comes
    the clearest of its products of three.
    """
    some = scores[:: len(scores) // WHITENED_ROWS + 1].clip(-4, 4)
    some = some - some.mean(axis=0)
    variances, axes = np.linalg.eigh(some.T @ some / len(some))
    # Of all whitenings, this one keeps each statistic closest to an axis of its own.
    white = (axes / np.sqrt(np.abs(variances) + RIDGE) @ axes.T).astype(scores.dtype)
    both = scores, scores @ white
    moments = [_moments(each, is_first, weights) for each in both]
    return np.column_stack([*moments, _triples(both[1], is_first, weights)])


def _moments(scores: np.ndarray, is_first: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return the squared z-scores of the two models' differences in skew, mean and products."""
    count = scores.shape[1]
    if min(is_first.sum(), (~is_first).sum()) < FEWEST_DATASETS:
        return np.zeros((count, count + 2))
    means, variances, centre = [], [], scores.mean(axis=0)
    for own in (is_first, ~is_first):
        rows = np.flatnonzero(own)[: MOST_VALUES // count]
        z, share = (scores[rows] - centre).clip(-4, 4), weights[rows] / weights[rows].sum()
        partners = np.column_stack([np.ones(len(z)), z])
        cubes = z * z * z
        mean = np.column_stack([share @ cubes, (z.T * share) @ partners])
        square = np.column_stack([share @ cubes**2, (z.T**2 * share) @ partners**2])
        means.append(mean)
        variances.append((square - mean**2) * (share @ share))
    return (means[0] - means[1]) ** 2 / (np.abs(variances[0] + variances[1]) + 1e-12)


def _triples(scores: np.ndarray, is_first: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return each statistic's clearest squared z-score among the products of three.

    What the best of so many tries gains by chance is taken off. A third factor may be a square.
    """
    count = scores.shape[1]
    if min(is_first.sum(), (~is_first).sum()) < FEWEST_DATASETS:
        return np.zeros(count)
    first, second = np.triu_indices(count) if count <= MOST_CROSSED else [np.arange(count)] * 2
    means, variances = [], []
    for own in (is_first, ~is_first):
        rows = np.flatnonzero(own)[: MOST_VALUES // len(first)]
        share = (weights[rows] / weights[rows].sum()).astype(scores.dtype)
        # Centred within each model, so that a statistic that is independent of the rest shows 0.
        z = (scores[rows] - share @ scores[rows]).clip(-3, 3)
        both = z[:, first] * z[:, second], np.hstack([z, z * z])
        pairs, thirds = (each - share @ each for each in both)
        means.append(mean := (pairs.T * share) @ thirds)
        variances.append(((pairs.T**2 * share) @ thirds**2 - mean**2) * (share @ share))
    squares = (means[0] - means[1]) ** 2 / (np.abs(variances[0] + variances[1]) + 1e-12)
    third = np.tile(np.arange(count), 2)
    squares[(first[:, None] == third) | (second[:, None] == third)] = 0
    clearest = squares.max(axis=0).reshape(2, count).max(axis=0)
    for factor in first, second:
        np.maximum.at(clearest, factor, squares.max(axis=1))
    return (clearest - 2 * np.log(len(first))).clip(0)


def differ(squares: np.ndarray) -> np.ndarray:
    """Return which statistics clearly differ, given their `differences`."""
    return squares.max(axis=1) > RELEVANT_Z**2
