"""The order of trials that each simulated participant follows."""

from __future__ import annotations

from functools import lru_cache
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

import bayesweep
from bayesweep.experiments.aliens.task import CONTEXTS, STIMULI

if TYPE_CHECKING:
    import pandas as pd

BUNDLED_SCHEDULE = Path(__file__).with_name("schedule.csv")
COLUMNS = ["participant", "phase", "context", "stimulus"]
PHASES = ["learning", "hidden"]
MAX_TRIALS = 1_000_000
MAX_TRIALS_EACH = 100_000
MAX_PARTICIPANTS = 2_000


class Schedule(NamedTuple):
    """Every participant's trials, end to end. The kernels index with these, unchecked."""

    context: np.ndarray
    stimulus: np.ndarray
    block: np.ndarray  # within the phase
    trial: np.ndarray  # within the block
    spans: np.ndarray  # by participant: the first trial, the end of learning, and the end
    longest: int  # the most trials of any participant


def load_schedule(path: str | PathLike[str]) -> Schedule:
    """Read and check a schedule, once for each version of its file."""
    if not isinstance(path, str | PathLike) or not Path(path).is_file():
        raise bayesweep.InputError(
            f"schedule must be a file, as in `schedule: {{file: schedule.csv}}`, not {path!r}"
        )
    status = Path(path).stat()
    return _load(Path(path).absolute(), status.st_mtime_ns, status.st_size)


def number_trials(table: pd.DataFrame) -> pd.DataFrame:
    """Add `block` and `trial`. A block is a run of one context within a participant's phase."""
    phase = [table["participant"], table["phase"]]
    starts = table["context"].ne(table["context"].groupby(phase).shift())
    block = starts.groupby(phase).cumsum()
    return table.assign(block=block, trial=table.groupby([*phase, block]).cumcount() + 1)


@lru_cache(maxsize=8)
def _load(path: Path, *version: int) -> Schedule:
    table = bayesweep.read_table(path, columns=COLUMNS, others=False)
    try:
        return _arrange(_checked(table))
    except bayesweep.InputError as error:
        raise bayesweep.InputError(f"schedule {path}: {error}") from None


def _checked(table: pd.DataFrame) -> pd.DataFrame:
    import pandas as pd

    if not 1 <= len(table) <= MAX_TRIALS:
        raise bayesweep.InputError(f"it has {len(table):,} trials; give 1 to {MAX_TRIALS:,}")
    clean = pd.DataFrame(
        {
            "participant": table["participant"],
            "phase": table["phase"].astype(str).str.strip().str.lower(),
            "context": pd.to_numeric(table["context"], errors="coerce"),
            "stimulus": pd.to_numeric(table["stimulus"], errors="coerce"),
        }
    )
    for column, valid, wanted in [
        ("participant", clean["participant"].notna(), "a name or a number"),
        ("phase", clean["phase"].isin(PHASES), "learning or hidden"),
        ("context", clean["context"].isin(range(CONTEXTS)), "0, 1 or 2"),
        ("stimulus", clean["stimulus"].isin(range(STIMULI)), "0, 1, 2 or 3"),
    ]:
        if not valid.all():
            row = int(np.argmin(valid))
            cell = table[column].iloc[row]
            found = "empty" if pd.isna(cell) else f"'{cell}'"
            raise bayesweep.InputError(
                f"{column} is {found} in row {row + 1} below the header; it must be {wanted}"
            )
    return clean.reset_index(drop=True)


def _arrange(table: pd.DataFrame) -> Schedule:
    codes, names = table["participant"].factorize()
    if len(names) > MAX_PARTICIPANTS:
        raise bayesweep.InputError(
            f"it has {len(names):,} participants; the limit is {MAX_PARTICIPANTS:,}"
        )
    table = number_trials(table).iloc[np.argsort(codes, kind="stable")]
    is_learning = (table["phase"] == "learning").to_numpy()
    spans, first = [], 0
    for name, length in zip(names, np.bincount(codes), strict=True):
        learning = _learning_trials(name, is_learning[first : first + length])
        spans.append((first, first + learning, first + length))
        first += length
    columns = [
        np.array(table[name], dtype=np.int64) for name in ("context", "stimulus", "block", "trial")
    ]
    context, stimulus, block, trial = columns
    longest = int(np.bincount(codes).max())
    return Schedule(context, stimulus, block, trial, np.array(spans, dtype=np.int64), longest)


def _learning_trials(participant: object, is_learning: np.ndarray) -> int:
    count = int(is_learning.sum())
    if len(is_learning) > MAX_TRIALS_EACH:
        fault = f"{len(is_learning):,} trials; the limit is {MAX_TRIALS_EACH:,}"
    elif count == 0:
        fault = "no learning trials"
    elif not is_learning[:count].all():
        fault = "a learning trial after a hidden one; rows must be in trial order"
    else:
        return count
    raise bayesweep.InputError(f"participant {participant} has {fault}")
