"""The learning and hidden-context phases, for every participant of a schedule.

Each kernel fills `actions[trial, lane]`, and `learned[participant]` with the values'
distances from q_init at the end of learning.
"""

from typing import Any

import numpy as np
from numpy import float32, float64, int32

from bayesweep.experiments.aliens.kernels import streams, trials
from bayesweep.experiments.aliens.kernels.compiling import LANES, kernel, lanes, scratch, step
from bayesweep.experiments.aliens.kernels.layout import (
    BETA,
    BETA_TS,
    FORGET,
    FORGET_TS,
    HIDDEN,
    OPTIONS,
    PARAMETERS,
    Q_INIT,
    ROWS,
    TABLES,
    VALUES_SHAPE,
    H,
    best_h,
    mean_q,
)
from bayesweep.experiments.aliens.kernels.softmax import LOG2_E
from bayesweep.experiments.aliens.task import ACTION_VALUE, CORRECT_ACTION, STIMULI

Array = np.ndarray

_PARAMETER_COUNT = len(PARAMETERS)
_new_shares = scratch(float64)
_new_choices = scratch(int32, 2)
_new_normals = scratch(float32, 2)


@step
def _prepare(given: Array, parameters: Array, rest: Array, retention: Array) -> None:
    for index in range(_PARAMETER_COUNT):
        scale = LOG2_E if index in (BETA, BETA_TS) else 1.0
        for lane in range(lanes()):
            parameters[index, lane] = given[index, lane] * scale
    kept, lost = _new_shares(), _new_shares()  # apart, so that each is precise when small
    for kind, forget in enumerate((FORGET, FORGET_TS)):
        for lane in range(lanes()):
            kept[lane], lost[lane] = 1, 0
        for age in range(retention.shape[1]):
            for lane in range(lanes()):
                retention[kind, age, trials.KEPT, lane] = kept[lane]
                retention[kind, age, trials.REGAINED, lane] = lost[lane] * rest[lane]
                lost[lane] += kept[lane] * given[forget, lane]
                left = kept[lane] * (1 - given[forget, lane])
                kept[lane] = left if left > trials.NEGLIGIBLE else 0.0


@step
def _reset(values: Array, rest: Array) -> None:
    for table in range(TABLES):
        for row in range(ROWS):
            for option in range(OPTIONS):
                for lane in range(lanes()):
                    values[table, row, option, lane] = rest[lane]


@step
def _end_learning(agent: trials.Agent, now: int, rest: Array, learned: Array) -> None:
    """Apply all the forgetting that is due, and keep a copy for the transfer phases."""
    values, used, _, retention, _, _ = agent
    for table in range(TABLES):
        for row in range(ROWS):
            fading = retention[int(table == H), now - used[table, row]]
            kept, regained = fading[trials.KEPT], fading[trials.REGAINED]
            used[table, row] = now
            for option in range(OPTIONS):
                value, copy = values[table, row, option], learned[table, row, option]
                for lane in range(lanes()):
                    copy[lane] = (value[lane] - rest[lane]) * kept[lane]
                    value[lane] = value[lane] * kept[lane] + regained[lane]


@step
def _remember_mean(values: Array, start: Array) -> None:
    for stimulus in range(STIMULI):
        mean_q(values[stimulus], start[stimulus, HIDDEN])


@step
def _remember_best(values: Array, start: Array) -> None:
    best_h(values[H], start[H, HIDDEN])


@step
def _start_hidden_block(values: Array, used: Array, now: int, start: Array) -> None:
    for table in range(TABLES):
        used[table, HIDDEN] = now
        for option in range(OPTIONS):
            for lane in range(lanes()):
                values[table, HIDDEN, option, lane] = start[table, HIDDEN, option, lane]


