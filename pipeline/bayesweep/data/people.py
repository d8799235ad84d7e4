"""A table with a row for each participant, whose columns are joined to their trials."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from bayesweep.data.names import check_cells, row_names
from bayesweep.data.observed import listed
from bayesweep.data.sheets import Sheet, check_agree, read_sheet
from bayesweep.errors import InputError, suggest
from bayesweep.study.problems import Problem, under


class Unlisted(Problem):
    """A participant has trials, but no row in the table of people."""


class People:
    """The table under `people`, checked to have one row for each participant."""

    def __init__(
        self, path: Path, by: Sequence[str], asked: Sequence[str], labels: Sequence[str]
    ) -> None:
        with under("people"):
            self.sheet = read_sheet(path, by, asked, labels, {})
            check_cells(self.sheet, by, "delete the row")
            self._by, self.names = by, pd.Index(row_names(self.sheet, by))
            for row in np.flatnonzero(self.names.duplicated()).tolist():
                first = self.sheet.lines[np.argmax(self.names == self.names[row])]
                raise InputError(
                    f"{self.sheet.place(row)}: {self.names[row]!r} is also on line {first}. "
                    "Keep one row for each participant."
                )

    def joined(self, sheet: Sheet, names: np.ndarray, named: Collection[str]) -> Sheet:
        """Return a sheet with this table's columns added.

        A column that both have must agree, if the study has `named` it.
        """
        rows, columns = self.names.get_indexer(pd.Index(names)), dict(sheet.columns)
        is_listed = rows >= 0
        for name, column in self.sheet.columns.items():
            if name in self._by or (name in columns and name not in named):
                continue
            stated = column.rows(rows, blank=~is_listed)
            if name in columns:
                own, other = columns[name].rows(is_listed), stated.rows(is_listed)
                check_agree(own, other, self.sheet.path.name, "Mend one of them.")
            columns[name] = stated
        return replace(sheet, columns=columns)

    def check_listed(
        self, names: Sequence[tuple[Sheet, np.ndarray]], needed: Collection[str]
    ) -> None:
        """Refuse trials of someone who is `needed`, and has no row here."""
        unlisted = [name for name in needed if name not in self.names]
        for sheet, own in names if unlisted else ():
            for row in np.flatnonzero(pd.Index(own).isin(unlisted)).tolist():
                spare = self._without_trials({name for _, each in names for name in each})
                advice = f" {suggest(own[row], spare):.200}" if spare else ""
                raise Unlisted(
                    f"{sheet.place(row)}: {own[row]!r} has no row in {self.sheet.path}.{advice} "
                    "Spell the name alike in both, add a row, or list them under `exclude`."
                )

    def cautions(self, known: Collection[str]) -> list[str]:
        """Return the table's cautions, and one about those it lists who have no trials."""
        cautions = list(self.sheet.cautions)
        if lost := self._without_trials(known):
            cautions.append(f"{self.sheet.path.name} lists {listed(lost)}, who have no trials")
        return cautions

    def _without_trials(self, known: Collection[str]) -> list[str]:
        return [name for name in self.names if name not in known]
