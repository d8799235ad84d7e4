"""One trial of each model.

Forgetting waits until a row is next used: its age is how many trials' worth is due, and
`retention[0 for Q or 1 for H, age]` is the share of a value's distance from q_init that is left.

The reward-learning models hold that distance in float32, in place of the value. The Bayesian model
multiplies probabilities that can fall out of float32's range, so it holds values, in float64.
"""

import numpy as np
from numpy import float32, int32

from bayesweep.experiments.aliens.kernels.compiling import LANES, inlined, scratch, step, where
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

_new_leads = scratch(float32, 2)
_new_rewards = scratch(float32)
_new_likelihoods = scratch(np.float64, 3)

Array = np.ndarray
# Values; when each row was last used; parameters; retention; the choices' stream; what was chosen.
Agent = tuple[Array, Array, Array, Array, Array, Array]
# The context as the agent knows it; the stimulus; the correct action; its mean reward.
Trial = tuple[int, int, int32, float32]


@inlined
def _age(used: Array, table: int, row: int, now: int) -> int:
    """The trials since this row was last brought up to date, as it is about to be."""
    age = now - used[table, row]
    used[table, row] = now + 1
    return age


@step
def _choose(leads: Array, stream: Array, choice: Array) -> None:
    """A loop of its own, since one that also touched float64 would be half as wide."""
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
    """Choose a task-set, then an action. Gives what Q and H retain once this trial is over."""
    values, used, parameters, retention, stream, chosen = agent
    context, stimulus, _, _ = trial
    h_age, q_age = _age(used, H, context, now), _age(used, stimulus, 0, now)
    used[stimulus, 1] = used[stimulus, 2] = used[stimulus, 0]
    q, h = values[stimulus], values[H, context]
    _choose_from_row(h, parameters[BETA_TS], retention[1, h_age], stream, chosen[TASK_SET])
    leads = _new_leads()
    for lane in range(LANES):
        task_set = chosen[TASK_SET, lane]
        scale = parameters[BETA, lane] * retention[0, q_age, lane]
        second = _in_task_set(q, task_set, 1, lane)
        leads[0, lane] = scale * (_in_task_set(q, task_set, 0, lane) - second)
        leads[1, lane] = scale * (_in_task_set(q, task_set, 2, lane) - second)
    _choose(leads, stream, chosen[ACTION])
    return retention[0, q_age + 1], retention[1, h_age + 1]


@inlined
def _reward(parameters: Array, trial: Trial, action: int32, normal: float32, lane: int) -> float32:
    """The reward's distance from q_init."""
    _, _, correct_action, value = trial
    mean = where(action == correct_action, value, float32(WRONG_ACTION_VALUE))
    reward = larger(mean + parameters[REWARD_NOISE, lane] * normal, float32(0))
    return reward - parameters[Q_INIT, lane]


@inlined
def _learn(
    row: Array, lane: int, kept: float32, option: int32, rate: float32, target: float32
) -> None:
    """Forget a row, and move the chosen option towards the target."""
    first = row[0, lane] * kept + NEGLIGIBLE
    second = row[1, lane] * kept + NEGLIGIBLE
    third = row[2, lane] * kept + NEGLIGIBLE
    value = pick(option, first, second, third)
    _store(row, lane, option, value + rate * (target - value), first, second, third)


@inlined
def _store(
    row: Array, lane: int, option: int32, value: float, first: float, second: float, third: float
) -> None:
    """Store three values, with `value` in place of the chosen option's."""
    row[0, lane] = where(option == 0, value, first)
    row[1, lane] = where(option == 1, value, second)
    row[2, lane] = where(option == 2, value, third)


@step
def flat_trial(agent: Agent, trial: Trial, normals: Array, now: int) -> None:
    values, used, parameters, retention, stream, chosen = agent
    context, stimulus, _, _ = trial
    row, age = values[stimulus, context], _age(used, stimulus, context, now)
    _choose_from_row(row, parameters[BETA], retention[0, age], stream, chosen[ACTION])
    for lane in range(LANES):
        action = chosen[ACTION, lane]
        reward = _reward(parameters, trial, action, normals[lane], lane)
        _learn(row, lane, retention[0, age + 1, lane], action, parameters[ALPHA, lane], reward)


@step
def hierarchical_trial(agent: Agent, trial: Trial, normals: Array, now: int) -> None:
    values, _, parameters, _, _, chosen = agent
    q, h = values[trial[1]], values[H, trial[0]]
    q_kept, h_kept = _choose_twice(agent, trial, now)
    rewards = _new_rewards()
    for lane in range(LANES):
        task_set, action = chosen[TASK_SET, lane], chosen[ACTION, lane]
        reward = _reward(parameters, trial, action, normals[lane], lane)
        kept, alpha, never = q_kept[lane], parameters[ALPHA, lane], float32(0)
        _learn(q[0], lane, kept, action, where(task_set == 0, alpha, never), reward)
        _learn(q[1], lane, kept, action, where(task_set == 1, alpha, never), reward)
        _learn(q[2], lane, kept, action, where(task_set == 2, alpha, never), reward)
        rewards[lane] = reward
    for lane in range(LANES):
        task_set, alpha_ts = chosen[TASK_SET, lane], parameters[ALPHA_TS, lane]
        _learn(h, lane, h_kept[lane], task_set, alpha_ts, rewards[lane])


@inlined
def _likelihood(
    row: Array, lane: int, kept: float, regained: float, action: int32, rate: float, target: float
) -> float:
    """Forget a row of the Bayesian Q, learn, and give the action's new value."""
    first = row[0, lane] * kept + regained
    second = row[1, lane] * kept + regained
    third = row[2, lane] * kept + regained
    value = pick(action, first, second, third)
    value = larger(value + rate * (target - value), LEAST_PROBABILITY)
    _store(row, lane, action, value, first, second, third)
    return value


@step
def bayesian_trial(agent: Agent, trial: Trial, normals: Array, now: int) -> None:
    values, _, parameters, _, _, chosen = agent
    q, h = values[trial[1]], values[H, trial[0]]
    q_kept, h_kept = _choose_twice(agent, trial, now)
    likelihoods = _new_likelihoods()
    for lane in range(LANES):
        task_set, action = chosen[TASK_SET, lane], chosen[ACTION, lane]
        alpha, target = parameters[ALPHA, lane], where(action == trial[2], 1.0, 0.0)
        kept = q_kept[lane]
        regained = parameters[Q_INIT, lane] * (1 - kept)
        likelihoods[0, lane] = _likelihood(
            q[0], lane, kept, regained, action, where(task_set == 0, alpha, 0.0), target
        )
        likelihoods[1, lane] = _likelihood(
            q[1], lane, kept, regained, action, where(task_set == 1, alpha, 0.0), target
        )
        likelihoods[2, lane] = _likelihood(
            q[2], lane, kept, regained, action, where(task_set == 2, alpha, 0.0), target
        )
    for lane in range(LANES):
        kept = h_kept[lane]
        regained = parameters[Q_INIT, lane] * (1 - kept)
        first = (h[0, lane] * kept + regained) * likelihoods[0, lane]
        second = (h[1, lane] * kept + regained) * likelihoods[1, lane]
        third = (h[2, lane] * kept + regained) * likelihoods[2, lane]
        scale = 1 / (first + second + third)
        h[0, lane] = larger(first * scale, LEAST_PROBABILITY)
        h[1, lane] = larger(second * scale, LEAST_PROBABILITY)
        h[2, lane] = larger(third * scale, LEAST_PROBABILITY)
