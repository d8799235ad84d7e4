"""The recorded values and the responses at each trial, to a stated precision."""

from typing import NamedTuple

import numpy as np

from bayesweep.simulators.trialwise.particles import Varying
from bayesweep.simulators.trialwise.predicting import settings
from bayesweep.simulators.trialwise.predicting.draws import Posterior, variance_of_mean
from bayesweep.simulators.trialwise.predicting.paths import Follower, Paths
from bayesweep.simulators.trialwise.predicting.quantities import Quantity, quantities_in

_PROBED_TRIALS = 3  # show about how many quantities there are


class Moments(NamedTuple):
    """A sample's summaries. Each is shaped alike, with the trials last."""

    mean: np.ndarray
    variance: np.ndarray
    low: np.ndarray
    high: np.ndarray
    error: np.ndarray  # the variance of the mean

    @classmethod
    def of(cls, values: np.ndarray) -> "Moments":
        """Summarise values that are shaped (trial, row, sample), without those that are NaN."""
        flat = values.reshape(len(values), -1)
        ordered, count = np.sort(flat, axis=1), (flat == flat).sum(axis=1)
        low, middle, high = (
            np.take_along_axis(ordered, (share * count).astype(int)[:, None], 1)[:, 0]
            for share in (0.025, 0.5, 0.975)
        )
        # From the median, so that a value without any spread stays exact.
        gaps = values - np.where(np.isfinite(middle), middle, 0)[:, None, None]
        gaps[gaps != gaps] = 0
        sums = gaps.sum(axis=2)
        shift = sums.sum(axis=1) / count
        variance = np.maximum(np.einsum("trk,trk->t", gaps, gaps) / count - shift**2, 0)
        error = variance_of_mean(sums) * (values.shape[1] / count) ** 2
        return cls(np.where(np.isfinite(middle), middle, 0) + shift, variance, low, high, error)

    @classmethod
    def pooled(cls, batches: list["Moments"]) -> "Moments":
        """Return the summaries of equal batches together. Quantiles are the batches' middle one."""
        mean, variance, low, high, error = np.ma.masked_array(np.swapaxes(batches, 0, 1))
        mean = np.ma.masked_where(np.isnan(mean), mean)
        variance, error = (np.ma.masked_where(mean.mask, each) for each in (variance, error))
        middle = (mean.count(axis=0, keepdims=True) - 1).clip(0) // 2
        low, high = (np.take_along_axis(np.sort(e.data, axis=0), middle, 0)[0] for e in (low, high))
        return cls(
            mean.mean(axis=0).filled(np.nan),
            (variance.mean(axis=0) + mean.var(axis=0)).filled(np.nan),
            low,
            high,
            (error.mean(axis=0) / mean.count(axis=0)).filled(np.nan),
        )

    @property
    def scale(self) -> np.ndarray:
        """The sd against which an error counts. Where it is nearly 0, it is itself uncertain."""
        sd = np.nan_to_num(np.sqrt(self.variance))
        return np.maximum(sd, 0.3 * np.median(sd, axis=-1, keepdims=True))

    @property
    def table(self) -> np.ndarray:
        """The mean, the sd and the ends of the central 95%, along a new last axis."""
        return np.stack([self.mean, np.sqrt(self.variance), self.low, self.high], -1)


class States:
    """Summarises a model's paths by quantity, then given the past or all trials, then by trial."""

    def __init__(self, follower: Follower, posterior: Posterior, rng: np.random.Generator) -> None:
        self._follower, self._posterior, self._rng = follower, posterior, rng
        self.quantities: list[Quantity] = []
        probed = follower.paths(posterior.sample(2, rng), 2, 1, 1, _PROBED_TRIALS).past
        room = settings.KEPT_IN_ALL // (follower.sequence.length * max(len(probed), 1))
        self._kept = min(max(1 << room.bit_length() >> 1, settings.FILTERS), settings.MOST_KEPT)

    def found(self, copies: int, most_copies: int) -> tuple[Moments, np.ndarray]:
        """Return the summaries, and which of them the most copies did not resolve.

        A model without hidden state has one copy, and so needs no filter.
        """
        rows = settings.FILTERS if copies > 1 else self._kept
        varying = self._posterior.stratified(rows, self._rng)
        fewer = self._batch(varying, rows, copies // settings.GROWTH)[0] if copies > 1 else None
        while True:
            batch, is_open = self._batch(varying, rows, copies)
            if fewer is not None:
                allowed = settings.SHIFT_ERRORS * np.sqrt(batch.error + fewer.error)
                shift = np.abs(batch.mean - fewer.mean)
                is_open |= shift > allowed + settings.MOST_SHIFT * batch.scale + 1e-9 * abs(
                    batch.mean
                )
            if not is_open.any() or copies * settings.GROWTH > most_copies:
                break
            fewer, copies = batch, copies * settings.GROWTH
        batches = [batch]
        while len(batches) < settings.MOST_BATCHES and not _is_precise(batch):
            varying = self._posterior.stratified(rows, self._rng)
            batches.append(self._batch(varying, rows, copies)[0])
            batch = Moments.pooled(batches)
        return batch, is_open

    def _batch(self, varying: Varying, rows: int, copies: int) -> tuple[Moments, np.ndarray]:
        """Return one batch's summaries, and which of them too many lost filters have spoiled."""
        paths = self._follower.paths(varying, rows, copies, self._kept // rows)
        self.quantities = self.quantities or self._quantities(paths)
        length = self._follower.sequence.length
        found = np.full((len(self.quantities), 2, len(Moments._fields), length), np.nan)
        for own, quantity in zip(found, self.quantities, strict=True):
            for given, by_key in enumerate((paths.past, paths.smoothed)):
                if (values := by_key.get((quantity.method, quantity.column))) is not None:
                    own[given:] = Moments.of(quantity.of(values))
        is_lost = paths.lost > settings.MOST_LOST * rows
        is_spoiled = np.zeros(found[:, :, 0].shape, bool)
        is_spoiled[:, 0], is_spoiled[:, 1] = is_lost, is_lost[-1]
        return Moments(*np.moveaxis(found, 2, 0)), is_spoiled

    def _quantities(self, paths: Paths) -> list[Quantity]:
        whole, sequence = self._follower.whole, self._follower.sequence
        return [
            quantity
            for key, values in paths.past.items()
            for quantity in quantities_in(*key, values, key in whole, sequence)
        ]


def _is_precise(moments: Moments) -> bool:
    is_wide = moments.error > np.square(settings.STANDARD_ERROR * moments.scale)
    return bool(is_wide.mean(axis=-1).max(initial=0) <= 1 - settings.PRECISE_SHARE)
