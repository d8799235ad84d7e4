"""What is summarised at each trial: a number, or the share of one word or code."""

from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from bayesweep.data.options import MOST_CODES
from bayesweep.simulators.trialwise.columns import are_whole
from bayesweep.simulators.trialwise.predicting import settings
from bayesweep.simulators.trialwise.trial_sequence import TrialSequence

LOG_LIKELIHOOD = "log_likelihood"
NONE = "none"  # in the name of the share that gives no response


class Quantity(NamedTuple):
    """A number, or whether it is of one category. Its fields are stored."""

    method: str  # that gives it: see, respond, likelihood or learn
    column: str  # the name under which the method returns it
    category: Any = None
    is_absence: bool = False
    counts_absence: bool = False  # giving no response is one of the categories

    def of(self, values: np.ndarray) -> np.ndarray:
        """Return the quantity for each value of its column, with NaN where there is none."""
        if self.category is None and not self.is_absence:
            return values.astype(float, copy=False)
        is_gap = pd.isna(values)
        if self.is_absence:
            return is_gap * 1.0
        return np.where(is_gap, 0.0 if self.counts_absence else np.nan, values == self.category)


def quantities_in(
    method: str, column: str, values: np.ndarray, is_whole: bool, sequence: TrialSequence
) -> Iterator[Quantity]:
    """Yield the quantities of a column that has these simulated values."""
    is_response = method == "respond"
    real = sequence.real(column) if is_response else []
    is_whole = column not in {*sequence.fractional, *sequence.widths} if is_response else is_whole
    seen = pd.unique(values.ravel()) if is_whole or values.dtype == object else np.empty(0)
    seen = seen[~pd.isna(seen)]
    categories = list(dict.fromkeys([*real, *seen[: settings.MOST_WORDS].tolist()]))
    has_none = is_response and sequence.weighs_absence
    category = partial(Quantity, method, column, counts_absence=has_none)
    if any(isinstance(each, str) for each in categories):
        words = sorted(categories[: settings.MOST_WORDS], key=str)
        yield from map(category, words)
    else:
        yield Quantity(method, column)
        are_codes = is_whole and len(categories) <= MOST_CODES and are_whole(seen.astype(float))
        if are_codes and (has_none or not {*categories} <= {0, 1}):
            yield from (category(int(code)) for code in sorted(categories))
    if has_none:
        yield Quantity(method, column, is_absence=True)


def names_of(quantities: list[Quantity]) -> list[str]:
    """Return the names in the public table. One that two methods give is led by its method."""
    givers: dict[str, set[str]] = {}
    for each in quantities:
        givers.setdefault(each.column, set()).add(each.method)
    names = []
    for method, column, category, is_absence, _ in quantities:
        is_shared = len(givers[column]) > 1 and method in ("see", "learn")
        name = f"{method}.{column}" if is_shared else column
        category = NONE if is_absence else category
        names.append(name if category is None else f"{name}={category}")
    return names
