import json
import shutil
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from bayesweep import InputError, RunError
from bayesweep.store import lock as lock_module
from bayesweep.store.lock import Lock, live_owner


@pytest.fixture(autouse=True)
def quick_heart(monkeypatch):
    monkeypatch.setattr(lock_module, "HEARTBEAT_SECONDS", 0.05)


def abandoned(path, **changes):
    """The lock that a killed driver leaves."""
    script = (
        "import os, pathlib, sys; from bayesweep.store.lock import Lock;"
        "Lock(pathlib.Path(sys.argv[1])).__enter__(); os._exit(0)"
    )
    subprocess.run([sys.executable, "-c", script, path], check=True)
    file = path / "1" / "owner.json"
    file.write_text(json.dumps(json.loads(file.read_text()) | changes))


def test_a_dead_drivers_lock_goes_to_exactly_one_of_many(tmp_path):
    abandoned(tmp_path, pid=1)  # its pid now belongs to another process
    assert live_owner(tmp_path) is None
    start, winners = threading.Barrier(8), []

    def contend(_):
        start.wait()
        try:
            winners.append(Lock(tmp_path).__enter__())
        except InputError as error:
            return str(error)

    with ThreadPoolExecutor(8) as pool:
        refusals = list(filter(None, pool.map(contend, range(8))))
    (winner,) = winners
    winner.check()
    winner.__exit__()
    assert len(refusals) == 7
    assert all(f"process {winner.owner.pid}" in each for each in refusals)


@pytest.mark.parametrize("clock_error", [-300, 0, 300])
def test_another_hosts_lock_is_judged_by_its_heartbeat(tmp_path, monkeypatch, clock_error):
    abandoned(tmp_path / "dead", host="node17", heartbeat=time.time() + clock_error)
    with Lock(tmp_path / "live") as live:
        live.owner.host = "node17"
        while live_owner(tmp_path / "live").host != "node17":
            time.sleep(0.01)
        with pytest.raises(InputError, match="on node17"), Lock(tmp_path / "live"):
            pass
    monkeypatch.setattr(lock_module, "SILENCE_SECONDS", 0.2)
    with Lock(tmp_path / "dead") as taken:
        taken.check()


def test_a_driver_that_was_taken_for_dead_writes_no_more_and_leaves_the_lock(tmp_path):
    sleeper = Lock(tmp_path).__enter__()
    shutil.rmtree(tmp_path / "1")
    with Lock(tmp_path) as successor:
        with pytest.raises(RunError, match="no longer owns"):
            sleeper.check()
        sleeper.__exit__()
        successor.check()


def test_a_copy_of_a_live_folder_has_no_driver(tmp_path):
    with Lock(tmp_path / "a"):
        (tmp_path / "b" / "1").mkdir(parents=True)
        shutil.copy(tmp_path / "a/1/owner.json", tmp_path / "b/1")
        assert live_owner(tmp_path / "a")
        assert live_owner(tmp_path / "b") is None
