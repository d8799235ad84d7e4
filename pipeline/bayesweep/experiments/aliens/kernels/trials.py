"""One trial of each model.

Forgetting waits until a row is next used. Its age is how many trials' worth is due, and turns a
value into value * KEPT + REGAINED, both from `retention[0 for Q or 1 for H, age]`.

The reward-learning models hold each value's distance from q_init, which regains nothing. The
Bayesian model multiplies its values, and so holds them as they are.
"""

import numpy as np
from numpy import float32, int32

from bayesweep.experiments.aliens.kernels.compiling import LANES, fma, inlined, scratch, step, where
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
    LEAST_PROBABILITY,
    WRONG_ACTION_VALUE,
)

# Too small to sway a choice. Added to what decays, it keeps out the slow denormal numbers.
NEGLIGIBLE = float32(1e-14)

TASK_SET, ACTION = range(2)  # the rows of `chosen`
KEPT, REGAINED = range(2)
_LEAST_IN_FLOAT32 = 1e-18

_new_leads = scratch(float32, 2)
_new_rewards = scratch(float32)
_new_likelihoods = scratch(None, 3)

Array = np.ndarray
# Values; when each row was last used; parameters; retention; the choices' stream; what was chosen.
Agent = tuple[Array, Array, Array, Array, Array, Array]
# The context as the agent knows it; the stimulus; the correct action; its mean reward.
Trial = tuple[int, int, int32, float32]
Fading = tuple[float, float]  # KEPT and REGAINED


@inlined
def _age(used: Array, table: int, row: int, now: int) -> int:
    """Return the trials since this row was last brought up to date, as it is about to be."""
    age = now - used[table, row]
    used[table, row] = now + 1
    return age


@step
def _choose(leads: Array, stream: Array, choice: Array) -> None:
    """Draw each lane's choice. In a loop that also touched float64, it would be half as wide."""
    for lane in range(LANES):
        choice[lane] = choose(uniform(stream, lane), leads[0, lane], leads[1, lane])


@step
def _choose_from_row(row: Array, beta: Array, kept: Array, stream: Array, choice: Array) -> None:
    leads = _new_leads()
    for lane in range(LANES):
        scale = beta[lane] * kept[lane]
        leads[0, lane] = scale * (row[0, lane] - row[1, lane])
        leads[1, lane] = scale * (row[2, lane] - row[1, lane])
    _choose(leads, stream, choice)


@inlined
def _in_task_set(q: Array, task_set: int32, action: int, lane: int) -> float32:
    return pick(task_set, q[0, action, lane], q[1, action, lane], q[2, action, lane])


@step
def _choose_twice(agent: Agent, trial: Trial, now: int) -> tuple[Array, Array]:
    """Choose a task-set, then an action. Return how Q and H fade by the end of this trial."""
    values, used, parameters, retention, stream, chosen = agent
    context, stimulus, _, _ = trial
    h_age, q_age = _age(used, H, context, now), _age(used, stimulus, 0, now)
    used[stimulus, 1] = used[stimulus, 2] = used[stimulus, 0]
    q, h = values[stimulus], values[H, context]
    _choose_from_row(h, parameters[BETA_TS], retention[1, h_age, KEPT], stream, chosen[TASK_SET])
    leads = _new_leads()
    for lane in range(LANES):
        task_set = chosen[TASK_SET, lane]
        scale = parameters[BETA, lane] * retention[0, q_age, KEPT, lane]
        second = _in_task_set(q, task_set, 1, lane)
        leads[0, lane] = scale * (_in_task_set(q, task_set, 0, lane) - second)
        leads[1, lane] = scale * (_in_task_set(q, task_set, 2, lane) - second)
    _choose(leads, stream, chosen[ACTION])
    return retention[0, q_age + 1], retention[1, h_age + 1]


@inlined
def _reward(parameters: Array, trial: Trial, action: int32, normal: float32, lane: int) -> float32:
    """Return the reward's distance from q_init."""
    _, _, correct_action, value = trial
    mean = where(action == correct_action, value, float32(WRONG_ACTION_VALUE))
    reward = larger(fma(parameters[REWARD_NOISE, lane], normal, mean), float32(0))
    return reward - parameters[Q_INIT, lane]


