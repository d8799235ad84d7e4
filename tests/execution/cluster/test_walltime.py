"""Jobs that run out of time."""

import pytest

from projects import PATIENCE

pytestmark = pytest.mark.scheduler

MINUTE = "00:01:00"  # SLURM's least walltime


def test_a_driver_that_outlives_its_walltime_hands_the_run_on(site):
    site.hold(3)
    # The next job is given more time, as the machine may be busy.
    in_next_job = [
        'if [ -e "$MARKS/first" ]; then rm "$MARKS/hold-3"',
        "scontrol update JobId=$SLURM_JOB_ID TimeLimit=20; fi",
        'touch "$MARKS/first"',
    ]
    site.profile(driver={"walltime": MINUTE, "job_script_prologue": in_next_job})
    site.finish(site.launch("submit"))
    site.wait_for_chain()
    assert len(site.jobs("driver")) == 2
    assert site.jobs("driver") == site.jobs("driver", "COMPLETED")
    assert not site.live("worker")
    assert site.calls() == [0, 1, 2, 3, 4, 5]
    site.assert_like_local()


def test_a_dataset_that_cannot_fit_is_reported_and_the_others_finish(site):
    site.profile(walltime=MINUTE)
    site.environment["PAUSE"] = "0.8"
    site.hold(5)
    site.edit("study.yaml", "5]", "5, 6, 7]")
    driver = site.launch("run", batch=8)
    driver.wait(3 * PATIENCE)
    assert "Row 5 of a does not fit the walltime" in site.finish(driver, expect=1).err
    assert "DUE TO TIME LIMIT" in next((site.path / "run/logs").glob("*-1.log")).read_text()
    status = site.status("run")
    assert (status["done"], status["failed"], status["pending"]) == (7, 0, 1)
    assert len(site.jobs("worker", "TIMEOUT")) == 2
