"""The three models as the paper states them, one agent and one trial at a time.

This is the readable twin of the kernels, and thousands of times slower. It keeps every trial, in
the table that `statistics.py` describes.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import bayesweep
from bayesweep.experiments.aliens import task
from bayesweep.experiments.aliens.parameters import checked
from bayesweep.experiments.aliens.schedule import BUNDLED_SCHEDULE, Schedule, load_schedule
from bayesweep.experiments.aliens.statistics import COLUMNS

Record = dict[str, Any]
HIDDEN = task.CONTEXTS  # an agent who is not told the context uses this scratch row


def softmax(beta: float, values: Any) -> np.ndarray:
    """Return the chances of options with these values, at the inverse temperature `beta`."""
    weights = np.exp(beta * (np.asarray(values) - max(values)))
    return weights / weights.sum()


@dataclass(kw_only=True)
class Agent(ABC):
    """What the models share: Q[task-set, stimulus, action], and how actions follow from it."""

    rng: np.random.Generator
    alpha: float
    beta: float
    forget: float
    q_init: float = 1.67
    reward_noise: float = 0.5
    hidden_start: str = "initial"
    test_rules: str = "paper"

    def __post_init__(self) -> None:
        self.Q = np.full((task.TASK_SETS + 1, task.STIMULI, task.ACTIONS), float(self.q_init))
        self.published = self.test_rules == "published"
        self.test_beta = 1.0 if self.published else self.beta

    def sample(self, probabilities: np.ndarray) -> int:
        """Draw an option with these probabilities."""
        return int(np.searchsorted(probabilities.cumsum()[:-1], self.rng.random(), side="right"))

    def trial(self, context: int, stimulus: int, hidden: bool) -> tuple[int, float]:
        """Choose an action, forget and learn. Return the action and its reward."""
        known_context = HIDDEN if hidden else context
        task_set = self.pick_task_set(known_context)
        action = self.sample(softmax(self.beta, self.Q[task_set, stimulus]))
        correct = action == task.CORRECT_ACTION[context, stimulus]
        mean = task.ACTION_VALUE[context, stimulus] if correct else task.WRONG_ACTION_VALUE
        reward = max(0.0, mean + self.reward_noise * self.rng.standard_normal())
        self.forget_values()
        self.learn(known_context, task_set, stimulus, action, reward, correct)
        return action, reward

    def forget_values(self) -> None:
        """Move every value a share `forget` of the way to `q_init`."""
        self.Q += self.forget * (self.q_init - self.Q)

    def learn(
        self, context: int, task_set: int, stimulus: int, action: int, reward: float, correct: bool
    ) -> None:
        """Move the chosen action's value towards the reward."""
        chosen = task_set, stimulus, action
        self.Q[chosen] += self.alpha * (reward - self.Q[chosen])

    @property
    def compares(self) -> bool:
        """Whether the model takes part in the comparison phase."""
        return True

    @abstractmethod
    def pick_task_set(self, context: int) -> int:
        """Return the task-set that the agent acts on in this context."""

    @abstractmethod
    def remember(self) -> np.ndarray:
        """Return what the agent expects of a context that it cannot identify."""

    @abstractmethod
    def start_hidden_block(self, start: np.ndarray | float) -> None:
        """Set the values of the unknown context to `start`."""

    @abstractmethod
    def context_policy(self, contexts: list[int]) -> np.ndarray:
        """Return the chance of preferring each of these contexts."""

    @abstractmethod
    def stimulus_values(self, context: int) -> np.ndarray:
        """Return what each stimulus is worth in this context."""

    @abstractmethod
    def novel_policy(self, stimulus: int) -> np.ndarray:
        """Return the chance of each action for a stimulus in the novel context."""


@dataclass(kw_only=True)
class Flat(Agent):
    """Flat reinforcement learning, in which each context is its own task-set."""

    def pick_task_set(self, context: int) -> int:
        """Return the context itself."""
        return context

    def remember(self) -> np.ndarray:
        """Return Q, averaged over the contexts."""
        return self.Q[:HIDDEN].mean(axis=0)

    def start_hidden_block(self, start: np.ndarray | float) -> None:
        """Set the unknown context's Q to `start`."""
        self.Q[HIDDEN] = start

    def context_policy(self, contexts: list[int]) -> np.ndarray:
        """Return the softmax of each context's mean value of its stimuli."""
        values = [self.stimulus_values(context).mean() for context in contexts]
        return softmax(0.0 if self.published else self.beta, values)

    def stimulus_values(self, context: int) -> np.ndarray:
        """Return the value of each stimulus's best action."""
        return self.Q[context].max(axis=1)

    def novel_policy(self, stimulus: int) -> np.ndarray:
        """Return the softmax of Q, averaged over the contexts."""
        return softmax(self.test_beta, self.remember()[stimulus])


