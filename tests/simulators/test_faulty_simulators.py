"""Whatever a simulator does, only its own rows fail."""

import numpy as np
import pytest

import bayesweep
from projects import assert_same_store, open_store

MODELS = """
import ctypes, os, signal, sys, time
from pathlib import Path
import numpy as np
import bayesweep

def misbehave(k):
    if Path(__file__).with_name("mended").exists():
        return
    if k == 3:
        raise ValueError(f"no good at {k}")
    if k == 7:
        ctypes.string_at(0)
    if k == 11:
        ctypes.PyDLL(None).sleep(600)  # holds the GIL
    if k == 15:
        hoard = [np.ones(10**7) for _ in range(12)]
        time.sleep(600)
    if k == 19:
        os._exit(3)
    if k == 23:
        sys.exit(0)
    if k == 27:
        os.kill(os.getpid(), signal.SIGKILL)

def single(rng, k):
    if k != 11:
        misbehave(k)
    return {"x": k + rng.random()}

def hanging(rng, k):  # apart, lest a busy machine time out the other faults
    if k == 11:
        misbehave(k)
    return {"x": k + rng.random()}

@bayesweep.vectorized(block=4)
def blocks(rng, k):
    if 7 in k:
        misbehave(7)
    return {"x": k + rng.random(4)}

def always(rng, k):
    return {"x": 1 / 0}

def corner(rng, k):
    assert k >= 100
    return {"x": k}
"""
CAUSES = {
    3: "ValueError at models.py:10",
    7: "Segmentation fault",
    15: "out of memory",
    19: "exit with status 3",
    23: "SystemExit",
    27: "killed (SIGKILL)",
}


def study(count, **simulators):
    parameters = {"k": {"grid": list(range(count))}}
    models = {
        name: {"simulator": f"models.py:{function}", "parameters": parameters}
        | ({"timeout": 2} if function == "hanging" else {})
        for name, function in simulators.items()
    }
    return bayesweep.Study(models=models)


@pytest.fixture(autouse=True)
def models(project):
    project.write("models.py", MODELS)


@pytest.fixture
def small_worker(client):
    (worker,) = client.cluster.workers.values()
    before, worker.memory_manager.memory_limit = worker.memory_manager.memory_limit, 600 * 10**6
    # This worker shares the test's process, whose own size is no reason to pause it.
    worker.memory_manager.memory_pause_fraction = False
    yield client
    worker.memory_manager.memory_limit = before


@pytest.mark.slow
def test_each_fault_fails_its_own_row_and_a_retry_mends_them(project, small_worker):
    options = {"client": small_worker, "report": False, "batch": 100}
    faulty = study(30, single="single", hanging="hanging", blocks="blocks")
    run = bayesweep.run(faulty, "run", **options)

    status = open_store("run").status
    assert np.flatnonzero(status.sel(model="single") != 1).tolist() == list(CAUSES)
    assert np.flatnonzero(status.sel(model="blocks") != 1).tolist() == [4, 5, 6, 7]
    assert np.flatnonzero(status.sel(model="hanging") != 1).tolist() == [11]
    groups = {
        g["examples"][0]["row"]: g for g in run.status()["failures"] if g["model"] != "blocks"
    }
    for row, cause in (CAUSES | {11: "timeout"}).items():
        assert cause in groups[row]["cause"]
        assert groups[row]["examples"] == [{"row": row, "parameters": {"k": row}}]
    assert 'raise ValueError(f"no good at {k}")' in groups[3]["traceback"]
    assert "in misbehave" in groups[7]["traceback"]

    project.write("mended", "")
    assert bayesweep.run(faulty, "run", **options).status()["failed"] == 11
    assert bayesweep.run(faulty, "run", retry_failed=True, **options).status()["failures"] == []
    bayesweep.run(faulty, "undisturbed", **options)
    assert_same_store("run", "undisturbed")


@pytest.mark.slow
def test_a_model_whose_every_early_row_fails_is_given_up_but_not_one_with_a_bad_corner(
    project, client, capsys
):
    both = study(400, broken="always", awkward="corner")
    models = bayesweep.run(both, "run", client=client, report=False).status()["models"]
    assert models["awkward"] == {"done": 300, "failed": 100, "pending": 0}
    assert models["broken"]["pending"] > 350
    assert 'return {"x": 1 / 0}' in capsys.readouterr().err

    # It has no finished row that an edit could make wrong, so mending it needs no flag.
    project.edit("models.py", "1 / 0", "1")
    assert bayesweep.run(both, "run", client=client, report=False).status()["done"] == 700


@pytest.mark.slow
def test_holding_the_gil_past_the_heartbeat_limit_is_no_fault(project, monkeypatch):
    project.write(
        "models.py",
        """
        import ctypes, os
        def stubborn(rng):
            if not os.path.exists("began"):
                open("began", "w").close()
                ctypes.PyDLL(None).sleep(9)
                open("survived", "w").close()
            return {"x": rng.random()}
        """,
    )
    project.write("s.yaml", "draws: 1\nmodels: {m: {simulator: 'models.py:stubborn'}}")
    # Dask waits for at least ten missed heartbeats, which is 5 s, and looks every 3 s.
    monkeypatch.setenv("DASK_DISTRIBUTED__SCHEDULER__WORKER_TTL", "3s")
    project.cli("run", "s.yaml", "--no-report")
    assert (project.path / "survived").exists()


def test_the_lowest_row_decides_the_statistics_though_it_answers_last(project):
    project.write(
        "models.py",
        """
        import pathlib, time
        def ragged(rng, k):
            pathlib.Path(f"began-{k}").touch()
            while k == 0 and not pathlib.Path("began-3").exists():
                time.sleep(0.05)
            return {"x": [1] * (1 + k % 2)}
        """,
    )
    run = bayesweep.run(study(6, m="ragged"), "run", workers=2, report=False)
    assert run.table("m").status.tolist() == ["done", "failed"] * 3
