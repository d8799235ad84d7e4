"""The chain of driver jobs, with a stand-in queue, clock and run."""

import signal
import subprocess
from types import SimpleNamespace

import pytest

from bayesweep import RunError, driver_job
from bayesweep.execution.cluster.job_records import JobGroup, groups, job_status
from bayesweep.store.folder import RunFolder

FULL = "sbatch: error: AssocMaxSubmitJobLimit"
WALLTIME, MARGIN = 600, 30


class Run:
    def __init__(self, returncode):
        self.returncode = returncode

    def poll(self, *_):
        return self.returncode

    wait = kill = poll

    def terminate(self):
        self.returncode = 130


@pytest.fixture
def chain(tmp_path, queue, clock, monkeypatch):
    """`chain()` runs the last job. Its run ends with `status`, or else goes on until stopped."""
    queue.walltime = "10:00"
    JobGroup(tmp_path, "slurm", "driver", "ours").submit("#!/bin/sh")
    rows, handlers = {"done": 0, "explored": 0, "failed": 0, "pending": 9}, {}
    signals = SimpleNamespace(**vars(signal) | {"signal": handlers.__setitem__})
    monkeypatch.setattr(driver_job, "signal", signals)
    monkeypatch.setattr(driver_job, "run_status", lambda _: rows)

    def run(status=None, finishes=1, signal_at=WALLTIME, preempted="N/A"):
        def start(_):
            rows["done"] += finishes
            return Run(status)

        def stop():
            queue.set(number, "COMPLETING", preempted=preempted)
            handlers[signal.SIGTERM]()

        processes = SimpleNamespace(**vars(subprocess) | {"Popen": start})
        monkeypatch.setattr(driver_job, "subprocess", processes)
        queue.set(number := groups(tmp_path, "driver")[0].ids[-1], "RUNNING")
        clock.alarms[clock.now + signal_at] = stop
        try:
            return driver_job.DriverJob(RunFolder(tmp_path), "ours", clock.now).run([])
        finally:
            clock.alarms.clear()
            if queue.jobs[number].state == "RUNNING":
                queue.set(number, "COMPLETED")

    return run


def test_a_finished_run_ends_the_chain(chain, queue, tmp_path):
    assert chain(status=0) == 0
    assert not groups(tmp_path)
    assert len(queue.jobs) == 1


def test_an_error_ends_the_chain_and_status_says_so(chain, queue, tmp_path):
    assert chain(status=2) == 2
    assert len(queue.jobs) == 1
    assert "ended unfinished" in job_status(tmp_path)["jobs_note"]


@pytest.mark.parametrize(("status", "seconds"), [(None, WALLTIME - MARGIN), (-signal.SIGKILL, 0)])
def test_a_run_out_of_time_or_memory_is_handed_on_without_its_workers(
    chain, queue, clock, tmp_path, status, seconds
):
    JobGroup(tmp_path, "slurm", "worker", "workers").submit("#!/bin/sh")
    assert chain(status) == 0
    assert queue.states() == ["COMPLETED", "CANCELLED", "PENDING"]
    assert clock.now == pytest.approx(seconds, abs=1)


def test_two_jobs_in_a_row_without_a_row_end_the_chain(chain, queue, capsys):
    assert [chain(finishes=rows) for rows in (0, 1, 0, 0)] == [0, 0, 0, 1]
    assert len(queue.jobs) == 4
    assert "2 driver jobs in a row finished no row" in capsys.readouterr().err


def test_the_hand_on_waits_for_room_in_the_queue(chain, queue, clock, capsys):
    queue.refusal = FULL
    clock.alarms[500] = lambda: setattr(queue, "refusal", "")
    assert chain(-signal.SIGKILL) == 0
    assert queue.states() == ["COMPLETED", "PENDING"]
    assert capsys.readouterr().err.count("limit on submitted jobs") == 1


def test_a_queue_that_stays_full_is_named_as_the_cause(chain, queue, capsys):
    queue.refusal = FULL
    assert chain() == 1
    said = capsys.readouterr().err
    assert FULL in said
    assert "before it could hand the run on" in said


def test_a_real_rejection_stops_the_hand_on_soon(chain, queue, clock):
    queue.refusal = "Access/permission denied"
    with pytest.raises(RunError, match=r"could not be handed on.*\nAccess"):
        chain(-signal.SIGKILL)
    assert clock.now < 60


def test_a_submission_that_was_not_confirmed_is_not_repeated(chain, queue, clock):
    queue.refusal = "Socket timed out"
    clock.alarms[0.5] = lambda: queue.add("ours")
    assert chain(-signal.SIGKILL) == 0
    assert [command[0] for command in queue.calls].count("sbatch") == 2


def test_a_preempted_driver_is_replaced_and_cannot_come_back_as_well(chain, queue, capsys):
    assert chain(finishes=0, signal_at=5, preempted="2026-01-01T10:00:00") == 0
    assert queue.states() == ["CANCELLED", "PENDING"]
    assert "pre-empted" in capsys.readouterr().err


def test_a_driver_that_is_cancelled_or_requeued_submits_nothing(chain, queue, capsys):
    assert chain(signal_at=5) == 1
    assert queue.states() == ["COMPLETING"]
    assert "stopped from outside" in capsys.readouterr().err


def test_a_cancelled_chain_submits_nothing(chain, queue, clock, tmp_path):
    clock.alarms[5] = groups(tmp_path)[0].mark_cancelled
    assert chain() == 1
    assert len(queue.jobs) == 1
