"""Finds out what a model's `likelihood` means: a probability, a density, or some of each.

Nothing in a class says so, but only one reading makes the likelihood total 1.
"""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import reduce
from typing import Any

import numpy as np

from bayesweep.simulators.trialwise.columns import are_whole
from bayesweep.simulators.trialwise.contents import contents, fingerprint, spelled
from bayesweep.simulators.trialwise.integration import MOST_POINTS, Alternatives, Calling, Measure
from bayesweep.simulators.trialwise.interface import ModelMistake
from bayesweep.simulators.trialwise.observed_values import ObservedValues
from bayesweep.simulators.trialwise.particles import ParticipantModel, Particles, Varying
from bayesweep.simulators.trialwise.support import CLOSE_MISFIT, EXACT_MISFIT, find_support

_FEWEST_AMOUNTS = 5  # fewer whole numbers are codes, unless the model plainly has a density
_MOST_STEPS = 10**4  # of a lattice of fractions within the table's range
_CALLS_TESTED = 16  # trials at which to see how `likelihood` may be called


@dataclass(frozen=True)
class Measures:
    """What a model's `likelihood` means for each response, and how it may be called."""

    by_response: Mapping[str, Measure]
    calling: Calling
    # Trials and responses whose value only fills the cell, as a time of 0 does without a response.
    fillers: frozenset[tuple[int, str]] = frozenset()


def find_measures(
    model: ParticipantModel, observed: ObservedValues, varying: Varying, rows: int
) -> Measures:
    """Return the measure of each response. The rows should be many draws from the prior."""
    return _MeasureSearch(model, observed, varying, rows).measures()


