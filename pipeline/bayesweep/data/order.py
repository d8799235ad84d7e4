"""The order of a participant's trials: sorting by `order`, and asking where it is in doubt."""

import re
from collections.abc import Collection, Sequence
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from bayesweep.data.table_values import GAPS, number_in
from bayesweep.study.problems import Problem

if TYPE_CHECKING:
    from bayesweep.data.participants import Participant

# As in trial, TrialNr, trial_index, n_trial, block_trial and PsychoPy's trials.thisN.
_COUNTER_HEADER = re.compile(
    r"(n|num|number|block|session|run|total|overall|global|sub)?trial"
    r"(n|no|nr|num|number|index|idx|count|counter|in[a-z]+|total|overall)?|.*this(trial)?n"
)
_ITEM_HEADER = re.compile(r"stim|item|image|picture|word|face|cue|target|level|left|remain|index")
# Under any other header, a counter takes this many values, and moves one way on this share of
# its steps. Shuffled numbers do so on about half, and numbers sorted as text on nine in ten.
_FEWEST_VALUES, _ONE_WAY_SHARE = 10, 0.85
_BLOCKWISE_SHARE = 0.1  # of the other steps, on which a column that marks blocks may change
_SORTS_AS_TEXT = re.compile(r"\d{4}-\d\d-\d\d|\d\d:\d\d:\d\d").match
_AS_THEY_STAND = "If the rows are right as they stand, say `order: []`"


def sorted_rows(person: "Participant", order: Sequence[str]) -> np.ndarray:
    """Return the positions of a participant's rows, sorted by these columns.

    Equal neighbours keep their order.
    """
    found = {name: _sort_key(person, name) for name in order}
    as_read = {name: pd.factorize(person.cells(name)) for name in order if found[name] is None}
    keys = np.array([as_read[name][0] if key is None else key for name, key in found.items()])
    rows = np.lexsort(keys[::-1])
    # The alphabet would put test before training. So words keep the file's order, if nothing
    # casts doubt on that: files are listed by the alphabet too, and dates may run backwards.
    for name, (codes, words) in as_read.items():
        are_dates = all(re.search(r"\d", word) for word in words)
        if are_dates or len(person.parts) > 1 or (np.diff(rows) < 0).any():
            raise Problem(
                f"{person.place(int(np.argmax(codes == 1)))}: nothing says whether {words[0]!r} or "
                f"{words[1]!r} in column {name!r} comes first for {person.name!r}. Sort by numbers "
                "or dates like 2024-01-15, or put the rows and files in order and say `order: []`",
                "order",
            )
    is_tied = (keys[:, rows[1:]] == keys[:, rows[:-1]]).all(axis=0)
    for step in np.flatnonzero(is_tied & (np.diff(rows) > 1)):
        first, second = rows[step : step + 2]
        cells = " and ".join(f"{name} {person.cells(name)[second]}" for name in order)
        raise Problem(
            f"{person.place(second)}: {person.name!r} has {cells} again, as in "
            f"{person.place(first)}. Add the column that tells these trials apart to `order` "
            "or, if they are two people's, to `by`",
            "order",
        )
    return rows


def _sort_key(person: "Participant", name: str) -> np.ndarray | None:
    """Return a number for each row, or None for words that have no order of their own."""
    codes, distinct = pd.factorize(person.cells(name))
    cells: list[str] = distinct.tolist()
    for row in np.flatnonzero(np.array([cell in GAPS for cell in cells])[codes]).tolist():
        raise Problem(
            f"{person.place(row)}: {person.name!r} has no {name!r} to sort by. Fill the cell, "
            "or drop the row with `where`",
            "order",
        )
    if not np.isnan(numbers := np.array([number_in(cell) for cell in cells])).any():
        for sheet, _ in person.parts:
            sheet.columns[name].check_marks()
        return numbers[codes]
    if all(map(_SORTS_AS_TEXT, cells)):
        return np.argsort(np.argsort(cells))[codes]
    if len({re.sub(r"\d+", "0", cell) for cell in cells}) == 1:
        digits = np.array([re.findall(r"\d+", cell) for cell in cells], float)
        if (varies := (digits != digits[0]).any(axis=0)).sum() <= 1:  # as in run2 and run10
            return digits[:, varies].sum(axis=1)[codes]
    return None


