"""What counts as matching an observed value. One rule serves all the models that are compared."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from typing import Literal

import numpy as np

from bayesweep.evidence.shape import Shape

Window = tuple[float, float]  # from the first up to, but not including, the second
WIDE = 200  # whole numbers that spread further than this borrow strength from their neighbours


@dataclass(frozen=True)
class Target:
    """How to find one model's likelihood of one observed value."""

    kind: Literal["density", "probability", "impossible"]
    at: float | None = None  # where to fit a density; None to count `window` alone
    window: Window | None = None
    tail: Window | None = None
    ties: Window | None = None  # the values that count as neither below nor above the observed
    note: str = ""
    tail_note: str = ""

    @property
    def limits(self) -> list[float]:
        return [*(self.window or ()), *(self.tail or ()), *(self.ties or ())]


def choose_targets(
    value: float, shapes: Sequence[Shape], whole: bool, resolution: float | None, tail: str | None
) -> list[Target]:
    """A target for each model's shape. `whole` says that every model gives only whole numbers."""
    if resolution:
        targets = [_window_target(value, resolution, shape) for shape in shapes]
    elif whole:
        targets = [_whole_target(value, shape) for shape in shapes]
    elif (window := _point_mass(value, shapes)) is not None:
        note = "the observed value is a point mass, so its probabilities are compared"
        targets = [Target("probability", window=window, note=note)] * len(shapes)
    else:
        continuous = any(not (shape.discrete or shape.empty) for shape in shapes)
        targets = [_density_target(value, shape, continuous) for shape in shapes]
    ties = [
        target.window if resolution and target.window else _ties(value, shape, whole)
        for target, shape in zip(targets, shapes, strict=True)
    ]
    targets = [replace(t, ties=t.window or same) for t, same in zip(targets, ties, strict=True)]
    if tail is None:
        return targets
    tails = [(low, math.nan) if tail == "upper" else (-math.inf, high) for low, high in ties]
    return [_with_tail(each, window, value) for each, window in zip(targets, tails, strict=True)]


def _with_tail(target: Target, tail: Window, value: float) -> Target:
    """A tail starts at the value as given, even where a density moves to the nearest step."""
    note = ""
    if (at := target.at) is not None and (at < tail[0] or at >= tail[1]):
        note = f"{value:g} lies between two steps, and the tail leaves out the nearer, {at:.4g}"
    return replace(target, tail=tail, tail_note=note)


def _rounding(value: float, digits: int = 3) -> float:
    """Half a unit of the last digit typed, taking at least this many digits as significant."""
    if value == round(value):
        return 0.0
    typed = Decimal(repr(float(value)))
    return 0.5 * 10.0 ** min(
        int(typed.as_tuple().exponent), max(typed.adjusted() + 1 - digits, -3), -1
    )


def _around(value: float, margin: float) -> Window:
    return value - margin, math.nextafter(value + margin, math.inf)


def _is_whole(value: float) -> bool:
    return abs(value - round(value)) <= min(1e-6 * max(abs(value), 1), 1e-3)


def _on_lattice(value: float, shape: Shape) -> bool:
    """Whether the value is one lattice point, as far as its digits tell."""
    roundings = (_rounding(value, digits) for digits in (2, 3))
    margin = shape.tolerance(value) + next((r for r in roundings if 2 * r < shape.step), 0)
    return abs(shape.nearest_step(value) - value) <= margin


def _atom_at(value: float, shape: Shape) -> float | None:
    """The point mass that the value stands for, if any."""
    if not len(shape.atoms):
        return None
    atom = float(shape.atoms[np.argmin(np.abs(shape.atoms - value))])
    return atom if abs(atom - value) <= _rounding(value) + shape.tolerance(atom) else None


def _ties(value: float, shape: Shape, whole: bool) -> Window:
    """The values that equal the observed one but for rounding."""
    if whole:
        return _around(float(round(value)) if _is_whole(value) else value, 0)
    if shape.step and _on_lattice(value, shape):
        return _around(shape.nearest_step(value), shape.step / 2)
    atom = _atom_at(value, shape)
    centre = value if atom is None else atom
    return _around(centre, shape.tolerance(centre))


def _window_target(value: float, resolution: float, shape: Shape) -> Target:
    # Both limits move down a little, so a value on either falls on one side whatever its rounding.
    shift = min(shape.tolerance(abs(value) + resolution), 1e-3 * resolution)
    window = value - resolution / 2 - shift, value + resolution / 2 - shift
    return Target("probability", window=window)


def _whole_target(value: float, shape: Shape) -> Target:
    if not _is_whole(value):
        note = (
            f"the models give only whole numbers, and the observed value {value:g} is not one; "
            "check it, or give the statistic a resolution"
        )
        return Target("impossible", note=note)
    value = float(round(value))
    wide = shape.step == 1 and shape.spread > WIDE
    return Target("probability", at=value if wide else None, window=_around(value, 0))


def _point_mass(value: float, shapes: Sequence[Shape]) -> Window | None:
    """The window to count, where a model repeats the observed value and no density describes it."""
    shapes = [shape for shape in shapes if not shape.empty]
    hits = [(atom, s) for s in shapes if (atom := _atom_at(value, s)) is not None]
    steps = [shape.step for shape in shapes]
    all_discrete = all(shape.discrete for shape in shapes)
    if all_discrete and not hits and steps and max(steps) > 1.01 * min(steps):
        # Densities on unlike lattices would differ by the ratio of their steps.
        hits = [(s.nearest_step(value), s) for s in shapes if s.step and _on_lattice(value, s)]
    if not hits:
        return None
    windows = [_around(atom, shape.tolerance(atom)) for atom, shape in hits]
    is_exact = any(low <= value < high for low, high in windows)
    if not is_exact or any(shape.discrete for _, shape in hits):
        windows.append(_around(value, _rounding(value)))  # all that rounds to the value matches
    return min(low for low, _ in windows), max(high for _, high in windows)


def _density_target(value: float, shape: Shape, others_continuous: bool) -> Target:
    if not shape.step:
        uneven = "the statistic takes scattered values, seldom this one; give it a resolution"
        lumpy = shape.discrete and shape.low < value < shape.high
        return Target("density", at=value, note=uneven if lumpy else "")
    point, note = shape.nearest_step(value), ""
    if abs(point - value) > _rounding(value) + shape.tolerance(value):
        note = f"values move in steps of {shape.step:.3g}, so the observed is taken as {point:.4g}"
    elif others_continuous and shape.spread < WIDE * shape.step:
        note = f"only some models move in steps; each step of {shape.step:.3g} is spread evenly"
    return Target("density", at=point, window=_around(point, shape.step / 2), note=note)
