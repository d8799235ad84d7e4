"""`run --cluster` on a real SLURM."""

import json
import shutil
import signal
import socket
import stat
import subprocess
import time

import psutil
import pytest

import bayesweep
from bayesweep.execution.cluster.profile import Profile
from projects import assert_same_store, wait_for

pytestmark = pytest.mark.scheduler

# Loaded by the Dask scheduler, so that it is Dask's own account of what ran where.
WITNESS = """
    import json, os
    from distributed import SchedulerPlugin

    class Witness(SchedulerPlugin):
        def transition(self, key, start, finish, *args, worker=None, **kwargs):
            if (start, finish) == ("processing", "memory"):
                with open(os.environ["MARKS"] + "/tasks", "a") as tasks:
                    print(json.dumps([str(key), self.workers[worker].name]), file=tasks)

    def dask_setup(scheduler):
        witness = Witness()
        witness.workers = scheduler.workers
        scheduler.add_plugin(witness)
"""
# On two cores the first jobs could otherwise finish the sweep before the last had started Python.
STARTING_LINE = """
    import os, pathlib, time

    def dask_setup(worker):
        marks = pathlib.Path(os.environ["MARKS"])
        (marks / f"ready-{os.environ['SLURM_JOB_ID']}").touch()
        while len(list(marks.glob("ready-*"))) < 15:
            time.sleep(0.2)
"""
DIES_ONCE = """
    import os, pathlib, subprocess
    from distributed import WorkerPlugin

    class DiesOnce(WorkerPlugin):
        def transition(self, key, start, finish, **kwargs):
            mark = pathlib.Path(os.environ["MARKS"], "died")
            if finish == "executing" and not mark.exists():
                mark.touch()
                subprocess.run(["scancel", os.environ["SLURM_JOB_ID"]])
                os._exit(1)

    async def dask_setup(worker):
        await worker.plugin_add(DiesOnce())
"""


def witnessed(site):
    return {"preload": [str(site.write("witness.py", WITNESS))]}


def tasks(site):
    return [json.loads(line) for line in (site.path / "tasks").read_text().splitlines()]


def test_the_baboon_sweep_on_fifteen_jobs_equals_the_local_one(site):
    sweep = ["baboons", "--batch", 1, "--no-report", "--set", "models.*.parameters.trials=100000"]
    site.cli("run", *sweep, "--out", "local", "--workers", 2)
    bundled = Profile.load("slurm-15")
    site.profile(
        jobs=bundled.jobs,
        **bundled.options,
        scheduler_options=witnessed(site),
        worker_extra_args=["--preload", str(site.write("starting_line.py", STARTING_LINE))],
        death_timeout=600,
    )
    site.cli("run", *sweep, "--out", "run", "--cluster", "cluster.yaml")

    assert_same_store(site.path / "run", site.path / "local")
    simulated = [(key, worker) for key, worker in tasks(site) if "simulate" in key]
    assert len(simulated) == len(dict(simulated)) == site.status("run")["done"] == 240
    assert {worker for _, worker in simulated} == {f"worker-{n}" for n in range(1, 16)}
    assert len(site.jobs("worker")) == 15
    assert not site.live("worker")


def test_cancelled_jobs_are_replaced_and_no_finished_row_is_repeated(new_site):
    site = new_site("""it's $HOME; a "b" `c` 100%j \\ é""")
    site.profile(cores=2, memory="2GB")
    site.environment["PAUSE"] = "0.25"  # slow enough for receipts
    site.hold(4, 5)
    driver = site.launch("run")
    site.wait_until_held(4)
    wait_for(lambda: site.done("run") >= 4)
    (job,) = site.live("worker")
    subprocess.run(["scancel", job], check=True)
    wait_for(lambda: site.live("worker") not in ([], [job]))
    site.let_go()

    assert f"Job {job} ended (CANCELLED)" in site.finish(driver).err
    assert site.calls() == [0, 1, 2, 3, 4, 5]
    site.assert_like_local()


