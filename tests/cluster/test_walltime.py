"""Jobs that run out of time. SLURM's least walltime is a minute, so all cases start together."""

import pytest

from projects import PATIENCE, wait_for

pytestmark = pytest.mark.scheduler

MINUTE = "00:01:00"


@pytest.fixture(scope="module")
def started(new_site):
    outlived, stuck, unfit = new_site(), new_site(), new_site()
    outlived.hold(3)
    let_go_in_next_job = '[ -e "$MARKS/held-3" ] && rm "$MARKS/hold-3"'
    outlived.profile(driver={"walltime": MINUTE, "job_script_prologue": [let_go_in_next_job]})
    outlived.finish(outlived.launch("submit"))

    not_held = {"walltime": MINUTE, "job_extra_directives": []}
    stuck.profile(driver=not_held, job_extra_directives=["--hold"])
    stuck.finish(stuck.launch("submit"))

    unfit.profile(walltime=MINUTE)
    unfit.environment["PAUSE"] = "0.8"
    unfit.hold(5)
    unfit.edit("study.yaml", "5]", "5, 6, 7]")
    unfit.driver = unfit.launch("run", batch=8)
    return {"outlived": outlived, "stuck": stuck, "unfit": unfit}


def test_a_driver_that_outlives_its_walltime_hands_the_run_on(started):
    site = started["outlived"]
    site.wait_for_chain()
    assert len(site.jobs("driver")) >= 2
    assert site.jobs("driver") == site.jobs("driver", "COMPLETED")
    assert not site.live("worker")
    assert site.calls() == [0, 1, 2, 3, 4, 5]
    site.assert_like_local()


def test_a_chain_that_makes_no_progress_ends(started):
    site = started["stuck"]
    site.wait_for_chain()
    assert len(site.jobs("driver")) == 2
    assert not site.live("worker")
    assert "2 driver jobs in a row finished no row" in site.cli("status", "run").out


def test_a_dataset_that_cannot_fit_is_reported_and_the_others_finish(started):
    site = started["unfit"]
    wait_for(lambda: site.jobs("worker", "TIMEOUT"))
    site.driver.wait(2 * PATIENCE)
    assert "Row 5 of a does not fit the walltime" in site.finish(site.driver, expect=1).err
    status = site.status("run")
    assert (status["done"], status["failed"], status["pending"]) == (7, 0, 1)
    assert len(site.jobs("worker", "TIMEOUT")) == 2

    site.let_go()
    site.cli("run", "run", "--no-report", "--workers", 1)
    site.assert_like_local()
