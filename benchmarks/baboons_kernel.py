"""Trials a second of the baboon simulator on one core, beside its plain twin and pyndl.

    python benchmarks/baboons_kernel.py
    NUMBA_CPU_NAME=haswell NUMBA_CPU_FEATURES= python benchmarks/baboons_kernel.py    # AVX2

The simulator's time includes drawing the trials, responding and the statistics. pyndl is handed
the finished events and only learns. Exits with 1 below the target.
"""

import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
from pyndl import ndl, ndl_parallel, preprocess

from bayesweep.experiments.baboons import kernel, plain, rescorla_wagner
from bayesweep.experiments.baboons.stimuli import STAND_IN_NONWORDS, STAND_IN_WORDS, load_stimuli

TRIALS = 50_000
ALPHA = BETA = 0.1
TARGET = 15e6


def trials_per_second(work: Callable[[], object], repeats: int) -> float:
    """By the median CPU time, after one call that compiles and fills caches."""
    work()
    times = []
    for _ in range(repeats):
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    return TRIALS / statistics.median(times)


def pyndl_compiled_loop(events: list[tuple[list[int], list[int]]], expected: np.ndarray) -> float:
    """Its best case: the events are already numbered and in its binary format."""
    with tempfile.TemporaryDirectory() as folder:
        file = str(Path(folder) / "events.dat")
        preprocess.write_events(events, file, stop=len(events))

        def learn() -> np.ndarray:
            weights = np.zeros(expected.T.shape)
            outcomes = np.arange(2, dtype=np.uint32)
            ndl_parallel.learn_inplace_binary_to_binary(
                [file], ALPHA, BETA, BETA, 1.0, weights, outcomes
            )
            return weights.T

        np.testing.assert_allclose(learn(), expected, rtol=0, atol=1e-10)
        return trials_per_second(learn, 50)


def main() -> int:
    rng = np.random.default_rng(1)
    stimuli = load_stimuli(STAND_IN_WORDS, STAND_IN_NONWORDS, 3)
    state = rng.integers(2**64, size=4, dtype=np.uint64)
    arguments = state, stimuli, kernel.Learner(ALPHA * BETA, 1.0, 0.65, True), TRIALS
    history = kernel.train(*arguments)
    cues = [each.tolist() for each in np.split(stimuli.cues, stimuli.starts[1:-1])]
    events = [(cues[i], [int(i >= stimuli.word_count)]) for i in history.shown]

    ours = trials_per_second(lambda: rescorla_wagner(rng, ALPHA, BETA), 500)
    speeds = {
        "rescorla_wagner": ours,
        "pyndl, compiled loop alone": pyndl_compiled_loop(events, history.weights),
        "pyndl, dict_ndl": trials_per_second(lambda: ndl.dict_ndl(events, ALPHA, (BETA, BETA)), 3),
        "the plain twin": trials_per_second(lambda: plain.train(*arguments), 3),
    }
    print(f"{'':28}{'trials/s':>12}{'ms/dataset':>12}{'time ratio':>12}")
    for name, speed in speeds.items():
        print(f"{name:28}{speed:12,.0f}{1e3 * TRIALS / speed:12.2f}{ours / speed:12.1f}")
    print(f"Target of {TARGET:,.0f} trials/s: {'met' if ours >= TARGET else 'MISSED'}")
    return int(ours < TARGET)


if __name__ == "__main__":
    sys.exit(main())
