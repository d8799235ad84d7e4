"""The likelihood of one participant's trials under one model, for many rows of parameters."""

from collections import Counter
from collections.abc import Iterator, Mapping
from copy import copy
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from bayesweep.data.trials import Trials
from bayesweep.simulators.stray_randomness import position_of
from bayesweep.simulators.trialwise.copies import Copies, Model, Route, Varying, chosen
from bayesweep.simulators.trialwise.filtering import Chances, Filter, exactly
from bayesweep.simulators.trialwise.interface import ModelMistake, Task, check_class
from bayesweep.simulators.trialwise.script import Script
from bayesweep.simulators.trialwise.sharing import conditions_of, shared
from bayesweep.simulators.trialwise.state import Layout, probe

# Copies in one object: enough to hide the cost of a call, and few enough to stay in the cache.
SIDE_BY_SIDE = 2**15
_STATE_BYTES = 2**25  # of one object, unless a single row needs more
_CHANCES = 2**20  # trials × rows that are held at once
_PREDICTING_COPIES = 200  # puts a share within 0.04 even from one row
_BINS_PER_SD = 4  # where the copies must be matched and the study gives no resolution

# What stands for a zero in a pilot round. No match counts as half a match. An exact zero must stay
# below every other value, while an estimated one may only be bad luck.
_HALF_A_MATCH, _EXACT_FLOOR, _ESTIMATED_FLOOR = 0.5, 1e-300, 1e-6


@dataclass(frozen=True)
class Weighed:
    log_likelihood: np.ndarray  # by row, the log of an unbiased estimate
    noise: np.ndarray  # by row, about copies × the variance of that log
    lost_at: np.ndarray  # by row, the first scored trial whose chance was zero, or -1
    user_seconds: float  # in the model's methods, for all rows together
    is_exact: bool


