"""CPU time per Aliens dataset: the kernels against a plain scalar float64 compiled loop.

    python benchmarks/aliens_kernel.py

It measures twice, each time in a new process with an empty cache: compiled for this CPU, and for
AVX2 (on x86). Parameters come from the study's priors. The kernels' time includes the comparison
and novel-context phases and all the statistics. The plain loop's includes none of those, so the
ratio is a little understated. Times are the medians of rounds that alternate between the two.
"""

import os
import platform
import subprocess
import sys
import tempfile
import time
from statistics import median

import numba
import numpy as np

from bayesweep.experiments import aliens
from bayesweep.experiments.aliens.schedule import BUNDLED_SCHEDULE, load_schedule
from bayesweep.experiments.aliens.task import ACTION_VALUE, CORRECT_ACTION
from bayesweep.simulators.declarations import block_of

ROUNDS = 15
PLAIN_DATASETS = 24  # in each round
NAMES = ["alpha", "beta", "forget", "alpha_ts", "beta_ts", "forget_ts"]
MODELS = {
    "flat": NAMES[:3],
    "hierarchical": NAMES,
    "bayesian": [name for name in NAMES if name != "alpha_ts"],
}


@numba.njit(inline="always")
def sample_softmax(rng, beta, first, second, third):
    top = max(first, second, third)
    first, second = np.exp(beta * (first - top)), np.exp(beta * (second - top))
    point = rng.random() * (first + second + np.exp(beta * (third - top)))
    return 0 if point < first else 1 if point < first + second else 2


@numba.njit
def plain_loop(
    rng, schedule, is_flat, is_bayesian, alpha, beta, forget, alpha_ts, beta_ts, forget_ts
):
    """One dataset's learning and hidden phases. Gives the accuracy while learning."""
    q0 = 1 / 3 if is_bayesian else 1.67
    q, h = np.empty((4 if is_flat else 3, 4, 3)), np.empty((4, 3))
    every_q, every_h = q.reshape(-1), h.reshape(-1)
    right = shown = 0
    for first, hidden, end in schedule.spans:
        every_q[:], every_h[:] = q0, q0
        for now in range(first, end):
            context, s = schedule.context[now], schedule.stimulus[now]
            c = context if now < hidden else 3
            if now >= hidden and schedule.trial[now] == 1:
                every_q[36:], every_h[9:] = q0, q0
            k = c if is_flat else sample_softmax(rng, beta_ts, h[c, 0], h[c, 1], h[c, 2])
            a = sample_softmax(rng, beta, q[k, s, 0], q[k, s, 1], q[k, s, 2])
            correct = a == CORRECT_ACTION[context, s]
            if is_bayesian:
                target = 1.0 if correct else 0.0
            else:
                mean = ACTION_VALUE[context, s] if correct else 1.0
                target = max(0.0, mean + 0.5 * rng.standard_normal())
            for index in range(len(every_q)):
                every_q[index] += forget * (q0 - every_q[index])
            for index in range(0 if is_flat else len(every_h)):
                every_h[index] += forget_ts * (q0 - every_h[index])
            q[k, s, a] += alpha * (target - q[k, s, a])
            if is_bayesian:
                total = h[c, 0] * q[0, s, a] + h[c, 1] * q[1, s, a] + h[c, 2] * q[2, s, a]
                for each in range(3):
                    h[c, each] *= q[each, s, a] / total
            elif not is_flat:
                h[c, k] += alpha_ts * (target - h[c, k])
            if now < hidden:
                right, shown = right + correct, shown + 1
    return right / shown


def timed(function, *arguments, **keywords):
    start = time.process_time()
    result = function(*arguments, **keywords)
    return time.process_time() - start, result


def measure(model):
    """Seconds to compile, per dataset in the kernel, and per dataset in the plain loop."""
    rng, simulator = np.random.default_rng(0), getattr(aliens, model)
    schedule, block = load_schedule(BUNDLED_SCHEDULE), block_of(simulator)
    flags = model == "flat", model == "bayesian"
    compiling, _ = timed(simulator, rng, **dict.fromkeys(MODELS[model], 0.5))
    plain_loop(rng, schedule, *flags, *[0.5] * len(NAMES))
    kernel, plain, differences = [], [], []
    for _ in range(ROUNDS):
        drawn = {n: rng.uniform(*((1, 20) if "beta" in n else (0, 1)), block) for n in NAMES}
        seconds, found = timed(simulator, rng, **{name: drawn[name] for name in MODELS[model]})
        kernel.append(seconds / block)
        rows = list(zip(*drawn.values(), strict=True))[:PLAIN_DATASETS]
        runs = [timed(plain_loop, rng, schedule, *flags, *row) for row in rows]
        seconds, accuracy = np.transpose(runs)
        plain.append(seconds.mean())
        differences.extend(accuracy - found["learning_accuracy"][:PLAIN_DATASETS])
    if abs(np.mean(differences)) > 4.5 * np.std(differences) / np.sqrt(len(differences)):
        sys.exit(f"{model}: the plain loop and the kernel do not simulate the same thing")
    return compiling, median(kernel), median(plain)


def print_table():
    print(f"{'model':<14}{'compile s':>10}{'kernel ms':>11}{'plain ms':>10}{'ratio':>7}")
    times = np.array([measure(model) for model in MODELS])
    overall = [times[:, 0].sum(), *times[:, 1:].mean(axis=0)]
    for name, (compiling, kernel, plain) in zip([*MODELS, "all"], [*times, overall], strict=True):
        milliseconds = f"{kernel * 1e3:11.3f}{plain * 1e3:10.2f}"
        print(f"{name:<14}{compiling:10.1f}{milliseconds}{plain / kernel:7.1f}")


def main():
    targets = {"This CPU": {}}
    if platform.machine() == "x86_64":
        targets["AVX2"] = {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": ""}
    for title, settings in targets.items():
        print(title, flush=True)
        with tempfile.TemporaryDirectory() as cache:
            environment = os.environ | settings | {"NUMBA_CACHE_DIR": cache}
            subprocess.run([sys.executable, __file__, "--here"], env=environment, check=True)


if __name__ == "__main__":
    print_table() if "--here" in sys.argv else main()
