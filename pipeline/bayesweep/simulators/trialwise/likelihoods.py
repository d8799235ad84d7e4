"""Each copy's chance of the real response, from a model that states its likelihood."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from bayesweep.simulators.trialwise.columns import is_missing
from bayesweep.simulators.trialwise.integration import Alternatives, Span
from bayesweep.simulators.trialwise.measure import Measures
from bayesweep.simulators.trialwise.particles import Particles, Varying

# Of a bin's chance, by an estimate of the error that is far too high where the curve is smooth.
_TOLERANCE = 1e-3
_HOPELESS = 100.0  # a row this far behind the best in log likelihood needs no exact integrals


class Stated(NamedTuple):
    """What a model states at one trial, scaled so that it does not underflow."""

    chances: np.ndarray  # by copy, in units of the exponential of its row's `log_scale`
    log_scale: np.ndarray | float = 0.0


class Likelihoods:
    """Each copy's chance of the real response or, with a `resolution`, of its bin."""

    def __init__(
        self, copies: Particles, measures: Measures | None, is_exact: bool = False
    ) -> None:
        """Remember the chances of bins only if the model `is_exact`. Bins need `measures`."""
        self.copies, self._sequence, self._measures = copies, copies.sequence, measures
        self._so_far = np.zeros(copies.rows)
        remembers = is_exact and not copies.model.has_memory
        self._known: dict[Any, Stated] | None = {} if remembers else None

    def at(self, trial: int, instead: Varying | None = None) -> Stated:
        """Call the model for a trial. Some responses may be given `instead` of the real ones."""
        if not self._measures or not self._binned(trial):
            stated = self.copies.likelihood(trial, instead)
            return self._by_row(stated) if self.copies.model.is_in_logs else Stated(stated)
        if self._known is None:
            found = self._of_bin(trial, instead or {})
        elif (found := self._known.get(key := self._key(trial))) is None:  # type: ignore[assignment]
            found = self._known[key] = self._of_bin(trial, {})
        with np.errstate(all="ignore"):
            means = found.chances.reshape(self.copies.rows, -1).mean(axis=1)
            self._so_far += (np.log(means) + found.log_scale) * self._sequence.scored[trial]
        return found

    def _binned(self, trial: int) -> list[str]:
        """Return the responses of a trial that are weighed in bins."""
        assert self._measures is not None
        known, fillers = self._measures.by_response, self._measures.fillers
        return [n for n in self._sequence.given[trial] if n in known and (trial, n) not in fillers]

    def _key(self, trial: int) -> tuple[Any, ...]:
        """Return what decides a trial's chance under a model without memory."""
        sequence, model = self._sequence, self.copies.model
        named = (name for name in model.methods[str(model.likelihood)] if name in sequence.cells)
        cells = ((name, sequence.cells[name][trial]) for name in named)
        return tuple(None if is_missing(c) else sequence.binned(name, c) for name, c in cells)

    def _of_bin(self, trial: int, instead: Varying) -> Stated:
        """Sum or integrate the likelihood over the real response's bin."""
        assert self._measures is not None
        copies, measures = self.copies, self._measures.by_response
        spans = [
            Span(name, measures[name], self._sequence.bin_ends(name, trial)[:, None])
            for name in self._binned(trial)
        ]
        asked = Alternatives(copies, trial, self._measures.calling)
        if copies.model.is_in_logs:
            asked.log_scale = _highest(asked.stated, instead, spans)
        matters = ~(self._so_far < np.fmax.reduce(self._so_far) - _HOPELESS)
        tolerance = np.where(matters, _TOLERANCE, 1e6).repeat(copies.copies)
        chances = asked.total(instead, spans, tolerance)[0]
        with np.errstate(invalid="ignore", divide="ignore"):
            stated = copies.likelihood(trial, instead)  # last, as it may leave a trace for `learn`
            if copies.model.is_in_logs:
                logs = np.log(chances) + asked.log_scale
                return self._by_row(np.where(np.isnan(stated) & (chances == 0), stated, logs))
        is_wrong = (stated < 0) | (np.isnan(stated) & (chances == 0))
        return Stated(np.where(is_wrong, stated, chances))

    def _by_row(self, logs: np.ndarray) -> Stated:
        """Turn logs into chances, relative to the highest in each row."""
        logs = logs.reshape(self.copies.rows, -1)
        highest = logs.max(axis=1)
        scale = np.where(np.isfinite(highest), highest, 0)
        return Stated(np.exp(logs - scale[:, None]).ravel(), scale)


def _highest(
    stated: Callable[[Varying], np.ndarray], given: Varying, spans: list[Span]
) -> np.ndarray:
    """Return about each copy's highest log likelihood within a bin."""
    points = [
        {span.name: span.edges[0] + share * np.diff(span.edges, axis=0)[0] for span in spans}
        for share in (0.0, 0.3, 0.7, 1.0)
    ]
    if any(span.measure.is_discrete for span in spans):
        points = []
    logs = np.array([stated({**given, **each}) for each in [{}, *points]])
    highest = np.where(logs < np.inf, logs, -np.inf).max(axis=0)
    return np.where(np.isfinite(highest), highest, 0)
