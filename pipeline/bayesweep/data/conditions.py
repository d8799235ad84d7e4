"""The rows of trials that meet `where`, `scored` or `held_out`."""

from collections.abc import Callable, Sequence
from functools import reduce

import numpy as np

from bayesweep.data.sheets import Sheet, coded_gaps
from bayesweep.data.table_values import GAPS, TRUTHS, number_in
from bayesweep.errors import InputError
from bayesweep.study.problems import Problem, under
from bayesweep.study.schema import DataSpec
from bayesweep.study.where import Cells, evaluate_rows, names_in


def rows_meeting(
    spec: DataSpec,
    key: str,
    sheets: Sequence[Sheet],
    wanted: Sequence[np.ndarray],
    spelled: Callable[[str], str],
    may_lack_words: bool,
) -> list[np.ndarray]:
    """Return, for each sheet, which of its `wanted` rows meet the condition under `key`.

    Files are judged together, as one may lack a word. `spelled` gives a name's column.
    """
    if (condition := getattr(spec, key)) is None:
        return list(wanted)
    ends = np.cumsum([len(each.lines) for each in sheets])
    names = [n for n in names_in(condition) if any(spelled(n) in s.columns for s in sheets)]
    with under(key):
        cells = {}
        for name in names:
            pieces = [_cells(sheet, spelled(name), spec) for sheet in sheets]
            cells[name] = Cells(*map(np.concatenate, zip(*pieces, strict=True)))
        surely, possibly = (
            np.broadcast_to(each, ends[-1])
            for each in evaluate_rows(condition, cells, sheets[0].columns, may_lack_words)
        )
        # A label on a line without a response, as of a fixation cross, is no slip in a trial.
        is_open = possibly & ~surely & np.concatenate(wanted)
        for sheet, own in zip(sheets, np.split(is_open, ends[:-1]), strict=True):
            if own.any():
                _refuse_words(sheet, own & _are_trials(sheet, spec), [*map(spelled, names)], spec)
        if not surely.any():
            raise Problem("keeps no row")
    return np.split(surely & np.concatenate(wanted), ends[:-1])


def _cells(sheet: Sheet, name: str, spec: DataSpec) -> Cells:
    if name not in sheet.columns:
        raise InputError(f"{sheet.path} has no column {name!r}")
    column = sheet.columns[name]
    if name not in (*spec.by, spec.group):
        column.check_marks()
    gaps = GAPS.union(coded_gaps(column, name, spec))
    truths = [TRUTHS.get(cell.lower()) for cell in column.cells]
    numbers = [number_in(c) if t is None else t for c, t in zip(column.cells, truths, strict=True)]
    return Cells(
        column.text(),
        column.spread(numbers).astype(float),
        column.spread([cell in gaps for cell in column.cells]),
        column.spread([truth is not None for truth in truths]),
    )


def _are_trials(sheet: Sheet, spec: DataSpec) -> np.ndarray:
    if not spec.responses or spec.no_response == "weigh":
        return np.ones(len(sheet.lines), bool)
    return ~reduce(np.logical_and, (_cells(sheet, name, spec).is_gap for name in spec.responses))


def _refuse_words(sheet: Sheet, rows: np.ndarray, names: Sequence[str], spec: DataSpec) -> None:
    for row in np.flatnonzero(rows).tolist():
        found = {name: _cells(sheet, name, spec) for name in names}
        worded = [name for name, cells in found.items() if cells.is_word[row]]
        name = min(worded, key=lambda each: found[each].is_word.mean())
        word = found[name].text[row]
        sheet.columns[name].refuse(
            word,
            f"is not a number, and so neither above nor below one. Mend the cell, list it under "
            f"`missing`, or add `and {name} != {word!r}`.",
            row,
        )