@inlined
def _learn(
    row: Array, lane: int, fading: Fading, option: int32, rate: float, target: float
) -> float:
    """Forget a row, move the chosen option towards the target, and return its new value."""
    kept, regained = fading
    first = fma(row[0, lane], kept, regained)
    second = fma(row[1, lane], kept, regained)
    third = fma(row[2, lane], kept, regained)
    value = pick(option, first, second, third)
    value = fma(rate, target - value, value)
    row[0, lane] = where(option == 0, value, first)
    row[1, lane] = where(option == 1, value, second)
    row[2, lane] = where(option == 2, value, third)
    return value


@inlined
def _learn_in_task_set(
    q: Array, lane: int, fading: Fading, chosen: Array, rate: float, target: float
) -> tuple[float, float, float]:
    """Do as `_learn` in a table of Q. Return the chosen action's new value in each task-set."""
    task_set, action, never = chosen[TASK_SET, lane], chosen[ACTION, lane], q.dtype.type(0)
    return (
        _learn(q[0], lane, fading, action, where(task_set == 0, rate, never), target),
        _learn(q[1], lane, fading, action, where(task_set == 1, rate, never), target),
        _learn(q[2], lane, fading, action, where(task_set == 2, rate, never), target),
    )


@step
def flat_trial(agent: Agent, trial: Trial, normals: Array, now: int) -> None:
    """Choose an action, and learn its value from the reward."""
    values, used, parameters, retention, stream, chosen = agent
    context, stimulus, _, _ = trial
    row, age = values[stimulus, context], _age(used, stimulus, context, now)
    _choose_from_row(row, parameters[BETA], retention[0, age, KEPT], stream, chosen[ACTION])
    for lane in range(LANES):
        action, fading = chosen[ACTION, lane], (retention[0, age + 1, KEPT, lane], NEGLIGIBLE)
        reward = _reward(parameters, trial, action, normals[lane], lane)
        _learn(row, lane, fading, action, parameters[ALPHA, lane], reward)


@step
def hierarchical_trial(agent: Agent, trial: Trial, normals: Array, now: int) -> None:
    """Choose a task-set and an action, and learn the values of both from the reward."""
    values, _, parameters, _, _, chosen = agent
    q, h = values[trial[1]], values[H, trial[0]]
    q_fading, h_fading = _choose_twice(agent, trial, now)
    rewards = _new_rewards()
    for lane in range(LANES):
        reward = _reward(parameters, trial, chosen[ACTION, lane], normals[lane], lane)
        fading = q_fading[KEPT, lane], NEGLIGIBLE
        _learn_in_task_set(q, lane, fading, chosen, parameters[ALPHA, lane], reward)
        rewards[lane] = reward
    # In one loop, LLVM could not rule out that q and h overlap.
    for lane in range(LANES):
        fading = h_fading[KEPT, lane], NEGLIGIBLE
        _learn(h, lane, fading, chosen[TASK_SET, lane], parameters[ALPHA_TS, lane], rewards[lane])


@step
def bayesian_trial(agent: Agent, trial: Trial, normals: Array, now: int) -> None:
    """Choose a task-set and an action, learn if it was correct, and apply Bayes' rule."""
    values, _, parameters, _, _, chosen = agent
    q, h, likelihoods = values[trial[1]], values[H, trial[0]], _new_likelihoods(values)
    real = values.dtype.type
    least = real(LEAST_PROBABILITY if values.itemsize == 8 else _LEAST_IN_FLOAT32)
    q_fading, h_fading = _choose_twice(agent, trial, now)
    for lane in range(LANES):
        correct = where(chosen[ACTION, lane] == trial[2], real(1), real(0))
        fading = q_fading[KEPT, lane], q_fading[REGAINED, lane]
        new = _learn_in_task_set(q, lane, fading, chosen, parameters[ALPHA, lane], correct)
        likelihoods[0, lane], likelihoods[1, lane], likelihoods[2, lane] = new
    for lane in range(LANES):
        kept, regained = h_fading[KEPT, lane], h_fading[REGAINED, lane]
        first = fma(h[0, lane], kept, regained) * larger(likelihoods[0, lane], least)
        second = fma(h[1, lane], kept, regained) * larger(likelihoods[1, lane], least)
        third = fma(h[2, lane], kept, regained) * larger(likelihoods[2, lane], least)
        scale = real(1) / (first + second + third)
        h[0, lane] = larger(first * scale, least)
        h[1, lane] = larger(second * scale, least)
        h[2, lane] = larger(third * scale, least)
