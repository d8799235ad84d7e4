"""Which rows come near enough to an observed value to count as hits."""

import math

import numpy as np
from scipy.special import eval_legendre

from bayesweep.adaptive.surrogate_likelihood import settings
from bayesweep.adaptive.surrogate_likelihood.location_scale import LocationScale


class Window:
    """An interval around the observed value, the rows that hit it, and its chance by the start."""

    def __init__(self, start: LocationScale, reach: float) -> None:
        """Lay a window `reach` sds either way, and narrow it if need be. An atom's has no width."""
        count, step, noise = len(start.values), start.step, start.noise
        half = 0.0 if start.column.kind == "atom" else reach * start.usual_sd
        gaps = start.values * step if step else start.response
        # Where earlier statistics move this one, each row's window moves with it, unless that
        # would blur something at the observed value itself.
        centre, stretch = np.zeros(count), np.ones(count)
        is_shifted = start.shift.std() > settings.LEAST_WINDOW_SHIFT
        if half and is_shifted and _is_even(gaps, max(half, 2 * step), step):
            centre = start.mean + start.sd * start.z_asked[:count]
            if step:
                centre = np.rint(centre / step) * step
            else:
                stretch = start.sd / start.sd_asked[:count]
            gaps = (gaps - centre) / stretch
        self.half = half = _narrowed(gaps, half, step) if half else 0.0
        self.hits, self.place = np.abs(gaps) <= half, (centre - start.mean) / start.sd
        # By the start: the window's chance, and the observed value's share of that.
        self.chance = noise.mass(self.place, half * stretch / start.sd)
        self.chance_asked = noise.mass(start.z_asked, half / start.sd_asked)
        self.log_even_share = math.log(start.slope / (2 * half)) if half else 0.0
        self.log_share = np.zeros(len(start.z_asked))
        if start.column.kind == "density":
            self.log_share = np.log(noise.height(start.z_asked) / self.chance_asked)
            self.log_share += np.log(start.slope / start.sd_asked)
        elif half > step:
            own = noise.mass(start.z_asked, step / 2 / start.sd_asked)
            self.log_share = np.log(own / self.chance_asked)


def _narrowed(gaps: np.ndarray, half: float, step: float) -> float:
    """Halve a window until its rows show no edge, peak or favoured value. Keep whole steps."""
    for _ in range(settings.MOST_HALVINGS + (60 if step else 0)):
        if half < step or _is_even(gaps, half, step):
            break
        half /= 2
    return (half // step + 0.5) * step if step else half


def _is_even(gaps: np.ndarray, half: float, step: float) -> bool:
    """Return whether the gaps within ±`half` pass Neyman's (1937) smooth test, but for a slope."""
    half = (half // step + 0.5) * step if step else half
    inside = gaps[np.abs(gaps) <= half]
    if step:
        expected = len(inside) * step / (2 * half)
        excess = np.sum(np.abs(inside) < step / 2) - expected
        if excess**2 > settings.UNEVEN_CHI_SQUARE * max(expected, 1):
            return False
        inside = inside + step * (np.arange(len(inside)) * (math.sqrt(5) - 1) / 2 % 1 - 0.5)
    scores = [(2 * k + 1) * eval_legendre(k, inside / half).sum() ** 2 for k in (2, 3, 4)]
    return sum(scores) <= settings.UNEVEN_CHI_SQUARE * len(inside)
