"""The ratio of two models' likelihoods at observed values, from the datasets of both."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.special import expit, gammaincinv

from bayesweep.adaptive.surrogate_likelihood.contrasts import Contrasts
from bayesweep.estimates.intervals import TAIL, Estimate, Z, exp
from bayesweep.estimates.notes import Code, Note
from bayesweep.estimates.polynomials import compress_outliers, spreads, whitening
from bayesweep.estimates.scale import Scale
from bayesweep.estimates.weights import effective_size
from bayesweep.inference.estimators.joint.logistic import LocalFit, local_fit, term_count
from bayesweep.inference.estimators.joint.relevance import differ, differences
from bayesweep.inference.estimators.joint.settings import (
    CHANCE_Z,
    FEWEST_ALIKE,
    FEWEST_IN_WINDOW,
    FEWEST_ZOOMED,
    GROWTH,
    MOST_ERROR,
    MOST_WORK,
    NEAR_ROWS,
    ROWS_PER_TERM,
    SCALE_ROWS,
    TAIL_START,
    TAIL_Z,
    UNUSUAL,
    ZOOM,
)

UNBOUNDED = Estimate.refused(Note.reason(Code.FEW_COMPLETE))


class ModelDatasets(NamedTuple):
    """One model's datasets that have every statistic, in random order."""

    values: np.ndarray  # (statistic, dataset)
    weights: np.ndarray  # each one's share of its design's finished rows
    sharing: int  # as in WeightedRows
    design: np.ndarray  # a number for each dataset's

    def part(self, rows: np.ndarray) -> "ModelDatasets":
        """Return some of these datasets."""
        return ModelDatasets(
            self.values[:, rows], self.weights[rows], self.sharing, self.design[rows]
        )


def leaning(found: Estimate) -> float:
    """Return the best guess at the log of a ratio that `Pair` found, however poor it is."""
    return found.reason.values.get("leaning", 0.0) if found.reason else found.log_value


def invert(found: Estimate) -> Estimate:
    """Return a ratio that `Pair` found, with its two models exchanged."""
    value, high, low = (1 / each if each else math.inf for each in found[:3])
    reason = found.reason and found.reason.with_values(leaning=-leaning(found))
    return found._replace(value=value, low=low, high=high, reason=reason)


def _bounds(log_low: float, log_high: float, guess: float) -> Estimate:
    reason = Note.reason(Code.FEW_ALIKE, leaning=guess)
    return Estimate(math.nan, exp(log_low), exp(log_high), reason=reason)


class Region(NamedTuple):
    """The datasets within some distance of the observed values, as `Pair` measures it."""

    contrasts: Contrasts
    scales: list[Scale]
    point: np.ndarray
    used: np.ndarray
    reach: float

    def holds(self, values: np.ndarray) -> np.ndarray:
        """Return which of these datasets lie in the region."""
        values = self.contrasts(values)
        places = [(scale, scale.scores(values).astype(np.float32)) for scale in self.scales]
        return _distances(places, self.point, self.used) <= self.reach


