"""Participants' names, from columns or from files, and the slips that split or merge people."""

import os
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from unicodedata import normalize

import numpy as np
import pandas as pd

from bayesweep.data.sheets import Sheet
from bayesweep.data.table_values import GAPS, NOT_APPLICABLE, Column, is_number
from bayesweep.data.tables import as_argument
from bayesweep.study.problems import Problem

_PERSON = re.compile(r"(?i)(?<![a-z0-9])(sub-[a-z0-9]+|(sub|subj|subject|participant|pp?)[-_]?\d+)")
_SESSION = re.compile(r"(?i)(?<![a-z])(run|ses|sess|session|block|day|visit)[-_]?\d+")
_STRAY_SHARE = 0.25  # of the rows around them, below which a few rows are no session of their own


def row_names(sheet: Sheet, by: Sequence[str]) -> np.ndarray:
    """Return each row's participant: its cells in the `by` columns, joined by _."""
    names = _composed(sheet.columns[by[0]])
    for name in by[1:]:
        names = names + "_" + _composed(sheet.columns[name])
    return names


def _composed(column: Column) -> np.ndarray:
    """Return a column's text in Unicode's composed form, as macOS may spell ë as two characters."""
    return column.spread(np.array([normalize("NFC", cell) for cell in column.cells], object))


def file_names(paths: Sequence[Path]) -> list[str]:
    """Return a participant's name for each file, with its folder if the files' names repeat."""
    for names in ([p.stem for p in paths], [f"{p.parent.name}/{p.stem}" for p in paths]):
        if len(set(names)) == len(names):
            return names
    raise Problem("two of these files have the same name. Rename one, or give `by`", "file")


def check_one_file_each(paths: Sequence[Path]) -> None:
    """Refuse files whose paths say that they are sessions of one participant, for want of `by`."""
    if len(paths) < 2:
        return
    root = Path(os.path.commonpath([path.absolute().parent for path in paths]))
    files = [path.absolute().relative_to(root).as_posix() for path in paths]
    people = [_PERSON.search(file) for file in files]
    owners = [m[0] if m else _SESSION.sub("", f) for m, f in zip(people, files, strict=True)]
    owner, count = Counter(owners).most_common(1)[0]
    if count == 1 or (count == len(files) and not any(people)):  # run1.csv may be a whole dataset
        return
    first, second, *_ = (file for file, each in zip(files, owners, strict=True) if each == owner)
    raise Problem(
        f"{first} and {second} look like one participant's files, but without `by` each file is "
        f'a participant. To join them, end `file` in "{_pattern(files, owners)}" and add '
        "`by: participant_id`. If they are different people, put {names} on all the parts of "
        "the path that differ, and list those under `by`",
        "file",
    )


def _pattern(files: Sequence[str], owners: Sequence[str]) -> str:
    """Return a pattern for these files that names their owners, or else the usual one of BIDS."""
    split = [re.split(r"([/_.])", file) for file in files]
    if len(set(map(len, split))) == 1:
        parts = list(zip(*split, strict=True))
        pieces = [each[0] if len(set(each)) == 1 else "*" for each in parts]
        for position, each in enumerate(parts):
            pairs = set(zip(each, owners, strict=True))
            if len(pairs) == len(set(each)) == len(set(owners)):
                return "".join([*pieces[:position], "{participant_id}", *pieces[position + 1 :]])
    return "{participant_id}/func/*_events.tsv"


def check_cells(sheet: Sheet, by: Sequence[str], advice: str) -> None:
    """Refuse a row that names nobody, and offer the `advice`."""
    for name in by:
        column = sheet.columns[name]
        # Among initials, NA is a name. Among numbers, it is how R writes a gap.
        are_numbers = all(is_number(cell) or cell in GAPS for cell in column.cells)
        for cell in column.cells:
            if cell in (GAPS if are_numbers else {"", *NOT_APPLICABLE}):
                column.refuse(cell, f"names no participant. Fill the cell, or {advice}.")
            if as_argument(cell).casefold() == as_argument(name).casefold():
                column.refuse(cell, "is the column's header, and no participant. Delete the line.")


def check_spelling(names: Mapping[Sheet, np.ndarray], by: Sequence[str]) -> None:
    """Refuse two names that are likely to be one person's, and one name made of two people's."""
    seen: dict[str, tuple[str, list[str], str]] = {}
    for sheet, own in names.items():
        cells = pd.DataFrame(
            {name: _composed(sheet.columns[name]) for name in by}
        ).drop_duplicates()
        for row, parts in zip(cells.index, cells.to_numpy().tolist(), strict=True):
            name, place = own[row], sheet.place(row)
            other, its_parts, its_place = seen.setdefault(loosely(name), (name, parts, place))
            if its_parts != parts:
                pair = (parts, its_parts) if name == other else (name, other)
                raise Problem(
                    f"{place}: {pair[0]!r} is hard to tell from {pair[1]!r} ({its_place}). If "
                    "they are one participant, spell them alike. If not, rename one",
                    "by",
                )
    counts = Counter(name for own in names.values() for name in own.tolist())
    for sheet, own in names.items():
        _check_strays(sheet, own, counts)


def loosely(name: str) -> str:
    """Return a spelling that is the same for p7, P7 and p_7, or for 7 and 7.0."""
    folded = normalize("NFKC", name).casefold()
    return re.sub(r"(?<=[^\W\d_])[\s_.-]+(?=\w)|(?<=\d)\.0$|\.$", "", folded)


def _check_strays(sheet: Sheet, names: np.ndarray, counts: Mapping[str, int]) -> None:
    """Refuse a name that occurs only for a few rows amid another's, as a slip of the keyboard."""
    starts = np.flatnonzero(np.r_[True, names[1:] != names[:-1]])
    for k in np.flatnonzero(names[starts[:-2]] == names[starts[2:]]):
        around, name, length = names[starts[k]], names[starts[k + 1]], starts[k + 2] - starts[k + 1]
        if length == counts[name] < _STRAY_SHARE * counts[around]:
            raise Problem(
                f"{sheet.place(starts[k + 1])}: {name!r} occurs only here, amid the rows of "
                f"{around!r}. Mend the name or, if it is someone else's, move the rows to the "
                "end or list it under `exclude`",
                "by",
            )
