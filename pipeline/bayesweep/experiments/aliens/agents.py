"""The three models as trialwise classes, for the learning and hidden phases.

They follow the same equations as `twin.py`, with one difference in order. There a task-set is
picked and then an action. Here the action comes from the mixture over task-sets, and the task-set
is drawn afterwards, given that action. The two have the same joint distribution, but this way no
copy is wasted on a task-set that would not have given the real action.

A missed trial changes nothing, whether or not it has a row. `reward_noise` and `test_rules` are
accepted so that a study can share its parameters with the simulators, and have no effect.
"""

from typing import Any

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike

import bayesweep
from bayesweep.experiments.aliens import task
from bayesweep.experiments.aliens.kernels import copies
from bayesweep.experiments.aliens.parameters import checked

Array = np.ndarray
HIDDEN = task.CONTEXTS  # an agent who is not told the context uses this scratch row


@bayesweep.revision(1)
def rewards(
    rng: Generator, context: int, stimulus: int, action: Array, reward_noise: float = 0.5
) -> dict[str, Array]:
    """Return each copy's noisy reward. This is the task, for an agent that plays by itself."""
    correct = action == task.CORRECT_ACTION[context, stimulus]
    mean = np.where(correct, task.ACTION_VALUE[context, stimulus], task.WRONG_ACTION_VALUE)
    return {"reward": np.maximum(mean + reward_noise * rng.standard_normal(len(mean)), 0)}


class _Values:
    """Tables of values that all fade towards `start`. Each catches up when it is next read."""

    def __init__(self, tables: int, rows: int, share: Array, start: Array) -> None:
        self.share, self.start = share, start
        # Transposed, so that the copies lie side by side in memory, and yet are the first axis.
        self.tables = [np.tile(start, (rows, 1)).T for _ in range(tables)]
        self.now, self.read_at = 0, [0] * tables

    def forget(self) -> None:
        """Note one more trial's forgetting, which each table applies when it is next read."""
        self.now += 1

    def __getitem__(self, table: int) -> Array:
        """Return a table, brought up to date, by row and copy."""
        values = self.tables[table].T
        if trials := self.now - self.read_at[table]:
            copies.forget(values, self.share, self.start, trials)
            self.read_at[table] = self.now
        return values


class _Agent:
    """What the models share: the phases, and responses from each action's chance."""

    def __init__(self, model: str, size: int, **parameters: Any) -> None:
        given = checked(model, parameters, size)
        self.size, self.is_remembered = size, given.pop("hidden_start") == "remembered"
        del given["test_rules"], given["reward_noise"]
        self.given = {name: np.array(values) for name, values in given.items()}
        self.hidden_block: int | None = None
        self.hidden_start: Array | None = None

    def see(self, rng: Generator, phase: str, block: int, context: int, stimulus: int) -> None:
        """Note the trial's context and stimulus, and start a new hidden block if it begins one."""
        if phase not in ("learning", "hidden"):
            raise bayesweep.InputError(
                f"the agents do the phases learning and hidden, not {phase!r}. Leave the other "
                "rows out, with `where` under `data`"
            )
        self.context = int(_codes("context", context, task.CONTEXTS))
        self.stimulus = int(_codes("stimulus", stimulus, task.STIMULI))
        self.known_context = HIDDEN if phase == "hidden" else self.context
        if phase == "hidden" and block != self.hidden_block:
            if self.hidden_start is None:
                start = np.where(self.is_remembered, self.remember(), self.given["q_init"])
                self.hidden_start = start.T
            self.hidden_block = block
            self.start_hidden_block(self.hidden_start.T)

    def respond(self, rng: Generator) -> dict[str, Array]:
        """Draw each copy's action."""
        first, second = self.choose()[:, :2].sum(axis=0)
        point = rng.random(self.size)
        return {"action": (point >= first).astype(int) + (point >= first + second)}

    def likelihood(self, rng: Generator, action: Array) -> Array:
        """Return each copy's chance of this action, summed over task-sets."""
        action, joint = _codes("action", action, task.ACTIONS), self.choose()
        if (action == action[0]).all():  # as a real action is, and then this is faster
            return joint[:, action[0]].sum(axis=0)
        return joint[:, action, np.arange(self.size)].sum(axis=0)

    def choose(self) -> Array:
        """Return the joint chance of a task-set and an action, by task-set, action and copy."""
        raise NotImplementedError

    def remember(self) -> Array:
        """Return what the agent expects of a context that it cannot identify."""
        raise NotImplementedError

    def start_hidden_block(self, start: Array) -> None:
        """Set the values of the unknown context to `start`."""
        raise NotImplementedError


