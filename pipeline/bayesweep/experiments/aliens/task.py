"""The task's fixed facts. Contexts, stimuli and actions count from 0; blocks and trials from 1."""

from itertools import combinations

import numpy as np

CONTEXTS, STIMULI, ACTIONS, TASK_SETS = 3, 4, 3, 3

# By context and stimulus: the correct action, and its mean reward.
CORRECT_ACTION = np.array([[1, 2, 0, 0], [2, 1, 2, 1], [2, 0, 1, 0]])
ACTION_VALUE = np.array([[6.0, 4, 5, 10], [2, 8, 7, 3], [7, 3, 3, 2]])
WRONG_ACTION_VALUE = 1.0
CONTEXT_VALUE = ACTION_VALUE.mean(axis=1)

# The comparison phase. Each pair names its more valuable option first.
CONTEXT_PAIRS = np.array([(0, 1), (0, 2), (1, 2)])
STIMULUS_PAIRS = np.array(
    [
        (context, *((one, other) if value[one] > value[other] else (other, one)))
        for context, value in enumerate(ACTION_VALUE)
        for one, other in combinations(range(STIMULI), 2)
        if value[one] != value[other]
    ]
)
CONTEXT_REPEATS = {"paper": 5, "published": 3}
STIMULUS_REPEATS = 3

# The novel context. These (stimulus, action) pairs are correct in no task-set, only in the most
# valuable one, and only in the least valuable one.
NO_TASK_SET = [(0, 0), (3, 2)]
HIGH_TASK_SET = [(0, 1), (1, 2), (2, 0)]
LOW_TASK_SET = [(1, 0), (2, 1)]
NOVEL_REPEATS = 3

FIRST_SWITCH_BLOCK = 3
REACTIVATION_WEIGHTS = np.array([-1.5, -0.5, 0.5, 1.5])

# The Bayesian model's probabilities stop here. With no forgetting they could otherwise all reach
# zero, and leave nothing to normalise.
LEAST_PROBABILITY = 1e-150
