"""Takes a model through the real trials, and keeps samples of what it records and responds.

A filter's copies are a sample given the past. Their ancestors, traced back from the last trial, are
a sample given all the trials (Kitagawa 1996).
"""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from bayesweep.simulators.trialwise.columns import is_missing
from bayesweep.simulators.trialwise.filtering import Filter
from bayesweep.simulators.trialwise.likelihood_estimator import LikelihoodEstimator
from bayesweep.simulators.trialwise.particles import Particles, Varying, chosen
from bayesweep.simulators.trialwise.playing import Player
from bayesweep.simulators.trialwise.predicting import settings
from bayesweep.simulators.trialwise.task import Columns

Key = tuple[str, str]  # the method that gave a value, and its name
Recorded = dict[Key, np.ndarray]  # with a value for each copy


class Paths(NamedTuple):
    """Equally weighted values, shaped (trial, row, sample), with NaN where there is none."""

    past: dict[Key, np.ndarray]
    smoothed: dict[Key, np.ndarray]  # empty without a filter, as it is then the same
    lost: np.ndarray  # by trial, the rows whose filter has met a response that no copy could give


class Follower:
    """Follows one participant's trials at draws of a model's parameters."""

    def __init__(self, estimator: LikelihoodEstimator, rng: np.random.Generator) -> None:
        self._estimator, self._rng = estimator, rng
        self.model, self.sequence = model, sequence = estimator.model, estimator.sequence
        self.forecast_from = int(np.flatnonzero(sequence.answered).max(initial=-1)) + 1
        self.whole: set[Key] = set()  # what was recorded as integers, which may be codes
        self.misshapen: set[Key] = set()  # what was returned without a value for each copy
        self.is_unlearned = np.zeros(sequence.length, bool)  # forecasts that `learn` has left out
        self._named = {
            n: [c for c in own if c in sequence.cells] for n, own in model.methods.items()
        }

    def paths(
        self, varying: Varying, rows: int, copies: int, kept: int, end: int | None = None
    ) -> Paths:
        """Return `kept` paths for each row. With one copy of each, nothing is filtered."""
        length, parts = self.sequence.length, []
        most = max(settings.HISTORY // (length * copies), 1)
        for some in np.array_split(np.arange(rows), -(-rows // most)):
            self._estimator.show_life()
            own = Particles(self.model, self._rng, chosen(varying, some), len(some), copies)
            parts.append(self._part(own, chosen(varying, some), kept, min(end or length, length)))
        past, smoothed = (_joined([each[k] for each in parts]) for k in range(2))
        return Paths(past, smoothed, np.sum([each.lost for each in parts], axis=0))

    def _part(self, copies: Particles, varying: Varying, kept: int, end: int) -> Paths:
        estimator, running, player = self._estimator, None, None
        if copies.copies > 1:
            layout = estimator.layout(self.model.route, varying, copies.rows)
            running = Filter(copies, self.model.route, lambda: layout, estimator.measures)
        past, smoothed = _Table(end, copies.rows, kept), _Table(end, copies.rows, kept)
        history, sample = [], self._sample(running, copies, kept)
        for trial in range(end):
            if trial == self.forecast_from and self.model.can_respond:
                player = Player(copies, estimator.task, trial)
            own = player.shown(trial) if player else {}
            before = self._recorded("see", copies.see(trial, own), copies.size)
            responses, own = self._responses(copies, trial, player, own)
            before |= {("respond", name): each.copy() for name, each in responses.items()}
            past.add(trial, before, sample)
            moves = None
            if self.sequence.answered[trial] and running:
                running.weigh(trial, running.simulate(trial))
                moves = [each.copy() for each in running.resampler.planned()]
                sample = self._sample(running, copies, kept)
            elif self.sequence.answered[trial]:
                getattr(copies, self.model.route)(trial)  # it may leave a trace for `learn`
            after = self._recorded("learn", self._learn(copies, trial, own, player), copies.size)
            past.add(trial, after, sample)
            if running:
                history.append((before, moves, after))
        for trial in reversed(range(len(history))):
            before, moves, after = history.pop()
            smoothed.add(trial, after, sample)
            parents = np.arange(copies.size)
            if moves:
                parents[moves[0]] = moves[1]
            smoothed.add(trial, before, sample := parents[sample])
        shares = running.chances.shares[:end] if running else np.ones((end, 1))
        return Paths(past, smoothed, np.logical_or.accumulate(~(shares > 0)).sum(axis=1))

    def _responses(
        self, copies: Particles, trial: int, player: Player | None, shown: Columns
    ) -> tuple[Columns, Columns]:
        """Return the copies' own responses, and in a forecast all the columns that they play."""
        if not self.model.can_respond:
            return {}, shown
        if self.sequence.answered[trial]:
            return copies.twin().respond(trial), shown
        # The checks call `respond` on answered trials alone. Elsewhere its design may be empty.
        if not self._lacks("respond", trial, [*self.sequence.set_by_task] if player else []):
            if player:
                played = player.answered(trial, shown)
                return {name: played[name] for name in self.sequence.responses}, played
            with suppress(Exception):
                return copies.twin().respond(trial), shown
        return {}, shown

    def _learn(self, copies: Particles, trial: int, own: Columns, player: Player | None) -> Any:
        """Call `learn`, in a forecast with each copy's own response and all that followed it."""
        is_played = player is not None and not self._lacks("learn", trial, [*own])
        if trial >= self.forecast_from and not (is_played or self.model.learns[trial]):
            self.is_unlearned[trial + 1 :] = "learn" in self.model.methods
        return copies.learn(trial, {n: each.copy() for n, each in own.items()}, is_played)

    def _lacks(self, method: str, trial: int, supplied: list[str]) -> bool:
        """Return whether a method names a cell that is empty here, and is not on every answer."""
        sequence = self.sequence
        empty = (n for n in self._named.get(method, ()) if is_missing(sequence.cells[n][trial]))
        return any(n not in supplied and n not in sequence.may_be_empty for n in empty)

    def _recorded(self, method: str, returned: Any, size: int) -> Recorded:
        found = {}
        for name, value in returned.items() if isinstance(returned, Mapping) else ():
            values = np.array(value) if np.ndim(value) else np.full(size, value)
            if len(values) != size or values.dtype.kind not in "biufUO":
                self.misshapen.add((method, str(name)))
                continue
            for index in np.ndindex(values.shape[1:]):
                key = method, f"{name}[{','.join(map(str, index))}]" if index else str(name)
                found[key] = values[:, *index]
                if values.dtype.kind in "iu":
                    self.whole.add(key)
        return found

    def _sample(self, running: Filter | None, copies: Particles, kept: int) -> np.ndarray:
        """Return `kept` copies of each row, drawn systematically by their weights."""
        if not running:
            return np.arange(copies.size)
        starts = np.arange(copies.rows)[:, None] * copies.copies
        steps = (np.arange(kept) + self._rng.random((copies.rows, 1))) * (copies.copies / kept)
        found = np.searchsorted(np.cumsum(running.resampler.weights), starts + steps, "right")
        return np.clip(found, starts, starts + copies.copies - 1).ravel()


class _Table(dict[Key, np.ndarray]):
    """Values by key, shaped (trial, row, sample), and filled in trial by trial."""

    def __init__(self, *shape: int) -> None:
        self.shape = shape

    def add(self, trial: int, recorded: Recorded, sample: np.ndarray) -> None:
        for key, values in recorded.items():
            if key not in self:
                self[key] = np.full(self.shape, np.nan)
            if values.dtype.kind in "UO" and self[key].dtype != object:
                self[key] = self[key].astype(object)
            self[key][trial] = values[sample].reshape(self.shape[1:])


def _joined(tables: list[Any]) -> dict[Key, np.ndarray]:
    def parts(key: Key) -> Iterator[np.ndarray]:
        return (each[key] if key in each else np.full(each.shape, np.nan) for each in tables)

    keys = dict.fromkeys(key for each in tables for key in each)
    return {key: np.concatenate([*parts(key)], axis=1) for key in keys}
