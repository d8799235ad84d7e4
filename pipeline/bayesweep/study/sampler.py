"""From a row's number to its parameters."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from bayesweep.study.joint_prior import JointPrior
from bayesweep.study.points import Points
from bayesweep.study.priors import Prior
from bayesweep.study.problems import is_number
from bayesweep.study.streams import SobolPoints, uniforms
from bayesweep.study.truncation import truncated


class Segment(NamedTuple):
    """Rows that go through some points, draw after draw. More grid points start a new one."""

    start: int
    first_point: int
    points: int
    first_draw: int
    draws: int

    @property
    def stop(self) -> int:
        """The row after its last."""
        return self.start + self.points * self.draws


def segment_at(segments: Sequence[Segment], row: int) -> Segment:
    """Return the segment that holds a row."""
    return next(segment for segment in segments if row < segment.stop)


@dataclass(frozen=True)
class Sampler:
    """Gives any of a model's rows its grid point and its parameters."""

    model: str
    seed: int
    sobol: bool
    constants: Mapping[str, Any]
    priors: Mapping[str, Prior]
    points: Points
    segments: Sequence[Segment]
    labels: Mapping[str, Sequence[Any]]  # for parameters stored as codes

    @property
    def rows(self) -> int:
        """How many rows the model has."""
        return self.segments[-1].stop

    def parameters_at(self, start: int, stop: int) -> tuple[np.ndarray, dict[str, np.ndarray]]:
        """Return each row's point, and the parameters that vary.

        Rows past the end of the first row's segment continue it, to fill a block.
        """
        segment = segment_at(self.segments, start)
        offset = np.arange(start - segment.start, stop - segment.start)
        if segment.points == 1:  # spares a slow division of every row
            draw, point = offset, np.full(len(offset), segment.first_point)
        else:
            draw, point = np.divmod(offset, segment.points)
            point += segment.first_point
        varying = {name: values[codes[point]] for name, (values, codes) in self._axes.items()}
        if self.sobol and self.priors:
            first, last = segment.first_draw + int(draw[0]), segment.first_draw + int(draw[-1])
            shares = list(self._sobol.between(first, last + 1)[draw - draw[0]].T)
        else:
            names = sorted(self.priors)
            shares = [uniforms(self.seed, self.model, name, start, stop - start) for name in names]
        by_column = dict(zip(sorted(self.priors), shares, strict=True))
        return point, self._joint.grouped(truncated(self._joint, by_column, varying))

    def stored(self, point: np.ndarray, varying: Mapping[str, np.ndarray]) -> np.ndarray:
        """Return the parameters as the store holds them, shaped (stored_names, rows)."""
        names = stored_names(self.constants, self.priors, self.points)
        values, varying = np.empty((len(names), len(point))), self._joint.flat(varying)
        for column, name in zip(values, names, strict=True):
            if name in self.constants:
                column[:] = self._code(name, self.constants[name])
            elif name in self.labels:
                axis = self.points.axes[name]
                column[:] = self._word_codes[name][axis.codes[point]]
            else:
                column[:] = varying[name]
        return values

    def _code(self, name: str, value: Any) -> float:
        return list(self.labels[name]).index(value) if name in self.labels else value

    @cached_property
    def _joint(self) -> JointPrior:
        return JointPrior.of(self.priors)

    @cached_property
    def _word_codes(self) -> dict[str, np.ndarray]:
        codes = {}
        for name in self.labels.keys() & self.points.axes.keys():
            place = {label: code for code, label in enumerate(self.labels[name])}
            codes[name] = np.array([place[value] for value in self.points.axes[name].values])
        return codes

    @cached_property
    def _axes(self) -> dict[str, tuple[np.ndarray, np.ndarray]]:
        return {name: (axis.array(), axis.codes) for name, axis in self.points.axes.items()}

    @cached_property
    def _sobol(self) -> SobolPoints:
        return SobolPoints(self.seed, self.model, len(self.priors))


def is_scalar(value: Any) -> bool:
    """Return whether a value is one number or word, which the store can hold."""
    return isinstance(value, int | float | str)


def stored_names(
    constants: Mapping[str, Any], priors: Mapping[str, Prior], points: Points
) -> tuple[str, ...]:
    """Return the parameters that the store holds, in its order."""
    scalars = [name for name, value in constants.items() if is_scalar(value)]
    return tuple(sorted([*scalars, *priors, *points.axes]))


def words_of(constants: Mapping[str, Any], points: Points) -> dict[str, tuple[Any, ...]]:
    """Return the values of the parameters that must be stored as codes."""
    words = {name: axis.values for name, axis in points.axes.items() if axis.worded}
    return words | {n: (v,) for n, v in constants.items() if is_scalar(v) and not is_number(v)}
