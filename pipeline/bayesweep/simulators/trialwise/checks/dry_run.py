"""Small runs of a model without resampling, in which each call's random numbers are fixed."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from bayesweep.simulators.trialwise.checks import settings
from bayesweep.simulators.trialwise.columns import are_missing
from bayesweep.simulators.trialwise.particles import ParticipantModel, Particles, Route, Varying

USE_RNG = "Draw every random number from the `rng` that the method is given"

Outputs = dict[int, dict[str, np.ndarray]]  # by trial, what `respond` or `likelihood` returned


class UnresampledRun:
    """A few copies of some rows, which can be run again with the same random numbers."""

    def __init__(
        self,
        model: ParticipantModel,
        route: Route,
        varying: Varying,
        rows: int,
        copies: int = settings.DRY_RUN_COPIES,
    ) -> None:
        self.model, self.route, self.end = model, route, model.sequence.length
        self.varying, self.rows, self.count = varying, rows, copies
        self.drew = False
        self.positions: dict[int, list[Any]] = {}  # by trial, the generator's after each call
        self.after_seeing: Callable[[Particles], None] | None = None
        # By trial, the values that `learn` gets in place of the table's.
        self.learned_instead: Mapping[int, Varying] = {}

    def steps(
        self, seeds: Sequence[int], varying: Varying | None = None, is_brief: bool = False
    ) -> Iterator[tuple[int, Particles, dict[str, np.ndarray]]]:
        """Yield each answered trial, the copies and their outputs, where a filter would resample.

        The seeds are used in turn, call by call.

        If it `is_brief` and the model is slow, this run and all later ones end early.
        """
        rng, model = np.random.default_rng(seeds[0]), self.model
        generator: Any = rng.bit_generator
        start = {seed: np.random.PCG64(seed).state for seed in seeds}
        deadline = model.user_seconds + settings.DRY_RUN_SECONDS
        self.copies = copies = Particles(model, rng, varying or self.varying, self.rows, self.count)
        self.drew, self.positions = generator.state != start[seeds[0]], {}
        positions = [generator.state]

        def reseed(call: int) -> Any:
            generator.state = start[seeds[call % len(seeds)]]
            generator.advance(call + 1 << 64)
            return generator.state

        def note(before: Any) -> None:
            positions.append(generator.state)
            self.drew |= positions[-1] != before

        for trial in range(self.end):
            before = reseed(2 * trial)
            copies.see(trial)
            if self.after_seeing:
                self.after_seeing(copies)
            if model.sequence.answered[trial]:
                returned = getattr(copies, self.route)(trial)
                outputs = returned if self.route == "respond" else {"likelihood": returned}
                note(before)
                self.positions[trial], positions = positions, []
                yield trial, copies, {name: each.copy() for name, each in outputs.items()}
            else:
                note(before)
            before = reseed(2 * trial + 1)
            copies.learn(trial, self.learned_instead.get(trial))
            note(before)
            if (
                is_brief
                and len(self.positions) >= settings.DRY_RUN_FEWEST_TRIALS
                and model.user_seconds > deadline
            ):
                self.end = trial + 1
                return

    def run(self, seed: int, varying: Varying | None = None, is_brief: bool = False) -> Outputs:
        """Return the outputs of all the trials."""
        return {trial: outputs for trial, _, outputs in self.steps([seed], varying, is_brief)}


def are_same(one: np.ndarray, other: np.ndarray) -> bool:
    """Return whether two arrays are equal, but for rounding. Missing values are equal."""
    if one.tobytes() == other.tobytes():
        return True
    if {one.dtype.kind, other.dtype.kind} in ({"f"}, {"f", "i"}, {"f", "b"}):
        # A matrix product's last bits vary with place.
        return np.allclose(one, other, rtol=1e-4, atol=1e-12, equal_nan=True)
    return bool(((one == other) | (are_missing(one) & are_missing(other))).all())


def first_difference(ones: Outputs, others: Outputs, copies: slice = slice(None)) -> int | None:
    """Return the first trial of both runs at which these copies' outputs differ."""
    for trial in (trial for trial in ones if trial in others):
        pairs = ((each[copies], others[trial][name][copies]) for name, each in ones[trial].items())
        if not all(are_same(*pair) for pair in pairs):
            return trial
    return None
