"""The comparison and novel-context phases, from the values at the end of learning."""

import numpy as np
from numpy import float32

from bayesweep.experiments.aliens.kernels import streams
from bayesweep.experiments.aliens.kernels.compiling import inlined, kernel, lanes, scratch
from bayesweep.experiments.aliens.kernels.layout import (
    BETA,
    BETA_TS,
    ROWS,
    TABLES,
    H,
    best_h,
    mean_q,
)
from bayesweep.experiments.aliens.kernels.softmax import LOG2_E, larger, odds_against, sample, weigh
from bayesweep.experiments.aliens.task import (
    ACTIONS,
    CONTEXT_PAIRS,
    CONTEXTS,
    NOVEL_REPEATS,
    STIMULI,
    STIMULUS_PAIRS,
    STIMULUS_REPEATS,
    TASK_SETS,
)

Array = np.ndarray

_new_lanes = scratch(float32)
_new_row = scratch(float32, 3)
_new_best = scratch(float32, TABLES, ROWS)


@inlined
def _softmax(row: Array, beta: Array, shares: Array) -> None:
    for lane in range(lanes()):
        first, third = row[0, lane] - row[1, lane], row[2, lane] - row[1, lane]
        first, second, third = weigh(beta[lane] * first, beta[lane] * third)
        total = first + second + third
        shares[0, lane], shares[1, lane] = first / total, second / total
        shares[2, lane] = third / total


@inlined
def _compare(stream: Array, lead: Array, beta: Array, repeats: int, wins: Array) -> None:
    """Count the choices of an option whose value leads the other's by `lead`."""
    chance = _new_lanes()
    for lane in range(lanes()):
        chance[lane] = float32(1) / (float32(1) + odds_against(beta[lane] * lead[lane]))
    for _ in range(repeats):
        for lane in range(lanes()):
            wins[lane] += 1.0 if streams.uniform(stream, lane) < chance[lane] else 0.0


@inlined
def _compare_contexts(
    stream: Array, best: Array, beta: Array, is_flat: bool, repeats: int, wins: Array
) -> None:
    value, lead = _new_row(), _new_lanes()
    for context in range(CONTEXTS):
        for lane in range(lanes()):
            total = (
                best[0, context, lane]
                + best[1, context, lane]
                + best[2, context, lane]
                + best[3, context, lane]
            )
            value[context, lane] = total / float32(STIMULI) if is_flat else best[H, context, lane]
    for pair in range(len(CONTEXT_PAIRS)):
        better, worse = CONTEXT_PAIRS[pair, 0], CONTEXT_PAIRS[pair, 1]
        for lane in range(lanes()):
            lead[lane] = value[better, lane] - value[worse, lane]
        _compare(stream, lead, beta, repeats, wins)


@inlined
def _sample_into(stream: Array, shares: Array, repeats: int, counts: Array) -> None:
    """Sample an option `repeats` times, and count it."""
    for _ in range(repeats):
        for lane in range(lanes()):
            point = streams.uniform(stream, lane)
            option = sample(point, shares[0, lane], shares[1, lane], shares[2, lane])
            for each in range(3):
                counts[each, lane] += float32(1) if option == each else float32(0)


@inlined
def _stimulus_lead(best: Array, weights: Array, better: int, worse: int, lead: Array) -> None:
    for lane in range(lanes()):
        total = float32(0)
        for task_set in range(TASK_SETS):
            total += weights[task_set, lane] * (
                best[better, task_set, lane] - best[worse, task_set, lane]
            )
        lead[lane] = total


@inlined
def _compare_stimuli(
    stream: Array,
    values: Array,
    best: Array,
    betas: Array,
    is_flat: bool,
    published: bool,
    wins: Array,
) -> None:
    shares, weights, lead = _new_row(), _new_row(), _new_lanes()
    for pair in range(len(STIMULUS_PAIRS)):
        context = STIMULUS_PAIRS[pair, 0]
        weights[:] = 0
        if is_flat:
            weights[context] = 1
        elif published:
            _softmax(values[H, context], betas[1], shares)
            _sample_into(stream, shares, 1, weights)
        else:
            _softmax(values[H, context], betas[1], weights)
        _stimulus_lead(best, weights, STIMULUS_PAIRS[pair, 1], STIMULUS_PAIRS[pair, 2], lead)
        _compare(stream, lead, betas[0], STIMULUS_REPEATS, wins)


@inlined
def _novel_policy(values: Array, stimulus: int, betas: Array, is_flat: bool, policy: Array) -> None:
    row, weights, shares = _new_row(), _new_row(), _new_row()
    if is_flat:
        mean_q(values[stimulus], row)
        _softmax(row, betas[0], policy)
        return
    best_h(values[H], row)
    _softmax(row, betas[1], weights)
    policy[:] = 0
    for task_set in range(TASK_SETS):
        _softmax(values[stimulus, task_set], betas[0], shares)
        for action in range(ACTIONS):
            for lane in range(lanes()):
                policy[action, lane] += weights[task_set, lane] * shares[action, lane]


@kernel
def transfer(
    learned: Array,
    given: Array,
    is_flat: bool,
    published: bool,
    context_repeats: int,
    key: Array,
    wins: Array,
    novel: Array,
) -> None:
    """Add all the choices to `wins` (contexts, stimuli) and `novel[stimulus, action]`.

    With no `context_repeats` there is no comparison phase.
    """
    stream, best, policy = streams.new_stream(), _new_best(), _new_row()
    streams.start(stream, key)
    betas = _new_row()  # for actions and stimuli, for task-sets, and for contexts
    for lane in range(lanes()):
        betas[0, lane] = LOG2_E * (1.0 if published else given[BETA, lane])
        betas[1, lane] = LOG2_E * given[BETA_TS, lane]
        flat_beta = float32(0) if published else betas[0, lane]
        betas[2, lane] = flat_beta if is_flat else betas[1, lane]

    for participant in range(len(learned)):
        values = learned[participant]
        for table in range(TABLES):
            for row in range(ROWS):
                options = values[table, row]
                for lane in range(lanes()):
                    earlier = larger(options[0, lane], options[1, lane])
                    best[table, row, lane] = larger(earlier, options[2, lane])
        if context_repeats:
            _compare_contexts(stream, best, betas[2], is_flat, context_repeats, wins[0])
            _compare_stimuli(stream, values, best, betas, is_flat, published, wins[1])
        for stimulus in range(STIMULI):
            _novel_policy(values, stimulus, betas, is_flat, policy)
            if published:
                for action in range(ACTIONS):
                    for lane in range(lanes()):
                        novel[stimulus, action, lane] += NOVEL_REPEATS * policy[action, lane]
            else:
                _sample_into(stream, policy, NOVEL_REPEATS, novel[stimulus])
