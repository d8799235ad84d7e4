"""One trial of each model.

Forgetting waits until a row is next used: `ages` says how many trials' worth is due, and
`retention[0 for Q or 1 for H, age]` is the share of a value's distance from q_init that is left.

The reward-learning models hold that distance in float32, in place of the value. The Bayesian model
multiplies probabilities that can fall out of float32's range, so it holds values, in float64.
"""

import numpy as np
from numpy import float32, int32

from bayesweep.experiments.aliens.kernels.compiling import LANES, inlined
from bayesweep.experiments.aliens.kernels.layout import (
    ALPHA,
    ALPHA_TS,
    BETA,
    BETA_TS,
    Q_INIT,
    REWARD_NOISE,
    H,
)
from bayesweep.experiments.aliens.kernels.softmax import choose, larger, pick
from bayesweep.experiments.aliens.kernels.streams import uniform
from bayesweep.experiments.aliens.task import (
    ACTIONS,
    LEAST_PROBABILITY,
    STIMULI,
    TASK_SETS,
    WRONG_ACTION_VALUE,
)

# Too small to sway a choice. Added to what decays, it keeps out the slow denormal numbers.
NEGLIGIBLE = float32(1e-14)

TASK_SET, ACTION = range(2)  # the rows of `chosen`

Array = np.ndarray
# Values by row; parameters; retention; the stream for choices; what was chosen.
Agent = tuple[Array, Array, Array, Array, Array]
# The context as the agent knows it; the stimulus; the correct action; its mean reward.
Trial = tuple[int, int, int32, float32]


@inlined
def _age(used: Array, row: int, now: int) -> int:
    """The trials since this row was last brought up to date, as it is about to be."""
    age = now - used[row]
    used[row] = now + 1
    return age


@inlined
def _choose_from_row(agent: Agent, level: int, row: int, age: int) -> None:
    values, parameters, retention, stream, chosen = agent
    beta, kind = (BETA_TS, 1) if level == TASK_SET else (BETA, 0)
    for lane in range(LANES):
        scale = parameters[beta, lane] * retention[kind, age, lane]
        first = float32(scale * (values[row, 0, lane] - values[row, 1, lane]))
        third = float32(scale * (values[row, 2, lane] - values[row, 1, lane]))
        chosen[level, lane] = choose(uniform(stream, lane), first, third)


@inlined
def _in_task_set(values: Array, task_set: int32, stimulus: int, action: int, lane: int) -> float32:
    return pick(
        task_set,
        values[stimulus, action, lane],
        values[STIMULI + stimulus, action, lane],
        values[2 * STIMULI + stimulus, action, lane],
    )


@inlined
def _choose_in_task_set(agent: Agent, stimulus: int, age: int) -> None:
    values, parameters, retention, stream, chosen = agent
    for lane in range(LANES):
        task_set = chosen[TASK_SET, lane]
        scale = parameters[BETA, lane] * retention[0, age, lane]
        second = _in_task_set(values, task_set, stimulus, 1, lane)
        first = float32(scale * (_in_task_set(values, task_set, stimulus, 0, lane) - second))
        third = float32(scale * (_in_task_set(values, task_set, stimulus, 2, lane) - second))
        chosen[ACTION, lane] = choose(uniform(stream, lane), first, third)


@inlined
def _reward(parameters: Array, trial: Trial, action: int32, normal: float32, lane: int) -> float32:
    """The reward's distance from q_init."""
    _, _, correct_action, value = trial
    mean = value if action == correct_action else float32(WRONG_ACTION_VALUE)
    reward = larger(mean + parameters[REWARD_NOISE, lane] * normal, float32(0))
    return reward - parameters[Q_INIT, lane]


@inlined
def _learn(
    values: Array, row: int, lane: int, kept: float32, option: int32, rate: float32, target: float32
) -> None:
    """Forget a row, and move the chosen option, if it is one of this row's, towards the target."""
    for each in range(ACTIONS):
        value = values[row, each, lane] * kept + NEGLIGIBLE
        values[row, each, lane] = value + (rate if option == each else float32(0)) * (
            target - value
        )