@bayesweep.revision(1)
@bayesweep.trialwise
class FlatAgent(_Agent):
    """Flat reinforcement learning. Nothing is hidden, so its likelihood is exact."""

    def __init__(
        self,
        rng: Generator,
        size: int,
        alpha: ArrayLike,
        beta: ArrayLike,
        forget: ArrayLike,
        *,
        q_init: ArrayLike = 1.67,
        reward_noise: ArrayLike = 0.5,
        hidden_start: ArrayLike = "initial",
        test_rules: ArrayLike = "paper",
    ) -> None:
        _Agent.__init__(self, "flat", **_arguments(locals()))
        tables = (task.CONTEXTS + 1) * task.STIMULI
        self.Q = _Values(tables, task.ACTIONS, self.given["forget"], self.given["q_init"])

    def values(self, context: int, stimulus: int) -> Array:
        """Return the actions' values, by action and copy."""
        return self.Q[context * task.STIMULI + stimulus]

    def choose(self) -> Array:
        """Return the softmax of the actions' values, as if there were one task-set."""
        values, chances = self.values(self.known_context, self.stimulus), _zeros(1, self.size)
        copies.softmax(values, self.given["beta"], np.ones(self.size), chances[0])
        return chances

    def learn(self, rng: Generator, action: Array, reward: Array) -> None:
        """Forget a little, and move the action's value towards the reward."""
        self.Q.forget()
        values = self.values(self.known_context, self.stimulus)
        action = _codes("action", action, task.ACTIONS)
        copies.update(values, action, self.given["alpha"], _checked_rewards(reward))

    def remember(self) -> Array:
        """Return the actions' values, averaged over the contexts."""
        learned = [[self.values(c, s) for s in range(task.STIMULI)] for c in range(task.CONTEXTS)]
        return np.mean(learned, axis=0)

    def start_hidden_block(self, start: Array) -> None:
        """Set the actions' values in the unknown context to `start`."""
        for stimulus in range(task.STIMULI):
            self.values(HIDDEN, stimulus)[:] = start[stimulus]


class _TaskSetAgent(_Agent):
    """What the two hierarchical models share.

    Q has a table for each stimulus, by task-set and action, and H one for each context.
    """

    def __init__(self, model: str, size: int, **parameters: Any) -> None:
        super().__init__(model, size, **parameters)
        given, pairs = self.given, task.TASK_SETS * task.ACTIONS
        self.Q = _Values(task.STIMULI, pairs, given["forget"], given["q_init"])
        self.H = _Values(task.CONTEXTS + 1, task.TASK_SETS, given["forget_ts"], given["q_init"])
        self.joint = _zeros(task.TASK_SETS, size).T

    def action_values(self) -> Array:
        """Return the values for this trial's stimulus, by task-set, action and copy."""
        return self.Q[self.stimulus].reshape(task.TASK_SETS, task.ACTIONS, self.size)

    def choose(self) -> Array:
        """Return the chance of picking each task-set, times that of each action within it."""
        picked, joint = np.empty((task.TASK_SETS, self.size)), self.joint.T
        beta, beta_ts = self.given["beta"], self.given["beta_ts"]
        copies.softmax(self.H[self.known_context], beta_ts, np.ones(self.size), picked)
        for task_set, values in enumerate(self.action_values()):
            copies.softmax(values, beta, picked[task_set], joint[task_set])
        return joint

    def learn_action(self, rng: Generator, action: Array, target: Array) -> Array:
        """Draw the task-set that each copy used, update its action's value, and return it."""
        task_set = copies.draw_task_sets(self.joint.T, action, rng.random(self.size))
        self.Q.forget()
        self.H.forget()
        chosen = task_set * task.ACTIONS + action
        copies.update(self.Q[self.stimulus], chosen, self.given["alpha"], target)
        return task_set

    def remember(self) -> Array:
        """Return each task-set's highest value in any context."""
        return np.max([self.H[context] for context in range(task.CONTEXTS)], axis=0)

    def start_hidden_block(self, start: Array) -> None:
        """Set the task-sets' values in the unknown context to `start`."""
        self.H[HIDDEN][:] = start


@bayesweep.revision(1)
@bayesweep.trialwise
class HierarchicalAgent(_TaskSetAgent):
    """Hierarchical reinforcement learning: H is the reward that a task-set brings in a context."""

    def __init__(
        self,
        rng: Generator,
        size: int,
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
    ) -> None:
        _TaskSetAgent.__init__(self, "hierarchical", **_arguments(locals()))

    def learn(self, rng: Generator, action: Array, reward: Array) -> None:
        """Move the values of the action, and of the task-set behind it, towards the reward."""
        reward = _checked_rewards(reward)
        task_set = self.learn_action(rng, _codes("action", action, task.ACTIONS), reward)
        copies.update(self.H[self.known_context], task_set, self.given["alpha_ts"], reward)


@bayesweep.revision(1)
@bayesweep.trialwise
class BayesianAgent(_TaskSetAgent):
    """Hierarchical Bayes: H is the probability that a task-set is in force. It needs no rewards."""

    def __init__(
        self,
        rng: Generator,
        size: int,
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
    ) -> None:
        _TaskSetAgent.__init__(self, "bayesian", **_arguments(locals()))

    def learn(self, rng: Generator, action: Array) -> None:
        """Learn whether the action was correct, and update the belief in each task-set."""
        action = _codes("action", action, task.ACTIONS)
        correct = action == task.CORRECT_ACTION[self.context, self.stimulus]
        self.learn_action(rng, action, correct.astype(float))
        copies.infer(self.H[self.known_context], self.action_values(), action)


def _arguments(given: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in given.items() if name not in ("self", "rng")}


def _zeros(task_sets: int, size: int) -> Array:
    return np.zeros((task_sets, task.ACTIONS, size))


def _codes(column: str, values: Any, count: int) -> Array:
    """Return values that are codes below `count`, or refuse them: kernels index unchecked."""
    values = np.asarray(values)
    if values.dtype.kind != "i" or values.min() < 0 or values.max() >= count:
        found = next((v for v in values.ravel().tolist() if v not in range(count)), "a fraction")
        raise bayesweep.InputError(f"{column} must be a code from 0 to {count - 1}, not {found!r}")
    return values


def _checked_rewards(reward: Array) -> Array:
    if reward.dtype.kind not in "if" or not np.isfinite(reward).all():
        raise bayesweep.InputError("reward must be a number on every trial that has an action")
    return reward.astype(float, copy=False)
