"""Whether a model gives the same evidence through `respond` as through `likelihood`.

Each way gives every trial a chance, given the trials before it. A pilot finds the trials at which
the two seem to differ, and in which direction. Fresh, independent filters then test that one
contrast. An alarm must recur with many more copies, which a filter's own bias would not.
"""

import numpy as np

from bayesweep.simulators.trialwise.copies import Copies, Route, Varying, chosen
from bayesweep.simulators.trialwise.filtering import Filter
from bayesweep.simulators.trialwise.interface import ModelMistake
from bayesweep.simulators.trialwise.script import are_whole
from bayesweep.simulators.trialwise.weighing import SIDE_BY_SIDE, Weigher

_ROUTES: tuple[Route, Route] = ("respond", "likelihood")
_CANDIDATES, _ROWS = 32, 2  # the rows that fit best are tested, since they give the most matches
_COPIES, _MORE = 400, 6
_PILOTS, _REPEATS = 4, 12
# Student's t with 11 degrees of freedom passes 5 once in 5,000, and an alarm must pass it twice.
_STANDARD_ERRORS = 5.0
_FEWEST_MATCHES = 10  # in a filter. With fewer, its picture of a hidden state is too rough
# Of the chance. A simulator that moves in small steps of time only comes close to its density.
_SLACK, _BINNED_SLACK = 0.01, 0.15
_SECONDS, _FEWEST_TRIALS = 0.1, 4  # for each pilot. A slow model is tested on its first trials


def check_agreement(
    weigher: Weigher, rng: np.random.Generator, varying: Varying, rows: int
) -> None:
    candidates = min(rows, _CANDIDATES)
    fits = weigher.weigh(rng, chosen(varying, slice(candidates)), candidates, _REPEATS, floor=True)
    best = np.argsort(-fits.log_likelihood)[:_ROWS]
    test = _Test(weigher, rng, chosen(varying, best), len(best))
    said, stated = test.pilot()
    if not test.usable.any():
        return
    error = np.sqrt((said + stated + 1 / _COPIES) / (2 * _COPIES * _PILOTS))
    score = (said - stated) / error
    contrast = np.sign(score) * np.minimum((score / _STANDARD_ERRORS) ** 2, 1) * test.usable
    for copies in (_COPIES, _COPIES * _MORE):
        ones, others = (test.chances(route, _REPEATS, copies) for route in _ROUTES)
        gaps = np.einsum("tr,trn->n", contrast, ones - others)
        said, stated = ones.mean(axis=2), others.mean(axis=2)
        slack = (np.abs(contrast) * np.minimum(stated, np.abs(1 - stated))).sum() * test.slack
        # Where matches are so rare that none was seen, the repeats alone would show no spread.
        variance = max(gaps.var(ddof=1), (contrast**2).max() * _STANDARD_ERRORS / copies**2)
        if not gaps.mean() - slack > _STANDARD_ERRORS * np.sqrt(variance / _REPEATS):
            return
    trial, row = np.unravel_index(np.argmax(contrast * (said - stated)), contrast.shape)
    at = ", ".join(f"{name} = {_short(each[row])}" for name, each in test.varying.items())
    raise ModelMistake(
        f"`respond` and `likelihood` describe different models. At trial {trial + 1}"
        f"{at and ', with '}{at}, `respond` gives the real response a chance of "
        f"{said[trial, row]:.3g}, and `likelihood` {stated[trial, row]:.3g}. Make them agree, and "
        "leave the same hidden state for `learn`; or remove one of them"
    )


def _short(value: object) -> str:
    return f"{value:.3g}" if isinstance(value, float) else str(value)