class _MeasureSearch:
    """A search for the reading of each response under which the likelihood totals 1."""

    def __init__(
        self, model: ParticipantModel, observed: ObservedValues, varying: Varying, rows: int
    ) -> None:
        self.model, self.sequence, self.observed = model, model.sequence, observed
        self.varying, self.rows, self.calling = varying, rows, Calling()
        self.is_curved = dict.fromkeys(self.sequence.responses, False)  # between whole numbers
        self.fillers: set[tuple[int, str]] = set()
        self.found = {name: self._guess(name) for name in self.sequence.responses}

    def measures(self) -> Measures:
        """Run the search."""
        sequence = self.sequence
        names = [n for n in sequence.responses if sequence.real(n) and n not in sequence.words]
        if self._sums_to_one():
            names = [name for name in names if name in sequence.widths]
        if names:
            ends = self._survey(names)
            amounts = sum(not self.observed.are_codes(name) for name in self.found)
            for name in names if amounts <= 2 else ():
                self.found[name] = self._best_measure(name, *ends[name])
        return Measures(self.found, self.calling, frozenset(self.fillers))

    def _guess(self, name: str) -> Measure:
        """Return the measure that the table's values alone suggest."""
        values = tuple(self.observed.distinct(name))
        if not values or isinstance(values[0], str):
            return Measure(True, values=values)
        scale = (
            max(values[-1] - values[0], self.sequence.widths.get(name, 0)) or abs(values[0]) or 1
        )
        return Measure(self.observed.are_codes(name), values=values, scale=scale)

    def _walk(self) -> Iterator[tuple[int, Particles]]:
        """Yield each answered trial before its response, with one copy of each row."""
        copies = Particles(self.model, np.random.default_rng(0), self.varying, self.rows, 1)
        for trial in range(self.sequence.length):
            copies.see(trial)
            if self.sequence.answered[trial]:
                yield trial, copies
                with np.errstate(all="ignore"):
                    copies.likelihood(trial)
            copies.learn(trial)

    def _sums_to_one(self) -> bool:
        """Return whether a few codes total 1 at the first trial, as is the usual case."""
        if not all(each.is_discrete for each in self.found.values()):
            return False
        trial, copies = next(self._walk())
        asked, names = Alternatives(copies, trial, self.calling), self.sequence.responses
        total = sum(asked.chance(codes) for codes, _ in self.observed.options(trial, names))
        return bool(np.median(np.abs(total - 1)) < 1e-9)

    def _survey(self, names: list[str]) -> dict[str, list[Alternatives]]:
        """Find the point masses, and return the trials of each response's least and greatest."""
        sequence = self.sequence
        extremes = {
            n: [sequence.cells[n].index(f(sequence.real(n))) for f in (min, max)] for n in names
        }
        kept = dict.fromkeys(trial for each in extremes.values() for trial in each)
        atoms: dict[str, dict[float, int]] = {name: {} for name in names}
        self.calling = Calling(True, True)
        for count, (trial, copies) in enumerate(self._walk()):
            is_tested = count % -(-sequence.length // _CALLS_TESTED) == 0 or trial in kept
            if is_tested:
                self._test_calls(copies, trial, names)
            asked = Alternatives(copies.twin(), trial, self.calling)
            for name in (name for name in names if name in sequence.given[trial]):
                if self._is_filler(asked, name):
                    self.fillers.add((trial, name))
                    continue
                if not self.is_curved[name]:
                    value = sequence.cells[name][trial]
                    near, far = (asked.chance({name: value + by}) for by in (0.1, 0.2))
                    self.is_curved[name] = bool((near != far).any())
                for place in self._places(asked, name, is_tested):
                    side = asked.censored_side({name: place}, name, self.found[name])
                    if side is not None:
                        atoms[name][place] = side
                if is_tested and name in sequence.widths and self.calling.is_elementwise:
                    self._check_own_atoms(asked, name)
            if trial in kept:
                kept[trial] = Alternatives(copies.twin(), trial, self.calling)
        for name in names:
            self.found[name] = replace(self.found[name], atoms=atoms[name])
        for each in kept.values():
            each.calling = self.calling  # type: ignore[union-attr]
        return {name: [kept[trial] for trial in extremes[name]] for name in names}  # type: ignore[misc]

    def _places(self, asked: Alternatives, name: str, is_thorough: bool) -> set[float]:
        """Return where a point mass would matter at a trial: at its response, or in its bin."""
        sequence, value = self.sequence, self.sequence.cells[name][asked.trial]
        places, values = {value}, self.found[name].values
        if width := sequence.widths.get(name, 0):
            places.add(round(sequence.binned(name, value) * width, 10))
        low, high = (values[0], values[-1]) if is_thorough else (value, value)
        held = asked.held if width or is_thorough else ()
        return places | {each for each in held if low - width <= each <= high + width}

    def _check_own_atoms(self, asked: Alternatives, name: str) -> None:
        """Raise ModelMistake at a point mass whose place differs between copies."""
        for path, each in contents(asked.copies.object):
            is_own = isinstance(each, np.ndarray) and each.shape == (self.rows,)
            is_own = is_own and each.dtype.kind == "f" and len(np.unique(each)) > MOST_POINTS
            if is_own and asked.censored_side({name: each}, name, self.found[name]) == 0:
                raise ModelMistake(
                    f"`{self.model.likelihood}` has a point mass at {spelled(path)}, which differs "
                    "between copies, so that it cannot be added to a bin. Weigh this model by "
                    "`respond`, with `likelihood = None`",
                    asked.trial,
                )

    def _is_filler(self, asked: Alternatives, name: str) -> bool:
        """Return whether the model ignores a value that always comes with the trial's codes."""
        sequence, columns, trial = self.sequence, self.observed.columns, asked.trial
        codes = [n for n in sequence.given[trial] if n != name and self.observed.are_codes(n)]
        if not codes:
            return False
        is_alike = np.all([columns[each] == sequence.cells[each][trial] for each in codes], axis=0)
        values, value = columns[name][is_alike], sequence.cells[name][trial]
        if (values != value).any() or (len(values) < 2 and value > 0):
            return False
        moved = (asked.chance({name: value + by * self.found[name].scale}) for by in (0.37, 1e4))
        return all((each == asked.chance({})).all() for each in moved)

    def _test_calls(self, copies: Particles, trial: int, names: list[str]) -> None:
        """Find whether `likelihood` may be called twice, and with a response for each copy."""
        names = [name for name in names if name in self.sequence.given[trial]]
        least, most = ({name: self.found[name].values[end] for name in names} for end in (0, -1))
        once, twice = (Alternatives(copies.twin(), trial, Calling(True)) for _ in range(2))
        first, second = twice.chance(least), once.chance(most)
        twice.chance(most)
        is_repeatable = fingerprint(once.copies.object) == fingerprint(twice.copies.object)
        odd = np.arange(copies.size) % 2 == 1
        mixed = {name: np.where(odd, most[name], least[name]) for name in names}
        found = Alternatives(copies, trial, Calling()).chance(mixed)
        is_elementwise = np.allclose(found, np.where(odd, second, first), rtol=1e-6, atol=0)
        self.calling = Calling(
            self.calling.is_repeatable and is_repeatable,
            self.calling.is_elementwise and is_elementwise,
        )

    def _best_measure(self, name: str, least: Alternatives, greatest: Alternatives) -> Measure:
        """Return the density or lattice that totals nearest to 1 at the extreme trials."""
        guess, simulated = self.found[name], self._simulated(name, least)
        filling = {(n, self.sequence.cells[n][trial]) for trial, n in self.fillers}

        def read_as(measure: Measure) -> tuple[float, Measure]:
            measures = self.found | {name: measure}
            one, low, _ = find_support(name, measures, least, self.observed, filling)
            other, _, high = find_support(name, measures, greatest, self.observed, filling)
            has_bins = name in self.sequence.widths
            return max(one, other), replace(measure, low=low, high=high) if has_bins else measure

        is_whole = isinstance(guess.values[0], int)
        is_code = is_whole and len(guess.values) < _FEWEST_AMOUNTS
        misfit, best = math.inf, replace(guess, is_discrete=False)
        # A level density gives whole numbers the same chances, so only a curve need be one.
        if not is_whole or self.is_curved[name]:
            misfit, best = read_as(best)
            misfit = math.inf if is_code and misfit > CLOSE_MISFIT else misfit
        # Whole numbers under a wide curve total 1 either way, and only `respond` can tell.
        is_rounded = simulated is not None and _step_of(simulated.tolist(), guess.scale) > 0
        loses_ties = is_code or is_rounded or (is_whole and misfit == math.inf)
        is_spread = simulated is not None and not is_rounded and len(simulated) > MOST_POINTS
        for reading in [] if is_spread else self._lattices(name, simulated):
            if misfit <= EXACT_MISFIT and not loses_ties:
                break
            own, measure = read_as(reading)
            if own < misfit - 1e-9 or (loses_ties and own <= max(misfit, EXACT_MISFIT)):
                misfit, best, loses_ties = own, measure, False
        return best

    def _simulated(self, name: str, asked: Alternatives) -> np.ndarray | None:
        """Return the distinct values that `respond` gives at a trial, if there is one."""
        if not self.model.can_respond:
            return None
        values = asked.copies.twin().respond(asked.trial)[name].astype(float)
        return np.unique(values[np.isfinite(values)])

    def _lattices(self, name: str, simulated: np.ndarray | None) -> list[Measure]:
        """Return the ways to read the likelihood as probabilities."""
        guess = replace(self.found[name], is_discrete=True, atoms={})
        width = self.sequence.widths.get(name, 0.0)
        values, is_whole = list(guess.values), isinstance(guess.values[0], int)
        beside = [[], [values[0] + width], [values[0] + is_whole]]
        beside += [] if simulated is None else [simulated.tolist()]
        steps = {_step_of(values + each, guess.scale) for each in beside}
        steps = {step for step in steps if step and (not is_whole or step.is_integer())}
        found = [replace(guess, step=step) for step in sorted(steps, reverse=True)]
        repeats = len(values) <= min(MOST_POINTS, len(self.observed.seen(name)) / 2)
        return [*found, guess] if repeats or is_whole else found


def _step_of(values: list[Any], scale: float) -> float:
    """Return the spacing of the coarsest lattice that holds these values, or 0 if none does."""
    gaps = np.diff(np.unique(values)).astype(float)
    if not len(gaps):
        return 0.0
    if are_whole(gaps):
        return float(reduce(math.gcd, map(int, gaps)))
    step = Fraction(0)
    for gap in np.unique(gaps.round(12)).tolist():
        ratio = Fraction(gap).limit_denominator(_MOST_STEPS)
        both = step.denominator * ratio.denominator
        step = Fraction(math.gcd(int(step * both), int(ratio * both)), both)
        if abs(ratio - gap) > 1e-10 or (step and scale > _MOST_STEPS * step):
            return 0.0
    return float(step)
