"""Log-polynomial fits to the counts in many windows at once."""

from dataclasses import dataclass

import numpy as np
from numpy.polynomial import legendre
from scipy.special import chdtrc, xlogy

from bayesweep.inference.counts import settings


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
        """Whether each cell is in use."""
        return np.arange(settings.WINDOW_CELLS) < self.cells[:, None]

    def basis(self, terms: int) -> np.ndarray:
        """Return the first Legendre polynomials at the cells' centres, by window, cell and term."""
        return _BASES[self.cells, :, :terms]


def _basis(cells: int) -> np.ndarray:
    centres = (2 * np.arange(settings.WINDOW_CELLS) + 1) / max(cells, 1) - 1
    return legendre.legvander(centres, settings.TESTED_TERMS - 1) * (centres < 1)[:, None]


_BASES = np.stack([_basis(cells) for cells in range(settings.WINDOW_CELLS + 1)])


def _gram(basis: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return the Gram matrix, with a slight ridge that keeps a sparse window solvable."""
    ridge = 1e-9 + 1e-13 * weights.sum(axis=1)[:, None, None]
    return (basis.mT * weights[:, None, :]) @ basis + ridge * np.eye(basis.shape[-1])


def _solve(matrix: np.ndarray, vector: np.ndarray) -> np.ndarray:
    return np.linalg.solve(matrix, vector[..., None])[..., 0]


def _apply(matrix: np.ndarray, vector: np.ndarray) -> np.ndarray:
    return (matrix @ vector[..., None])[..., 0]


def _fit(windows: Windows, basis: np.ndarray, rounds: int) -> tuple[np.ndarray, np.ndarray]:
    """Fit a Poisson regression, and return the coefficients and the expected counts."""
    used = windows.used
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


def _scores(
    windows: Windows, expected: np.ndarray, fitted: np.ndarray, further: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the scores of further terms, beyond a fit on one basis, and their covariance."""
    overlap = (fitted.mT * expected[:, None, :]) @ further
    further = further - fitted @ np.linalg.solve(_gram(fitted, expected), overlap)
    score = _apply(further.mT, windows.counts - expected)
    return score, _gram(further, expected * windows.dispersion)


def _score_test(
    windows: Windows, expected: np.ndarray, fitted: np.ndarray, further: np.ndarray
) -> np.ndarray:
    """Return the p-value that a fit on one basis has no need of the further terms."""
    score, variance = _scores(windows, expected, fitted, further)
    return chdtrc(further.shape[-1], np.sum(score * _solve(variance, score), axis=1))


def _deviance(windows: Windows, expected: np.ndarray) -> np.ndarray:
    misfit = xlogy(windows.counts, windows.counts / np.maximum(expected, 1e-300))
    return np.maximum(2 * np.sum((misfit - windows.counts + expected) / windows.dispersion, 1), 0)


def quadratic_fits(windows: Windows) -> np.ndarray:
    """Return each window's p-value for the hypothesis that its log density is quadratic."""
    _, expected = _fit(windows, windows.basis(3), rounds=6)
    basis = windows.basis(settings.TESTED_TERMS)
    smooth = _score_test(windows, expected, basis[..., :3], basis[..., 3:])
    # The deviance catches what no polynomial does: a spike, a step, a sawtooth on a lattice.
    rough = chdtrc(windows.cells - 3, _deviance(windows, expected))
    # A row of narrow modes shows sooner in the periodogram (Fisher 1929) than in the deviance.
    residuals = (windows.counts - expected) * windows.used
    power = np.abs(np.fft.rfft(residuals, 2 * settings.WINDOW_CELLS)[:, 6:-1]) ** 2
    variance = np.sum(expected * windows.dispersion, axis=1)
    ripple = settings.WINDOW_CELLS * np.exp(-power.max(axis=1) / variance)
    return np.minimum(smooth, np.minimum(10 * rough, 2 * ripple))


def no_sharp_peak(windows: Windows, position: np.ndarray) -> np.ndarray:
    """Return the p-value that there is no peak at a position too sharp for a quartic."""
    basis = windows.basis(5)
    coefficients, expected = _fit(windows, basis, rounds=8)
    corner = np.abs(basis[..., 1:2] - position[:, None, None])
    nearby = np.clip(position + np.array([[-0.5], [0], [0.5]]), -1, 1)
    before, at, after = legendre.legval(nearby, coefficients.T, tensor=False)
    is_peak = (at > before) & (at > after)
    return np.where(is_peak, _score_test(windows, expected, basis, corner), 1.0)


def levels_at_step(windows: Windows, position: np.ndarray, reach: np.ndarray) -> np.ndarray:
    """Return what the log count per cell at a position may be, given a step within reach.

    Levels and their errors, each shaped (side, window). NaN where a polynomial does as well.
    """
    basis, levels = windows.basis(settings.TESTED_TERMS), np.full((2, 2, len(position)), np.nan)
    _, expected = _fit(windows, basis[..., :5], rounds=8)
    places = 2 * np.arange(1, settings.WINDOW_CELLS) / windows.cells[:, None] - 1
    steps = (basis[..., 1:2] > places[:, None, :]) * 1.0 * windows.used[..., None]
    score, variance = _scores(windows, expected, basis[..., :5], steps)
    gains = score**2 / np.diagonal(variance, axis1=1, axis2=2)
    gains[(np.abs(places - position[:, None]) >= reach[:, None]) | (places > 0.999)] = 0
    for k in np.flatnonzero(gains.max(axis=1) > settings.STEP_CHI_SQUARE):
        best, cell, own = gains[k].argmax(), 2 / windows.cells[k], windows[np.array([k])]
        terms = np.dstack([basis[k : k + 1, :, :5], steps[k : k + 1, :, best]])
        coefficients, fitted = _fit(own, terms, rounds=15)
        smooth = _fit(own, basis[k : k + 1], rounds=15)[1]
        if _deviance(own, fitted) + settings.STEP_CHI_SQUARE / 3 < _deviance(own, smooth):
            # The step's place is uncertain, so the position may be on either side of it.
            likely = places[k][gains[k] > 0.7 * gains[k, best] - 3]
            sides = position[k] > likely.max() + cell, position[k] > likely.min() - cell
            at = np.array([[*legendre.legvander(position[k], 4)[0], side] for side in sides])
            covariance = np.linalg.inv(_gram(terms, fitted / windows.dispersion[k])[0])
            levels[..., k] = at @ coefficients[0], np.sum(at @ covariance * at, axis=1) ** 0.5
    return levels


def quartic_at(
    windows: Windows, position: np.ndarray, blur: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Fit a quartic, and return the log count per cell at a position.

    Also return each cell's influence on it, each count's variance, and the Legendre coefficients.

    `blur` is the variance that gathering values into cells added, in the units of `position`.
    """
    basis, at = windows.basis(5), legendre.legvander(position, 4)
    coefficients, expected = _fit(windows, basis, rounds=25)
    slope, curvature = (
        legendre.legval(position, legendre.legder(coefficients.T, order), tensor=False)
        for order in (1, 2)
    )
    sharpening = np.log1p(np.clip(blur / 2 * (curvature + slope**2), -0.5, 1))
    influence = _apply(basis, _solve(_gram(basis, expected), at))
    log_count = np.sum(at * coefficients, axis=1) - sharpening
    return log_count, influence, expected * windows.dispersion, coefficients
