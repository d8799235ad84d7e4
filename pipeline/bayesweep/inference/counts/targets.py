"""What counts as matching an observed value. One rule serves all the models that are compared."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

from bayesweep.estimates.shape import Shape, rounding_of
from bayesweep.inference.counts import settings
from bayesweep.inference.counts.nearby import Neighbours, repeat_alike
from bayesweep.inference.counts.settings import FEW

Window = tuple[float, float]  # from the first up to, but not including, the second
POINT_MASS = "the observed value is a point mass, so its probabilities are compared"
COUNTED = "the models favour some values over their neighbours, so only exact matches count"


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
    lumpy: bool = False  # the fit smooths over repeated values, and does not leave them out
    fallback: "Target | None" = None  # for every model, if the counts overrule any one's fit

    @property
    def limits(self) -> list[float]:
        """The ends of all its windows, at which the rows must be counted."""
        own = [*(self.window or ()), *(self.tail or ()), *(self.ties or ())]
        return own + (self.fallback.limits if self.fallback else [])


def choose_targets(
    value: float,
    shapes: Sequence[Shape],
    neighbours: Sequence[Neighbours],
    whole: bool,
    resolution: float | None,
    tail: str | None,
) -> list[Target]:
    """Return a target for each model. `whole` says that all give only whole numbers."""
    if resolution:
        targets = [_window_target(value, resolution, shape) for shape in shapes]
    elif whole:
        targets = _on_lattices([_whole_target(value, s) for s in shapes], shapes, neighbours)
    else:
        targets = _real_targets(value, shapes, neighbours)
    finished = []
    for target, shape, near in zip(targets, shapes, neighbours, strict=True):
        ties = (resolution and target.window) or _ties(value, shape, near, whole)
        target = replace(target, ties=target.window or ties)
        if tail:
            window = (ties[0], math.nan) if tail == "upper" else (-math.inf, ties[1])
            target = _with_tail(target, window, value)
        finished.append(target)
    return finished


def _with_tail(target: Target, tail: Window, value: float) -> Target:
    """Add a tail, which starts at the value as given, even if a density moves to a step."""
    note = ""
    if (at := target.at) is not None and (at < tail[0] or at >= tail[1]):
        note = f"{value:g} lies between two steps, and the tail leaves out the nearer, {at:.4g}"
    return replace(target, tail=tail, tail_note=note)


def _around(value: float, margin: float) -> Window:
    return value - margin, math.nextafter(value + margin, math.inf)


def _is_whole(value: float) -> bool:
    return abs(value - round(value)) <= min(1e-6 * max(abs(value), 1), 1e-3)


def _on_lattice(value: float, shape: Shape) -> bool:
    """Return whether the value is one lattice point, as far as its digits tell."""
    roundings = (rounding_of(value, digits) for digits in (2, 3))
    margin = shape.tolerance(value) + next((r for r in roundings if 2 * r < shape.step), 0)
    return abs(shape.nearest_step(value) - value) <= margin


def _atom_at(value: float, shape: Shape, near: Neighbours) -> float | None:
    """Return the repeated value that the observed one stands for, if any."""
    if shape.step:
        return shape.nearest_step(value) if _on_lattice(value, shape) else None
    return near.repeated_within(rounding_of(value) + shape.tolerance(value))


def _ties(value: float, shape: Shape, near: Neighbours, whole: bool) -> Window:
    """Return the window of values that equal the observed one but for rounding."""
    if whole:
        return _around(float(round(value)) if _is_whole(value) else value, 0)
    if (atom := _atom_at(value, shape, near)) is None:
        return _around(value, shape.tolerance(value))
    return _around(atom, shape.step / 2 or shape.tolerance(atom))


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
    wide = shape.step == 1 and shape.spread > settings.WIDE_LATTICE_STEPS
    return Target("probability", at=value if wide else None, window=_around(value, 0))


def _real_targets(
    value: float, shapes: Sequence[Shape], neighbours: Sequence[Neighbours]
) -> list[Target]:
    """Return targets for densities, or for counts if repeated values rule those out."""
    models = [(s, near) for s, near in zip(shapes, neighbours, strict=True) if not s.empty]
    hits = [(atom, s, near) for s, near in models if (atom := _atom_at(value, s, near)) is not None]
    continuous = any(not (shape.step or near.are_separate) for shape, near in models)
    is_point_mass = any(not (shape.step or near.are_separate) for _, shape, near in hits)
    windows = [_around(atom, shape.tolerance(atom)) for atom, shape, _ in hits]
    if not is_point_mass or not any(low <= value < high for low, high in windows):
        noise = max((shape.tolerance(value) for shape in shapes), default=0)
        windows.append(_around(value, rounding_of(value) or noise))  # all that rounds to it
    window = min(low for low, _ in windows), max(high for _, high in windows)
    counted = Target("probability", window=window, note=POINT_MASS if is_point_mass else COUNTED)
    fitted = [_density_target(value, *m, continuous) for m in zip(shapes, neighbours, strict=True)]

    if is_point_mass:
        must_count = True
    elif any(target.lumpy for target in fitted):  # scattered values, such as a rate's
        plenty = all(near.rows_in(window) >= FEW for _, near in models)
        alike = _repeat_alike(window, shapes, neighbours)
        must_count = plenty or (not alike and (bool(hits) or not continuous))
        note = "" if alike else "only some models repeat their values; those are spread evenly"
        fitted = [replace(t, note=t.note or note, fallback=counted) for t in fitted]
    else:
        # Densities on unlike lattices would differ by the ratio of their steps.
        steps = [shape.step for shape, _ in models]
        must_count = bool(hits) and not continuous and max(steps) > 1.01 * min(steps)
        fitted = _on_lattices(fitted, shapes, neighbours)
    return [counted] * len(shapes) if must_count else fitted


def _on_lattices(
    targets: list[Target], shapes: Sequence[Shape], neighbours: Sequence[Neighbours]
) -> list[Target]:
    """Let a lattice point borrow from its neighbours only if no model tells them apart."""
    fits = [
        (target.window, shape, near)
        for target, shape, near in zip(targets, shapes, neighbours, strict=True)
        if target.window and target.at is not None
    ]
    # On a short lattice the ratio changes from point to point, but the fit sees each of them.
    wide = [
        each for each in fits if each[1].spread > settings.WIDE_LATTICE_STEPS / 4 * each[1].step
    ]
    is_uneven = any(near.are_heaped(shape.step) for _, shape, near in fits) or (
        bool(wide) and not _repeat_alike(wide[0][0], [w[1] for w in wide], [w[2] for w in wide])
    )
    counted = [
        replace(t, at=None, note=t.note or COUNTED) if t.window and t.at is not None else t
        for t in targets
    ]
    if is_uneven:
        return counted
    return [replace(t, fallback=other) for t, other in zip(targets, counted, strict=True)]


def _repeat_alike(window: Window, shapes: Sequence[Shape], near: Sequence[Neighbours]) -> bool:
    noise = max(min(s.tolerance(window[0]), s.step / 4 or math.inf) for s in shapes)
    return repeat_alike(near, window, noise)


def _density_target(value: float, shape: Shape, near: Neighbours, continuous: bool) -> Target:
    if not shape.step:
        return Target("density", at=value, lumpy=near.are_separate)
    point, note = shape.nearest_step(value), ""
    if abs(point - value) > rounding_of(value) + shape.tolerance(value):
        note = f"values move in steps of {shape.step:.3g}, so the observed is taken as {point:.4g}"
    elif continuous and shape.spread < settings.WIDE_LATTICE_STEPS * shape.step:
        note = f"only some models move in steps; each step of {shape.step:.3g} is spread evenly"
    return Target("density", at=point, window=_around(point, shape.step / 2), note=note)
