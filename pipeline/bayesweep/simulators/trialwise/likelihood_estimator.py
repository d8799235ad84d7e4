"""The likelihood of one participant's trials under one model, for many rows of parameters."""

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from bayesweep.data.trials import Trials
from bayesweep.simulators.stray_randomness import position_of
from bayesweep.simulators.trialwise.filtering import Chances, Filter, NotExact, exactly
from bayesweep.simulators.trialwise.interface import ModelMistake, Task, check_class
from bayesweep.simulators.trialwise.measure import Measures, find_measures
from bayesweep.simulators.trialwise.observed_values import ObservedValues
from bayesweep.simulators.trialwise.particles import (
    ParticipantModel,
    Particles,
    Route,
    Varying,
    chosen,
)
from bayesweep.simulators.trialwise.sharing import conditions_of, shared
from bayesweep.simulators.trialwise.state import StateLayout, probe
from bayesweep.simulators.trialwise.trial_sequence import TrialSequence
from bayesweep.study.rounds import FEWER_COPIES

# Copies in one object: enough to hide the cost of a call, and few enough to stay in the cache.
SIDE_BY_SIDE = 2**15
_EXACT_SIDE_BY_SIDE = 2**12  # the same for an exact likelihood, whose state's size is not probed
_STATE_BYTES = 2**25  # of one object, unless a single row needs more
_CHANCES = 2**20  # trials × rows that are held at once
_WIDEST_GAP = 10.0  # between two filters' log likelihoods that counts towards their noise
UNDERFLOW = 1e-290  # a chance this small has neighbours that a float cannot hold

# What stands for a zero while a posterior is explored. No match counts as half a match, and an
# estimated zero may only be bad luck. An exact zero, or one that underflowed, must stay below every
# other value: an exploration then first finds the parameters that can give every response.
_HALF_A_MATCH, _ESTIMATED_FLOOR, _LOG_EXACT_FLOOR = 0.5, 1e-6, -1e6


@dataclass(frozen=True)
class LikelihoodEstimates:
    """The likelihoods of some rows."""

    columns: dict[str, np.ndarray]  # by row, as `Rows` describes them, and `lost_at`
    user_seconds: float  # in the model's methods, for all rows together
    is_exact: bool

    @property
    def log_likelihood(self) -> np.ndarray:
        """Each row's estimate."""
        return self.columns["log_likelihood"]

    @property
    def noise(self) -> np.ndarray:
        """By row, the copies times the variance of that estimate."""
        return self.columns["noise"]

    @property
    def lost_at(self) -> np.ndarray:
        """By row, the first scored trial whose chance was zero, or -1."""
        return self.columns["lost_at"]


