"""Samples of bounded size that merge across chunks: the rows with the least keys."""

from collections.abc import Collection, Hashable
from dataclasses import dataclass
from typing import Any

import numpy as np

from bayesweep.inference.graph import Span, add_by_key, fold
from bayesweep.inference.prior_rows import Design, PriorRows, WeightedRows


@dataclass(frozen=True)
class Sample:
    """At most `size` rows, in the order of their keys."""

    rows: WeightedRows
    keys: np.ndarray
    size: int
    seen: int  # the rows that it was chosen from

    def __len__(self) -> int:
        return len(self.keys)

    def __add__(self, other: "Sample") -> "Sample":
        a, b = self.rows, other.rows
        rows = WeightedRows(
            np.append(a.row, b.row),
            np.append(a.weights, b.weights),
            np.append(a.failed, b.failed),
            {name: np.append(each, b.parameters[name]) for name, each in a.parameters.items()},
            {name: np.append(each, b.statistics[name]) for name, each in a.statistics.items()},
        )
        keys = np.append(self.keys, other.keys)
        kept = np.argsort(keys, kind="stable")[: self.size]
        return Sample(rows[kept], keys[kept], self.size, self.seen + other.seen)


def least(keys: np.ndarray, count: int) -> np.ndarray:
    """Return where the least keys are, in their order. Ties go to the earlier."""
    limit = np.partition(keys, count)[count] if len(keys) > count else np.inf
    places = np.flatnonzero(keys <= limit)
    return places[np.argsort(keys[places], kind="stable")[:count]]


def random_keys(span: Span) -> np.ndarray:
    """Return a uniform number for each row, the same in every pass."""
    return np.random.default_rng([0x5A3B1E, span[0]]).random(span[1] - span[0])


def sample_graph(prior_rows: PriorRows, designs: Collection[Design], size: int) -> Any:
    """Return a graph that draws a simple random Sample of each design that has rows."""
    return fold(_sample, add_by_key, (prior_rows, dict.fromkeys(designs), size), prior_rows.spans)


def _sample(
    arguments: tuple[PriorRows, Collection[Design], int], span: Span
) -> dict[Hashable, Sample]:
    prior_rows, designs, size = arguments
    drawn = random_keys(span)
    samples: dict[Hashable, Sample] = {}
    for design, rows in prior_rows.by_design(span, designs):
        keys = drawn[rows.row - span[0]]
        # Twice its share of the sample is more than a chunk will ever be asked for.
        enough = 2 * size * len(drawn) // prior_rows.rows + 64
        is_whole = not design and len(rows) == len(drawn) and not prior_rows.reweighted
        kept = least(keys, min(size, enough) if is_whole else size)
        samples[design] = Sample(rows[kept], keys[kept], size, len(rows))
    return samples