@inlined
def flat_trial(agent: Agent, trial: Trial, normals: Array, used: Array, now: int) -> None:
    values, parameters, retention, _, chosen = agent
    row = STIMULI * trial[0] + trial[1]
    age = _age(used, row, now)
    _choose_from_row(agent, ACTION, row, age)
    for lane in range(LANES):
        action = chosen[ACTION, lane]
        reward = _reward(parameters, trial, action, normals[lane], lane)
        kept = retention[0, age + 1, lane]
        _learn(values, row, lane, kept, action, parameters[ALPHA, lane], reward)


@inlined
def _choose_twice(agent: Agent, trial: Trial, used: Array, now: int) -> tuple[int, int]:
    """Choose a task-set, then an action. Gives the ages of the rows of Q and of H."""
    context, stimulus, _, _ = trial
    h_age, q_age = _age(used, H + context, now), _age(used, stimulus, now)
    used[STIMULI + stimulus] = used[2 * STIMULI + stimulus] = used[stimulus]
    _choose_from_row(agent, TASK_SET, H + context, h_age)
    _choose_in_task_set(agent, stimulus, q_age)
    return q_age, h_age


@inlined
def hierarchical_trial(agent: Agent, trial: Trial, normals: Array, used: Array, now: int) -> None:
    values, parameters, retention, _, chosen = agent
    context, stimulus, _, _ = trial
    q_age, h_age = _choose_twice(agent, trial, used, now)
    for lane in range(LANES):
        task_set, action = chosen[TASK_SET, lane], chosen[ACTION, lane]
        reward = _reward(parameters, trial, action, normals[lane], lane)
        kept, alpha = retention[0, q_age + 1, lane], parameters[ALPHA, lane]
        for each in range(TASK_SETS):
            rate = alpha if task_set == each else float32(0)
            _learn(values, STIMULI * each + stimulus, lane, kept, action, rate, reward)
        kept = retention[1, h_age + 1, lane]
        _learn(values, H + context, lane, kept, task_set, parameters[ALPHA_TS, lane], reward)


@inlined
def _likelihood(agent: Agent, trial: Trial, task_set: int, kept: float, lane: int) -> float:
    """Bring Q[task_set, stimulus] up to date, and give its value for the chosen action."""
    values, parameters, _, _, chosen = agent
    row, action = STIMULI * task_set + trial[1], chosen[ACTION, lane]
    regained = parameters[Q_INIT, lane] * (1 - kept)
    first = values[row, 0, lane] * kept + regained
    second = values[row, 1, lane] * kept + regained
    third = values[row, 2, lane] * kept + regained
    value = pick(action, first, second, third)
    target = 1.0 if action == trial[2] else 0.0
    learned = larger(value + parameters[ALPHA, lane] * (target - value), LEAST_PROBABILITY)
    value = learned if chosen[TASK_SET, lane] == task_set else value
    values[row, 0, lane] = value if action == 0 else first
    values[row, 1, lane] = value if action == 1 else second
    values[row, 2, lane] = value if action == 2 else third
    return value


@inlined
def bayesian_trial(agent: Agent, trial: Trial, normals: Array, used: Array, now: int) -> None:
    values, parameters, retention, _, _ = agent
    row = H + trial[0]
    q_age, h_age = _choose_twice(agent, trial, used, now)
    for lane in range(LANES):
        q_kept, kept = retention[0, q_age + 1, lane], retention[1, h_age + 1, lane]
        regained = parameters[Q_INIT, lane] * (1 - kept)
        first = (values[row, 0, lane] * kept + regained) * _likelihood(
            agent, trial, 0, q_kept, lane
        )
        second = (values[row, 1, lane] * kept + regained) * _likelihood(
            agent, trial, 1, q_kept, lane
        )
        third = (values[row, 2, lane] * kept + regained) * _likelihood(
            agent, trial, 2, q_kept, lane
        )
        scale = 1 / (first + second + third)
        values[row, 0, lane] = larger(first * scale, LEAST_PROBABILITY)
        values[row, 1, lane] = larger(second * scale, LEAST_PROBABILITY)
        values[row, 2, lane] = larger(third * scale, LEAST_PROBABILITY)
