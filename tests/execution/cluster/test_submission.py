"""`submit` and the scripts in jobs/, on a real SLURM and through its PBS commands."""

import re
import shutil
import time
from pathlib import Path

import pytest

from bayesweep.execution.cluster.worker_jobs import FROZEN_SECONDS
from projects import wait_for

pytestmark = pytest.mark.scheduler

JOBS = Path(__file__).parents[3] / "jobs"
TWO_MODELS = """
    seed: 1
    draws: 20
    models:
      a: {simulator: two.py:count, parameters: {rate: {prior: exponential, scale: 1}}}
      b: {simulator: two.py:count, parameters: {rate: {prior: exponential, scale: 2}}}
    observed: {total: 1}
"""


def test_submit_with_a_bundled_profile_leaves_a_report(new_site):
    site = new_site("my study's 100%j $folder")
    site.cli("submit", "study.yaml", "--cluster", "slurm", "--out", "run", "--workers", 1)
    site.wait_for_chain()

    status = site.status("run")
    assert (status["state"], status["jobs"], status["jobs_note"]) == ("complete", [], None)
    assert (site.path / "run/report.html").exists()
    assert not list((site.path / "run/.jobs").iterdir())


def test_until_keeps_its_cap_and_one_set_of_workers(site):
    site.write("two.py", "def count(rng, rate):\n    return {'total': rng.poisson(rate)}")
    site.write("study.yaml", TWO_MODELS)
    site.profile()
    site.finish(site.launch("submit", "--until", 1.001, batch=500))
    site.wait_for_chain()
    assert site.status("run")["done"] == 2 * 100 * 20
    assert len(site.jobs("worker")) == 1

    # A later job of a chain finds the folder as it is now, and runs the same script.
    (script,) = (site.path / "run/logs").glob("*-driver-*.sh")
    assert script.read_text().endswith("--until 1.001 --set draws=20 --no-report\n")
    site.assert_like_local("--until", 1.001)


def test_a_queued_driver_is_shown_and_admits_no_second(site):
    site.profile(driver={"job_extra_directives": ["--hold"]})
    said = site.finish(site.launch("submit")).out
    (job,) = site.live("driver")
    assert f"job {job}" in said
    status = site.status("run")
    assert status["state"] == "queued"
    assert status["jobs"] == [
        {"id": job, "role": "driver", "state": "waiting", "reason": "JobHeldUser"}
    ]
    for command in ("submit", "run"):
        refusal = site.finish(site.launch(command, "--draws", 2), expect=2).err
        assert f"in use by its driver, job {job}" in refusal
    assert site.status("run")["pending"] == 6

    site.hold(3)
    site.shell("scontrol", "release", job)
    site.wait_until_held(3)
    assert f"Ended driver job {job}" in site.cli("cancel", "run").out
    site.wait_for_chain()
    assert site.jobs("driver") == [job]
    assert not site.live("worker")
    status = site.status("run")
    assert (status["state"], status["done"], status["jobs"]) == ("incomplete", 3, [])


def test_a_driver_that_is_preempted_or_requeued_goes_on_as_one_job(site):
    site.profile(driver={"queue": "spare", "job_extra_directives": ["--gres=seat"]})
    site.hold(3)
    site.finish(site.launch("submit"))
    site.wait_until_held(3)
    site.shell("sbatch", "--gres=seat", "--output=/dev/null", "--wrap=true")
    wait_for(lambda: time.sleep(0.5) or len(site.jobs("worker")) == 2)
    assert "DUE TO PREEMPTION" in site.driver_log()
    site.shell("scontrol", "requeue", site.jobs("driver")[1])
    wait_for(lambda: "stopped from outside" in site.driver_log())
    site.let_go()
    site.wait_for_chain()

    assert [site.state(job) for job in site.jobs("driver")] == ["CANCELLED", "COMPLETED"]
    assert not site.live("worker")
    assert site.done("run") == 6