class _Test:
    def __init__(
        self, weigher: Weigher, rng: np.random.Generator, varying: Varying, rows: int
    ) -> None:
        self.model, self.rng, self.varying, self.rows = weigher.matchable, rng, varying, rows
        self.script = script = self.model.script
        self.layouts = {route: weigher.layout(route, varying, rows) for route in _ROUTES}
        self.slack = _BINNED_SLACK if script.widths else _SLACK
        self.usable = np.repeat(script.answered[:, None], rows, axis=1)
        self.end = script.length
        self.unbinned = script.fractional - weigher.script.widths.keys()
        self.whole = set(script.responses) - script.words

    def pilot(self) -> tuple[np.ndarray, np.ndarray]:
        """Each route's chances by trial and row. It also settles which of them are tested."""
        script, running = self.script, self._filter("respond", _PILOTS, _COPIES)
        deadline = self.model.user_seconds + _SECONDS
        for trial, simulated in running.steps(self.end):
            self.whole = {name for name in self.whole if are_whole(simulated[name])}
            for name in script.given[trial]:
                if name not in self.whole | script.words and not self._is_smooth(name, simulated):
                    self.usable[trial] = False
            if trial >= _FEWEST_TRIALS and self.model.user_seconds > deadline:
                self.end = trial + 1
                break
        said = self._by_row(running.chances.shares).mean(axis=2)
        stated = self.chances("likelihood", _PILOTS, _COPIES).mean(axis=2)
        self.usable[self.end :] = False
        is_lost = ~(stated > 0)
        if any(layout.is_hidden for layout in self.layouts.values()):
            is_lost |= (said * _COPIES < _FEWEST_MATCHES) | ~self.usable & script.answered[:, None]
        self.usable[1:] &= ~np.logical_or.accumulate(is_lost)[:-1]
        self.end = int(np.flatnonzero(self.usable.any(axis=1)).max(initial=0)) + 1
        return said, stated

    def chances(self, route: Route, repeats: int, copies: int) -> np.ndarray:
        """Of the real response's bin, by trial, row and repeat."""
        at_once = max(SIDE_BY_SIDE // (self.rows * copies), 1)
        parts = [
            self._by_row(self._filter(route, len(some), copies).run(self.end).shares)
            for some in np.array_split(np.arange(repeats), -(-repeats // at_once))
        ]
        return np.nan_to_num(np.concatenate(parts, axis=2), posinf=0).clip(0)

    def _by_row(self, shares: np.ndarray) -> np.ndarray:
        return shares.reshape(len(shares), self.rows, -1)

    def _filter(self, route: Route, repeats: int, count: int) -> Filter:
        varying = chosen(self.varying, np.arange(self.rows).repeat(repeats))
        copies = _InBins(self.model, self.rng, varying, self.rows * repeats, count)
        copies.whole = self.whole
        return Filter(copies, route, self.layouts[route], strict=False)

    def _is_smooth(self, name: str, simulated: dict[str, np.ndarray]) -> bool:
        """Values that repeat have probabilities, unless a resolution says that they are rounded."""
        if name not in self.unbinned:
            return name in self.script.widths
        values = simulated[name][np.isfinite(simulated[name])]
        return len(np.unique(values)) > (1 - _SLACK) * len(values)


class _InBins(Copies):
    """Each copy is asked about a random point of the real response's bin, to average over it."""

    whole: set[str]  # the responses that `respond` gives as whole numbers

    def likelihood(self, trial: int, instead: Varying | None = None) -> np.ndarray:
        points: dict[str, np.ndarray] = {}
        script, volume = self.script, 1.0
        for name in (name for name in script.given[trial] if name in script.widths):
            middle = script.binned(name, script.cells[name][trial])
            low, high = (middle + np.array([-0.5, 0.5])) * script.widths[name]
            if name in self.whole and np.ceil(high) > np.ceil(low):
                low, high = int(np.ceil(low)), int(np.ceil(high))
                points[name] = self.rng.integers(low, high, self.size)
            else:
                points[name] = self.rng.uniform(low, high, self.size)
            volume *= high - low
        if not points:
            return super().likelihood(trial)
        with np.errstate(all="ignore"):  # a bin may reach beyond the possible responses
            return np.fmax(super().likelihood(trial, points), 0) * volume
