"""The twelve statistics, from the kernels' counts. `statistics.py` is the plain twin of this."""

from dataclasses import dataclass

import numpy as np

from bayesweep.experiments.aliens import task
from bayesweep.experiments.aliens.kernels.scoring import CELLS
from bayesweep.experiments.aliens.schedule import Schedule

Array = np.ndarray

# Each participant's counters: correct learning trials by cell, and then these.
_HIDDEN, _SWITCH, _PERSEVERATION, _REACTIVATION = range(CELLS, CELLS + 4)
COUNTERS = _REACTIVATION + len(task.REACTIVATION_WEIGHTS)

PREFERENCES = ("context_preference", "stimulus_preference", "preference_gap")


@dataclass(frozen=True)
class Matches:
    """The actions to count on a schedule, and how often each counter can be raised."""

    rows: Array  # a trial, an action, and the counter to raise if the agent took it
    totals: Array  # by participant and counter: how often it is asked


def matches_to_count(schedule: Schedule) -> Matches:
    """Return which action on which trial raises each participant's counters."""
    context, stimulus, block, trial, spans, _ = schedule
    index = np.arange(len(context))
    participant = np.repeat(np.arange(len(spans)), spans[:, 2] - spans[:, 0])
    hidden = index >= spans[participant, 1]
    correct = task.CORRECT_ACTION[context, stimulus]
    switch = ~hidden & (trial == 1) & (block >= task.FIRST_SWITCH_BLOCK)
    early = hidden & (trial <= len(task.REACTIVATION_WEIGHTS))
    asked: list[tuple[Array, Array, Array | int]] = [
        (index, correct, np.where(hidden, _HIDDEN, task.STIMULI * context + stimulus)),
        (index[switch], correct[switch], _SWITCH),
        (
            index[switch],
            task.CORRECT_ACTION[context[index[switch] - 1], stimulus[switch]],
            _PERSEVERATION,
        ),
        (index[early], correct[early], _REACTIVATION + trial[early] - 1),
    ]
    rows = np.concatenate(
        [
            np.column_stack([trials, action, COUNTERS * participant[trials] + counter])
            for trials, action, counter in asked
        ]
    )
    totals = np.bincount(rows[:, 2], minlength=COUNTERS * len(spans))
    return Matches(rows, totals.reshape(-1, COUNTERS))


def trial_statistics(counts: Array, totals: Array) -> dict[str, Array]:
    """Return the statistics that the schedule allows, of counts[participant, counter, dataset]."""
    early = totals[:, _REACTIVATION:]
    # Scaled to the first trial's total, which changes nothing unless some blocks are very short.
    weights = task.REACTIVATION_WEIGHTS * early[:, :1] / np.maximum(early, 1)
    shares = {
        "switch_accuracy": (counts[:, _SWITCH], totals[:, _SWITCH]),
        "perseveration": (counts[:, _PERSEVERATION], totals[:, _PERSEVERATION]),
        "reactivation_slope": (
            (weights[:, :, None] * counts[:, _REACTIVATION:]).sum(axis=1),
            early[:, 0] * early.all(axis=1),
        ),
        "learning_accuracy": (counts[:, :CELLS].sum(axis=1), totals[:, :CELLS].sum(axis=1)),
        "hidden_accuracy": (counts[:, _HIDDEN], totals[:, _HIDDEN]),
    }
    return {name: _mean_share(*share) for name, share in shares.items() if share[1].any()}


def preferences(wins: Array, participants: int, context_repeats: int) -> dict[str, Array]:
    """Return the comparison phase's statistics, from the counts of better choices."""
    contexts = participants * len(task.CONTEXT_PAIRS) * context_repeats
    stimuli = participants * len(task.STIMULUS_PAIRS) * task.STIMULUS_REPEATS
    return {
        "context_preference": wins[0] / contexts,
        "stimulus_preference": wins[1] / stimuli,
        "preference_gap": (wins[0] * stimuli - wins[1] * contexts) / (contexts * stimuli),
    }


def novel_statistics(novel: Array, participants: int) -> dict[str, Array]:
    """Return the novel context's statistics, from the counts by stimulus and action."""
    none, high, low = (
        np.sum([novel[cell] for cell in cells], axis=0)
        for cells in (task.NO_TASK_SET, task.HIGH_TASK_SET, task.LOW_TASK_SET)
    )
    highs, lows = len(task.HIGH_TASK_SET), len(task.LOW_TASK_SET)
    choices = participants * task.NOVEL_REPEATS
    return {
        "novel_no_task_set": none / (task.STIMULI * choices),
        "novel_high_minus_low": (high * lows - low * highs) / (highs * lows * choices),
    }


def _mean_share(counts: Array, totals: Array) -> Array:
    """Return the mean of count / total over the participants who have a total.

    Adding before dividing makes equal shares equal floats, so that they tie as they should.
    """
    participants = np.count_nonzero(totals)
    parts = [
        counts[totals == total].sum(axis=0) / (total * participants)
        for total in np.unique(totals[totals > 0])
    ]
    return np.sum(parts, axis=0)
