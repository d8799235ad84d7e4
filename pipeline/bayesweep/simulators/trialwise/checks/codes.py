"""Checks the values that `respond` and the task give against the table's codes and units."""

from collections import Counter
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from bayesweep.data.options import MOST_CODES
from bayesweep.simulators.trialwise.checks import settings
from bayesweep.simulators.trialwise.checks.nearness import FAR, IMPOSSIBLE, is_usual_code
from bayesweep.simulators.trialwise.columns import are_missing, shown
from bayesweep.simulators.trialwise.interface import ModelMistake, code_of
from bayesweep.simulators.trialwise.observed_values import ObservedValues, as_code
from bayesweep.simulators.trialwise.particles import ParticipantModel, Particles, Varying
from bayesweep.simulators.trialwise.task import RunningTask
from bayesweep.simulators.trialwise.trial_sequence import TrialSequence


class SimulatedResponses:
    """What `respond` gives on each answered trial, with parameters from the prior."""

    def __init__(
        self, model: ParticipantModel, rng: np.random.Generator, varying: Varying, rows: int
    ) -> None:
        self.sequence = sequence = model.sequence
        named = [sequence.cells[n] for n in model.methods["respond"] if n in sequence.cells]
        # Independent trials with the same design are one call, since each may be slow.
        calls = {
            trial: trial if model.has_memory else repr([cells[trial] for cells in named])
            for trial in np.flatnonzero(sequence.answered).tolist()
        }
        count = settings.SIMULATED_RESPONSES // (rows * len({*calls.values()}))
        count = min(max(count, 1), settings.MOST_RESPONSES_PER_ROW)
        copies, made = Particles(model, rng, varying, rows, count), {}
        for trial in range(sequence.length):
            copies.see(trial)
            if trial in calls and calls[trial] not in made:
                made[calls[trial]] = {n: each.copy() for n, each in copies.respond(trial).items()}
            copies.learn(trial)
        self.by_trial = {trial: made[call] for trial, call in calls.items()}
        self.pooled = {n: np.concatenate([m[n] for m in made.values()]) for n in sequence.responses}
        self.can_be_absent = bool(sequence.are_silent(self.pooled).any())

    def check_codes(self, observed: ObservedValues) -> None:
        """Raise ModelMistake if the model and the whole table differ in their codes or units."""
        for name, values in self.pooled.items():
            simulated, real = values[~are_missing(values)], observed.seen(name)
            if len(simulated) and len(real):
                has_bins = name in self.sequence.widths  # in which different values are the same
                if found := _disagreement(simulated, real, has_bins):
                    raise ModelMistake(
                        f"`respond` gives {name!r} as {found[0]}, but the table has {found[1]}. "
                        "Use the table's codes and units",
                        cells={name: found[2]},
                    )

    def unmatched(self) -> list[int]:
        """Return the trials whose real codes no copy gave."""
        if self.sequence.fractional - self.sequence.widths.keys():
            return []
        return [t for t, each in self.by_trial.items() if not self.sequence.matches(each, t).any()]

    def point_masses(self) -> frozenset[tuple[str, float]]:
        """Return the real amounts that the model gave exactly."""
        names = self.pooled.keys() - self.sequence.words
        found = {
            name: np.intersect1d(self.pooled[name], self.sequence.real(name)) for name in names
        }
        return frozenset((name, each) for name in found for each in found[name].tolist())

    def distances(self) -> np.ndarray:
        """Return how far each real response is from all that the model gave on any trial."""
        sequence = self.sequence
        found = np.zeros(sequence.length, np.int8)
        for name, values in self.pooled.items():
            trials = [t for t, given in enumerate(sequence.given) if name in given]
            real = np.array(sequence.real(name), object if name in sequence.words else float)
            if len(simulated := values[~are_missing(values)]) and trials:
                simulated = simulated.astype(real.dtype)
                own = _distances(sequence.binned(name, simulated), sequence.binned(name, real))
                found[trials] = np.maximum(found[trials], own)
        if sequence.weighs_absence and not self.can_be_absent:
            found[[not given for given in sequence.given]] = IMPOSSIBLE
        return found


def is_apart(value: float, values: list[Any]) -> bool:
    """Return whether a value lies far beyond all the other distinct `values`, in their order."""
    others = [each for each in values if each != value and not is_usual_code(shown(each))]
    if len(others) < 2 or isinstance(others[-1], str):
        return False
    distance = max(others[0] - value, value - others[-1])
    return distance > settings.MISSING_CODE_DISTANCE * (others[-1] - others[0])


def check_inputs(model: ParticipantModel, observed: ObservedValues) -> None:
    """Raise ModelMistake at a code such as -999 in the design or an outcome, unless it is known."""
    sequence = model.sequence
    known = {each for code in code_of(model.cls) for each in code.co_consts}
    for name in sorted(model.named & sequence.cells.keys() - {*sequence.responses}):
        ends = [each for each in sequence.real(name) if not isinstance(each, str)]
        for value in {min(ends), max(ends)} - known if ends else ():
            # A payoff of 99 may be just that.
            is_code = is_usual_code(shown(value)) and (value < 0 or value >= 999)
            if is_code and is_apart(value, observed.distinct(name)):
                raise ModelMistake(
                    f"{name!r} is {value}, far from all its other values, and the model takes that "
                    f"for a number. If it stands for an empty cell, say so with missing: "
                    f"{{{name}: [{value}]}}",
                    sequence.cells[name].index(value),
                )


