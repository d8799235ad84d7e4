"""The names of an array statistic's elements: `curve[2]`, or `spectrum[0][3]` in a matrix.

A label stands in place of the position: `answers[correct]`, or `accuracy['2']` if it is a number.
No comma is used, so a name needs no quotes in a CSV header or after `--statistics`.
"""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import product
from math import prod
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from bayesweep.study.schema import StatisticSpec

Axis = int | tuple[str, ...]  # its length, or its labels

_PLACE = r"\[(\d+|'[-+.e\d]+')\]"
_ELEMENT = re.compile(f"(.+?)(?:{_PLACE})+", re.DOTALL)


def element_names(array: str, axes: Sequence[Axis]) -> list[str]:
    """Return the names of an array's elements, row by row. A single number keeps its name."""
    places = ([f"[{k}]" for k in (range(a) if isinstance(a, int) else a)] for a in axes)
    return [array + "".join(place) for place in product(*places)]


def arrays_around(name: str) -> Iterator[str]:
    """Yield the arrays that hold an element, innermost first: `spectrum[0]`, then `spectrum`."""
    while name.endswith("]") and (name := name.rpartition("[")[0]):
        yield name


def array_lengths(names: Iterable[str]) -> dict[str, int]:
    """Return the length along the first axis of each array, and of each of its rows."""
    parts: dict[str, set[str]] = {}
    for part in names:
        for array in arrays_around(part):
            parts.setdefault(array, set()).add(part)
            part = array
    return {array: len(each) for array, each in parts.items()}


def array_groups(statistics: Sequence[str]) -> dict[str, list[int]]:
    """Return the positions of each array's elements among the statistics.

    Any other statistic is a group by itself, and so is an element that is labelled by a word.
    """
    groups: dict[str, list[int]] = {}
    plain = set(statistics)
    for position, name in enumerate(statistics):
        match = _ELEMENT.fullmatch(name)
        array = match[1] if match and match[1] not in plain else name
        groups.setdefault(array, []).append(position)
    for array, positions in list(groups.items()):
        elements = [statistics[position] for position in positions]
        axes = _axes_of(array, elements)
        # A simulator may give such names one by one, with gaps or in any order.
        if (
            prod(shape_of(array, elements)) != len(elements)
            or element_names(array, axes) != elements
        ):
            del groups[array]
            groups |= {statistics[position]: [position] for position in positions}
    return dict(sorted(groups.items(), key=lambda group: group[1][0]))


def shape_of(array: str, elements: Sequence[str]) -> tuple[int, ...]:
    """Return an array's shape, from the names of its elements."""
    return tuple(a if isinstance(a, int) else len(a) for a in _axes_of(array, elements))


def _axes_of(array: str, elements: Sequence[str]) -> list[Axis]:
    places = (re.findall(_PLACE, name.removeprefix(array)) for name in elements)
    axes = (tuple(dict.fromkeys(each)) for each in zip(*places, strict=False))
    return [len(axis) if axis[0].isdigit() else axis for axis in axes]


def spec_of(statistic: str, specs: Mapping[str, "StatisticSpec"]) -> "StatisticSpec":
    """Return a statistic's settings. An element takes from its array those that it lacks."""
    from bayesweep.study.schema import StatisticSpec  # a sandbox starts sooner without pydantic

    said: dict[str, Any] = {}
    for name in (name for name in (statistic, *arrays_around(statistic)) if name in specs):
        said = specs[name].model_dump(exclude_none=True) | said
    return StatisticSpec.model_construct(**said)
