"""Simulators that are given a participant's design, and what `summary` then sees."""

from collections.abc import Callable
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from bayesweep.data.statistics import BadStatistics, datasets_of
from bayesweep.data.trials import Trials, are_equal, plain
from bayesweep.errors import suggest
from bayesweep.simulators.worker_spec import WorkerSpec
from bayesweep.study.points import TRIALS

if TYPE_CHECKING:
    import pandas as pd

Call = Callable[..., Any]
NO_RESPONSES = "the responses do not fit the design"
# Rows take the designs in turn, so a smaller cache than the participants would never be hit.
CACHED_DESIGNS = 10_000


class Design:
    """Trials, taken apart once for the many datasets that are made on them."""

    def __init__(self, trials: Trials) -> None:
        self.trials, self.table = trials, trials.table[trials.design_columns].copy()
        self.columns = {name: self.table[name].to_numpy() for name in self.table}
        hidden = trials.responses + trials.outcomes
        # Where a simulated value is blanked. If its absence is weighed, that is the model's to say.
        self.gaps = {
            name: trials.table[name].isna().to_numpy() & (not trials.weighs_absence)
            for name in hidden
        }
        self._blanks: dict[tuple[str, ...], tuple[pd.DataFrame, list[int]]] = {}

    def blank(self, names: tuple[str, ...]) -> "tuple[pd.DataFrame, list[int]]":
        """Return a new table of the scored trials, and the places of these columns to fill in.

        Copying a table takes a fraction of the time of making one.
        """
        if names not in self._blanks:
            import pandas as pd

            scored = self.trials.scored
            columns = {name: values[scored] for name, values in self.columns.items()}
            # No other column has this type, so replacing one splits no block of pandas's.
            columns |= dict.fromkeys(names, np.zeros(scored.sum(), np.int8))
            self._blanks[names] = pd.DataFrame(columns), [[*columns].index(n) for n in names]
        table, places = self._blanks[names]
        return table.copy(), places


class Responses(dict[str, Any]):
    """The responses, and any outcomes, of a simulated or real participant on a design."""

    def __init__(self, design: Design, given: Any, is_played: bool = False) -> None:
        """If the session `is_played` in a task, that may have set columns of the design too."""
        self._design, wanted = design, design.trials.responses
        if not hasattr(given, "keys"):
            if len(wanted) > 1 or given is None:
                raise BadStatistics(f"expected a dict of {', '.join(wanted)}", NO_RESPONSES)
            given = {wanted[0]: given}
        for name in (name for name in wanted if name not in given):
            advice = suggest(name, map(str, given))
            raise BadStatistics(f"the response {name!r} is not returned. {advice}", NO_RESPONSES)
        own = [*design.gaps, *(design.columns if is_played else ())]
        super().__init__({name: np.asarray(given[name]) for name in own if name in given})
        for name, values in self.items():
            if values.shape != (count := len(design.table),):
                raise BadStatistics(
                    f"{name!r} has shape {values.shape}, but there are {count:,} trials",
                    NO_RESPONSES,
                )
        for name in (name for name in given if name in design.columns and not is_played):
            if not are_equal(np.asarray(given[name]), design.columns[name]):
                raise BadStatistics(
                    f"{name!r} is returned with other values than the design's. If it follows "
                    "from the response, list it under `outcomes`",
                    NO_RESPONSES,
                )

    def frame(self) -> "pd.DataFrame":
        """Return the scored trials as `summary` gets them.

        Real and simulated responses get their types by this one rule.
        """
        design, scored = self._design, self._design.trials.scored
        frame, places = design.blank(tuple(self))
        for place, (name, values) in zip(places, self.items(), strict=True):
            gaps = design.gaps.get(name)
            if values.dtype.kind == "b" and (gaps is None or not gaps.any()):
                frame.isetitem(place, values[scored].astype(np.int64))  # the same, but sooner
                continue
            values = values.astype(object if values.dtype.kind in "OUT" else float)
            frame.isetitem(
                place, plain(np.where(False if gaps is None else gaps, np.nan, values)[scored])
            )
        return frame


def on_designs(
    spec: WorkerSpec, simulator: Call, summary: Call | None = None
) -> tuple[Call, Call | None]:
    """Return the simulator and the summary, adapted to rows that name a design if there are any."""
    if not spec.designs:
        return simulator, summary
    assert summary is not None

    def one(rng: np.random.Generator, /, **varying: Any) -> Responses:
        design = _design(spec.designs[varying.pop(TRIALS)])
        return Responses(design, simulator(rng, trials=design.table.copy(), **varying))

    def many(rng: np.random.Generator, design: Design, varying: dict[str, Any], rows: int) -> Any:
        size = {"size": rows} if spec.takes_size else {}
        return simulator(rng, trials=design.table.copy(), **varying, **size)

    return in_blocks(spec, many) if spec.block else one, lambda given: summary(given.frame())


def in_blocks(spec: WorkerSpec, simulate: Call, is_played: bool = False) -> Call:
    """Return a simulator of whole blocks, which calls `simulate` for each design in the block."""

    def block(rng: np.random.Generator, /, **varying: np.ndarray) -> list[Responses]:
        keys, made = varying.pop(TRIALS), {}
        by_design: dict[str, list[int]] = {}
        for row, key in enumerate(keys.tolist()):
            by_design.setdefault(key, []).append(row)
        for key, rows in by_design.items():
            design = _design(spec.designs[key])
            raw = simulate(rng, design, {n: each[rows] for n, each in varying.items()}, len(rows))
            for row, each in zip(rows, datasets_of(raw, len(rows)), strict=True):
                made[row] = Responses(design, each, is_played)
        return [made[row] for row in range(len(keys))]

    return block


def trials_at(source: Trials | Path) -> Trials:
    """Return the trials that are given, or else those in this file."""
    return Trials.from_parquet(source.read_bytes()) if isinstance(source, Path) else source


@lru_cache(maxsize=CACHED_DESIGNS)
def _design(source: Trials | Path) -> Design:
    return Design(trials_at(source))
