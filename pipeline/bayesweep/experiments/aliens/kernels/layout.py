"""Where things are in the arrays that the kernels share. The last axis is always the lane."""

import numpy as np

from bayesweep.experiments.aliens.kernels.compiling import LANES, inlined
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

# An agent's values are rows of three. Q[task_set, stimulus] is row STIMULI * task_set + stimulus,
# and H[context] is row H + context. The hidden phase acts as one more context. The flat model,
# which has no H, keeps that context's Q in those rows.
H = TASK_SETS * STIMULI
HIDDEN = CONTEXTS
ROWS = H + CONTEXTS + 1


@inlined
def mean_q(values: np.ndarray, stimulus: int, row: np.ndarray) -> None:
    """Fill `row` with the flat model's Q for this stimulus, averaged over contexts."""
    for action in range(ACTIONS):
        for lane in range(LANES):
            total = values[stimulus, action, lane] + values[STIMULI + stimulus, action, lane]
            row[action, lane] = (total + values[2 * STIMULI + stimulus, action, lane]) / np.float32(
                3
            )


@inlined
def best_h(values: np.ndarray, row: np.ndarray) -> None:
    """Fill `row` with each task-set's highest H in any context."""
    for task_set in range(TASK_SETS):
        for lane in range(LANES):
            best = larger(values[H, task_set, lane], values[H + 1, task_set, lane])
            row[task_set, lane] = larger(best, values[H + 2, task_set, lane])