class LikelihoodEstimator:
    """Finds one participant's likelihood: exactly, by shared simulations, or by a filter."""

    def __init__(
        self,
        cls: type,
        trials: Trials,
        constants: Mapping[str, Any],
        resolutions: Mapping[str, float],
        task: Task = None,
    ) -> None:
        self.sequence = sequence = TrialSequence(trials, resolutions, task)
        self.model, self.trials, self.task = (
            ParticipantModel(cls, sequence, constants),
            trials,
            task,
        )
        if words := sorted(sequence.words & sequence.widths.keys()):
            raise ModelMistake(f"{words[0]!r} holds words, so it cannot have a `resolution`")
        is_shared = self.model.route == "respond" and not self.model.has_memory
        self._conditions = conditions_of(self.model, sequence.scored) if is_shared else []
        self.least_copies = max((len(each.trials) for each in self._conditions), default=1)
        self.measures: Measures | None = None  # of the responses in bins, after `prepare`
        self._end = int(np.flatnonzero(sequence.scored).max(initial=-1)) + 1
        self.volumes = np.array([sequence.volume(trial) for trial in range(sequence.length)])
        self._layouts: dict[Route, StateLayout] = {}
        self._is_prepared = False
        self.show_life: Callable[[], None] = lambda: None  # between parts, for a `timeout`
        # Whether some call of `weigh` had to estimate, and whether that estimate is a ratio.
        self.is_noisy = self.is_biased = False

    def check_signatures(self, varying: Varying) -> None:
        """Repeat the static checks, now that it is known what the task really sets."""
        sequence, parameters = self.sequence, [*self.model.constants, *varying]
        outcomes = [name for name in sequence.outcomes if name in sequence.cells]
        check_class(
            self.model.cls, parameters, sequence.design, sequence.responses, outcomes, self.task
        )

    def prepare(self, varying: Varying, rows: int) -> None:
        """Learn, once, how the model is to be weighed. The rows should be draws from the prior."""
        if self._is_prepared:
            return
        self.check_signatures(varying)
        if self.model.likelihood and (sequence := self.sequence).widths:
            # From this participant's values alone, so that their rows depend on no one else.
            observed = ObservedValues(self.model, self.trials)
            found = find_measures(self.model, observed, varying, rows)
            self.measures = replace(
                found, by_response={n: found.by_response[n] for n in sequence.widths}
            )
        self._is_prepared = True

    def weigh(
        self, rng: np.random.Generator, varying: Varying, rows: int, copies: int, floor: bool
    ) -> LikelihoodEstimates:
        """Return each row's likelihood. With `floor` a zero becomes a small chance, to explore."""
        self.prepare(varying, rows)
        before = self.model.user_seconds
        parts = self._exactly(rng, varying, rows, floor)
        is_exact = parts is not None
        if parts is None:
            self.is_noisy = True
            if copies < self.least_copies:
                raise ValueError(f"needs at least {self.least_copies} copies, not {copies}")
            by_matching = self.model.route == "respond"
            least = math.log(_HALF_A_MATCH / copies if by_matching else _ESTIMATED_FLOOR)
            log_floor = least if floor else -np.inf
            layout, parts = self.layout(self.model.route, varying, rows), []
            # Unscored trials that tell of a hidden state make the estimate a ratio.
            is_biased = (self.sequence.answered & ~self.sequence.scored)[: self._end].any()
            is_biased &= layout.is_hidden or not by_matching
            self.is_biased = bool(is_biased)
            for some, count in self.split(varying, rows, copies, layout.bytes_per_copy):
                estimate = partial(self._estimated, rng, some, count, layout)
                parts.append(self.summed(estimate(copies), log_floor))
                if is_biased:
                    fewer = self.summed(estimate(-(-copies // FEWER_COPIES), False), log_floor)
                    parts[-1] = _with_second_filter(parts[-1], fewer["log_likelihood"], copies)
        columns = {name: np.concatenate([each[name] for each in parts]) for name in parts[0]}
        return LikelihoodEstimates(columns, self.model.user_seconds - before, is_exact)

    def layout(self, route: Route, varying: Varying, rows: int) -> StateLayout:
        """Return where the model keeps each copy's state, which is probed once."""
        if route not in self._layouts:
            self._layouts[route] = probe(self.model, route, varying, rows)
        return self._layouts[route]

    def split(
        self, varying: Varying, rows: int, copies: int, bytes_per_copy: int
    ) -> Iterator[tuple[Varying, int]]:
        """Yield the rows in parts that one object can hold."""
        size = min(SIDE_BY_SIDE, _STATE_BYTES >> bytes_per_copy.bit_length())
        most = max(min(size // copies, _CHANCES // max(self.sequence.length, 1)), 1)
        for some in np.array_split(np.arange(rows), -(-rows // most)):
            yield chosen(varying, some), len(some)

    def summed(
        self,
        chances: Chances,
        log_floor: float,
        first: int = 0,
        before: dict[str, np.ndarray] | None = None,
    ) -> dict[str, np.ndarray]:
        """Return the rows' columns, or raise ModelMistake at a value that is no chance.

        The chances begin at the trial `first`, and `before` has the columns of the trials so far.
        """
        shares, trials = chances.shares, slice(first, first + len(chances.shares))
        scored, rows = self.sequence.scored[trials], shares.shape[1]
        before = before or {
            "log_likelihood": np.zeros(rows),
            "lost_at": np.full(rows, -1),
            "log_ceiling": np.full(rows, np.nan),
        }
        scale = chances.log_scale[scored].sum(axis=0) if self.model.is_in_logs else 0.0
        scale -= np.log(self.volumes[trials][scored]).sum()
        columns = before | {"noise": np.maximum(chances.noise.sum(axis=0), 0)}
        if not shares.size or (shares.min() >= UNDERFLOW and shares.max() < np.inf):  # as is usual
            logs = np.log(shares[scored]).sum(axis=0) + scale
            return columns | {n: before[n] + logs for n in ("log_likelihood", "log_ceiling")}
        # After an impossible response the state may be anything, so what follows is no mistake.
        is_wrong, was_lost = ~((shares >= 0) & (shares < np.inf)), before["lost_at"] >= 0
        if is_wrong.any():
            excused = np.logical_or.accumulate((shares == 0) & scored[:, None]) | was_lost
            for trial, row in np.argwhere(is_wrong & ~excused)[:1].tolist():
                message = self._not_a_chance(first + trial, shares[trial, row])
                raise ModelMistake(message, first + trial)
        is_zero = (shares == 0) | is_wrong
        is_tiny = (shares < UNDERFLOW) & (~is_zero | chances.underflows[:, None])
        is_tiny &= self.model.likelihood == "likelihood"
        lost = is_zero & scored[:, None]
        floors = np.where(chances.underflows, min(log_floor, _LOG_EXACT_FLOOR), log_floor)
        with np.errstate(divide="ignore"):
            logs = np.log(np.where(is_zero, 0, shares))
        most = np.where(is_tiny, math.log(UNDERFLOW), logs)[scored].sum(axis=0) + scale
        has_ceiling = ~np.isnan(before["log_ceiling"])
        most += np.where(has_ceiling, before["log_ceiling"], before["log_likelihood"])
        logs = np.where(is_zero, floors[:, None], logs)[scored].sum(axis=0) + scale
        is_newly_lost = lost.any(axis=0) & ~was_lost
        return columns | {
            "log_likelihood": before["log_likelihood"] + logs,
            "lost_at": np.where(is_newly_lost, first + lost.argmax(axis=0), before["lost_at"]),
            "log_ceiling": np.where(has_ceiling | is_tiny[scored].any(axis=0), most, np.nan),
        }

    def _exactly(
        self, rng: np.random.Generator, varying: Varying, rows: int, floor: bool
    ) -> list[dict[str, np.ndarray]] | None:
        """Return the columns of an exact likelihood in parts, or None if it is not exact.

        This is tried at every call, since whether a model draws may depend on its parameters.
        """
        if self.model.route != "likelihood":
            return None
        parts, log_floor = [], _LOG_EXACT_FLOOR if floor else -np.inf
        for some in np.array_split(np.arange(rows), -(-rows // _EXACT_SIDE_BY_SIDE)):
            own, columns = chosen(varying, some), dict[str, np.ndarray]()
            try:
                for first, chances in exactly(
                    self.model, self.measures, rng, own, len(some), self._end
                ):
                    columns = self.summed(chances, log_floor, first, columns)
            except NotExact:
                return None
            parts.append(columns)
        return parts

    def _estimated(
        self,
        rng: np.random.Generator,
        varying: Varying,
        rows: int,
        layout: StateLayout,
        count: int,
        may_share: bool = True,
    ) -> Chances:
        start = position_of(rng)
        copies = Particles(self.model, rng, varying, rows, count)
        # What the constructor draws lasts through all the trials, and ties them together.
        if self._conditions and may_share and position_of(rng) == start:
            return shared(copies, self._conditions)
        return Filter(copies, self.model.route, lambda: layout, self.measures).run(self._end)

    def _not_a_chance(self, trial: int, value: float) -> str:
        sequence, method = self.sequence, str(self.model.likelihood)
        missing = [name for name in sequence.responses if name not in sequence.given[trial]]
        if value < 0:
            cure = "Return the probability itself, or name the method `log_likelihood`"
        elif not sequence.given[trial]:
            cure = "Under `no_response: weigh`, return the chance of no response for NaN"
        elif missing:
            cure = "Return the chance of the rest of the response"
        else:
            cure = (
                "If that is the table's code for no response, list it under `missing`. If not, "
                "look for an overflow or a division by zero"
            )
        named = sequence.described(
            (n for n in self.model.methods[method] if n in sequence.cells), trial
        )
        return f"`{method}` gives {value:.3g} at trial {trial + 1}, where {named}. {cure}"


def _with_second_filter(
    columns: dict[str, np.ndarray], log_with_fewer: np.ndarray, copies: int
) -> dict[str, np.ndarray]:
    """Return the columns with a second estimate, and the noise that the gap between them shows.

    A filter reckons its noise trial by trial, and so misses that a lasting state dies out.
    """
    with np.errstate(invalid="ignore"):  # both may be zero
        gap = np.abs(np.nan_to_num(log_with_fewer - columns["log_likelihood"], nan=0.0))
    noise = copies * np.minimum(gap, _WIDEST_GAP) ** 2 / (1 + FEWER_COPIES)
    return columns | {
        "log_with_fewer": log_with_fewer,
        "noise": np.maximum(columns["noise"], noise),
    }