def check_order(people: Sequence["Participant"], named: Collection[str]) -> None:
    """Stop where a column that numbers the trials falls, and the study does not account for it.

    `named` are the columns that models name.
    """
    spec = people[0].spec
    if spec.order == []:
        return
    roles = {*spec.by, spec.group, *spec.responses, *spec.outcomes}
    sheets = dict.fromkeys(sheet for person in people for sheet, _ in person.parts)
    columns = [n for n in dict.fromkeys(n for s in sheets for n in s.columns) if n not in roles]
    headed = [name for name in columns if _COUNTER_HEADER.fullmatch(_letters(name))]
    counters = {name: found for name in headed if (found := _whole_numbers(people, name))}
    if not counters:
        others = (name for name in columns if not _ITEM_HEADER.search(_letters(name)))
        counters = {n: found for n in others if _are_counts(found := _whole_numbers(people, n))}
    for k, person in enumerate(people if counters else ()):
        own = {name: each[k] for name, each in counters.items()}
        for name in (name for name in own if name not in (*named, *(spec.order or ()))):
            # Where one counter runs through all these trials, any other counts within blocks.
            counted = np.isfinite(own[name])
            if not any((np.diff(each[counted]) > 0).all() for each in own.values()):
                _check_counter(person, name, own[name], [n for n in columns if n != name], named)


def _letters(header: str) -> str:
    return re.sub(r"[\W_]", "", header.casefold())


def _whole_numbers(people: Sequence["Participant"], name: str) -> list[np.ndarray]:
    """Return each participant's values, with NaN for labels; or nothing, unless they are whole."""
    found, numbers = [], {}
    for person in people:
        for sheet in (sheet for sheet, _ in person.parts if sheet not in numbers):
            column = sheet.columns.get(name)
            distinct = np.array([number_in(cell) for cell in column.cells] if column else [])
            if (distinct[np.isfinite(distinct)] % 1).any():
                return []
            numbers[sheet] = column.spread(distinct) if column else sheet.lines * np.nan
        found.append(person.gathered(numbers.__getitem__))
    return found if any(np.isfinite(each).any() for each in found) else []


def _are_counts(values: Sequence[np.ndarray]) -> bool:
    """Return whether these values look like a count of trials."""
    one_way, steps, most = 0, 0, 0
    for own in (each[np.isfinite(each)] for each in values):
        if len(distinct := np.unique(own)) and np.ptp(distinct) < 2 * len(distinct):
            one_way += max((np.diff(own) > 0).sum(), (np.diff(own) < 0).sum())
            most = max(most, len(distinct))
        steps += max(len(own) - 1, 0)
    return most >= _FEWEST_VALUES and one_way >= _ONE_WAY_SHARE * steps


def _check_counter(
    person: "Participant",
    name: str,
    values: np.ndarray,
    others: Sequence[str],
    named: Collection[str],
) -> None:
    """Refuse a fall in a participant's count of trials that no other column accounts for."""
    rows = np.flatnonzero(np.isfinite(values))
    if not (falls := np.diff(values[rows]) < 0).any():
        return
    cells = {other: person.cells(other)[rows] for other in others}
    changes = {other: each[1:] != each[:-1] for other, each in cells.items()}
    restarts = len(np.unique(values[rows])) < len(rows)
    # A stimulus changes at a restart as it does anywhere, which shows nothing. A flag on a
    # block's first trial changes once more, just after it.
    elsewhere = ~falls & ~np.r_[True, falls[:-1]]
    blockwise = [
        other
        for other, changed in changes.items()
        if restarts and changed[elsewhere].sum() <= _BLOCKWISE_SHARE * elsewhere.sum()
    ]
    for other in others:
        if other in (person.spec.order or ()) or (other in named and other in blockwise):
            falls = falls & ~changes[other]
    if not falls.any():
        return
    step = int(np.argmax(falls))
    before, row = rows[step : step + 2]
    seen = f"{person.place(row)}: {name!r} goes from {values[before]:.0f} to {values[row]:.0f}"
    if not restarts:
        raise Problem(
            f"{seen} for {person.name!r}, so the rows are not in the order of the trials. To "
            f"sort them, add `order: {name}`. {_AS_THEY_STAND}"
        )
    marker = max(blockwise, key=lambda other: changes[other][falls].sum(), default="")
    if is_unmarked := not (marker and changes[marker][falls].any()):
        marker = "COLUMN"
    advice = [f"If these are one person's blocks or sessions, add `order: [{marker}, {name}]`"]
    if by := person.spec.by:
        advice.append(f"If they are different people, say `by: [{', '.join([marker, *by])}]`")
    if is_unmarked:
        advice.append("COLUMN tells them apart, and may be a {name} in the pattern of `file`")
    raise Problem(
        f"{seen} for {person.name!r}, whose trials are numbered more than once. "
        + ". ".join([*advice, _AS_THEY_STAND])
    )
