"""Maps each score by straight lines between knots, so that a skewed one becomes nearly normal."""

import numpy as np

# Where the knots lie after the warp. Beyond them, the outer lines go on.
NORMAL_KNOTS = np.linspace(-2, 2, 9)


def warp(scores: np.ndarray, knots: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the warped scores, and the log of each row's Jacobian. `knots` are by dimension."""
    line = np.zeros(scores.shape, np.intp)
    for inner in knots.T[1:-1]:
        line += scores > inner
    slopes = np.diff(NORMAL_KNOTS) / np.diff(knots)
    columns = np.arange(len(knots))
    warped = NORMAL_KNOTS[line] + (scores - knots[columns, line]) * slopes[columns, line]
    return warped, np.log(slopes)[columns, line].sum(axis=1)


def unwarp(warped: np.ndarray, knots: np.ndarray) -> np.ndarray:
    """Return the scores that `warp` maps to these."""
    line, columns = np.searchsorted(NORMAL_KNOTS[1:-1], warped), np.arange(len(knots))
    slopes = np.diff(knots) / np.diff(NORMAL_KNOTS)
    return knots[columns, line] + (warped - NORMAL_KNOTS[line]) * slopes[columns, line]
