"""The names of an array statistic's elements: `curve[2]`, or `spectrum[0][3]` in a matrix.

No comma is used, so a name needs no quotes in a CSV header or after `--statistics`.
"""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import product
from math import prod
from typing import Any

from bayesweep.study.schema import StatisticSpec

_ELEMENT = re.compile(r"(.+?)((?:\[\d+\])+)", re.DOTALL)


def element_names(array: str, shape: Sequence[int]) -> list[str]:
    """Row by row. A single number keeps its name."""
    axes = ([f"[{k}]" for k in range(length)] for length in shape)
    return [array + "".join(place) for place in product(*axes)]


def arrays_around(name: str) -> Iterator[str]:
    """From the inside out: `spectrum[0]`, and then `spectrum`."""
    while name.endswith("]") and (name := name.rpartition("[")[0]):
        yield name


def array_lengths(names: Iterable[str]) -> dict[str, int]:
    """Along the first axis of each array, and of each of its rows."""
    parts: dict[str, set[str]] = {}
    for part in names:
        for array in arrays_around(part):
            parts.setdefault(array, set()).add(part)
            part = array
    return {array: len(each) for array, each in parts.items()}


def array_groups(statistics: Sequence[str]) -> dict[str, list[int]]:
    """The positions of each array's elements. Any other statistic stands alone."""
    groups: dict[str, list[int]] = {}
    plain = set(statistics)
    for position, name in enumerate(statistics):
        match = _ELEMENT.fullmatch(name)
        array = match[1] if match and match[1] not in plain else name
        groups.setdefault(array, []).append(position)
    for array, positions in list(groups.items()):
        elements = [statistics[position] for position in positions]
        shape = shape_of(array, elements)
        # A simulator may give such names one by one, with gaps or in any order.
        if prod(shape) != len(elements) or element_names(array, shape) != elements:
            del groups[array]
            groups |= {statistics[position]: [position] for position in positions}
    return dict(sorted(groups.items(), key=lambda group: group[1][0]))


def shape_of(array: str, elements: Sequence[str]) -> tuple[int, ...]:
    return tuple(int(index) + 1 for index in re.findall(r"\d+", elements[-1].removeprefix(array)))


def spec_of(statistic: str, specs: Mapping[str, StatisticSpec]) -> StatisticSpec:
    """An element of an array takes from the array whatever it does not say itself."""
    said: dict[str, Any] = {}
    for name in (name for name in (statistic, *arrays_around(statistic)) if name in specs):
        said = specs[name].model_dump(exclude_none=True) | said
    return _PLAIN.model_copy(update=said)


_PLAIN = StatisticSpec()
