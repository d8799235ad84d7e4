"""A model's likelihood of all the observed values: the product of one link for each."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from bayesweep.adaptive.surrogate_likelihood.columns import SMOOTH, Column
from bayesweep.adaptive.surrogate_likelihood.link import (
    INPUTS_PER_LINK,
    SCRATCH_INPUTS,
    Link,
    log_chance,
)
from bayesweep.adaptive.surrogate_likelihood.regression import FirstAnswer
from bayesweep.adaptive.surrogate_likelihood.terms import Inputs, Term

FEWEST_DEFINED = 30  # rows in a region, below which its likelihood is taken as nothing
NOTHING = -1e3  # as a log, so that weights can still be tempered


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
    worked: np.ndarray  # the chance that a row does not fail
    hits: dict[str, np.ndarray] = field(default_factory=dict)  # the rows expected in each window
    noiseless: list[str] = field(default_factory=list)  # of the unreached, which explains that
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
    unreached: Sequence[Column] = (),
) -> Chain:
    """From these `rows`, for these `places` in `known`.

    With statistics that are `unreached`, and not among the `columns`, the result is a ceiling.
    """
    is_defined = ~failed[rows]
    for column in [*columns, *unreached]:
        is_defined &= ~np.isnan(column.values[rows])
    worked = defined = np.zeros(len(places))
    if not is_defined.all():
        inputs, linear = _inputs(known, rows, places, 0)
        defined = log_chance(inputs, linear, is_defined, passes + 2)
        worked = log_chance(inputs, linear, ~failed[rows], passes + 2)
    rows, chain = rows[is_defined], Chain(defined.copy(), worked)
    if len(rows) < FEWEST_DEFINED:
        chain.likelihood += NOTHING
        return chain
    inputs, linear = _inputs(
        known, rows, np.concatenate([rows, places]), len(columns) + len(unreached)
    )
    distances, asked = np.zeros(len(rows)), slice(len(rows), None)
    for column in [*columns, *unreached]:
        first = FirstAnswer(inputs, linear, column, rows, passes)
        link = Link(inputs, linear, first, distances, reach, passes)
        likeness = first.likeness() if is_checked else 0.0
        if all(column is not each for each in unreached):
            chain.likelihood += link.log_likelihood[asked]
            chain.hits[column.name] = link.log_window[asked] + math.log(len(rows))
            chain.likeness[column.name] = likeness
            continue
        chain.noiseless += [column.name] * (likeness > SMOOTH)
        # After a value that no row came near, a regression on it says nothing.
        chain.likelihood += link.log_ceiling()[asked] if column is unreached[0] else link.log_peak()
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
