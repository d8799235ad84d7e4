"""The values that hold for a whole participant, which a constructor or a prior may name."""

from collections.abc import Collection
from typing import Any

from bayesweep.data.trials import Trials
from bayesweep.study.problems import Problem
from bayesweep.study.where import EXTREME


def column_of(name: str) -> str:
    """Return the column behind a constant, such as rt for min(rt)."""
    return found[2] if (found := EXTREME.fullmatch(name)) else name


def constants_of(trials: Trials, names: Collection[str], participant: str) -> dict[str, Any]:
    """Return a participant's constants. Raise Problem if a column has none, or several."""
    found = {}
    for name in names:
        cells = trials.table[column := column_of(name)]
        if column != name and column in trials.responses:
            cells = cells[trials.scored]  # or held-out trials would shape the prior that they test
        values = cells.dropna().drop_duplicates().tolist()
        if not values:
            raise Problem(f"{column!r} is empty for {participant!r}, who needs a value there")
        if column != name and any(isinstance(each, str) for each in values):
            raise Problem(f"{column!r} holds words for {participant!r}, so it has no {name}")
        if column == name and len(values) > 1:
            raise Problem(
                f"{name!r} must have one value for each participant, but {participant!r} has "
                f"{values[0]!r} and {values[1]!r}. A method can name it trial by trial, and a "
                f"prior can name min({name}) or max({name})"
            )
        found[name] = max(values) if name.startswith("max(") else min(values)
    return found
