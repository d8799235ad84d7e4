"""Where things are in the arrays that the kernels share. The last axis is always the lane."""

import numpy as np

from bayesweep.experiments.aliens.kernels.compiling import lanes, step
from bayesweep.experiments.aliens.kernels.softmax import larger
from bayesweep.experiments.aliens.task import ACTIONS, CONTEXTS, STIMULI, TASK_SETS

PARAMETERS = (
    "alpha",
    "beta",
    "forget",
    "alpha_ts",
    "beta_ts",
    "forget_ts",
    "q_init",
    "reward_noise",
)
ALPHA, BETA, FORGET, ALPHA_TS, BETA_TS, FORGET_TS, Q_INIT, REWARD_NOISE = range(len(PARAMETERS))

# An agent's values are tables of rows of three. `values[stimulus, task_set]` is a row of Q, and
# `values[H, context]` a row of H. The hidden phase acts as one more context, and so for the flat
# model as one more task-set.
H = STIMULI
HIDDEN = CONTEXTS
TABLES, ROWS, OPTIONS = VALUES_SHAPE = (STIMULI + 1, CONTEXTS + 1, 3)


@step
def mean_q(table: np.ndarray, row: np.ndarray) -> None:
    """Fill `row` with one stimulus's Q, averaged over contexts."""
    for action in range(ACTIONS):
        for lane in range(lanes()):
            total = table[0, action, lane] + table[1, action, lane] + table[2, action, lane]
            row[action, lane] = total / np.float32(CONTEXTS)


@step
def best_h(table: np.ndarray, row: np.ndarray) -> None:
    """Fill `row` with each task-set's highest H in any context."""
    for task_set in range(TASK_SETS):
        for lane in range(lanes()):
            best = larger(table[0, task_set, lane], table[1, task_set, lane])
            row[task_set, lane] = larger(best, table[2, task_set, lane])
