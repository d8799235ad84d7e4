"""Sums and integrals of a model's likelihood over the responses that a trial could have had."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from bayesweep.simulators.trialwise.columns import for_each_copy
from bayesweep.simulators.trialwise.contents import contents
from bayesweep.simulators.trialwise.particles import Particles
from bayesweep.simulators.trialwise.quadrature import integrate

MOST_POINTS = 64  # of a lattice that are summed one by one. More are integrated as a staircase
# By how many responses are integrated over at once, since their nodes multiply.
_SPLITS = (24, 4, 0)
_JUMP = 20  # times the change over the next equal step
_ROUNDING = 1e-9  # a chance that may be no more than what subtraction leaves
_LARGEST_LOG = 600.0


@dataclass(frozen=True)
class Calling:
    """The ways in which `likelihood` may be called for other responses than the real one."""

    is_repeatable: bool = False  # a call leaves nothing behind that the next does not replace
    is_elementwise: bool = False  # each copy may be asked about another response


@dataclass(frozen=True)
class Measure:
    """What a likelihood means for one response: probabilities, or a density with point masses."""

    is_discrete: bool
    step: float = 0.0  # of the lattice, if discrete values lie on one
    values: tuple[Any, ...] = ()  # the discrete values that were seen, in order
    # By a point mass's place, the side that the formula censors: -1 below, 1 above, 0 neither.
    atoms: Mapping[float, int] = field(default_factory=dict)
    # A formula may go on where the model cannot respond, as an exponential density does below 0.
    low: float = -math.inf
    high: float = math.inf
    scale: float = 1.0  # of the values, to say what is near and what is far

    def margin(self, value: Any) -> Any:
        """Return a step so small that a density hardly changes, yet np.isclose tells it apart."""
        return np.minimum(1e-5 * self.scale + 2e-5 * abs(value), 1e-3 * self.scale)

    def points(self, low: float, high: float) -> list[Any] | None:
        """Return the discrete values from `low` to `high`, or None if they are too many."""
        seen = [each for each in self.values if low <= each <= high]
        if not self.step:
            return seen
        first, last = self.places(low, high)
        if last - first >= MOST_POINTS:
            return None
        typed = {round((each - self.values[0]) / self.step): each for each in seen}
        points = self.at(np.arange(first, last + 1)).tolist()
        return [typed.get(place, each) for place, each in enumerate(points, first)]

    def places(self, low: float, high: float) -> tuple[int, int]:
        """Return the numbers of the first and last lattice points from `low` to `high`."""
        first, last = ((each - self.values[0]) / self.step for each in (low, high))
        return math.ceil(first - 1e-10), math.floor(last + 1e-10)

    def at(self, places: np.ndarray) -> np.ndarray:
        """Return the lattice points nearest to these numbers, with the type that the table has."""
        values = self.values[0] + np.rint(places) * self.step
        return values.astype(int) if isinstance(self.values[0], int) else values.round(10)


@dataclass(frozen=True)
class Span:
    """The values of one response from the first of `edges` to the last."""

    name: str
    measure: Measure
    edges: np.ndarray  # of panels, in order, with a column for each copy or one for all


class Alternatives:
    """The likelihood of any response at one trial. Asking does not move the copies on."""

    def __init__(self, copies: Particles, trial: int, calling: Calling) -> None:
        self.copies, self.trial, self.calling = copies, trial, calling
        self.log_scale: np.ndarray | float = 0.0  # chances are in units of its exponential
        self.has_refused = False  # the model raised an error for some response
        self.has_drawn = False
        # Every response meets the same random numbers, so that the likelihood is a smooth function.
        self.position = copies.rng.bit_generator.state

    def stated(self, responses: Mapping[str, Any]) -> np.ndarray:
        """Return what the model states for these responses, and the real ones of any others."""
        copies = self.copies if self.calling.is_repeatable else self.copies.twin()
        asked = {name: for_each_copy(each, copies.size) for name, each in responses.items()}
        generator = copies.rng.bit_generator
        resumed, generator.state = generator.state, self.position
        try:
            with np.errstate(all="ignore"):
                return copies.likelihood(self.trial, asked).copy()
        except Exception:  # a model need not know a response that could not be given
            self.has_refused = True
            return np.full(copies.size, np.nan)
        finally:
            self.has_drawn, generator.state = generator.state != self.position, resumed

    def chance(self, responses: Mapping[str, Any]) -> np.ndarray:
        """Return each copy's probability or density. Whatever is no such number counts as zero."""
        values = self.stated(responses)
        if self.copies.model.is_in_logs:
            with np.errstate(all="ignore"):
                return np.where(
                    values < np.inf, np.exp(np.minimum(values - self.log_scale, _LARGEST_LOG)), 0
                )
        return np.where((values > 0) & (values < np.inf), values, 0)

    def total(
        self, given: Mapping[str, Any], spans: Sequence[Span], tolerance: np.ndarray | float
    ) -> np.ndarray:
        """Return each copy's chance of the `given` responses with the others in their spans.

        A second row has the error of integration.
        """
        splits = _SPLITS[min(len(spans), len(_SPLITS)) - 1]
        with np.errstate(all="ignore"):
            return self._total(given, spans, splits, tolerance)

    def censored_side(self, given: Mapping[str, Any], name: str, measure: Measure) -> int | None:
        """Return None unless the value of `name` is a point mass, and else its censored side."""
        value, own = given[name], self.chance(given)
        margin, far = measure.margin(value), 1e4 * measure.scale
        is_seen = not np.ndim(value) and value in measure.atoms

        def moved(by: Any) -> np.ndarray:
            return self.chance({**given, name: value + by})

        def mostly(holds: np.ndarray) -> bool:
            """Return whether something holds for the copies that give the value most chance.

            Rounding errors jump too, but only in copies that give the value next to nothing.
            """
            return bool(own @ holds > max(own.sum() / 2, 0 if is_seen else _ROUNDING))

        near = {side: moved(side * margin) for side in (-1, 1)}
        if not mostly(np.abs(near[-1] + near[1] - 2 * own) > 1e-3 * own):
            return None
        jumps = {
            side: np.abs(own - each) > _JUMP * np.abs(each - moved(2 * side * margin)) + 1e-3 * own
            for side, each in near.items()
        }
        if mostly(jumps[-1] & jumps[1]):
            return 0
        # No density stays level for ever, so `np.where(y >= top, beyond, density)` is censoring.
        for side in (side for side in near if mostly(jumps[-side] & (near[-side] > 0))):
            if (near[side] == own).all() and (moved(side * far) == own).all():
                # Unless it is a lapse rate that is added everywhere, before a density's onset.
                is_given = is_seen or np.ndim(value) or value in measure.values
                return side if is_given or not np.allclose(moved(-side * far), own) else None
        return None

    def places(self, measure: Measure, low: float, high: float) -> list[float]:
        """Return, in order, where this trial may have a point mass from `low` to `high`."""
        known = {*measure.atoms, *(self.held if measure.atoms else ())}
        return sorted(each for each in known if low <= each <= high)

    @cached_property
    def held(self) -> list[float]:
        """The numbers that all copies hold or are shown. A point mass may move with one of them."""
        copies = self.copies
        found = [copies.sequence.cells[name][self.trial] for name in copies.sequence.design]
        for _, each in contents(copies.object):
            if isinstance(each, np.ndarray) and each.dtype.kind in "if" and each.size:
                rows = each if each.shape[:1] == (copies.size,) else each.reshape(1, -1)
                found += rows[0][(rows == rows[0]).all(axis=0)].ravel()[-MOST_POINTS:].tolist()
            else:
                found.append(each)
        numbers = (float(each) for each in found if isinstance(each, int | float | np.number))
        return [*dict.fromkeys(filter(math.isfinite, numbers))][-MOST_POINTS:]

    def _total(
        self, given: Mapping[str, Any], spans: Sequence[Span], splits: int, tolerance: Any
    ) -> np.ndarray:
        """Sum or integrate over the first span, and within it over the others."""
        total = np.zeros((2, self.copies.size))
        if not spans:
            total[0] = self.chance(given)
            return total
        name, measure, edges = spans[0].name, spans[0].measure, spans[0].edges

        def at(value: Any) -> np.ndarray:
            return self._total({**given, name: value}, spans[1:], splits, tolerance)

        def over(function: Any, edges: np.ndarray) -> np.ndarray:
            panels = (edges[1:] > edges[:-1]).any(axis=1)
            if not panels.any():
                return np.zeros_like(total)
            lows, highs = edges[:-1][panels], edges[1:][panels]
            return integrate(function, lows, highs, splits, tolerance, self.calling.is_elementwise)

        edges = edges.clip(measure.low, measure.high)
        low, high = edges[0], edges[-1]
        if measure.is_discrete:
            if (points := measure.points(low.min(), high.max())) is not None:
                for point in points:
                    total += at(point) * ((low <= point + 1e-10) & (point - 1e-10 <= high))
                return total
            steps = (edges - measure.values[0]) / measure.step
            first, last = np.ceil(steps[0] - 1e-10) - 0.499, np.floor(steps[-1] + 1e-10) + 0.499
            return over(lambda x: at(measure.at(x)), np.vstack([first, steps[1:-1], last]))

        stretches = [[-math.inf, math.inf]]
        for atom in self.places(measure, low.min(), high.max()):
            if (side := self.censored_side({**given, name: atom}, name, measure)) is None:
                continue  # a deadline, say, of other trials
            total += at(atom) * ((low <= atom) & (atom <= high))
            stretches[-1][1] = atom - measure.margin(atom)
            stretches = [] if side < 0 else stretches
            if side > 0:
                break
            stretches.append([atom + measure.margin(atom), math.inf])
        return total + np.sum([over(at, edges.clip(a, b)) for a, b in stretches], axis=0)