def _both_phases(run_trial: Any, remember: Any, uses_reward: bool, dtype: type = float32) -> Any:
    """Return the loop over participants and trials, compiled around one model's trial."""
    new_values = scratch(dtype, *VALUES_SHAPE)
    new_parameters, new_rest = scratch(dtype, _PARAMETER_COUNT), scratch(dtype)

    @step
    def simulate(
        schedule: Any, given: Array, remembered: bool, keys: Array, actions: Array, learned: Array
    ) -> None:
        values, start, parameters, rest = new_values(), new_values(), new_parameters(), new_rest()
        choices, noise = streams.new_stream(), streams.new_stream()
        chosen, normals = _new_choices(), _new_normals()
        retention = np.empty((2, schedule.longest + 1, 2, LANES), dtype)
        used = np.empty((TABLES, ROWS), np.int64)
        streams.start(choices, keys[streams.CHOICES])
        streams.start(noise, keys[streams.NOISE])
        for lane in range(lanes()):
            rest[lane] = 0.0 if uses_reward else given[Q_INIT, lane]
        _prepare(given, parameters, rest, retention)
        agent = (values, used, parameters, retention, choices, chosen)

        for participant in range(len(schedule.spans)):
            first, hidden, end = schedule.spans[participant]
            _reset(values, rest)
            _reset(start, rest)
            used[:] = first
            for now in range(first, end):
                context, stimulus = schedule.context[now], schedule.stimulus[now]
                if now >= hidden and schedule.trial[now] == 1:
                    _start_hidden_block(values, used, now, start)
                if uses_reward and now % 2 == 0:
                    streams.fill_normals(noise, normals)
                trial = (
                    context if now < hidden else HIDDEN,
                    stimulus,
                    int32(CORRECT_ACTION[context, stimulus]),
                    float32(ACTION_VALUE[context, stimulus]),
                )
                run_trial(agent, trial, normals[now % 2], now)
                for lane in range(lanes()):
                    actions[now, lane] = chosen[trials.ACTION, lane]
                if now + 1 == hidden:
                    _end_learning(agent, hidden, rest, learned[participant])
                    if remembered:
                        remember(values, start)

    return simulate


_flat = _both_phases(trials.flat_trial, _remember_mean, uses_reward=True)
_hierarchical = _both_phases(trials.hierarchical_trial, _remember_best, uses_reward=True)
_bayesian = _both_phases(trials.bayesian_trial, _remember_best, uses_reward=False)
_precise = _both_phases(trials.bayesian_trial, _remember_best, uses_reward=False, dtype=float64)


# Numba cannot reuse the cache of a closure over compiled functions, hence these four.
@kernel
def flat(
    schedule: Any, given: Array, remembered: bool, keys: Array, actions: Array, learned: Array
) -> None:
    """Simulate both phases for the flat model."""
    _flat(schedule, given, remembered, keys, actions, learned)


@kernel
def hierarchical(
    schedule: Any, given: Array, remembered: bool, keys: Array, actions: Array, learned: Array
) -> None:
    """Simulate both phases for the hierarchical model."""
    _hierarchical(schedule, given, remembered, keys, actions, learned)


@kernel
def bayesian(
    schedule: Any, given: Array, remembered: bool, keys: Array, actions: Array, learned: Array
) -> None:
    """Simulate both phases for the Bayesian model, in float32."""
    _bayesian(schedule, given, remembered, keys, actions, learned)


@kernel
def precise_bayesian(
    schedule: Any, given: Array, remembered: bool, keys: Array, actions: Array, learned: Array
) -> None:
    """Simulate both phases for the Bayesian model, in float64."""
    _precise(schedule, given, remembered, keys, actions, learned)


def needs_float64(given: Array) -> Array:
    """Return which datasets of the Bayesian model must go to `precise_bayesian`.

    Forgetting alone keeps its probabilities within float32's range, and a large beta would
    magnify their rounding.
    """
    regained = given[Q_INIT] * np.minimum(given[FORGET], given[FORGET_TS])
    return (regained < 1e-7) | (np.maximum(given[BETA], given[BETA_TS]) > 100)
