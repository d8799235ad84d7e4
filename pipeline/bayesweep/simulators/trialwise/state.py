"""Which of an object's arrays are its state, found by running it at two sizes."""

from collections import Counter, deque
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from bayesweep.simulators.trialwise.contents import (
    Path,
    Plain,
    contents,
    fingerprint,
    is_foreign_array,
    spelled,
)
from bayesweep.simulators.trialwise.interface import ModelMistake
from bayesweep.simulators.trialwise.particles import (
    ParticipantModel,
    Particles,
    Route,
    Varying,
    chosen,
)

# Primes, so that no other length is a multiple of both, and long enough that random values do not
# fall in order.
_SIZES = (11, 13)
_ROWS = 4  # rows tried, each more than once
_TRIALS_WITHOUT_MEMORY = 8  # one is much like another, and each may be slow
_ADVICE = (
    "Keep what differs between copies in NumPy arrays of numbers, with `size` as the first axis"
)


@dataclass(frozen=True)
class StateLayout:
    """Which of an object's arrays are resampled, and what they are like."""

    left_alone: frozenset[Path]  # arrays of a fixed length, and the copies' own numbers
    bytes_per_copy: int
    is_hidden: bool  # whether copies with equal parameters come to differ

    def state(self, copies: Particles) -> dict[Path, np.ndarray]:
        """Return the arrays that have a row for each copy, by their paths.

        They are looked for anew at each trial, since a model may replace its arrays and add others.
        """
        return {
            path: each
            for path, each in contents(copies.object)
            if isinstance(each, np.ndarray)
            and each.shape[:1] == (copies.size,)
            and path not in self.left_alone
        }


def probe(model: ParticipantModel, route: Route, varying: Varying, rows: int) -> StateLayout:
    """Return a model's layout. Refuse whatever follows `size` and cannot be resampled."""
    period = min(rows, _ROWS)
    # One after the other, in case the class keeps something outside its objects.
    small, large = (list(_snapshots(model, route, varying, period, size)) for size in _SIZES)
    votes: dict[Path, Counter[str]] = {}
    most_bytes, is_hidden = 0, False
    for ones, others in zip(small, large, strict=True):
        held = 0
        for path in (path for path in ones if path in others):
            kind = _kind(path, ones[path], others[path])
            votes.setdefault(path, Counter())[kind] += 1
            if kind == "state":
                held += others[path].bytes // _SIZES[1]
                is_hidden |= ones[path].differs or others[path].differs
        most_bytes = max(most_bytes, held)
    # By majority, since an array from np.empty holds anything at first.
    usual = {path: kinds.most_common(1)[0][0] for path, kinds in votes.items()}
    for path, kind in usual.items():
        if kind == "ordered":
            raise ModelMistake(
                f"{spelled(path)} depends on each copy's position, which changes when copies are "
                "resampled. Keep np.arange(size) by itself, and combine it where it is used"
            )
    left_alone = [
        path
        for path, kind in usual.items()
        if kind == "numbering" or (kind == "fixed" and not votes[path]["state"])
    ]
    return StateLayout(frozenset(left_alone), most_bytes, is_hidden)


@dataclass(frozen=True)
class _Snapshot:
    """The shape and order of one thing that an object holds, at one trial."""

    shape: tuple[int, ...]
    is_array: bool = False
    bytes: int = 0
    order: str = "state"
    differs: bool = False


def _snapshots(
    model: ParticipantModel, route: Route, varying: Varying, period: int, size: int
) -> Iterator[dict[Path, _Snapshot]]:
    """Yield what the object holds at each moment when it would be resampled."""
    cycled = chosen(varying, np.arange(size) % period)
    copies = Particles(model, np.random.default_rng(size), cycled, size, 1)
    sequence = model.sequence
    trials = np.flatnonzero(sequence.answered)[:_TRIALS_WITHOUT_MEMORY].tolist()
    at_first = None if model.has_memory else fingerprint(copies.object)
    for trial in range(sequence.length) if model.has_memory else trials:
        copies.see(trial)
        if sequence.answered[trial]:
            getattr(copies, route)(trial)
            yield {
                path: snapshot
                for path, each in contents(copies.object)
                if path and (snapshot := _snapshot(path, each, size, period))
            }
        copies.learn(trial)
        if at_first is not None:
            _check_unchanged(route, at_first, fingerprint(copies.object))


def _snapshot(path: Path, thing: Any, size: int, period: int) -> _Snapshot | None:
    if isinstance(thing, list | tuple | deque | dict | set | range | bytearray):
        return _Snapshot((len(thing),))
    if not isinstance(thing, np.ndarray):
        return _Snapshot(tuple(thing.shape)) if is_foreign_array(type(thing)) else None
    if thing.shape[:1] != (size,) or not thing.size:
        return _Snapshot(thing.shape, is_array=True)
    if thing.dtype == object and not all(isinstance(each, Plain) for each in thing.flat):
        return _Snapshot(thing.shape)
    order = "state"
    if thing.dtype.kind in "iuf" and (thing[1:] > thing[:-1]).all():
        steps = np.diff(thing, axis=0)
        is_even = thing.dtype.kind != "f" and (steps == steps[0]).all()
        order = "numbering" if is_even else "ordered"
    differs = thing[period:].tobytes() != thing[:-period].tobytes()
    return _Snapshot(thing.shape, True, thing.nbytes, order, differs)


def _kind(path: Path, small: _Snapshot, large: _Snapshot) -> str:
    """Return "state", "numbering", "ordered" or "fixed", from a thing at both sizes."""
    if small.shape == large.shape or len(small.shape) != len(large.shape):
        return "fixed"
    follows = [
        one > 0 and one * _SIZES[1] == other * _SIZES[0]
        for one, other in zip(small.shape, large.shape, strict=True)
    ]
    are_arrays = small.is_array and large.is_array
    if are_arrays and (small.shape[0], large.shape[0]) == _SIZES and not any(follows[1:]):
        return small.order if small.order == large.order else "state"
    if any(follows) or (are_arrays and small.shape[0] != large.shape[0]):
        raise ModelMistake(
            f"{spelled(path)} changes with `size`, but is not an array with a row for each copy, "
            f"so it cannot be resampled. {_ADVICE}"
        )
    return "fixed"


def _check_unchanged(route: Route, before: dict[Path, Any], after: dict[Path, Any]) -> None:
    for path in before | after:
        if before.get(path) != after.get(path):
            raise ModelMistake(
                f"`{route}` changes {spelled(path)}, but a model with neither `see` nor `learn` "
                "has independent trials. Change it in one of those, or make it a local variable"
            )
