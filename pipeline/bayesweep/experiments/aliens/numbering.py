"""Each trial's place in its block, however the table numbered them; and the schedule they make."""

import re

import pandas as pd

import bayesweep
from bayesweep.experiments.aliens import schedule, task

ORDERED_PHASES = ["learning", "hidden", "mixed"]
PHASE = ["participant", "phase"]
BLOCK = [*PHASE, "block"]
_MOST_MISSED_AT_FIRST = 20  # more than this is another way of numbering, and not inattention


def in_order(table: pd.DataFrame) -> pd.DataFrame:
    """Sort the trials, and number blocks from 1 in each phase and trials from 1 in each block."""
    parts = [_numbered(table[table["phase"] == phase]) for phase in ORDERED_PHASES]
    parts.append(table[~table["phase"].isin(ORDERED_PHASES)])
    names = sorted(table["participant"].unique(), key=_natural)
    place = {name: position for position, name in enumerate(names)}
    table = pd.concat([part for part in parts if len(part)])
    return table.sort_values("participant", key=lambda column: column.map(place), kind="stable")


def schedule_of(trials: pd.DataFrame) -> pd.DataFrame:
    """Return what each participant was shown. Participants are numbered in order, from 1."""
    numbers = trials["participant"].factorize()[0] + 1
    shown = trials.assign(participant=numbers)[trials["phase"].isin(schedule.PHASES)]
    rows = [
        (participant, phase, int(block["context"].iloc[0]), stimulus)
        for (participant, phase, _), block in shown.groupby(BLOCK, sort=False)
        for stimulus in _stimuli(block)
    ]
    return pd.DataFrame(rows, columns=schedule.COLUMNS)


def _stimuli(block: pd.DataFrame) -> list[int]:
    """Return a block's stimuli. A trial without a row gets one that its run of four lacks.

    Closing the gap instead would repeat a stimulus within the first four trials, and so let the
    flat model seem to reactivate a task-set.
    """
    known = dict(block[["trial", "stimulus"]].to_numpy(dtype=int).tolist())
    stimuli = []
    for first in range(1, max(known) + 1, task.STIMULI):
        run = [known.get(trial) for trial in range(first, first + task.STIMULI)]
        unseen = (stimulus for stimulus in range(task.STIMULI) if stimulus not in run)
        stimuli += [next(unseen) if stimulus is None else stimulus for stimulus in run]
    return stimuli[: max(known)]


def _natural(name: str) -> tuple[str, str]:
    """Return a key that sorts S2 before S10."""
    return re.sub(r"[0-9]+", lambda digits: digits[0].zfill(20), name), name


def _numbered(rows: pd.DataFrame) -> pd.DataFrame:
    """Check, sort and number the rows of one phase."""
    if rows.empty:
        return rows
    keys = ["block", "trial"] if rows["block"].notna().any() else ["trial"]
    for column in keys:
        valid = whole_numbers(rows[column], 0, schedule.MAX_TRIALS)
        wanted = f"it must be a whole number from 0 to {schedule.MAX_TRIALS:,}"
        refuse(rows, ~valid, column, wanted)
    advice = "Delete the copy" if "block" in keys else "Add a `block` column, or delete the copy"
    repeated = rows.duplicated([*PHASE, *keys])
    refuse(rows, repeated, "trial", f"this participant has that trial in an earlier row. {advice}")

    rows = rows.sort_values([*PHASE, *keys])
    is_mixed = rows["phase"].iloc[0] == "mixed"
    if "block" not in keys:
        rows = rows.assign(block=1 if is_mixed else schedule.number_trials(rows)["block"])
    if not is_mixed:
        _check_blocks(rows)
        rows = rows.assign(trial=_trial_in_block(rows))
    return rows.assign(block=rows["block"] - rows.groupby(PHASE)["block"].transform("min") + 1)


def _check_blocks(rows: pd.DataFrame) -> None:
    before = rows.groupby(PHASE)[["block", "context"]].shift()
    step, same_context = rows["block"] - before["block"], rows["context"] == before["context"]
    refuse(rows, (step == 0) & ~same_context, "context", "the trial before, in its block, differs")
    absent = "this participant has no row of the block before, so the models cannot follow them"
    refuse(rows, step > 1, "block", absent)
    if rows["phase"].iloc[0] == "learning":  # where it matters which block is the third
        refuse(rows, step.isna() & (rows["block"] > rows["block"].min()), "block", absent)
    wanted = "its context is that of the block before. A block must start with a change of context"
    refuse(rows, (step == 1) & same_context, "block", wanted)


def _trial_in_block(rows: pd.DataFrame) -> pd.Series:
    before = rows.groupby(PHASE)[["block", "trial"]].shift()
    step, new_block = rows["trial"] - before["trial"], rows["block"] > before["block"]
    counted = rows.groupby(BLOCK).cumcount() + 1
    if new_block.any() and (step[new_block] > 0).all():
        advice = (
            "numbers that run on across blocks may have no gap, or a block's first trial is "
            "unknown. Give missed trials a row, or number the trials within each block"
        )
        refuse(rows, step > 1, "trial", advice)
        return counted
    from_zero = rows["trial"].eq(0).groupby(rows["participant"]).transform("any")
    trial = rows["trial"] + from_zero
    absent = trial - counted
    advice = "most trials before it in its block have no row. Number each block's trials from 1"
    refuse(rows, (absent > counted) & (absent > _MOST_MISSED_AT_FIRST), "trial", advice)
    return trial


def refuse(table: pd.DataFrame, wrong: pd.Series, column: str, advice: str) -> None:
    """Stop at the first line that is `wrong`, if any is."""
    if not wrong.any():
        return
    line = wrong.index[wrong].min()
    cell = table.loc[line, column]
    found = "empty" if pd.isna(cell) else repr(cell[:60]) if isinstance(cell, str) else f"{cell:g}"
    raise bayesweep.InputError(f"line {line}: {column} is {found}; {advice}.")


def whole_numbers(values: pd.Series, low: int, high: int) -> pd.Series:
    """Return which values are whole numbers from `low` to `high`."""
    return values.between(low, high) & (values == values.round())
