"""Finds the support of a response: the range over which a model's likelihood totals 1.

A formula may go on beyond the values that the model can give, and a bin must leave that part out.
"""

import math
from collections.abc import Collection, Mapping
from itertools import pairwise
from typing import Any

import numpy as np

from bayesweep.simulators.trialwise.integration import MOST_POINTS, Alternatives, Measure, Span
from bayesweep.simulators.trialwise.observed_values import ObservedValues

# By how many responses are integrated over at once, the panels of each.
PANELS = (16, 6, 3, 2, 1, 1)
TAIL = np.append(0, 2.0 ** np.arange(-3, 11))  # panels beyond the table's range, in its units
EXACT_MISFIT, CLOSE_MISFIT = 1e-4, 0.02  # how far the log of a total is from 0
_FITTING_ROWS = 16  # that give the real response the most. Others may have their mass far away
_END_STEPS = 24  # beyond the table's values, at which a response may end


def edges_of(values: np.ndarray, panels: int) -> np.ndarray:
    """Return edges of panels that hold equally many of these values, along their first axis."""
    return np.quantile(values, np.linspace(0, 1, panels + 1), axis=0).reshape(panels + 1, -1)


def find_support(
    name: str,
    measures: Mapping[str, Measure],
    asked: Alternatives,
    observed: ObservedValues,
    filling: Collection[tuple[str, Any]],
) -> tuple[float, float, float]:
    """Return how near to 1 the total comes at a trial, and between which ends of a response.

    An end lies at the table's values, at a step of the lattice or the bins beyond, or nowhere.
    `filling` has the responses and values that only fill a cell.
    """
    real = asked.chance({})
    fitting = np.argsort(-real)[: min(_FITTING_ROWS, np.count_nonzero(real))]
    absent = asked.chance(dict.fromkeys(measures, np.nan))[fitting]  # as after a deadline
    if not len(fitting):
        return math.inf, -math.inf, math.inf
    total = _RunningTotal(name, measures, asked, observed, filling, fitting)
    step = measures[name].step or asked.copies.sequence.widths.get(name, 0)
    for count in (0, _END_STEPS) if step and total.spans else (0,):
        (lows, below), (highs, above) = (total.beyond(side, step, count) for side in (-1, 1))
        totals = total.within + below[:, None] + above[None]
        with np.errstate(all="ignore"):
            misfits = np.abs(np.log([totals, totals + absent]))
        misfits = np.quantile(misfits, 0.75, axis=-1, method="lower").min(axis=0)
        if (misfit := float(np.nan_to_num(misfits, nan=np.inf).min())) <= EXACT_MISFIT:
            break
    if misfit > CLOSE_MISFIT:
        return misfit, -math.inf, math.inf
    # A level density totals 1 over any range of the right length, and people choose round ends.
    ends = [(lows[a], highs[b]) for a, b in np.argwhere(misfits <= misfit + EXACT_MISFIT)]
    low, high = min(ends, key=lambda pair: sum(len(f"{e:.9g}") for e in pair if math.isfinite(e)))
    return misfit, low if low == lows[0] else -math.inf, high if high == highs[0] else math.inf


class _RunningTotal:
    """A likelihood's total at one trial, as far as one response is taken to reach."""

    def __init__(
        self,
        name: str,
        measures: Mapping[str, Measure],
        asked: Alternatives,
        observed: ObservedValues,
        filling: Collection[tuple[str, Any]],
        rows: np.ndarray,
    ) -> None:
        measure, sequence = measures[name], asked.copies.sequence
        self.name, self.measure, self.asked, self.rows = name, measure, asked, rows
        self.tolerance = np.full(asked.copies.size, np.inf)
        self.tolerance[rows] = EXACT_MISFIT / 10
        self.within = np.zeros(len(rows))
        # The other responses, and this one's ends, of each way to respond in which it varies.
        self.spans: list[tuple[dict[str, Any], list[Span], np.ndarray]] = []
        coded = [each for each in measures if each != name and observed.are_codes(each)]
        coded += [name] if measure.is_discrete and not measure.step else []
        for codes, seen in observed.options(asked.trial, coded):
            panels = PANELS[max(len(seen) - 1, 0)] // 2
            edges = {each: edges_of(values, panels) for each, values in seen.items()}
            others = [Span(n, measures[n], edges[n]) for n in seen if n != name]
            if name not in seen:
                self.within += self._of(codes, others)
            elif codes and (name, seen[name][0]) in filling and not np.ptp(seen[name]):
                self.within += self._of(codes | {name: seen[name][0]}, others)
            else:
                self.spans.append((codes, others, edges[name]))
        ends = [each[end, 0] for *_, each in self.spans for end in (0, -1)] or [0.0]
        if (width := sequence.widths.get(name)) and not measure.is_discrete:
            ends += [round(sequence.binned(name, each) * width, 10) for each in ends]
        self.ends = {-1: float(min(ends)), 1: float(max(ends))}
        for codes, others, own in self.spans:
            own[0], own[-1] = self.ends.values()
            self.within += self._of(codes, [Span(name, measure, own), *others])

    def beyond(self, side: int, step: float, count: int) -> tuple[list[float], np.ndarray]:
        """Return the ends after 0 to `count` steps and after all, and the chance up to each."""
        measure, start = self.measure, self.ends[side]
        if step and not measure.is_discrete:  # the first step leads to the centre of a bin
            first = (math.floor(side * start / step + 1e-9) + 1) * step - side * start
        else:
            first = step
        reach = np.append(0, first + step * np.arange(count))
        tail = np.array([0, MOST_POINTS - 1]) * step if measure.step else TAIL * measure.scale
        stretches = [*(np.array(each) for each in pairwise(reach)), reach[-1] + tail]
        chances = [np.zeros(len(self.rows))]
        # What lies beyond a censoring point is in its mass, and says nothing of other trials' ends.
        open_spans = [(c, others) for c, others, _ in self.spans if not self._is_censored(c, side)]
        for stretch in stretches:
            stretch[0] += 1e-6 * (step or measure.scale)  # a value at the end is counted already
            chances.append(np.zeros(len(self.rows)))
            for codes, others in open_spans:
                edges = start + side * np.append(stretch[:-1][:: 1 + 2 * bool(others)], stretch[-1])
                span = Span(self.name, measure, np.sort(edges)[:, None])
                chances[-1] += self._of(codes, [span, *others])
        ends = [start, *(start + side * reach[1:]).round(10).tolist(), side * math.inf]
        return ends, np.cumsum(chances, axis=0)

    def _is_censored(self, codes: dict[str, Any], side: int) -> bool:
        places = self.asked.places(self.measure, self.ends[-1], self.ends[1])
        sides = (
            self.asked.censored_side(codes | {self.name: each}, self.name, self.measure)
            for each in places
        )
        return side in sides

    def _of(self, codes: dict[str, Any], spans: list[Span]) -> np.ndarray:
        return self.asked.total(codes, spans, self.tolerance)[0, self.rows]
