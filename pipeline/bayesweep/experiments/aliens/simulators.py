"""The three models, as simulators of a block of datasets. `twin.py` states them plainly."""

from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

import bayesweep
from bayesweep.experiments.aliens import tallies, task
from bayesweep.experiments.aliens.kernels import layout, phases, scoring, streams
from bayesweep.experiments.aliens.kernels.compiling import LANES
from bayesweep.experiments.aliens.kernels.transfer import transfer
from bayesweep.experiments.aliens.parameters import WORDS, checked
from bayesweep.experiments.aliens.schedule import BUNDLED_SCHEDULE, Schedule, load_schedule

Statistics = dict[str, np.ndarray]


@bayesweep.revision(1)
@bayesweep.vectorized(block=1024)
def flat(
    rng: np.random.Generator,
    alpha: ArrayLike,
    beta: ArrayLike,
    forget: ArrayLike,
    *,
    q_init: ArrayLike = 1.67,
    reward_noise: ArrayLike = 0.5,
    hidden_start: ArrayLike = "initial",
    test_rules: ArrayLike = "paper",
    schedule: Path = BUNDLED_SCHEDULE,
    size: int | None = None,
) -> Statistics:
    """Flat reinforcement learning: a value for each context, stimulus and action."""
    return _simulate("flat", **locals())


@bayesweep.revision(1)
@bayesweep.vectorized(block=512)
def hierarchical(
    rng: np.random.Generator,
    alpha: ArrayLike,
    beta: ArrayLike,
    forget: ArrayLike,
    alpha_ts: ArrayLike,
    beta_ts: ArrayLike,
    forget_ts: ArrayLike,
    *,
    q_init: ArrayLike = 1.67,
    reward_noise: ArrayLike = 0.5,
    hidden_start: ArrayLike = "initial",
    test_rules: ArrayLike = "paper",
    schedule: Path = BUNDLED_SCHEDULE,
    size: int | None = None,
) -> Statistics:
    """Hierarchical reinforcement learning: values of task-sets, and of actions within them."""
    return _simulate("hierarchical", **locals())


@bayesweep.revision(1)
@bayesweep.vectorized(block=512)
def bayesian(
    rng: np.random.Generator,
    alpha: ArrayLike,
    beta: ArrayLike,
    forget: ArrayLike,
    beta_ts: ArrayLike,
    forget_ts: ArrayLike,
    *,
    q_init: ArrayLike = 1 / 3,
    reward_noise: ArrayLike = 0.5,
    hidden_start: ArrayLike = "initial",
    test_rules: ArrayLike = "paper",
    schedule: Path = BUNDLED_SCHEDULE,
    size: int | None = None,
) -> Statistics:
    """Hierarchical Bayes: infers the task-set from correctness, so `reward_noise` has no effect."""
    return _simulate("bayesian", **locals())


def _simulate(
    model: str, rng: np.random.Generator, schedule: Path, size: int | None, **given: Any
) -> Statistics:
    parameters = checked(model, given, size)
    trials = load_schedule(schedule)
    questions = tallies.questions_for(trials)
    size = len(parameters["alpha"])
    numbers = np.array([parameters.get(name, np.zeros(size)) for name in layout.PARAMETERS])
    keys = streams.draw_keys(rng, size)

    statistics: Statistics = {}
    for start, rules in product(WORDS["hidden_start"], WORDS["test_rules"]):
        alike = (parameters["hidden_start"] == start) & (parameters["test_rules"] == rules)
        for first in range(0, alike.sum(), LANES):
            rows = np.flatnonzero(alike)[first : first + LANES]
            lanes = np.resize(rows, LANES)  # spare lanes repeat a row
            inputs = numbers.take(lanes, axis=-1), keys.take(lanes, axis=-1)
            found = _simulate_lanes(model, trials, questions, start, rules, *inputs)
            for name, values in found.items():
                statistics.setdefault(name, np.full(size, np.nan))[rows] = values[: len(rows)]
    if np.ndim(given["test_rules"]):  # every block must give the same names, whatever its rules
        for name in tallies.PREFERENCES:
            statistics.setdefault(name, np.full(size, np.nan))
    return statistics


def _simulate_lanes(
    model: str,
    schedule: Schedule,
    questions: tallies.Questions,
    hidden_start: str,
    test_rules: str,
    numbers: np.ndarray,
    keys: np.ndarray,
) -> Statistics:
    participants = len(schedule.spans)
    actions = np.empty((len(schedule.context), LANES), np.uint8)
    learned = np.empty((participants, *layout.VALUES_SHAPE, LANES), np.float32)
    getattr(phases, model)(schedule, numbers, hidden_start == "remembered", keys, actions, learned)

    counts = np.zeros((participants, tallies.COUNTERS, LANES), np.int32)
    slopes = np.zeros((2, LANES))
    scoring.count_matches(actions, questions.rows, counts.reshape(-1, LANES))
    scoring.add_value_effects(counts, questions.totals, slopes)

    wins, novel = np.zeros((2, LANES)), np.zeros((task.STIMULI, task.ACTIONS, LANES))
    compares = model != "bayesian" or test_rules == "published"
    repeats = task.CONTEXT_REPEATS[test_rules] if compares else 0
    rules = model == "flat", test_rules == "published", repeats
    transfer(learned, numbers, *rules, keys[streams.TRANSFER], wins, novel)
    return {
        **tallies.trial_statistics(counts, questions.totals),
        **(tallies.preferences(wins, participants, repeats) if compares else {}),
        **tallies.novel_statistics(novel, participants),
        "task_set_value_effect": slopes[1] / participants,
        "action_value_effect": slopes[0] / participants,
    }
