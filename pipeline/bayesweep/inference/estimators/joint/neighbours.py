"""Holds a classifier to account near each observed dataset, with every held-out row.

Among the rows that the classifier scores like the observed dataset, in rings of growing distance
from it, we count those of each model and those that the classifier expects of it.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from bayesweep.inference.basis import Basis
from bayesweep.inference.estimators.joint.classifier import Classifier, Contest
from bayesweep.inference.graph import Span, add_by_key, fold
from bayesweep.inference.intervals import Totals
from bayesweep.inference.samples import tickets
from bayesweep.inference.usable import Design, UsableRows, WeightedRows

RINGS = 64
INNERMOST, RINGS_PER_DOUBLING = 1e-4, 3  # of the squared distance
ALIKE = 1.0  # how far the log odds of a neighbour may lie from the observed dataset's
MISMATCH = 2.0  # the squared distance added by missing a value that has a probability of its own
LEAST_RELEVANCE = 0.1  # a statistic that the classifier ignores adds little distance
SCORING = 10  # the classifier takes as long over a row as this many observed datasets do
MOST_PAIRS = 10**8  # of a row and an observed dataset beyond the first, in one model


@dataclass(frozen=True)
class Neighbourhoods:
    """Of the observed datasets in one contest."""

    contest: Contest
    classifier: Classifier
    points: np.ndarray  # (dataset, input)
    windows: np.ndarray  # (statistic, 2, dataset); NaN where there is no exact match
    floor: float  # no rarer model could show itself in so many rows

    def probabilities(self, points: np.ndarray) -> np.ndarray:
        return self.classifier.committee.probabilities(points).clip(self.floor, 1 - self.floor)


@dataclass(frozen=True)
class Count:
    """Of one model's held-out rows."""

    totals: Totals
    found: np.ndarray  # (2, dataset, ring): their weight and squared weights
    expected: np.ndarray  # (model, dataset, ring): their weight times each model's probability

    def __add__(self, other: "Count") -> "Count":
        found, expected = self.found + other.found, self.expected + other.expected
        return Count(self.totals + other.totals, found, expected)


def count_neighbours(basis: Basis, wanted: Sequence[Neighbourhoods]) -> dict[str, dict[int, Count]]:
    """By model, then by position in `wanted`."""
    jobs: dict[str, dict[Design, dict[int, Neighbourhoods]]] = defaultdict(dict)
    for number, each in enumerate(wanted):
        for model, design in each.contest.designs:
            jobs[model].setdefault(design, {})[number] = each
    graphs = {}
    for model, by_design in jobs.items():
        pairs = sum(
            basis.samples[model, design].seen * _extra_work(group.values())
            for design, group in by_design.items()
        )
        usable, share = basis.models[model], MOST_PAIRS / max(pairs, 1)
        graphs[model] = fold(_count_span, add_by_key, (usable, by_design, share), usable.spans)
    return basis.compute(graphs)


def _extra_work(group: Iterable[Neighbourhoods]) -> int:
    """For each row, beyond what one observed dataset takes."""
    return sum(len(each.points) + SCORING for each in group) - 1 - SCORING


def _count_span(
    job: tuple[UsableRows, Mapping[Design, Mapping[int, Neighbourhoods]], float], span: Span
) -> dict[Hashable, Count]:
    usable, by_design, share = job
    drawn = tickets(span)
    counts: dict[Hashable, Count] = {}
    for design, rows in usable.by_design(span, by_design):
        keys = drawn[rows.row - span[0]]
        for number, each in by_design[design].items():
            position = each.contest.models.index(usable.model)
            first = each.classifier.held_out[position]
            held_out = rows[np.flatnonzero((keys >= first) & (keys < first + share))]
            counts[number] = _count(each, position, held_out)
    return counts


def _count(around: Neighbourhoods, position: int, rows: WeightedRows) -> Count:
    values, places = around.contest.defined(position, rows)
    x, weights = around.classifier.inputs(values), rows.weights[places]
    probabilities = around.probabilities(x)
    odds, centres = _log_odds(probabilities), _log_odds(around.probabilities(around.points))
    found = np.zeros((2, len(around.points), RINGS))
    expected = np.zeros((len(odds), len(around.points), RINGS))
    positions, points = (each[:, : len(values)].copy() for each in (x, around.points))
    # An effect too slight for the classifier to learn may still matter at an unusual value.
    least = LEAST_RELEVANCE * np.square(points).clip(1, 1 / LEAST_RELEVANCE)
    for dataset, relevance in enumerate(np.maximum(around.classifier.committee.relevance, least)):
        squares = np.square(positions - points[dataset]) @ np.square(relevance)
        rings = _rings(squares, values, around.windows[:, :, dataset], relevance)
        for model in range(len(odds)):
            alike = np.flatnonzero(np.abs(odds[model] - centres[model, dataset]) < ALIKE)
            ring, weight = rings[alike], weights[alike]
            expected[model, dataset] = np.bincount(
                ring, weight * probabilities[model, alike], RINGS
            )
            if model == position:
                found[:, dataset] = [np.bincount(ring, w, RINGS) for w in (weight, weight**2)]
    found[1] *= rows.sharing
    return Count(Totals.of(rows.weights, rows.failed, rows.sharing), found, expected)


def _rings(
    squares: np.ndarray, values: np.ndarray, windows: np.ndarray, relevance: np.ndarray
) -> np.ndarray:
    for column, (low, high), heed in zip(values, windows, relevance, strict=True):
        if not np.isnan(low):
            squares += MISMATCH * heed**2 * ((column < low) | (column >= high))
    rings = RINGS_PER_DOUBLING * np.log2(1 + squares / INNERMOST)
    return np.minimum(rings, RINGS - 1).astype(np.intp)


def _log_odds(probabilities: np.ndarray) -> np.ndarray:
    return np.log(probabilities / (1 - probabilities)).astype(np.float32)
