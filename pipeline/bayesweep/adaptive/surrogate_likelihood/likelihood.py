"""A model's likelihood of all the observed values, as a product of conditionals."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from bayesweep.adaptive.surrogate_likelihood import settings
from bayesweep.adaptive.surrogate_likelihood.columns import StatisticColumn
from bayesweep.adaptive.surrogate_likelihood.conditional import (
    INPUTS_PER_STATISTIC,
    SCRATCH_INPUTS,
    Conditional,
    log_chance,
)
from bayesweep.adaptive.surrogate_likelihood.location_scale import LocationScale
from bayesweep.adaptive.surrogate_likelihood.stepwise import Predictors, Term

NOTHING = -1e3  # as a log, so that weights can still be tempered


@dataclass(frozen=True)
class ParameterInputs:
    """What the parameters tell the regressions, by input and place.

    A place is a set of parameters: a simulated row, or a draw at which the surrogate is evaluated.
    """

    linear: np.ndarray  # always in the mean
    optional: np.ndarray

    def at(self, places: np.ndarray) -> "ParameterInputs":
        """Return the inputs at some of the places."""
        return ParameterInputs(self.linear[:, places], self.optional[:, places])


@dataclass
class Surrogate:
    """A fitted likelihood and its diagnostics, as logs at each place that was asked for."""

    likelihood: np.ndarray
    worked: np.ndarray  # the chance that a row does not fail
    hits: dict[str, np.ndarray] = field(default_factory=dict)  # the rows expected in each window
    noiseless: list[str] = field(default_factory=list)  # of the unreached, which explains that
    likeness: dict[str, float] = field(default_factory=dict)  # of neighbouring rows' residuals


def fit_surrogate(
    columns: Sequence[StatisticColumn],
    failed: np.ndarray,
    parameters: ParameterInputs,
    rows: np.ndarray,
    places: np.ndarray,
    reach: float,
    passes: int,
    is_checked: bool = False,
    unreached: Sequence[StatisticColumn] = (),
) -> Surrogate:
    """Fit the likelihood to some `rows`, and evaluate it at some `places` of `parameters`.

    With statistics that are `unreached`, and not among the `columns`, the result is a ceiling.
    """
    is_defined = ~failed[rows]
    for column in [*columns, *unreached]:
        is_defined &= ~np.isnan(column.values[rows])
    worked = defined = np.zeros(len(places))
    if not is_defined.all():
        inputs, linear = _inputs(parameters, rows, places, 0)
        defined = log_chance(inputs, linear, is_defined, passes + 2)
        worked = log_chance(inputs, linear, ~failed[rows], passes + 2)
    rows, surrogate = rows[is_defined], Surrogate(defined.copy(), worked)
    if len(rows) < settings.FEWEST_DEFINED_ROWS:
        surrogate.likelihood += NOTHING
        return surrogate
    inputs, linear = _inputs(
        parameters, rows, np.concatenate([rows, places]), len(columns) + len(unreached)
    )
    distances, asked = np.zeros(len(rows)), slice(len(rows), None)
    for column in [*columns, *unreached]:
        start = LocationScale(inputs, linear, column, rows, passes)
        conditional = Conditional(inputs, linear, start, distances, reach, passes)
        likeness = start.likeness() if is_checked else 0.0
        if all(column is not each for each in unreached):
            surrogate.likelihood += conditional.log_likelihood[asked]
            surrogate.hits[column.name] = conditional.log_window[asked] + math.log(len(rows))
            by_chance = settings.CHANCE_LIKENESS / math.sqrt(min(len(rows), settings.JUDGED_ROWS))
            surrogate.likeness[column.name] = max(likeness - by_chance, 0.0)
            continue
        if likeness > settings.NOISELESS_CORRELATION:
            surrogate.noiseless.append(column.name)
        if column is unreached[0]:
            surrogate.likelihood += conditional.log_ceiling()[asked]
        else:  # after a value that no row came near, a regression on it says nothing
            surrogate.likelihood += conditional.log_peak()
    return surrogate


def _inputs(
    parameters: ParameterInputs, rows: np.ndarray, places: np.ndarray, statistics: int
) -> tuple[Predictors, list[Term]]:
    """Return the parameters' predictors, with room for the statistics', and the linear terms."""
    most = (
        len(parameters.linear)
        + len(parameters.optional)
        + INPUTS_PER_STATISTIC * statistics
        + SCRATCH_INPUTS
    )
    inputs = Predictors(most, len(rows), len(places))
    numbers = [inputs.add(each[rows], each[places]) for each in parameters.linear]
    for each in parameters.optional:
        inputs.add(each[rows], each[places])
    return inputs, [(number,) for number in numbers if number is not None]