def check_outcomes(
    sequence: TrialSequence, task: Callable[..., Any], rng: np.random.Generator
) -> None:
    """Raise ModelMistake if a task answers the real responses in other codes than the table's."""
    trials = [trial for trial, given in enumerate(sequence.given) if given == sequence.responses]
    if not trials or not any(name in sequence.cells for name in sequence.set_by_task):
        return
    size = max(settings.SIMULATED_RESPONSES // len(trials), settings.MOST_RESPONSES_PER_ROW)
    made: dict[int, dict[str, np.ndarray]] = {}
    for trial, _, columns in RunningTask(task, sequence, rng, size).replay(sequence.length):
        made.setdefault(trial, {}).update(columns)
    for name in (name for name in sequence.set_by_task if name in sequence.cells):
        cells = sequence.cells[name]
        own = [trial for trial in trials if name in made[trial] and cells[trial] == cells[trial]]
        values = np.concatenate([made[trial][name] for trial in own] or [np.empty(0)])
        if not len(simulated := values[~are_missing(values)]):
            continue
        are_words = simulated.dtype.kind in "OUT" or isinstance(cells[own[0]], str)
        kind = object if are_words else float
        simulated, real_values = simulated.astype(kind), np.array([cells[t] for t in own], kind)
        distances = _distances(simulated, real_values)
        if distances.max() == IMPOSSIBLE or distances.min() == FAR:
            trial = own[int(distances.argmax())]
            raise ModelMistake(
                f"{sequence.described([name], trial)} at trial {trial + 1}, but the task gives "
                "it as "
                f"{_listed(simulated)}. Use the same codes and units in the table and the task, "
                "or list a code for an empty cell under `missing`",
                trial,
            )


def _distances(simulated: np.ndarray, real: np.ndarray) -> np.ndarray:
    """Return how far each real value is from the simulated ones, as in nearness.py."""
    counts = _counts(simulated)
    is_complete = min(counts.values()) >= settings.COMPLETE_CODE_COUNT
    if is_complete and (len(counts) <= MOST_CODES or real.dtype == object):
        if real.dtype == object:
            return np.array([each not in counts for each in real.tolist()]) * IMPOSSIBLE
        return np.where(np.isclose(real[:, None], [*counts], 1e-6).any(axis=1), 0, IMPOSSIBLE)
    if real.dtype == object:
        return np.zeros(len(real), int)
    low, high, size = simulated.min(), simulated.max(), np.median(np.abs(simulated))
    is_far = (real < 2 * low - high) | (real > 2 * high - low) | ((real < 0) & (low >= 0))
    ratio = settings.OTHER_UNITS_RATIO
    is_other_size = (np.abs(real) > ratio * size) | (ratio * np.abs(real) < size)
    return (is_far | (is_other_size & ((real < low) | (real > high)))) * FAR


def _disagreement(
    simulated: np.ndarray, real: np.ndarray, has_bins: bool
) -> tuple[str, str, Any] | None:
    """Return both sets of values in words, and a real value that the model does not give."""
    said, seen, share = _counts(simulated), _counts(real), settings.FOREIGN_CODE_SHARE
    never = {code: count for code, count in seen.items() if code not in said}
    if max(len(said), len(seen)) <= MOST_CODES:
        foreign = sum(count for code, count in said.items() if code not in seen) / len(simulated)
        # A model with one response may be just bad.
        is_wrong = min(sum(never.values()) / len(real), foreign) > share and len(said) > 1
        is_wrong &= not has_bins
    elif isinstance(next(iter(seen)), str):
        is_wrong = len(never) == len(seen)
    else:
        low, high = np.quantile(real.astype(float), [share, 1 - share])
        ratio = np.median(np.abs(simulated)) / max(abs(low), abs(high), 1e-300)
        is_apart = simulated.min() > high or simulated.max() < low
        is_same_size = 1 / settings.OTHER_UNITS_RATIO < ratio < settings.OTHER_UNITS_RATIO
        is_wrong = is_apart and not is_same_size and high != 0
    if not is_wrong:
        return None
    return _listed(simulated), _listed(real), max(never, key=never.__getitem__)


def _counts(values: np.ndarray) -> Mapping[Any, int]:
    if values.dtype == object:
        return Counter(map(as_code, values.tolist()))
    distinct, counts = np.unique(values, return_counts=True)
    return dict(zip(map(as_code, distinct.tolist()), counts.tolist(), strict=True))


def _listed(values: np.ndarray) -> str:
    codes = sorted(_counts(values), key=lambda each: (isinstance(each, str), each))
    if len(codes) > MOST_CODES and not isinstance(codes[-1], str):
        return f"{codes[0]:.3g} to {codes[-1]:.3g}"
    return ", ".join(map(shown, codes[:MOST_CODES])) + (", ..." if codes[MOST_CODES:] else "")
