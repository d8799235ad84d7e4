"""Posterior predictive checks: the real statistics among those of a fitted model's own plays."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from bayesweep.data.participants import EVERYONE
from bayesweep.inference.checks.settings import FEWEST_PLAYS
from bayesweep.inference.comparison import ATYPICAL

COLUMNS = ["group", "observed", "model", "statistic", "joint", "real", "mean", "low", "high"]
COLUMNS += ["p_value", "atypical"]


class PlayChecks:
    """Gathers participants' statistics one by one, and keeps only their sums for each group."""

    def __init__(self, groups: Mapping[str, str]) -> None:
        """`groups` has each participant's group, which may be empty."""
        self._groups, self._rows = groups, list[tuple[Any, ...]]()
        # By group, model and statistic: the count of people, and then the sums of their values.
        self._sums: dict[tuple[str, str], dict[str, np.ndarray]] = {}

    def add(self, model: str, name: str, statistics: Sequence[str], values: np.ndarray) -> None:
        """Add a participant, with each statistic's real value and then its value in each play."""
        is_defined = np.isfinite(values)
        usable = is_defined[:, :1].all(axis=1) & (is_defined[:, 1:].sum(axis=1) >= FEWEST_PLAYS)
        own = {n: np.where(is_defined[k], values[k], np.nan) for k, n in enumerate(statistics)}
        own = {n: each for (n, each), is_used in zip(own.items(), usable, strict=True) if is_used}
        self._rows += [(self._groups[name], name, model, *row) for row in _tested(own)]
        groups = [EVERYONE, self._groups[name]] if len(self._groups) > 1 else []
        for group in filter(None, groups):
            sums = self._sums.setdefault((group, model), {})
            for statistic, each in own.items():
                # A play in which it is undefined takes its value in another of this person's.
                defined = each[1:][~np.isnan(each[1:])]
                filled = np.where(np.isnan(each), np.resize(defined[::-1], len(each)), each)
                sums[statistic] = sums.get(statistic, 0) + np.append(1, filled)

    def table(self) -> pd.DataFrame:
        """Return the groups' rows, whose `observed` is empty, and then the participants'."""
        groups = [
            (group, "", model, *row)
            for (group, model), sums in self._sums.items()
            for row in _tested({name: each[1:] / each[0] for name, each in sums.items()})
        ]
        return pd.DataFrame(groups + self._rows, columns=COLUMNS)


def _tested(by_statistic: Mapping[str, np.ndarray]) -> Iterator[tuple[Any, ...]]:
    """Yield each statistic's row, and then one for all together.

    A value's distance is in sds from the mean. Together, a session has its largest distance,
    so that many statistics raise no more false alarms than one (Westfall and Young 1993).
    """
    distances = []
    for name, values in by_statistic.items():
        played = values[1:][~np.isnan(values[1:])]
        # The real value counts too, so that the test is exact. Rounding makes no distance.
        spread = np.nanstd(values) + 1e-9 * np.nanmax(np.abs(values)) + 1e-300
        distances.append(np.abs(values - np.nanmean(values)) / spread)
        ends = np.quantile(played, [0.025, 0.975], method="nearest")
        yield name, False, values[0], played.mean(), *ends, *_p_value(distances[-1])
    if distances:
        yield "", True, *[np.nan] * 4, *_p_value(np.fmax.reduce(distances))


def _p_value(distances: np.ndarray) -> tuple[float, bool]:
    """Return the share of sessions as far out as the first, and whether that is atypical."""
    share = float(np.mean(distances[~np.isnan(distances)] >= distances[0] - 1e-6))
    return share, share < ATYPICAL


def of_everyone(checks: pd.DataFrame) -> pd.DataFrame:
    """Return the rows of all the participants together, or those of the only one."""
    together = checks[(checks.observed == "") & (checks.group == EVERYONE)]
    return together if len(together) else checks
