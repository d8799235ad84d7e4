"""People's trials: read from a table, checked, and put in the form that `statistics.py` takes."""

import re
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import bayesweep
from bayesweep.experiments.aliens import task
from bayesweep.experiments.aliens.numbering import in_order, refuse, whole_numbers
from bayesweep.experiments.aliens.schedule import MAX_PARTICIPANTS, MAX_TRIALS

NEEDED = {
    "learning": ["trial", "context", "stimulus", "action"],
    "hidden": ["trial", "context", "stimulus", "action"],
    "comparison": ["context", "left", "right", "chosen"],
    "novel": ["stimulus", "action"],
    "mixed": ["trial", "context", "stimulus", "action"],
}
UNUSED_PHASES = ("refresher", "practice", "training", "tutorial")
CODES = ["context", "stimulus", "action", "left", "right", "chosen"]
NUMBERS = ["block", "trial", *CODES, "rt", "weight"]


def read_trials(path: Path, count_from: int = 0) -> pd.DataFrame:
    """Read and check the trials of the five phases. Return them in order, indexed by line.

    `count_from` is the file's first code for contexts, stimuli and actions. In the result codes
    count from 0, blocks from 1 in each phase, and trials from 1 in each block.
    """
    names = ["participant", "phase"]
    read = partial(bayesweep.read_table, path, names, optional=[*NUMBERS, "reward"], others=False)
    try:
        table = read(text=names)
    except bayesweep.InputError:  # words among the rewards cost only the study that needs them
        table = read(text=[*names, "reward"])
    try:
        table = _with_needed_columns(_in_known_phases(table))
        _check_participants(table)
        _check_codes(table, count_from)
        table[CODES] -= count_from
        return in_order(_with_checked_answers(table))
    except bayesweep.InputError as error:
        raise bayesweep.InputError(f"{path}, {error}") from None


def _phase_named(text: str) -> str | None:
    """Return a phase's short name, also for the paper's own, such as "Hidden-context phase"."""
    word = re.sub(r"[\W_]|initial|context|phase", "", text.casefold())
    if word.startswith(UNUSED_PHASES):
        return "unused"
    return word if word in NEEDED else None


def _in_known_phases(table: pd.DataFrame) -> pd.DataFrame:
    phase = table["phase"].map({text: _phase_named(text) for text in table["phase"].dropna()})
    known = f"one of {', '.join(NEEDED)}"
    refuse(table, phase.isna(), "phase", f"it must be {known}; or {', '.join(UNUSED_PHASES)}")
    used = phase != "unused"
    refuse(table, ~used & ~used.any(), "phase", f"no row's phase is {known}")
    refuse(table, used.cumsum() > MAX_TRIALS, "phase", f"the limit is {MAX_TRIALS:,} trials")
    return table.assign(phase=phase)[used]


def _with_needed_columns(table: pd.DataFrame) -> pd.DataFrame:
    for phase, columns in NEEDED.items():
        if absent := [name for name in columns if name not in table]:
            needs = f"that phase needs a column named {absent[0]!r}"
            refuse(table, table["phase"] == phase, "phase", needs)
    table = table.reindex(columns=["participant", "phase", *NUMBERS, "reward"])
    for name in NUMBERS:
        numbers = pd.to_numeric(table[name], errors="coerce").astype(float)
        refuse(table, numbers.isna() & table[name].notna(), name, "it must be a number")
        table[name] = numbers
    return table.assign(reward=pd.to_numeric(table["reward"], errors="coerce").astype(float))


def _check_participants(table: pd.DataFrame) -> None:
    refuse(table, table["participant"].isna(), "participant", "name one in every row")
    first = table.drop_duplicates("participant")
    count = pd.Series(range(1, len(first) + 1), first.index)
    refuse(first, count > MAX_PARTICIPANTS, "participant", f"the limit is {MAX_PARTICIPANTS:,}")
    plain = first["participant"].map(lambda name: re.sub(r"\s|(?<!\d)0+", "", name.casefold()))
    advice = "an earlier name differs only in case, spaces or leading zeros. Spell them alike"
    refuse(first, plain.duplicated(), "participant", f"{advice}, or tell them apart")


def _check_codes(table: pd.DataFrame, first: int) -> None:
    other_way = f"If all codes count from {1 - first}, give --count-from {1 - first}"

    def check(rows: pd.DataFrame, column: str, count: int, missed: bool = False) -> None:
        wanted = f"it must be a code from {first} to {first + count - 1}"
        if missed:
            wanted += ", or empty if the trial was missed"
        one_off = rows[column] == (0 if first else count)
        refuse(rows, one_off, column, f"{wanted}. {other_way}")
        valid = whole_numbers(rows[column], first, first + count - 1)
        refuse(rows, ~valid & ~(rows[column].isna() & missed), column, wanted)

    is_pair = table["phase"] == "comparison"
    acted, pairs = table[~is_pair], table[is_pair]
    check(acted[acted["phase"] != "novel"], "context", task.CONTEXTS)
    check(acted, "stimulus", task.STIMULI)
    check(acted, "action", task.ACTIONS, missed=True)
    of_stimuli = pairs["context"].notna()
    check(pairs[of_stimuli], "context", task.CONTEXTS)
    for side in ("left", "right"):
        check(pairs[of_stimuli], side, task.STIMULI)
        check(pairs[~of_stimuli], side, task.CONTEXTS)
    refuse(pairs, pairs["left"] == pairs["right"], "right", "it must differ from left")
    was_shown = pairs["chosen"].eq(pairs["left"]) | pairs["chosen"].eq(pairs["right"])
    wanted = "it must be the code in left or in right, or empty if the trial was missed"
    refuse(pairs, ~was_shown & pairs["chosen"].notna(), "chosen", wanted)


def _with_checked_answers(table: pd.DataFrame) -> pd.DataFrame:
    answered = table["chosen"].where(table["phase"] == "comparison", table["action"]).notna()
    # Software often records 0 or the deadline as the time of a missed trial.
    rt, weight = table["rt"].where(answered), table["weight"].where(table["phase"] == "novel")
    refuse(table, (rt <= 0) | np.isinf(rt), "rt", "it must be above 0, or empty if unknown")
    wanted = "it must be that action's probability. Rename the column if it holds something else"
    refuse(table, (weight < 0) | (weight > 1), "weight", wanted)
    return table.assign(rt=rt, weight=weight)