@dataclass(kw_only=True)
class TaskSetAgent(Agent):
    """Chooses among task-sets by H[context, task-set]."""

    beta_ts: float
    forget_ts: float

    def __post_init__(self) -> None:
        super().__post_init__()
        self.Q = self.Q[: task.TASK_SETS]
        self.H = np.full((task.CONTEXTS + 1, task.TASK_SETS), float(self.q_init))

    def pick_task_set(self, context: int) -> int:
        """Draw a task-set from the softmax of H."""
        return self.sample(softmax(self.beta_ts, self.H[context]))

    def forget_values(self) -> None:
        """Move both Q and H towards `q_init`, each at its own rate."""
        super().forget_values()
        self.H += self.forget_ts * (self.q_init - self.H)

    def remember(self) -> np.ndarray:
        """Return each task-set's highest H in any context."""
        return self.H[:HIDDEN].max(axis=0)

    def start_hidden_block(self, start: np.ndarray | float) -> None:
        """Set the unknown context's H to `start`."""
        self.H[HIDDEN] = start

    def context_policy(self, contexts: list[int]) -> np.ndarray:
        """Return the softmax of each context's highest H."""
        return softmax(self.beta_ts, self.H[contexts].max(axis=1))

    def stimulus_values(self, context: int) -> np.ndarray:
        """Return each stimulus's best Q: in a drawn task-set if published, or else averaged."""
        best = self.Q.max(axis=2)
        if self.published:
            return best[self.pick_task_set(context)]
        return softmax(self.beta_ts, self.H[context]) @ best

    def novel_policy(self, stimulus: int) -> np.ndarray:
        """Return the task-sets' policies, mixed by the softmax of their highest H."""
        policies = [softmax(self.test_beta, values) for values in self.Q[:, stimulus]]
        return softmax(self.beta_ts, self.remember()) @ np.array(policies)


@dataclass(kw_only=True)
class Hierarchical(TaskSetAgent):
    """Hierarchical reinforcement learning: H is the reward that a task-set brings in a context."""

    alpha_ts: float

    def learn(
        self, context: int, task_set: int, stimulus: int, action: int, reward: float, correct: bool
    ) -> None:
        """Move both Q and H towards the reward."""
        super().learn(context, task_set, stimulus, action, reward, correct)
        self.H[context, task_set] += self.alpha_ts * (reward - self.H[context, task_set])


@dataclass(kw_only=True)
class Bayesian(TaskSetAgent):
    """Hierarchical Bayes.

    Q is the probability that an action is correct, and H that a task-set is in force.
    """

    q_init: float = 1 / 3

    def learn(
        self, context: int, task_set: int, stimulus: int, action: int, reward: float, correct: bool
    ) -> None:
        """Move Q towards whether the action was correct, and update H by Bayes' rule."""
        super().learn(context, task_set, stimulus, action, float(correct), correct)
        joint = self.H[context] * np.maximum(self.Q[:, stimulus, action], task.LEAST_PROBABILITY)
        self.H[context] = np.maximum(joint / joint.sum(), task.LEAST_PROBABILITY)

    @property
    def compares(self) -> bool:
        """Whether it takes part in the comparison phase, as it does only in the published rules."""
        return self.published


MODELS: dict[str, type[Agent]] = {"flat": Flat, "hierarchical": Hierarchical, "bayesian": Bayesian}


def simulate(
    model: str, rng: np.random.Generator, schedule: Path = BUNDLED_SCHEDULE, **parameters: Any
) -> pd.DataFrame:
    """Simulate one dataset, with a row for each trial.

    The parameters are those of the model's simulator.
    """
    if model not in MODELS:
        raise bayesweep.InputError(f"model must be one of {', '.join(MODELS)}, not {model!r}")
    parameters = {name: value[0] for name, value in checked(model, parameters, size=1).items()}
    trials = load_schedule(schedule)
    records = [
        {"participant": number, **record}
        for number, span in enumerate(trials.spans, start=1)
        for record in _session(MODELS[model](rng=rng, **parameters), trials, *span)
    ]
    return pd.DataFrame(records, columns=list(COLUMNS)).astype(COLUMNS)


def _session(
    agent: Agent, schedule: Schedule, first: int, hidden: int, end: int
) -> Iterator[Record]:
    for index in range(first, hidden):
        yield _trial(agent, schedule, index, "learning")
    # These two phases use the values as learning left them, and change none.
    if agent.compares:
        yield from _comparison_phase(agent)
    yield from _novel_phase(agent)
    start = agent.remember() if agent.hidden_start == "remembered" else agent.q_init
    for index in range(hidden, end):
        if schedule.trial[index] == 1:
            agent.start_hidden_block(start)
        yield _trial(agent, schedule, index, "hidden")


def _trial(agent: Agent, schedule: Schedule, index: int, phase: str) -> Record:
    shown = {
        name: getattr(schedule, name)[index] for name in ("block", "trial", "context", "stimulus")
    }
    action, reward = agent.trial(shown["context"], shown["stimulus"], hidden=phase == "hidden")
    return {"phase": phase, **shown, "action": action, "reward": reward}


def _comparison_phase(agent: Agent) -> Iterator[Record]:
    def choose(pair: list[int], policy: np.ndarray) -> Record:
        chosen = pair[agent.sample(policy)]
        return {"phase": "comparison", "left": min(pair), "right": max(pair), "chosen": chosen}

    for contexts in task.CONTEXT_PAIRS.tolist():
        for _ in range(task.CONTEXT_REPEATS[agent.test_rules]):
            yield choose(contexts, agent.context_policy(contexts))
    for context, *stimuli in task.STIMULUS_PAIRS.tolist():
        policy = softmax(agent.test_beta, agent.stimulus_values(context)[stimuli])
        for _ in range(task.STIMULUS_REPEATS):
            yield {"context": context, **choose(stimuli, policy)}


def _novel_phase(agent: Agent) -> Iterator[Record]:
    for stimulus in range(task.STIMULI):
        shown, policy = {"phase": "novel", "stimulus": stimulus}, agent.novel_policy(stimulus)
        if agent.published:
            for action, probability in enumerate(policy):
                yield {**shown, "action": action, "weight": probability}
        else:
            for _ in range(task.NOVEL_REPEATS):
                yield {**shown, "action": agent.sample(policy)}
