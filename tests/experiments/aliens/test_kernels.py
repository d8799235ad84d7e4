"""The kernels' arithmetic, their cache, and their bits on every kind of CPU."""

import json
import os
import platform
import shutil
import subprocess
import sys
from pathlib import Path

import numba
import numpy as np
import pytest
from llvmlite import binding
from scipy import optimize, special, stats

from bayesweep.experiments import aliens
from bayesweep.experiments.aliens import task
from bayesweep.experiments.aliens.kernels import scoring, softmax, streams
from bayesweep.experiments.aliens.kernels.compiling import LANES
from bayesweep.simulators.declarations import revision_of
from experiments.aliens import fingerprint

# If a digest changes, raise that simulator's revision: runs begun before must not mix the two.
DIGESTS = {
    ("flat", 1): "d3439e2ef05ae6a6",
    ("hierarchical", 1): "186048987df15e08",
    ("bayesian", 1): "34cd940233452b4c",
}

CPUS = {
    "avx512": {"NUMBA_CPU_NAME": "znver4"},
    "avx2": {"NUMBA_CPU_NAME": "haswell", "NUMBA_CPU_FEATURES": ""},
    "scalar": {
        "NUMBA_CPU_NAME": "generic",
        "NUMBA_CPU_FEATURES": "",
        "NUMBA_LOOP_VECTORIZE": "0",
        "NUMBA_SLP_VECTORIZE": "0",
    },
}


def test_output_is_that_of_the_declared_revision(model):
    assert fingerprint.digest(model) == DIGESTS[model, revision_of(getattr(aliens, model))]


@pytest.mark.slow
@pytest.mark.skipif(platform.machine() != "x86_64", reason="these are x86 instruction sets")
@pytest.mark.parametrize(
    ("cpu", "needs", "widest"),
    [("avx512", "avx512vl", "zmm"), ("avx2", "avx2", "ymm"), ("scalar", "sse2", None)],
)
def test_every_instruction_set_gives_the_same_bits(cpu, needs, widest, tmp_path):
    features = binding.get_host_cpu_features()
    if not features.get(needs):
        pytest.skip(f"this CPU has no {needs}")
    settings = CPUS[cpu] | {"NUMBA_CACHE_DIR": str(tmp_path)}
    if cpu == "avx512":
        if own_widest_arithmetic() == widest:
            pytest.skip("this CPU compiles to that by itself, so the test above has checked it")
        # This CPU's own instructions, tuned as for one on which LLVM prefers full-width vectors.
        settings["NUMBA_CPU_FEATURES"] = features.flatten()
    found = json.loads(run_python([fingerprint.__file__], settings))
    assert found["digests"] == {model: digest for (model, _), digest in DIGESTS.items()}
    assert set(found["widest"].values()) == {widest}


def own_widest_arithmetic():
    """The vectors that LLVM prefers on this CPU. Code from the cache has no assembly to show."""
    squares = numba.njit(lambda values: values * values)
    squares(np.ones(1, np.float32))
    return fingerprint.widest_arithmetic(squares)


def run_python(arguments, settings):
    command = [sys.executable, *arguments]
    return subprocess.check_output(command, env=os.environ | settings, text=True, timeout=600)


@pytest.mark.slow
def test_the_cache_is_reused_until_a_helper_changes(tmp_path):
    package = shutil.copytree(
        Path(aliens.__file__).parents[2], tmp_path / "bayesweep", ignore=lambda *_: ["__pycache__"]
    )
    script = (
        "import numpy as np; from bayesweep.experiments.aliens.kernels import scoring;"
        f"correct = np.arange(12, dtype='i4').repeat({LANES}).reshape(1, 12, -1);"
        f"slopes = np.zeros((2, {LANES}));"
        "scoring.add_value_effects(correct, np.full((1, 12), 12), slopes);"
        "print(len(scoring.add_value_effects.stats.cache_hits), slopes[1, 0])"
    )

    def simulate():
        return run_python(["-c", script], {"PYTHONPATH": str(tmp_path)}).split()

    (first_hits, first), (second_hits, second) = simulate(), simulate()
    assert (first_hits, second_hits, first) == ("0", "1", second)
    helper = package / "experiments/aliens/kernels/softmax.py"
    helper.write_text(helper.read_text().replace("LOG2_E = 1 /", "LOG2_E = 0.5 /"))
    hits, changed = simulate()
    assert hits == "0"
    assert float(changed) < 1.5 * float(first) < 0


