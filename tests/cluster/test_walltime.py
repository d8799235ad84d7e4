"""Jobs that run out of time."""

import pytest

from projects import PATIENCE, wait_for

pytestmark = pytest.mark.scheduler


def test_a_driver_that_outlives_its_walltime_hands_the_run_on(timed_runs):
    site = timed_runs["outlived"]
    site.wait_for_chain()
    assert len(site.jobs("driver")) >= 2
    assert site.jobs("driver") == site.jobs("driver", "COMPLETED")
    assert not site.live("worker")
    assert site.calls() == [0, 1, 2, 3, 4, 5]
    site.assert_like_local()


def test_a_chain_that_makes_no_progress_ends(timed_runs):
    site = timed_runs["stuck"]
    site.wait_for_chain()
    assert len(site.jobs("driver")) == 2
    assert not site.live("worker")
    assert "2 driver jobs in a row finished no row" in site.cli("status", "run").out


def test_a_dataset_that_cannot_fit_is_reported_and_the_others_finish(timed_runs):
    site = timed_runs["unfit"]
    wait_for(lambda: site.jobs("worker", "TIMEOUT"))
    site.driver.wait(2 * PATIENCE)
    assert "Row 5 of a does not fit the walltime" in site.finish(site.driver, expect=1).err
    status = site.status("run")
    assert (status["done"], status["failed"], status["pending"]) == (7, 0, 1)
    assert len(site.jobs("worker", "TIMEOUT")) == 2

    site.let_go()
    site.cli("run", "run", "--no-report", "--workers", 1)
    site.assert_like_local()
