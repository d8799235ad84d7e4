"""A model's likelihood of all the observed values: the product of one link for each."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from bayesweep.inference.chain.columns import Column
from bayesweep.inference.chain.link import INPUTS_PER_LINK, SCRATCH_INPUTS, fit_link, log_chance
from bayesweep.inference.chain.terms import Inputs, Term

FEWEST_DEFINED = 30  # rows in a region, below which its likelihood is taken as nothing
NOTHING = -1e3  # as a log, so that weights can still be tempered
FEWEST_HITS = 5  # a window that fewer rows would hit is beyond what the rows can bear out


@dataclass(frozen=True)
class Known:
    """What the parameters tell the regressions. Each array is by input and place."""

    linear: np.ndarray  # always in the mean
    optional: np.ndarray

    def at(self, places: np.ndarray) -> "Known":
        return Known(self.linear[:, places], self.optional[:, places])


@dataclass
class Chain:
    """Logs at each place that was asked for."""

    likelihood: np.ndarray
    ceiling: np.ndarray  # the likelihood, had each window the most hits that might go unseen
    worked: np.ndarray  # the chance that a row does not fail
    hits: dict[str, np.ndarray] = field(default_factory=dict)  # the rows expected in each window
    likeness: dict[str, float] = field(default_factory=dict)


def fit_chain(
    columns: Sequence[Column],
    failed: np.ndarray,
    known: Known,
    rows: np.ndarray,
    places: np.ndarray,
    reach: float,
    passes: int,
    is_checked: bool = False,
) -> Chain:
    """From these `rows`, for these `places` in `known`."""
    is_defined = ~failed[rows]
    for column in columns:
        is_defined &= ~np.isnan(column.values[rows])
    worked = defined = np.zeros(len(places))
    if not is_defined.all():
        inputs, linear = _inputs(known, rows, places, 0)
        defined = log_chance(inputs, linear, is_defined, passes + 2)
        worked = log_chance(inputs, linear, ~failed[rows], passes + 2)
    rows, chain = rows[is_defined], Chain(defined.copy(), defined.copy(), worked)
    if len(rows) < FEWEST_DEFINED:
        chain.likelihood += NOTHING * bool(columns)
        chain.ceiling += NOTHING * bool(columns)
        return chain
    inputs, linear = _inputs(known, rows, np.concatenate([rows, places]), len(columns))
    floor, is_astray = math.log(FEWEST_HITS / len(rows)), np.zeros(len(places), bool)
    for column in columns:
        link = fit_link(inputs, linear, column, rows, reach, passes, is_checked)
        window, share = link.log_window[len(rows) :], link.log_share[len(rows) :]
        chain.likelihood += window + share
        # After a value that no row came near, a regression on it says nothing.
        least = np.where(is_astray, max(link.log_peak, floor), floor)
        chain.ceiling += np.where(window < least, least + link.log_flat, window + share)
        is_astray |= window < floor
        if is_checked:
            chain.hits[column.name] = window + math.log(len(rows))
            chain.likeness[column.name] = link.likeness
    return chain


def _inputs(
    known: Known, rows: np.ndarray, places: np.ndarray, links: int
) -> tuple[Inputs, list[Term]]:
    most = len(known.linear) + len(known.optional) + INPUTS_PER_LINK * links + SCRATCH_INPUTS
    inputs = Inputs(most, len(rows), len(places))
    numbers = [inputs.add(each[rows], each[places]) for each in known.linear]
    for each in known.optional:
        inputs.add(each[rows], each[places])
    return inputs, [(number,) for number in numbers if number is not None]