@numba.njit
def powers_of_two(exponents):
    powers = np.empty(len(exponents))
    for index, exponent in enumerate(exponents):
        powers[index] = softmax.exp2(exponent)
    return powers


def test_exp2_is_as_good_as_float32():
    exponents = np.linspace(-60, 60, 100_001, dtype=np.float32)
    np.testing.assert_allclose(powers_of_two(exponents), 2 ** exponents.astype(float), rtol=3e-7)


@numba.njit
def draw_normals(stream, pairs):
    normals = np.empty((pairs, 2, LANES), np.float32)
    for pair in range(pairs):
        streams.fill_normals(stream, normals[pair])
    return normals


def test_normals_are_normal_and_independent():
    key = streams.draw_keys(np.random.default_rng(0), LANES)[0].copy()
    normals = draw_normals(key, 20_000).astype(float)
    edges = np.r_[-np.inf, np.linspace(-4.25, 4.25, 35), np.inf]
    counts = np.histogram(normals, edges)[0]
    assert stats.chisquare(counts, normals.size * np.diff(stats.norm.cdf(edges))).pvalue > 1e-4
    # Within a pair, from one pair to the next, and from one lane to the next.
    for axis in range(3):
        for values in (normals, normals**2):
            one, other = np.delete(values, 0, axis).ravel(), np.delete(values, -1, axis).ravel()
            assert abs(np.corrcoef(one, other)[0, 1]) < 4.5 / np.sqrt(len(one))


@pytest.mark.parametrize("most_trials", [1, 5, 40, 8000])
def test_regression_finds_the_optimum_even_when_outcomes_separate(most_trials):
    rng = np.random.default_rng(most_trials)
    design = np.column_stack([np.ones(12), task.ACTION_VALUE.ravel(), task.CONTEXT_VALUE.repeat(4)])
    shown = rng.integers(most_trials + 1, size=12)
    truth = rng.normal(size=(3, LANES)) * rng.choice([0.1, 1, 30], LANES)
    chance = special.expit((design - [0, 5, 5]) @ truth)
    correct = rng.binomial(shown[:, None], chance).astype(np.int32)
    slopes = np.zeros((2, LANES))
    scoring.add_value_effects(correct[None], shown[None], slopes)

    for right, slope in zip(correct.T, slopes.T, strict=True):
        if right.sum() in (0, shown.sum()):
            assert slope.tolist() == [0, 0]
            continue

        # At the optimum the gradient vanishes, so a Newton step from there goes nowhere.
        def fitted(intercept, slope=slope):
            return special.expit(design @ [intercept, *slope])

        intercept = optimize.brentq(lambda b, k=right: (k - shown * fitted(b)).sum(), -1e3, 1e3)
        p = fitted(intercept)
        gradient = design.T @ (right - shown * p) - [0, *slope]
        information = design.T * (shown * p * (1 - p)) @ design + np.diag([0, 1, 1])
        assert np.abs(np.linalg.solve(information, gradient)[1:]).max() < 1e-5


def test_regression_settles_whatever_the_participant_before_did():
    rng = np.random.default_rng(0)
    shown = rng.integers(rng.choice([2, 6, 40, 8000], (2000, 1)), size=(2000, 12)) + (
        np.arange(12) == 0
    )
    log_odds = rng.normal(size=(2000, 1, LANES)) * (task.ACTION_VALUE.reshape(12, 1) - 5)
    log_odds = (log_odds + rng.normal(size=(2000, 1, LANES))) * rng.choice(
        [0.1, 1, 30], (2000, 1, LANES)
    )
    correct = rng.binomial(shown[..., None], special.expit(log_odds)).astype(np.int32)
    together, apart = np.zeros((2, 2, LANES))
    scoring.add_value_effects(correct, shown, together)
    for index in range(len(shown)):
        scoring.add_value_effects(correct[index : index + 1], shown[index : index + 1], apart)
    assert together / len(shown) == pytest.approx(apart / len(shown), abs=1e-6)