class Weigher:
    def __init__(
        self,
        cls: type,
        trials: Trials,
        constants: Mapping[str, Any],
        resolutions: Mapping[str, float],
        task: Task = None,
    ) -> None:
        self.script = script = Script(trials, resolutions, task)
        self.model, self.task = Model(cls, script, constants), task
        if words := sorted(script.words & script.widths.keys()):
            raise ModelMistake(f"{words[0]!r} holds words, so it cannot have a `resolution`")
        is_shared = self.model.route == "respond" and not self.model.has_memory
        self._conditions = conditions_of(self.model) if is_shared else []
        self.least_copies = max((len(each.trials) for each in self._conditions), default=1)
        # Only running the model can show it, so this is false until `weigh` has been called.
        self.is_exact = False
        self._end = int(np.flatnonzero(script.scored).max(initial=-1)) + 1
        self._volumes = np.array([script.volume(trial) for trial in range(script.length)])
        self._layouts: dict[Route, Layout] = {}
        self._is_checked = False

    def weigh(
        self, rng: np.random.Generator, varying: Varying, rows: int, copies: int, floor: bool
    ) -> Weighed:
        """With `floor`, a zero becomes a small chance. That is biased, and serves only pilots."""
        self.check(varying)
        before = self.model.user_seconds
        parts = self._exactly(rng, varying, rows, floor)
        self.is_exact = parts is not None
        if parts is None:
            if copies < self.least_copies:
                raise ValueError(f"needs at least {self.least_copies} copies, not {copies}")
            by_matching = self.model.route == "respond"
            least = _HALF_A_MATCH / copies if by_matching else _ESTIMATED_FLOOR
            layout = self.layout(self.model.route, varying, rows)
            parts = [
                self._summed(self._estimated(rng, some, count, copies, layout), least * floor)
                for some, count in self._split(varying, rows, copies, layout.bytes_per_copy)
            ]
        log_likelihood, noise, lost_at = (np.concatenate(each) for each in zip(*parts, strict=True))
        spent = self.model.user_seconds - before
        return Weighed(log_likelihood, noise, lost_at, spent, self.is_exact)

    def predictions(self, rng: np.random.Generator, varying: Varying, rows: int) -> dict[str, Any]:
        """What the model expects at each trial, given the real ones before it, over these rows.

        Each response has an array of means, or for words a dict with an array of shares for each.
        A model without `respond` gives only "likelihood": the chance, or density, of the real
        response. A trial without a response has NaN.
        """
        self.check(varying)
        route: Route = "respond" if "respond" in self.model.methods else "likelihood"
        layout, length = self.layout(route, varying, rows), self.script.length
        sums: dict[tuple[str, Any], np.ndarray] = {}
        counts: dict[str, np.ndarray] = {}

        def add(name: str, trial: int, values: np.ndarray) -> None:
            totals: dict[Any, Any]
            if name in self.script.words:
                said = [each for each in values.tolist() if isinstance(each, str)]
                totals, count = dict(Counter(said)), len(said)
            else:
                totals, count = {None: np.nansum(values)}, int((values == values).sum())
            counts.setdefault(name, np.zeros(length))[trial] += count
            for word, total in totals.items():
                sums.setdefault((name, word), np.zeros(length))[trial] += total

        for some, count in self._split(varying, rows, _PREDICTING_COPIES, layout.bytes_per_copy):
            copies = Copies(self.matchable, rng, some, count, _PREDICTING_COPIES)
            running = Filter(copies, route, layout, strict=False)
            for trial, simulated in running.steps(length):
                for name, values in simulated.items():
                    add(name, trial, values)
                if not simulated:
                    add("likelihood", trial, running.chances.shares[trial])
        found: dict[str, Any] = {}
        for (name, word), total in sums.items():
            mean = total / np.where(counts[name], counts[name], np.nan)
            found[name] = mean if word is None else found.get(name, {}) | {word: mean}
        return found

    def check(self, varying: Varying) -> None:
        """The static checks again, now that it is known what the task really sets."""
        if not self._is_checked:
            script, parameters = self.script, [*self.model.constants, *varying]
            outcomes = [name for name in script.outcomes if name in script.cells]
            check_class(
                self.model.cls, parameters, script.design, script.responses, outcomes, self.task
            )
            self._is_checked = True

    def layout(self, route: Route, varying: Varying, rows: int) -> Layout:
        if route not in self._layouts:
            self._layouts[route] = probe(self.model, route, varying, rows)
        return self._layouts[route]

    @cached_property
    def matchable(self) -> Model:
        """The model, with bins for any continuous response that `likelihood` spared them."""
        script = copy(self.script)
        script.widths = {
            name: float(np.std(script.real(name)) or 1.0) / _BINS_PER_SD
            for name in script.fractional
        } | script.widths
        return Model(self.model.cls, script, self.model.constants)

    def _split(
        self, varying: Varying, rows: int, copies: int, bytes_per_copy: int
    ) -> Iterator[tuple[Varying, int]]:
        size = min(SIDE_BY_SIDE, _STATE_BYTES >> bytes_per_copy.bit_length())
        most = max(min(size // copies, _CHANCES // max(self.script.length, 1)), 1)
        for some in np.array_split(np.arange(rows), -(-rows // most)):
            yield chosen(varying, some), len(some)

    def _exactly(
        self, rng: np.random.Generator, varying: Varying, rows: int, floor: bool
    ) -> list[tuple[np.ndarray, ...]] | None:
        """Tried at every call, since whether a model draws may depend on its parameters."""
        if self.model.route != "likelihood":
            return None
        parts = []
        for some, count in self._split(varying, rows, 1, 0):
            if (chances := exactly(self.model, rng, some, count, self._end)) is None:
                return None
            parts.append(self._summed(chances, _EXACT_FLOOR * floor))
        return parts

    def _estimated(
        self, rng: np.random.Generator, varying: Varying, rows: int, count: int, layout: Layout
    ) -> Chances:
        start = position_of(rng)
        copies = Copies(self.model, rng, varying, rows, count)
        # What the constructor draws lasts through all the trials, and ties them together.
        if self._conditions and position_of(rng) == start:
            return shared(copies, self._conditions)
        return Filter(copies, self.model.route, layout).run(self._end)

    def _summed(self, chances: Chances, floor: float) -> tuple[np.ndarray, ...]:
        shares, scored = chances.shares, self.script.scored
        is_zero = shares == 0
        # After an impossible response the state may be anything, so what follows is no mistake.
        is_wrong = ~((shares >= 0) & (shares < np.inf))
        if is_wrong.any():
            excused = np.logical_or.accumulate(is_zero & scored[:, None])
            for trial, row in np.argwhere(is_wrong & ~excused)[:1]:
                raise ModelMistake(self._not_a_chance(trial, shares[trial, row]))
            is_zero |= is_wrong
        lost = is_zero & scored[:, None]
        with np.errstate(divide="ignore"):
            logs = np.log(np.where(is_zero, floor, shares)[scored]).sum(axis=0)
        if self.model.route == "respond":
            logs -= np.log(self._volumes[scored]).sum()
        noise = np.maximum(chances.noise.sum(axis=0), 0)
        return logs, noise, np.where(lost.any(axis=0), lost.argmax(axis=0), -1)

    def _not_a_chance(self, trial: int, value: float) -> str:
        missing = [name for name in self.script.responses if name not in self.script.given[trial]]
        if value < 0:
            cure = "Return the probability itself, not its log"
        elif missing:
            cure = f"There {missing[0]!r} is missing, and NaN: return the chance of the rest"
        else:
            cure = "Look for an overflow, a division by zero, or an empty cell in the table"
        return f"`likelihood` gives {value:.3g} at the participant's trial {trial + 1}. {cure}"