def test_traffic_is_encrypted_and_no_page_listens_beyond_loopback(site):
    site.profile(queue="login", scheduler_options={"host": "0.0.0.0"}, cores=2, memory="2GB")
    site.hold(0)
    driver = site.launch("run")
    wait_for(lambda: site.done("run") and site.status("run")["workers"] == "2 workers")

    (key_file,) = site.path.rglob("*.pem")
    assert stat.S_IMODE(key_file.stat().st_mode) == 0o600
    (job,) = site.live("worker")
    rows = site.shell("scontrol", "listpids", job).splitlines()[1:]
    pids = {driver.pid, *(int(row.split()[0]) for row in rows)}
    listening = [
        c.laddr for c in psutil.net_connections() if c.status == "LISTEN" and c.pid in pids
    ]
    pages = []
    for address in listening:
        with socket.create_connection(
            (address.ip.replace("0.0.0.0", "127.0.0.1"), address.port), 60
        ) as plain:
            plain.sendall(b"GET /health HTTP/1.1\r\nHost: here\r\n\r\n")
            try:
                answer = plain.recv(12)
            except ConnectionResetError:
                answer = b""
        pages += [(address.ip, answer)] if answer.startswith(b"HTTP") else []
        assert answer[:1] in (b"", b"H", b"\x15")  # silence, a page, or a TLS alert
    # The scheduler, two nannies, two workers, and three pages.
    assert len({address.port for address in listening}) == 8
    assert pages == [("127.0.0.1", b"HTTP/1.1 404")] * 3

    driver.send_signal(signal.SIGINT)
    site.finish(driver, expect=130)
    assert not key_file.exists()
    assert not site.live("worker")


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"queue": "nowhere"}, "invalid partition specified: nowhere"),
        ({"walltime": "9-00"}, "Requested time limit is invalid"),
        ({"memory": "900TB"}, "Memory specification can not be satisfied"),
    ],
)
def test_a_rejection_comes_in_the_schedulers_words_with_nothing_written(site, options, words):
    site.profile(**options)
    with pytest.raises(bayesweep.InputError, match=words):
        bayesweep.run(
            site.path / "study.yaml", site.path / "run", cluster=site.path / "cluster.yaml"
        )
    assert not (site.path / "run").exists()


def test_jobs_that_never_connect_end_the_run_with_their_log_and_the_cause(new_site):
    cases = [
        ({"python": "/no/python"}, "/no/python: No such file", "lacks this Python environment"),
        ({"job_script_prologue": ["echo oh dear", "exit"]}, "oh dear", "job_script_prologue"),
        (
            {"interface": "ext0", "job_extra_directives": ["-w n2"]},
            "On n2",
            "cannot reach the driver",
        ),
        ({"worker_extra_args": ["--interface", "ib0"]}, "reach it at tls://198.51.100", "firewall"),
    ]
    started = []
    for options, tail, cause in cases:
        site = new_site()
        site.profile(**options)
        started.append((site, site.launch("run"), tail, cause))
    for site, driver, tail, cause in started:
        said, _, likely = site.finish(driver, expect=1).err.partition("Likely cause:")
        assert tail in said
        assert cause in likely
        assert len(site.jobs("worker")) == 2
        assert not site.live("worker")


def test_a_suspended_or_requeued_job_is_waited_for_and_fails_no_row(site):
    timeout = 15
    site.edit("study.yaml", "    parameters:", f"    timeout: {timeout}\n    parameters:")
    site.profile()
    site.hold(2, 4)
    driver = site.launch("run")
    said = driver.log.with_suffix(".err").read_text
    site.wait_until_held(2)
    (job,) = site.live("worker")
    site.shell("scontrol", "suspend", job)
    time.sleep(timeout + 3)
    wait_for(lambda: f"Job {job} was suspended" in said())
    site.shell("scontrol", "resume", job)
    time.sleep(1)  # in which a row that had run out of time would be killed
    (site.path / "hold-2").unlink()

    site.wait_until_held(4)
    site.shell("scontrol", "requeuehold", job)
    wait_for(lambda: f"Job {job} cannot start as things are" in said())
    site.let_go()
    site.shell("scontrol", "release", job)

    site.finish(driver)
    assert site.jobs("worker") == [job]
    assert "DUE TO JOB REQUEUE" in next((site.path / "run/logs").glob("*-1.log")).read_text()
    assert site.done("run") == 6


def test_other_workers_take_over_the_rows_of_a_job_that_stays_suspended(site):
    site.environment["DASK_DISTRIBUTED__SCHEDULER__WORKER_TTL"] = "15s"  # in place of 5 minutes
    site.profile(jobs=2, job_extra_directives=["--hold"])
    site.hold(2, 5)
    driver = site.launch("run")
    wait_for(lambda: len(site.live("worker")) == 2)
    first, second = site.live("worker")
    site.shell("scontrol", "release", first)
    site.wait_until_held(2)
    site.shell("scontrol", "suspend", first)
    site.shell("scontrol", "release", second)
    site.wait_until_held(5)
    site.let_go()

    site.finish(driver)
    assert site.done("run") == 6
    assert not site.jobs("worker", "S,PD,R")


