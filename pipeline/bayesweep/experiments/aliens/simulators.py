"""The three models, as simulators of a block of datasets. `twin.py` states them plainly."""

import math
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

import bayesweep
from bayesweep.experiments.aliens import tallies, task
from bayesweep.experiments.aliens.kernels import layout, phases, scoring, streams
from bayesweep.experiments.aliens.kernels.compiling import LANES
from bayesweep.experiments.aliens.kernels.transfer import transfer
from bayesweep.experiments.aliens.parameters import checked
from bayesweep.experiments.aliens.schedule import BUNDLED_SCHEDULE, Schedule, load_schedule

Statistics = dict[str, np.ndarray]

_MOST_AT_ONCE = 8 * LANES  # bounds the memory that counts take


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
    """Simulate flat reinforcement learning: a value for each context, stimulus and action."""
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
    """Simulate hierarchical reinforcement learning: values of task-sets, and of their actions."""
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
    """Simulate hierarchical Bayes, which learns from correctness and ignores `reward_noise`."""
    return _simulate("bayesian", **locals())


def _simulate(
    model: str, rng: np.random.Generator, schedule: Path, size: int | None, **given: Any
) -> Statistics:
    parameters = checked(model, given, size)
    trials = load_schedule(schedule)
    size = len(parameters["alpha"])
    numbers, switches = _for_kernels(model, parameters)
    keys = streams.draw_keys(rng, size)

    # Lanes must follow the same rules, so datasets are sorted by those.
    statistics: Statistics = {}
    for kind in product([False, True], repeat=3):
        rows = np.flatnonzero((switches == kind).all(axis=1))
        for first in range(0, len(rows), _MOST_AT_ONCE):
            some = rows[first : first + _MOST_AT_ONCE]
            found = _simulate_alike(_Variant(model, *kind), trials, numbers, keys, some)
            for name, values in found.items():
                statistics.setdefault(name, np.full(size, np.nan))[some] = values[: len(some)]
    if np.ndim(given["test_rules"]):  # every block must give the same names, whatever its rules
        for name in tallies.PREFERENCES:
            statistics.setdefault(name, np.full(size, np.nan))
    return statistics


class Dataset(NamedTuple):
    """One dataset's statistics, and the choices behind them."""

    statistics: dict[str, float]
    actions: np.ndarray  # for each trial of the schedule
    novel: np.ndarray  # the share of each action, by stimulus


def one_dataset(model: str, rng: np.random.Generator, schedule: Path, **given: Any) -> Dataset:
    """Return what the model's simulator gives with this `rng`, and the choices behind it."""
    trials = load_schedule(schedule)
    numbers, switches = _for_kernels(model, checked(model, given, size=1))
    variant, keys = _Variant(model, *switches[0].tolist()), streams.draw_keys(rng, 1)
    rows = np.zeros(LANES, int)
    found = _simulate_alike(variant, trials, numbers, keys, rows)
    actions, _, novel = _choices(variant, trials, numbers.take(rows, -1), keys.take(rows, -1))
    shares = novel[..., 0] / (len(trials.spans) * task.NOVEL_REPEATS)
    return Dataset({name: float(each[0]) for name, each in found.items()}, actions[:, 0], shares)


def _for_kernels(model: str, parameters: dict[str, np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """Return the numbers by parameter and dataset, and each dataset's switches of `_Variant`."""
    unused = np.zeros(len(parameters["alpha"]))
    numbers = np.array([parameters.get(name, unused) for name in layout.PARAMETERS])
    precise = phases.needs_float64(numbers) & (model == "bayesian")
    remembered = parameters["hidden_start"] == "remembered"
    published = parameters["test_rules"] == "published"
    return numbers, np.column_stack([precise, remembered, published])


class _Variant(NamedTuple):
    """The rules that all the lanes of one call of a kernel share."""

    model: str
    precise: bool
    remembered: bool
    published: bool

    @property
    def context_repeats(self) -> int:
        """How often each pair of contexts is compared, or 0 if there is no comparison phase."""
        if self.published:
            return task.CONTEXT_REPEATS["published"]
        return 0 if self.model == "bayesian" else task.CONTEXT_REPEATS["paper"]


def _simulate_alike(
    variant: _Variant, schedule: Schedule, numbers: np.ndarray, keys: np.ndarray, rows: np.ndarray
) -> Statistics:
    """Return the statistics of `rows`, followed by those of any spare lanes, which repeat them."""
    matches = tallies.matches_to_count(schedule)
    groups = np.resize(rows, (math.ceil(len(rows) / LANES), LANES))
    results = [
        _run_kernels(variant, schedule, matches, numbers.take(group, -1), keys.take(group, -1))
        for group in groups
    ]
    counts, slopes, wins, novel = (np.concatenate(each, -1) for each in zip(*results, strict=True))
    participants, repeats = len(schedule.spans), variant.context_repeats
    return {
        **tallies.trial_statistics(counts, matches.totals),
        **(tallies.preferences(wins, participants, repeats) if repeats else {}),
        **tallies.novel_statistics(novel, participants),
        "task_set_value_effect": slopes[1] / participants,
        "action_value_effect": slopes[0] / participants,
    }


def _run_kernels(
    variant: _Variant,
    schedule: Schedule,
    matches: tallies.Matches,
    numbers: np.ndarray,
    keys: np.ndarray,
) -> tuple[np.ndarray, ...]:
    actions, wins, novel = _choices(variant, schedule, numbers, keys)
    counts = np.zeros((len(schedule.spans), tallies.COUNTERS, LANES), np.int32)
    slopes = np.zeros((2, LANES))
    scoring.count_matches(actions, matches.rows, counts.reshape(-1, LANES))
    scoring.add_value_effects(counts, matches.totals, slopes)
    return counts, slopes, wins, novel


def _choices(
    variant: _Variant, schedule: Schedule, numbers: np.ndarray, keys: np.ndarray
) -> tuple[np.ndarray, ...]:
    actions = np.empty((len(schedule.context), LANES), np.uint8)
    learned = np.empty((len(schedule.spans), *layout.VALUES_SHAPE, LANES), np.float32)
    simulate = phases.precise_bayesian if variant.precise else getattr(phases, variant.model)
    simulate(schedule, numbers, variant.remembered, keys, actions, learned)

    wins, novel = np.zeros((2, LANES)), np.zeros((task.STIMULI, task.ACTIONS, LANES))
    rules = variant.model == "flat", variant.published, variant.context_repeats
    transfer(learned, numbers, *rules, keys[streams.TRANSFER], wins, novel)
    return actions, wins, novel
