"""A run gives rows that `rng` alone decides, or stops with the advice."""

import json
import pickle
import random
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import bayesweep
from bayesweep import InputError, RunError
from bayesweep.plan.worker_specs import prior_spec
from bayesweep.simulators.requests import SimulateRows
from bayesweep.simulators.sandbox import probe
from bayesweep.simulators.sandbox.rng_messages import IN_PYTHON
from bayesweep.simulators.simulation import Simulation
from bayesweep.simulators.stray_randomness import count_new_generators
from projects import assert_same_store, plan_of

MODULE = """
import ctypes, functools, os, random, subprocess
import numpy as np
libc = ctypes.CDLL(None)
{header}
def f(rng, k):
    {body}
    return {{"x": x}}
"""
WALK = """
import numba
@numba.njit
def walk(seed):
    if seed >= 0:
        np.random.seed(seed)
    return np.random.normal()
"""
STIMULI = "@functools.cache\ndef stimuli(): return np.random.default_rng(0).random()"


def study(project, body, header="", draws=20):
    project.write("m.py", MODULE.format(header=header, body=body))
    model = {"simulator": "m.py:f", "parameters": {"k": {"grid": [0, 1, 2]}}}
    return bayesweep.Study(draws=draws, models={"m": model})


@pytest.fixture
def probed(project, monkeypatch):
    """The probe's caution, from simulations in this process, and the number of calls repeated."""
    for name in vars(np.random.bit_generator).keys() & {"Lock", "RLock"}:
        monkeypatch.setattr(np.random.bit_generator, name, getattr(np.random.bit_generator, name))
    monkeypatch.setattr(random.Random, "seed", random.Random.seed)
    count_new_generators()

    def probed(body, header="", seconds=None):
        spec = prior_spec(plan_of(study(project, body, header)), "m")
        kept, calls = Simulation(spec), []

        def simulate(request):
            simulation = (
                Simulation(pickle.loads(pickle.dumps(spec))) if request.reimported else kept
            )
            with simulation.loaded():
                batch = simulation.rows(request, [0])
            calls.append(len(batch.status))
            return [replace(batch, seconds=(seconds or 1e-6) * len(batch.status))]

        own = probe.Probe(spec, simulate)
        requests = [SimulateRows("m", 0, 1, probe=True), SimulateRows("m", 1, 60)]
        cautions = [own.check(each, *simulate(each)).caution for each in requests]
        return cautions[0], sum(calls) - 60

    return probed


@pytest.mark.parametrize(
    ("body", "header"),
    [
        ("x = np.random.poisson(0.3)", "np.random.seed(0)"),
        ("x = rng.random() + (k == 2 and random.random())", ""),
        ("x = np.random.default_rng().random()", ""),
        ("x = OWN.random()", "OWN = np.random.default_rng(0)"),
        ("x = OWN[0].random()", "OWN = [np.random.default_rng(0)]"),
        ("x = norm.rvs()", "from scipy.stats import norm"),
        ("x = libc.rand() % 2", "libc.srand(1)"),
        ("x = int(subprocess.check_output('echo $$', shell=True))", ""),
        ("SEEN.append(k); x = len(SEEN) + rng.random()", "SEEN = []"),
        ("x = STIMULUS + rng.random()", "STIMULUS = np.random.default_rng().random()"),
        ("x = walk(-1)", WALK),
    ],
    ids=lambda text: text[:30],
)
def test_rows_that_cannot_be_repeated_are_refused(probed, body, header):
    with pytest.raises(probe.Unsound, match="two values of 'x'"):
        probed(body, header)


@pytest.mark.parametrize(
    ("body", "header"),
    [
        ("np.random.seed(3); x = k + np.random.normal()", ""),
        ("random.seed(k); x = random.random()", ""),
        ("x = np.random.default_rng(3).random()", ""),
        ("x = random.Random(3).random()", ""),
        ("x = norm.rvs(random_state=3)", "from scipy.stats import norm"),
        ("libc.srand(3); x = libc.rand()", ""),
        ("x = walk(3)", WALK),
    ],
    ids=lambda text: text[:30],
)
def test_a_fixed_seed_for_all_noise_is_refused(probed, body, header):
    with pytest.raises(probe.Unsound, match="fixed seed"):
        probed(body, header)


@pytest.mark.parametrize(
    ("body", "header"),
    [
        ("np.random.seed(3); x = np.random.normal() + rng.normal()", ""),
        ("np.random.seed(3); x = np.random.normal() + (k == 2 and rng.normal())", ""),
        ("np.random.seed(rng.integers(2**31)); x = np.random.normal()", ""),
        ("x = rng.spawn(1)[0].random()", ""),
        ("name = random.random(); x = rng.random()", ""),
        ("x = walk(rng.integers(2**31))", WALK),
    ],
    ids=lambda text: text[:30],
)
def test_other_generators_are_legal_where_rng_decides_the_noise(probed, body, header):
    assert probed(body, header)[0] == ""


@pytest.mark.parametrize("seconds", [None, 600])
@pytest.mark.parametrize(
    "body", ["x = k", "x = k * stimuli()", "rng.random(); x = random.Random(3).random()"]
)
def test_a_deterministic_simulator_gets_only_a_caution(probed, body, seconds):
    is_too_slow_to_tell = seconds and "rng" in body
    assert probed(body, STIMULI, seconds)[0] == (
        "" if is_too_slow_to_tell else IN_PYTHON.ignores_seed
    )


def test_a_slow_simulator_is_repeated_once_and_its_fixed_seed_still_found(probed):
    assert probed("x = rng.random()", seconds=100) == ("", 1)
    with pytest.raises(probe.Unsound, match="fixed seed"):
        probed("x = np.random.default_rng(3).random()", seconds=100)


def test_an_unseeded_program_is_found_though_it_answers_through_a_file(project, client):
    wanted = study(project, "os.system('echo $$ > out'); x = int(open('out').read() or 0)")
    with pytest.raises(RunError, match="does not come from `rng`"):
        bayesweep.run(wanted, "run", client=client, report=False)


@pytest.mark.slow
def test_unsound_rows_never_count_and_mended_code_replaces_them(project, client):
    def run(body, out="run", draws=20, **options):
        wanted = study(project, body, draws=draws)
        return bayesweep.run(wanted, out, client=client, report=False, **options)

    late = "x = rng.random() + (os.path.exists('late') and np.random.random())"
    run(late)
    project.write("late", "")
    with pytest.raises(RunError, match="does not come from `rng`"):
        run(late, draws=30)
    assert bayesweep.open_run("run").status()["done"] == 0
    with pytest.raises(InputError, match="is as it was"):
        run(late, draws=30)

    run("x = -rng.random()")
    run("x = -rng.random()", "direct")
    assert_same_store("run", "direct")

    with pytest.raises(RunError, match="fixed seed"):
        run("x = np.random.default_rng(3).random()", draws=30, accept_code_change=True)
    assert bayesweep.open_run("run").status()["done"] == 60  # the sound code's rows
    assert run("x = -rng.random()", draws=30, accept_code_change=True).status()["done"] == 90
    assert "unsound" not in json.loads(Path("run/run.json").read_text())["models"]["m"]
