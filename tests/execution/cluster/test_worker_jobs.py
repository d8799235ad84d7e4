"""The queue watcher, with a stand-in queue and clock."""

from types import SimpleNamespace

import pytest

from bayesweep import RunError
from bayesweep.execution.cluster.job_records import JobGroup
from bayesweep.execution.cluster.worker_jobs import WorkerJobs
from bayesweep.execution.cluster.workers import Demand

FULL = "sbatch: error: QOSMaxSubmitJobPerUserLimit"
HOUR = 3600


@pytest.fixture
def watch(tmp_path, queue, clock):
    """`watch(seconds)` lets a driver work for so long. `busy` names the jobs that have workers."""
    group = JobGroup(tmp_path, "slurm", "worker", "ours")
    group.save()
    scripts = SimpleNamespace(cores=1, worker=lambda *_: "#!/bin/sh", worker_log=JobGroup.log)

    def run(seconds, tasks=1, busy=(), idle=(), rows=0):
        workers = dict.fromkeys(busy, True) | dict.fromkeys(idle, False)
        for _ in range(seconds // 5):
            run.jobs.step(Demand(tasks, rows, "row 7 of a"), workers)
            clock.sleep(5)

    run.said, run.group = [], group
    run.jobs = WorkerJobs(group, scripts, "tls://driver", 3, run.said.append)
    return run


@pytest.fixture
def working(watch, queue):
    watch(5)
    queue.set(1, "RUNNING")
    watch(60, busy=[1])
    return watch


def test_jobs_follow_the_work_left_and_waiting_ones_go_first(watch, queue):
    watch(60, tasks=2)
    assert len(queue.jobs) == 2
    watch(60, tasks=100)
    queue.set(2, "RUNNING")
    queue.set(3, "RUNNING")
    watch(60, tasks=2, busy=[3], idle=[2])
    assert queue.states() == ["CANCELLED", "RUNNING", "RUNNING"]
    watch(60, tasks=0, busy=[3], idle=[2])
    assert queue.states() == ["CANCELLED", "CANCELLED", "RUNNING"]


def test_a_busy_cluster_is_waited_for_and_asked_seldom(watch, queue):
    watch(5)
    queue.set(1, "PENDING", "Priority")
    watch(2 * HOUR)
    assert watch.jobs.describe() == ["1 job waiting in the queue (Priority)"]
    assert len(queue.calls) < 2 * HOUR / 25


def test_a_full_queue_is_waited_out_and_said_once(watch, queue):
    queue.add("another")
    queue.refusal = FULL
    watch(2 * HOUR)
    (said,) = watch.said
    assert "limit on submitted jobs" in said
    assert watch.jobs.describe() == ["waiting for room under the limit on submitted jobs"]
    queue.refusal = ""
    watch(310)
    assert watch.jobs.describe() == ["1 job waiting in the queue"]


def test_a_first_rejection_stops_at_once(watch, queue):
    queue.refusal = "invalid partition"
    with pytest.raises(RunError, match="invalid partition"):
        watch(5)


def test_a_later_rejection_stops_only_when_no_job_is_left(working, queue):
    queue.refusal = "no more for you"
    working(HOUR, tasks=2, busy=[1])
    assert "The run goes on with 1 job" in working.said[0]
    queue.set(1, "TIMEOUT")
    with pytest.raises(RunError, match="no more for you"):
        working(310)


@pytest.mark.parametrize(
    ("states", "word"), [(["COMPLETING", "PENDING"], "requeued"), (["SUSPENDED"], "suspended")]
)
def test_an_interrupted_job_is_neither_replaced_nor_cancelled(working, queue, states, word):
    for state in states:
        queue.set(1, state)
        working(60)
    working(HOUR)
    queue.set(1, "RUNNING")
    working(300)
    working(HOUR, busy=[1])
    assert queue.states() == ["RUNNING"]
    (said,) = working.said
    assert f"Job 1 was {word}" in said


def test_suspension_neither_uses_nor_renews_the_walltime(working, queue):
    working(1800, busy=[1])
    left = working.jobs.seconds_left(1)
    queue.set(1, "SUSPENDED")
    working(HOUR)
    queue.set(1, "RUNNING")
    working(5, busy=[1])
    assert 1700 < left < 1800
    assert left - 65 <= working.jobs.seconds_left(1) <= left


@pytest.mark.parametrize("frozen", ["job", "driver"])
def test_a_job_that_gave_up_during_a_suspension_is_simply_replaced(watch, queue, clock, frozen):
    watch(5, tasks=2)
    for number in (1, 2):
        queue.set(number, "SUSPENDED" if frozen == "job" else "RUNNING")
    watch(HOUR, tasks=2) if frozen == "job" else clock.sleep(HOUR)
    for number in (1, 2):
        queue.set(number, "FAILED")
    watch(60, tasks=2)
    assert queue.states() == ["FAILED", "FAILED", "PENDING", "PENDING"]


@pytest.mark.parametrize("reason", ["JobHeldUser", "InvalidAccount", "PartitionTimeLimit"])
def test_being_stuck_is_said_at_once_and_stops_the_run_only_if_it_lasts(watch, queue, reason):
    watch(5)
    queue.set(1, "PENDING", reason)
    watch(10)
    assert reason in watch.said[0]
    watch(1500)
    queue.set(1, "PENDING", "Priority")
    watch(60)
    queue.set(1, "PENDING", reason)
    watch(1500)
    with pytest.raises(RunError, match=f"no job could start for .*{reason}"):
        watch(400)
    assert len(watch.said) == len(queue.jobs) == 1


def test_one_stuck_job_among_others_stops_nothing(watch, queue):
    watch(5, tasks=2)
    queue.set(1, "PENDING", "JobHeldAdmin")
    watch(HOUR, tasks=2)
    assert queue.states() == ["PENDING", "PENDING"]


@pytest.mark.parametrize("state", ["RUNNING", "COMPLETING"])
def test_jobs_that_hang_are_cancelled_and_the_second_stops_the_run(watch, queue, state):
    watch(5)
    queue.set(1, state)
    watch(550)
    assert queue.states() == [state]
    watch(150)
    queue.set(2, state)
    with pytest.raises(RunError, match=r"never connect.*without a worker"):
        watch(700)
    assert queue.states() == ["CANCELLED", "CANCELLED"]


def test_jobs_that_keep_dying_are_replaced_only_while_rows_are_finished(watch, queue):
    def lose_a_job(rows):
        watch(5, busy=[len(queue.jobs)], rows=rows)
        queue.set(len(queue.jobs), "OUT_OF_MEMORY")
        watch(60, rows=rows)

    watch(5)
    for rows in (1, 2, 3, 4, 5, 5, 5):
        lose_a_job(rows)
    with pytest.raises(RunError, match=r"4 jobs in a row .* row 7 of a.*OUT_OF_MEMORY"):
        lose_a_job(5)


def test_a_silent_controller_stops_only_a_run_without_workers(working, queue):
    queue.is_down = True
    working(HOUR, busy=[1])
    assert "no word from the scheduler" in working.jobs.describe()[0]
    with pytest.raises(RunError, match="has not answered"):
        working(5)


def test_a_job_that_started_during_a_silence_has_its_time_to_connect(watch, queue):
    watch(60)
    queue.is_down = True
    watch(1500)
    queue.is_down = False
    queue.set(1, "RUNNING")
    watch(300)
    assert queue.states() == ["RUNNING"]


def test_a_cancelled_run_submits_nothing(watch, queue):
    watch.group.mark_cancelled()
    with pytest.raises(RunError, match="was cancelled"):
        watch(5)
    assert not queue.jobs


def test_a_job_whose_node_has_gone_silent_is_replaced_within_two_minutes(working, queue):
    working(120)
    assert queue.states() == ["CANCELLED", "PENDING"]
