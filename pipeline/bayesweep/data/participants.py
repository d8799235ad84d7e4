"""One participant's rows in the user's tables, and the trials that they make."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from bayesweep.data.sheets import Sheet
from bayesweep.data.trials import Trials, plain
from bayesweep.errors import InputError
from bayesweep.study.schema import DataSpec

EVERYONE = "all"  # the label of the result for all groups together
EXCLUDE = "To leave them out, list them under `exclude`."


@dataclass(frozen=True, eq=False)
class Participant:
    """One person's rows, in one or more files."""

    name: str
    group: str
    parts: Sequence[tuple[Sheet, np.ndarray]]  # the places of their rows, file by file
    order: np.ndarray  # for each trial, its position among those rows
    scored: np.ndarray  # by trial
    spec: DataSpec
    is_named_by_path: bool = False
    held_out: np.ndarray | None = None  # by trial, if the study holds any out

    def gathered(self, of_sheet: Callable[[Sheet], np.ndarray]) -> np.ndarray:
        """Return a value for each trial, from a value for each row of a sheet."""
        return np.concatenate([of_sheet(sheet)[rows] for sheet, rows in self.parts])[self.order]

    def cells(self, name: str) -> np.ndarray:
        """Return a column's text for each trial, which is empty in a file that lacks the column."""
        pieces = [
            sheet.columns[name].text("", rows) if name in sheet.columns else [""] * len(rows)
            for sheet, rows in self.parts
        ]
        return np.concatenate(pieces, dtype=object)[self.order]

    @cached_property
    def faults(self) -> dict[str, InputError]:
        """The error of each column that cannot be read."""
        columns = (item for sheet, _ in self.parts for item in sheet.values.items())
        return {name: each for name, each in columns if isinstance(each, InputError)}

    @cached_property
    def trials(self) -> Trials:
        """Their trials, with every readable column but those under `by`."""
        spec, columns = self.spec, {}
        for name in [*spec.responses, *spec.outcomes]:
            if name in self.faults:
                raise self.faults[name]
        for name in dict.fromkeys(name for sheet, _ in self.parts for name in sheet.columns):
            if name not in spec.by and name not in self.faults:
                pieces = [
                    values[rows] if isinstance(values, np.ndarray) else np.full(len(rows), np.nan)
                    for sheet, rows in self.parts
                    for values in [sheet.values.get(name)]
                ]
                columns[name] = plain(np.concatenate(pieces)[self.order])
        table = pd.DataFrame(columns)
        weighs_absence = spec.no_response == "weigh"
        is_silent = spec.responses and table[spec.responses].isna().to_numpy()[self.scored].all()
        if is_silent and not weighs_absence:
            raise InputError(f"{self.place(0)}: {self.name!r} has no response. {EXCLUDE}")
        roles = tuple(spec.responses), tuple(spec.outcomes)
        return Trials(table, *roles, self.scored, weighs_absence=weighs_absence)

    def trials_for(self, columns: Collection[str]) -> Trials:
        """Return their trials with only the responses and these columns, which must be readable."""
        for name in (name for name in columns if name in self.faults):
            raise self.faults[name]
        whole = self.trials
        table = whole.table[[n for n in whole.table if n in columns or n in whole.responses]]
        return replace(whole, table=table, outcomes=tuple(n for n in whole.outcomes if n in table))

    def table_with(self, columns: Collection[str]) -> Trials:
        """Return their trials for predictions and plays: in order, and with any held-out ones."""
        own = self.trials_for([*(n for n in columns if n not in self.faults), *self.spec.outcomes])
        order = tuple(name for name in self.spec.order or () if name in own.table)
        return replace(own, held_out=self.held_out, order=order)

    @property
    def cautions(self) -> list[str]:
        """A caution if their trials were joined from several files.

        Two experiments may well each have a participant 1, unless the paths name them.
        """
        if len(self.parts) == 1 or self.is_named_by_path:
            return []
        files = " and ".join(sheet.path.name for sheet, _ in self.parts[:3])
        return [f"{self.name} is in {files}, whose trials are joined"]

    def place(self, trial: int) -> str:
        """Return the file and line of a trial, which is counted from 0 in their final order."""
        sheet, row = self.row_of(trial)
        return sheet.place(row)

    def row_of(self, trial: int) -> tuple[Sheet, int]:
        """Return the sheet and the row that a trial came from."""
        position = int(self.order[trial])
        for sheet, rows in self.parts:
            if position < len(rows):
                return sheet, int(rows[position])
            position -= len(rows)
        raise IndexError(trial)