class Pair:
    """Two models' datasets on common scales, from which their ratio is found at any point."""

    def __init__(self, first: ModelDatasets, second: ModelDatasets) -> None:
        self.datasets = both = first, second
        values, sizes = np.hstack([c.values for c in both]), [len(c.weights) for c in both]
        self.originals, self.is_first = values.T, np.repeat([True, False], sizes)
        self.weights = np.concatenate([c.weights / c.weights.mean() for c in both])
        self.sharing = np.repeat([c.sharing for c in both], sizes)
        self.design = np.concatenate([c.design for c in both])
        self.totals = [1 / c.weights.mean() for c in both]
        subsamples = [c.values[:, :: len(c.weights) // SCALE_ROWS + 1] for c in both]
        self.original_scale = self.scale = Scale.of(np.hstack(subsamples))
        self.contrasts = Contrasts.of(first.values, second.values)
        if self.contrasts.found:
            values, subsamples = (
                self.contrasts(values),
                [self.contrasts(each) for each in subsamples],
            )
            self.scale = Scale.of(np.hstack(subsamples))
        self.values = values.T
        self.scores = self.scale.scores(values).astype(np.float32)
        self.differences = differences(self.scores, self.is_first, self.weights * self.sharing)
        self.places = [(s, s.scores(values).astype(np.float32)) for s in map(Scale.of, subsamples)]

    def ratio(self, point: np.ndarray, windows: np.ndarray, design: int, most: int) -> Estimate:
        """Return the first model's likelihood over the second's at a point, or bounds on it.

        `windows` match the statistics that have probabilities, and are NaN for the others.

        No fit takes more than `most` datasets.
        """
        original, point, is_blurred = self._locate(point, windows)
        gaps = self.values[:, self.contrasts.replaced] - point[self.contrasts.replaced]
        if ((gaps > 0).all(axis=0) | (gaps < 0).all(axis=0)).any():
            return Estimate.refused(Note.reason(Code.OUTSIDE_ALL))
        scores = self.scale.scores(point[:, None])[0]
        used, distances = self._relevant(point, scores, is_blurred)
        matches, marks = self._matches(original, windows, used)
        fits = [*matches, *self._fits(point, scores, marks, used, distances, most)]
        offset = math.log(self.totals[1] / self.totals[0])
        near = _nearest(distances, min(NEAR_ROWS, len(distances) // 4))
        is_first, gaps = self.is_first[near], distances[near]
        least, greatest = self._bound(near, is_first, gaps), -self._bound(near, ~is_first, gaps)
        if not fits:
            if len(set(is_first.tolist())) == 2:
                return UNBOUNDED
            return _bounds(least + offset, greatest + offset, 1 if is_first[0] else -1)
        errors = [_squared_error(fit, [f for _, f in fits[:k]]) for k, (_, fit) in enumerate(fits)]
        rows, fit = fits[int(np.argmin(errors))]
        shift, variance = self._own_design(rows, fit, design)
        error = math.sqrt(min(errors) + variance + self._overlooked(scores, ~used))
        value = fit.value + shift + offset
        # A model's datasets that score like the observed one, or still less like that model's own.
        beyond, first = fit.odds - fit.value, self.is_first[rows]
        alike = min(
            self._count(rows[first & (beyond < 1)]), self._count(rows[~first & (beyond > -1)])
        )
        if alike >= FEWEST_ALIKE and error <= MOST_ERROR:
            return Estimate(exp(value), exp(value - Z * error), exp(value + Z * error), alike)
        slack = abs(shift) + Z * math.sqrt(variance)
        # Counting among the datasets that score alike trusts the fit's order. So either the fit's
        # interval or a count among the nearest datasets must bear it out.
        low = min(self._bound(rows, first, -beyond), max(least, fit.value - Z * error)) + offset
        high = (
            max(-self._bound(rows, ~first, beyond), min(greatest, fit.value + Z * error)) + offset
        )
        return _bounds(low - slack, high + slack, value)

    def zoom(self, point: np.ndarray) -> "Pair":
        """Return this pair, or its datasets near `point` if only those fit the contrasts well."""
        pair = best = self
        while (used := list(pair.contrasts.misfitted)) and len(pair.values) >= ZOOM * FEWEST_ZOOMED:
            scale = pair.original_scale
            gaps = (scale.scores(pair.originals.T) - scale.scores(point[:, None]))[:, used]
            near = _nearest(np.einsum("ij,ij->i", gaps, gaps), len(gaps) // ZOOM)
            is_first = pair.is_first[near]
            sides = near[is_first], near[~is_first] - pair.is_first.sum()
            if min(map(len, sides)) < FEWEST_IN_WINDOW or len(near) > len(gaps) / 2:
                break
            pair = Pair(*(c.part(rows) for c, rows in zip(pair.datasets, sides, strict=True)))
            best = pair if pair.contrasts.found else best
        return best

    def region(self, point: np.ndarray, windows: np.ndarray, shares: list[float]) -> Region:
        """Return the widest region that holds at most these shares of the models' datasets."""
        _, point, is_blurred = self._locate(point, windows)
        used, distances = self._relevant(point, self.scale.scores(point[:, None])[0], is_blurred)
        sides = distances[self.is_first], distances[~self.is_first]
        reach = min(np.quantile(d, s) for d, s in zip(sides, shares, strict=True) if s < 1)
        scales = [scale for scale, _ in self.places]
        return Region(self.contrasts, scales, point, used, float(reach))

    def _locate(self, point: np.ndarray, windows: np.ndarray) -> tuple[np.ndarray, ...]:
        """Return the observed values, the same with their contrasts, and which say nothing."""
        original = self.original_scale.snapped(point[:, None], windows[:, :, None])[:, 0]
        return original, *self.contrasts.observed(original)

    def _matches(
        self, point: np.ndarray, windows: np.ndarray, used: np.ndarray
    ) -> tuple[list[tuple[np.ndarray, LocalFit]], np.ndarray]:
        """Return any fit to the datasets that match exactly, and the `marks` for `local_fit`."""
        misses = (self.originals < windows[:, 0]) | (self.originals >= windows[:, 1])
        is_counted, fits = ~np.isnan(windows[:, 0]), []
        if is_counted[used].all():
            rows = np.flatnonzero(~misses[:, used].any(axis=1))
            if 0 < self.is_first[rows].sum() < len(rows):
                nothing = np.empty((len(rows), 0))
                fits.append((rows, self._fit(rows, [nothing], nothing)))
        heaviest = self.original_scale.heaviest
        is_heaviest = self.originals == np.where(heaviest == point, np.nan, heaviest)
        return fits, np.where(is_counted, misses, is_heaviest)[:, used]

    def _relevant(
        self, point: np.ndarray, scores: np.ndarray, is_blurred: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the statistics that matter, overall or nearby, and each dataset's distance."""
        squares, variances = self._tails(scores)
        used = differ(self.differences) | (squares > TAIL_Z**2 * variances)
        used[np.argmax(self.differences.max(axis=1) * ~is_blurred)] = True
        used = self.contrasts.sources(used & ~is_blurred)
        distances = _distances(self.places, point, used)
        for share in (8, 64):
            if not used.all():
                near = _nearest(distances, len(distances) // share)
                found = differences(self.scores[near], self.is_first[near], self.weights[near])
                if (differ(found) & ~used).any():
                    used = self.contrasts.sources(used | differ(found) & ~is_blurred)
                    distances = _distances(self.places, point, used)
        return used, distances

    def _fits(
        self,
        point: np.ndarray,
        scores: np.ndarray,
        marks: np.ndarray,
        used: np.ndarray,
        distances: np.ndarray,
        most: int,
    ) -> Iterator[tuple[np.ndarray, LocalFit]]:
        """Yield ever wider windows' rows and fits, until bias outweighs what more can give."""
        terms = term_count(used.sum())
        fewest = max(ROWS_PER_TERM * terms, FEWEST_IN_WINDOW)
        widest = min(len(distances), max(most, fewest), MOST_WORK / terms**2)
        if widest < ROWS_PER_TERM * terms / 2:
            return
        least = math.inf
        for step in range(int(math.log(max(widest / fewest, 1), GROWTH)), -1, -1):
            rows = _nearest(distances, int(widest / GROWTH**step))
            first, plain = self.is_first[rows], self.values[rows][:, used]
            if min(first.sum(), (~first).sum()) < (FEWEST_ALIKE if step else 1):
                continue
            spread = np.minimum(spreads(plain[first]), spreads(plain[~first]))
            scales = [
                compress_outliers(plain, point[used], spread),
                self.scores[rows][:, used] - scores[used],
            ]
            if self.contrasts.found:  # whatever scale suits the others, contrasts suit their own
                is_contrast = np.isin(np.flatnonzero(used), self.contrasts.replaced)
                scales.append(np.where(is_contrast, *scales))
            fit = self._fit(rows, [z @ whitening(z) for z in scales], marks[rows].astype(float))
            yield rows, fit
            least = min(least, fit.variance + fit.bias)
            if fit.bias > least:
                return

    def _fit(self, rows: np.ndarray, scales: list[np.ndarray], marks: np.ndarray) -> LocalFit:
        return local_fit(scales, marks, self.is_first[rows], self.weights[rows], self.sharing[rows])

    def _own_design(self, rows: np.ndarray, fit: LocalFit, design: int) -> tuple[float, float]:
        """Return how far this design's odds lie from the pooled ones, and the variance of that.

        Designs are random effects (DerSimonian and Laird 1986). Their spread is taken on the high
        side, and as no less than this design itself shows.
        """
        count = self.design.max() + 1
        if count == 1:
            return 0.0, 0.0
        residuals = fit.influence * (self.is_first[rows] - expit(fit.odds))
        gaps = count * np.bincount(self.design[rows], residuals, count)
        noise = count * fit.variance
        between = max(gaps.var(ddof=1) - noise, 0) + noise * math.sqrt(2 / (count - 1))
        between = max(between, gaps[design] ** 2 - Z**2 * noise)
        trust = between / (between + noise)
        return trust * gaps[design], trust * noise

    def _overlooked(self, scores: np.ndarray, unused: np.ndarray) -> float:
        """Return the variance of the effects that could hide in the unused statistics."""
        if not unused.any():
            return 0.0
        z, seen = scores[unused], max(self.differences[unused].mean(), 1)
        rows = [self._count(np.flatnonzero(own)) for own in (self.is_first, ~self.is_first)]
        smooth = seen * (z**2 + (z**2 - 1) ** 2 / 2) * (1 / rows[0] + 1 / rows[1])
        return float(
            np.max([smooth, *(each[unused] for each in self._tails(scores))], axis=0).sum()
        )

    def _tails(self, scores: np.ndarray) -> np.ndarray:
        """Return each unusual value's squared log ratio of the models' tails, and its variance."""
        found = np.zeros((2, len(scores)))
        for k in np.flatnonzero(np.abs(scores) > UNUSUAL):
            is_far = self.scores[:, k] * np.sign(scores[k]) >= abs(scores[k]) - TAIL_START
            tails = [(own, np.flatnonzero(own & is_far)) for own in (self.is_first, ~self.is_first)]
            a, b = ((self.weights[rows].sum() + 0.5) / own.sum() for own, rows in tails)
            found[:, k] = math.log(a / b) ** 2, sum(1 / (self._count(r) + 0.5) for _, r in tails)
        return found

    def _count(self, rows: np.ndarray) -> float:
        weights = self.weights[rows]
        return effective_size(weights.sum(), weights**2 @ self.sharing[rows])

    def _bound(self, rows: np.ndarray, is_own: np.ndarray, behind: np.ndarray) -> float:
        """Return a model's least log odds, counted among the datasets least far `behind`."""
        order = np.flatnonzero(behind >= 0)[np.argsort(behind[behind >= 0], kind="stable")]
        weights, is_own, best = self.weights[rows[order]], is_own[order], -math.inf
        for size in 10 * 3 ** np.arange(9) if len(order) else ():
            some, own = weights[:size], is_own[:size]
            unit = some**2 @ self.sharing[rows[order[:size]]] / some.sum()
            # A tail five times smaller, as the best of several counts is taken.
            low = gammaincinv(some @ own / unit + 1e-9, TAIL / 5)
            high = gammaincinv(some @ ~own / unit + 1, 1 - TAIL / 5)
            best = max(best, math.log(low / high) if low else -math.inf)
        return best


def _distances(
    places: list[tuple[Scale, np.ndarray]], point: np.ndarray, used: np.ndarray
) -> np.ndarray:
    """Return squared distances in scores on each model's scale: one may be a speck on the other's.

    Correlations are left in: the odds bend most along what the parameters move together.
    """
    distances = np.zeros(len(places[0][1]))
    for scale, scores in places:
        gaps = scores[:, used] - scale.scores(point[:, None])[0, used].astype(np.float32)
        distances += np.einsum("ij,ij->i", gaps, gaps)
    return distances


def _nearest(distances: np.ndarray, count: int) -> np.ndarray:
    """Return the nearest rows, with all ties, which would otherwise go to the first model."""
    place = max(count - 1, 0)
    return np.flatnonzero(distances <= np.partition(distances, place)[place])


def _squared_error(fit: LocalFit, narrower: list[LocalFit]) -> float:
    """Return a fit's variance plus its squared bias.

    A narrower window that disagrees beyond chance shows bias (Goldenshluger and Lepski 2011).
    """
    gaps = [abs(fit.value - n.value) - CHANCE_Z * math.sqrt(n.variance + n.bias) for n in narrower]
    # The next narrower window shares this one's datasets, so the two should differ still less.
    drift = [
        (fit.value - last.value) ** 2 - Z**2 * abs(last.variance - fit.variance)
        for last in narrower[-1:]
    ]
    return fit.variance + max(fit.bias, 2 * max([0, *gaps]) ** 2, *drift)
