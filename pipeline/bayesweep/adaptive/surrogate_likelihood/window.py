"""Which rows come near enough to an observed value to count as hits."""

import math

import numpy as np
from scipy.special import eval_legendre

from bayesweep.adaptive.surrogate_likelihood.regression import FirstAnswer

UNEVEN = 18.0  # a χ² on 3 degrees of freedom that chance passes once in 2,000 times
LEAST_SHIFT = 0.5  # sds; below this, rows hit the observed value itself often enough
MOST_HALVINGS = 8  # of a window among continuous values


class Window:
    def __init__(self, first: FirstAnswer, reach: float) -> None:
        """`reach` is half its width in sds, before any narrowing. An atom's has no width."""
        count, step, noise = len(first.values), first.step, first.noise
        half = 0.0 if first.column.kind == "atom" else reach * first.usual_sd
        gaps = first.values * step if step else first.response
        # Where earlier statistics move this one, each row's window moves with it, unless that
        # would blur something at the observed value itself.
        centre, stretch = np.zeros(count), np.ones(count)
        if half and first.shift.std() > LEAST_SHIFT and _is_plain(gaps, max(half, 2 * step), step):
            centre = first.mean + first.sd * first.place_there[:count]
            if step:
                centre = np.rint(centre / step) * step
            else:
                stretch = first.sd / first.sd_there[:count]
            gaps = (gaps - centre) / stretch
        self.half = half = _narrowed(gaps, half, step) if half else 0.0
        self.hits, self.place = np.abs(gaps) <= half, (centre - first.mean) / first.sd
        # By the first answer: the window's chance, and the observed value's share of that.
        self.chance = noise.mass(self.place, half * stretch / first.sd)
        self.chance_there = noise.mass(first.place_there, half / first.sd_there)
        self.log_even_share = math.log(first.slope / (2 * half)) if half else 0.0
        self.log_share = np.zeros(len(first.place_there))
        if first.column.kind == "density":
            self.log_share = np.log(noise.height(first.place_there) / self.chance_there)
            self.log_share += np.log(first.slope / first.sd_there)
        elif half > step:
            own = noise.mass(first.place_there, step / 2 / first.sd_there)
            self.log_share = np.log(own / self.chance_there)


def _narrowed(gaps: np.ndarray, half: float, step: float) -> float:
    """Until the rows within it show no edge, peak or favoured value. It holds whole steps."""
    for _ in range(MOST_HALVINGS + 60 * bool(step)):
        if half < step or _is_plain(gaps, half, step):
            break
        half /= 2
    return (half // step + 0.5) * step if step else half


def _is_plain(gaps: np.ndarray, half: float, step: float) -> bool:
    """Neyman's (1937) smooth test of the gaps within ±`half`, which allows them a slope."""
    half = (half // step + 0.5) * step if step else half
    inside = gaps[np.abs(gaps) <= half]
    if step:
        expected = len(inside) * step / (2 * half)
        if (np.sum(np.abs(inside) < step / 2) - expected) ** 2 > UNEVEN * max(expected, 1):
            return False
        inside = inside + step * (np.arange(len(inside)) * (math.sqrt(5) - 1) / 2 % 1 - 0.5)
    scores = [(2 * k + 1) * eval_legendre(k, inside / half).sum() ** 2 for k in (2, 3, 4)]
    return sum(scores) <= UNEVEN * len(inside)
