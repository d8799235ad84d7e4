"""Log-polynomial fits to the counts in many windows at once."""

from dataclasses import dataclass

import numpy as np
from numpy.polynomial import legendre
from scipy.special import chdtrc, xlogy

CELLS = 32
TESTED_TERMS = 7  # a fit's shape is tested against polynomials up to degree 6


@dataclass(frozen=True)
class Windows:
    """Equal cells across each window, as arrays of (window, cell). Unused cells come last."""

    counts: np.ndarray  # weight, in units that make it a count of datasets when weights are equal
    dispersion: np.ndarray  # each count's variance over its mean
    cells: np.ndarray  # how many each window uses

    def __getitem__(self, chosen: np.ndarray) -> "Windows":
        return Windows(self.counts[chosen], self.dispersion[chosen], self.cells[chosen])

    @property
    def used(self) -> np.ndarray:
        return np.arange(CELLS) < self.cells[:, None]

    def basis(self, terms: int) -> np.ndarray:
        return _BASES[self.cells, :, :terms]


def _basis(cells: int) -> np.ndarray:
    centres = (2 * np.arange(CELLS) + 1) / max(cells, 1) - 1
    return legendre.legvander(centres, TESTED_TERMS - 1) * (centres < 1)[:, None]


_BASES = np.stack([_basis(cells) for cells in range(CELLS + 1)])


def _gram(basis: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """With a slight ridge, which keeps a window with few occupied cells solvable."""
    return (basis.mT * weights[:, None, :]) @ basis + 1e-9 * np.eye(basis.shape[-1])


def _solve(matrix: np.ndarray, vector: np.ndarray) -> np.ndarray:
    scale = np.trace(matrix, axis1=1, axis2=2)[:, None, None] * 1e-14
    return np.linalg.solve(matrix + scale * np.eye(matrix.shape[-1]), vector[..., None])[..., 0]


def _apply(matrix: np.ndarray, vector: np.ndarray) -> np.ndarray:
    return (matrix @ vector[..., None])[..., 0]


def fit(windows: Windows, terms: int, rounds: int) -> tuple[np.ndarray, np.ndarray]:
    """Poisson regression by reweighted least squares: the coefficients and expected counts."""
    basis, used = windows.basis(terms), windows.used
    expected = (windows.counts + 0.3) * used
    predictor = np.log(windows.counts + 0.3)
    for _ in range(rounds):
        working = expected * predictor + windows.counts - expected
        coefficients = _solve(_gram(basis, expected), _apply(basis.mT, working))
        previous, predictor = predictor, np.clip(_apply(basis, coefficients), -60, 40)
        expected = np.exp(predictor) * used
        if np.max(expected * np.square(predictor - previous)) < 1e-3:
            break
    return coefficients, expected


def quadratic_fits(windows: Windows) -> np.ndarray:
    """For each window, a p-value for the hypothesis that the log density is quadratic there."""
    _, expected = fit(windows, terms=3, rounds=6)
    basis = windows.basis(TESTED_TERMS)
    gram = _gram(basis, expected)
    ridge = 1e-14 * gram[:, :1, :1] * np.eye(3)
    further = basis[..., 3:] - basis[..., :3] @ np.linalg.solve(
        gram[:, :3, :3] + ridge, gram[:, :3, 3:]
    )
    score = _apply(further.mT, windows.counts - expected)
    variance = _gram(further, expected * windows.dispersion)
    smooth = chdtrc(TESTED_TERMS - 3, np.sum(score * _solve(variance, score), axis=1))
    # The deviance catches what no polynomial does: a spike, a step, a sawtooth on a lattice.
    misfit = xlogy(windows.counts, windows.counts / np.maximum(expected, 1e-300))
    deviance = 2 * np.sum((misfit - windows.counts + expected) / windows.dispersion, axis=1)
    rough = chdtrc(windows.cells - 3, np.maximum(deviance, 0))
    return np.minimum(smooth, 10 * rough)


def quartic_at(
    windows: Windows, position: np.ndarray, blur: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The log count per cell at a position from -1 to 1, and the influence of a count in each cell.

    `blur` is the variance that gathering values into cells added, in the units of `position`.
    """
    coefficients, expected = fit(windows, terms=5, rounds=25)
    basis, at = windows.basis(5), legendre.legvander(position, 4)
    slope, curvature = (
        legendre.legval(position, legendre.legder(coefficients.T, order), tensor=False)
        for order in (1, 2)
    )
    sharpening = np.log1p(np.clip(blur / 2 * (curvature + slope**2), -0.5, 1))
    influence = _apply(basis, _solve(_gram(basis, expected), at))
    variances = expected * windows.dispersion
    return np.sum(at * coefficients, axis=1) - sharpening, np.stack([influence, variances])