def test_a_driver_that_is_suspended_goes_on_and_fails_no_row(site):
    site.environment["DASK_DISTRIBUTED__SCHEDULER__WORKER_TTL"] = "15s"  # in place of 5 minutes
    site.profile()
    site.hold(3)
    site.finish(site.launch("submit"))
    site.wait_until_held(3)
    (job,) = site.live("driver")
    site.shell("scontrol", "suspend", job)
    assert site.status("run")["jobs"][0] == {
        "id": job,
        "role": "driver",
        "state": "waiting",
        "reason": "SUSPENDED",
    }
    assert f"job {job}" in site.finish(site.launch("run"), expect=2).err
    time.sleep(FROZEN_SECONDS + 3)
    site.shell("scontrol", "resume", job)
    site.let_go()
    site.wait_for_chain()

    assert site.jobs("driver") == site.jobs("driver", "COMPLETED") == [job]
    assert not site.live("worker")
    assert site.done("run") == 6


def test_status_shows_why_a_driver_job_ended(site):
    site.profile(driver={"job_script_prologue": ["echo no such module", "exit 1"]})
    site.finish(site.launch("submit"))
    site.wait_for_chain()
    said = site.cli("status", "run").out
    assert "ended unfinished (FAILED)" in said
    assert "no such module" in said


@pytest.mark.skipif(not shutil.which("qsub"), reason="needs slurm-wlm-torque")
def test_pbs_from_submit_to_cancel_and_on_to_the_end(new_site):
    site = new_site("a folder")
    site.shim("qsub", f'echo "Welcome to cluster 42"\nexec {shutil.which("qsub")} "$@"')
    site.profile("pbs", queue="nowhere")
    assert "invalid partition" in site.finish(site.launch("submit"), expect=1).err

    site.profile("pbs")
    site.hold(3)
    site.finish(site.launch("submit"))
    site.wait_until_held(3)
    jobs = {(job["role"], job["state"], job["id"]) for job in site.status("run")["jobs"]}
    assert jobs == {(role, "running", *site.live(role)) for role in ("driver", "worker")}
    site.cli("cancel", "run")
    assert not site.live("driver") + site.live("worker")

    site.let_go()
    site.finish(site.launch("submit"))
    site.wait_for_chain()
    assert site.done("run") == 6


@pytest.mark.parametrize("script", sorted(path.name for path in JOBS.glob("*.sh")))
def test_the_scripts_to_submit_by_hand(site, script):
    scheduler, kind = script.removesuffix(".sh").split("-")
    site.profile(scheduler)
    site.write(script, (JOBS / script).read_text())
    if scheduler == "slurm":
        arguments = ["study.yaml", *["cluster.yaml"] * (kind == "driver"), "--no-report"]
        job = site.shell("sbatch", "--parsable", "--cpus-per-task=2", script, *arguments)
    else:
        site.environment |= {"STUDY": "study.yaml", "PROFILE": "cluster.yaml"}
        job = site.shell("qsub", script)

    wait_for(lambda: time.sleep(0.5) or not site.state(job.strip()).endswith("ING"))
    assert site.state(job.strip()) == "COMPLETED"
    assert site.done("runs/study") == 6
    assert (site.path / "runs/study/report.html").exists() == (scheduler == "pbs")
    assert len(site.jobs("worker", out="runs/study")) == (kind == "driver")


def test_participants_reach_a_group_result(site):
    page = (Path(__file__).parents[3] / "docs/data.md").read_text().split("\n## Raw data")[0]
    for name, text in re.findall(r'title="(.+?)"\n(.*?)```', page, re.DOTALL):
        site.write(name.replace("people", "study"), text)
    site.profile()
    site.finish(site.launch("submit", batch=500))
    site.wait_for_chain()
    site.assert_like_local()
    assert (site.path / "run/group.csv").read_text().count("control") == 2