def test_waiting_is_no_error_and_cancel_ends_only_this_runs_jobs(site):
    site.profile(jobs=2, job_extra_directives=["--hold"])
    driver, other = site.launch("run"), site.launch("run", "--workers", 1, out="other")
    wait_for(lambda: len(site.live("worker")) == 2 and site.live("worker", "other"))
    wait_for(lambda: "2 jobs waiting in the queue (JobHeldUser)" in site.cli("status", "run").out)
    jobs = site.live("worker")
    assert (
        f"2 worker jobs waiting (JobHeldUser): {', '.join(jobs)}" in site.cli("status", "run").out
    )

    driver.kill()
    shutil.copytree(site.path / "run", site.path / "copy", ignore=shutil.ignore_patterns(".lock"))
    assert "no driver and no jobs" in site.cli("cancel", "copy").out
    assert site.live("worker") == jobs
    (site.path / "run").rename(site.path / "moved")
    assert site.cli("cancel", "moved").out.splitlines() == [f"Ended worker job {j}" for j in jobs]
    assert not site.live("worker", "moved")
    assert not list((site.path / "moved").rglob("*.pem"))
    assert len(site.live("worker", "other")) == 1

    assert f"process {other.pid}" in site.cli("cancel", "other").out
    site.finish(other, expect=130)
    assert not site.live("worker", "other")


def test_cancel_stops_a_driver_on_another_login_node(site):
    site.profile(job_extra_directives=["--hold"])
    driver = site.launch("run")
    wait_for(lambda: site.live("worker"))
    site.shell("unshare", "--uts", "sh", "-ec", "hostname login-2; bayesweep cancel run")
    assert "the run was cancelled" in site.finish(driver, expect=1).err
    assert len(site.jobs("worker")) == 1
    assert not site.live("worker")


def test_a_killed_drivers_workers_leave_and_the_next_run_clears_the_rest(site):
    site.profile(jobs=2, job_extra_directives=["--hold"])
    site.hold(2)
    driver = site.launch("run")
    wait_for(lambda: len(site.live("worker")) == 2)
    released, held = site.live("worker")
    site.shell("scontrol", "release", released)
    site.wait_until_held(2)
    driver.kill()
    wait_for(lambda: site.live("worker") == [held])

    site.let_go()
    assert f"left: {held}." in site.cli("run", "run", "--no-report", "--workers", 1).err
    assert not site.live("worker")


def test_the_reduction_runs_on_workers_and_outlasts_their_death(site):
    site.cli("run", "study.yaml", "--out", "run", "--no-report", "--workers", 1)
    factors = site.path / "run/bayes_factors.csv"
    local = factors.read_text()
    factors.unlink()
    preload = ["--preload", str(site.write("dies_once.py", DIES_ONCE))]
    site.profile(jobs=5, scheduler_options=witnessed(site), worker_extra_args=preload)

    assert "reducing: " in site.finish(site.launch("run")).err
    assert {worker for _, worker in tasks(site)} == {"worker-2"}
    assert len(site.jobs("worker")) == 2
    assert site.calls() == [0, 1, 2, 3, 4, 5]
    assert factors.read_text() == local


def test_real_data_needs_no_simulation_on_the_login_node(site):
    site.write("pilot.csv", "rt\n1\n2\n6\n")
    models = """
        import os

        def times(rng):
            assert "SLURM_JOB_ID" in os.environ
            return {"rt": rng.random(3)}

        def summary(data):
            return {"mean": data["rt"].mean()}
    """
    site.write("models.py", models)
    keys = {"draws": 2, "summary": "models.py:summary", "data": ["pilot.csv"]}
    site.write("study.yaml", json.dumps(keys | {"models": {"a": {"simulator": "models.py:times"}}}))
    site.profile()
    site.cli("run", "study.yaml", "--cluster", "cluster.yaml", "--out", "run", "--no-report")
    assert bayesweep.open_run(site.path / "run").observed["mean"].tolist() == [3]
    assert len(site.jobs("worker")) == 1
