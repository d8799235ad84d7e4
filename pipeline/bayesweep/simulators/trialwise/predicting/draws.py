"""Small samples of a posterior that are spread evenly over it, and the errors of their means."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from bayesweep.simulators.trialwise.particles import Varying


@dataclass(frozen=True)
class Posterior:
    """Equally weighted draws, as normal scores and grid points."""

    scores: np.ndarray
    point: np.ndarray
    effective: float  # the independent draws that they are worth
    values: Callable[[np.ndarray, np.ndarray], Varying]
    is_joint: bool = False  # everyone's nth draw is under the same draw of their population

    def stratified(self, count: int, rng: np.random.Generator) -> Varying:
        """Return a draw from each of `count` cells of equal probability, which is a power of 2.

        The cells are those of a k-d tree, so each draw stands beside its neighbour in the tree.
        """
        places = np.column_stack([self.scores, self.point])
        places = (places - places.mean(axis=0)) / np.maximum(places.std(axis=0), 1e-300)
        size = count * -(-len(places) // count)
        cells = np.resize(rng.permutation(len(places)), size)[None]
        while len(cells) < count:
            own = places[cells]
            widest = np.take_along_axis(own, own.var(axis=1).argmax(axis=1)[:, None, None], 2)
            order = np.argsort(widest[..., 0], axis=1, kind="stable")
            cells = np.take_along_axis(cells, order, 1).reshape(2 * len(cells), -1)
        rows = cells[np.arange(count), rng.integers(cells.shape[1], size=count)]
        return self.values(self.scores[rows], self.point[rows])

    def sample(self, count: int, rng: np.random.Generator) -> Varying:
        """Return draws in an order that is random, or the same for all of a population."""
        rng = np.random.default_rng(0) if self.is_joint else rng
        rows = np.resize(rng.permutation(len(self.point)), count)
        return self.values(self.scores[rows], self.point[rows])


def variance_of_mean(values: np.ndarray) -> np.ndarray:
    """Return the variance of a mean over the last axis, which has a value for each stratum.

    It comes from the differences between neighbours, and so errs on the large side.
    """
    return np.square(values[..., ::2] - values[..., 1::2]).sum(axis=-1) / values.shape[-1] ** 2
