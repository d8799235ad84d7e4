"""What the schedulers say, where no test cluster can be made to say it."""

import os
import subprocess
import sys

import pytest

import bayesweep
from bayesweep.execution.cluster import job_records, pbs, slurm
from bayesweep.execution.cluster.commands import NoAnswer, QueuedJob, QueueFull, Rejected
from bayesweep.execution.cluster.job_records import JobGroup
from bayesweep.store.lock import Lock
from bayesweep.workflow.status import status_at

# Laid out as qstat(1B) of OpenPBS describes: long values go on after a tab.
QSTAT = """Job Id: 41.server.example
    Job_Name = ours
    job_state = Q
    Resource_List.walltime = 01:30:00
    comment = Not Running: Insufficient amount of resource: ncpus (R: 8 A: 2 T:
\t 64)

Job Id: 42.server.example
    Job_Name = theirs
    job_state = R

Job Id: 43.server.example
    Job_Name = ours
    job_state = E
"""


@pytest.fixture
def commands(site, monkeypatch):
    monkeypatch.setenv("PATH", f"{site.path / 'bin'}:{os.environ['PATH']}")
    return site.shim


@pytest.mark.parametrize(
    ("text", "in_slurm", "in_pbs"),
    [
        ("90", 5400, 90),
        ("1:30", 90, 90),
        ("02:00:01", 7201, 7201),
        ("1-2", 93600, None),
        ("1-2:03", 93780, None),
        ("1-2:03:04", 93784, None),
        ("UNLIMITED", None, None),
    ],
)
def test_walltimes(text, in_slurm, in_pbs):
    assert (slurm.walltime_seconds(text), pbs.walltime_seconds(text)) == (in_slurm, in_pbs)


def test_pbs_passes_over_an_id_that_now_names_another_job(commands):
    commands("qstat", f"cat <<'END'\n{QSTAT}END\necho 'qstat: Unknown Job Id 44' >&2\nexit 153")
    why = "Not Running: Insufficient amount of resource: ncpus (R: 8 A: 2 T: 64)"
    assert pbs.jobs("ours", 0, [f"{number}.server" for number in (41, 42, 43, 44)], 60) == [
        QueuedJob("41.server", "ours", "waiting", why, 5400),
        QueuedJob("43.server", "ours", "ending", "", None),
    ]


def test_a_pbs_server_that_is_down_is_not_an_empty_queue(commands):
    commands("qstat", "echo 'qstat: cannot connect to server' >&2; exit 255")
    with pytest.raises(NoAnswer, match="cannot connect"):
        pbs.jobs("ours", 0, ["1.server"], 60)


def test_pbs_finds_a_job_whose_submission_was_never_confirmed(commands):
    commands("qselect", '[ "$*" = "-N ours" ] && echo 41.server.example')
    commands("qstat", f"[ \"$*\" = '-f 41.server.example' ] && cat <<'END'\n{QSTAT}END")
    assert pbs.jobs("ours", 0, [], 60)[0].id == "41.server.example"


@pytest.mark.parametrize("scheduler", ["slurm", "pbs"])
def test_a_refused_cancellation_gives_the_schedulers_words(commands, site, clock, scheduler):
    commands("squeue", "echo '41|ours|PENDING|1:00|short|Priority'")
    commands("qstat", f"cat <<'END'\n{QSTAT}END")
    for name in ("scancel", "qdel"):
        commands(name, "echo 'Access denied' >&2; exit 1")
    group = JobGroup(site.path, scheduler, "worker", "ours", ["41"])
    group.save()
    with pytest.raises(bayesweep.RunError, match=r"still in the queue.*\nAccess denied"):
        group.end()
    assert group.file("json").exists()
    group.forget()


def test_a_sites_banner_is_not_taken_for_a_job_id(commands, site):
    commands("qsub", "echo '24 nodes are down'; echo 7.server.example; echo 'Balance: 100'")
    assert pbs.submit(site.path / "job.sh", "ours", site.path / "log") == "7.server.example"


def test_variables_do_not_override_directives_but_fill_in_for_them(commands, site, monkeypatch):
    commands("sbatch", 'echo "$SBATCH_PARTITION$SBATCH_ACCOUNT"')
    monkeypatch.setenv("SBATCH_PARTITION", "1")
    monkeypatch.setenv("SBATCH_ACCOUNT", "2")
    script = site.write("job.sh", "#!/bin/sh\n#SBATCH -p long\n")
    assert slurm.submit(script, "ours", site.path / "log") == "2"


@pytest.mark.parametrize(
    ("reason", "in_one_partition", "in_several"),
    [
        *((each, False, False) for each in ("Priority", "QOSMaxJobsPerUserLimit", "BeginTime")),
        ("PartitionNodeLimit", False, False),
        *((each, True, False) for each in ("PartitionTimeLimit", "MaxMemPerLimit")),
        *((each, True, False) for each in ("QOSMinCpuNotSatisfied", "QOSMaxCpuPerJobLimit")),
        *((each, True, True) for each in ("JobHeldAdmin", "launch failed requeued held")),
        ("InvalidAccount", True, True),
    ],
)
def test_slurm_tells_a_wait_from_being_stuck(commands, reason, in_one_partition, in_several):
    commands("squeue", "\n".join(f"echo '1|ours|PENDING|1:00|{p}|{reason}'" for p in ("a", "a,b")))
    stuck = [job.is_stuck for job in slurm.jobs("ours", 0, [], 60)]
    assert stuck == [in_one_partition, in_several]


def test_pbs_tells_a_held_job_from_a_suspended_one(commands):
    records = [f"Job Id: {n}\n Job_Name = ours\n job_state = {s}" for n, s in enumerate("HS")]
    commands("qstat", "\n".join(["cat <<END", *records, "END"]))
    flags = [(job.is_stuck, job.is_suspended) for job in pbs.jobs("ours", 0, ["0", "1"], 60)]
    assert flags == [(True, False), (False, True)]


@pytest.mark.parametrize(
    ("words", "kind"),
    [
        ("would exceed queue generic's per-user limit of jobs in 'Q' state", QueueFull),
        ("Maximum number of jobs already in queue for user", QueueFull),
        ("would exceed queue generic's per-user limit on resource ncpus", Rejected),
        ("Job violates queue and/or server resource limits", Rejected),
    ],
)
def test_pbs_tells_a_full_queue_from_a_rejection(commands, site, words, kind):
    commands("qsub", f'echo "qsub: {words}" >&2; exit 38')
    with pytest.raises(Rejected, match=words) as refusal:
        pbs.submit(site.write("job.sh", ""), "ours", site.path / "log")
    assert refusal.type is kind


def test_a_full_queue_passes_the_check_but_a_limit_of_no_jobs_does_not(queue):
    queue.refusal = "sbatch: error: AssocMaxSubmitJobLimit"
    with pytest.raises(Rejected, match="rejected the job"):
        slurm.check("")
    queue.add("another")
    slurm.check("")


def test_jobs_sent_to_another_cluster_are_followed_there(commands, site, monkeypatch):
    commands("sbatch", 'echo "7;$SBATCH_CLUSTERS"')
    there = '[ "$1" = --clusters=far ] && [ ! -e "$0.gone" ]'
    commands("squeue", f"if {there}; then echo 'CLUSTER: far'; echo '7|ours|RUNNING|1|a|None'; fi")
    commands("scancel", f'[ "$*" = "--clusters=far 7" ] && touch "{site.path}/bin/squeue.gone"')
    monkeypatch.setenv("SBATCH_CLUSTERS", "far")
    group = JobGroup(site.path, "slurm", "worker", "ours")
    assert [job.id for job in group.jobs()] == ["7;far"]  # as if it had not been confirmed
    group.submit("#!/bin/sh")
    monkeypatch.delenv("SBATCH_CLUSTERS")  # as in a later login
    assert job_records.groups(site.path)[0].end() == ["7;far"]


def test_the_queue_is_read_for_the_user_who_submitted(queue, tmp_path):
    JobGroup(tmp_path, "slurm", "driver", "ours", user=4321).save()
    job_records.job_status(tmp_path)
    assert "--user=4321" in queue.calls[-1]


def test_an_ending_job_is_cancelled_in_case_it_is_requeued_but_not_waited_for(queue, tmp_path):
    group = JobGroup(tmp_path, "slurm", "worker", "ours")
    queue.set(group.submit("#!/bin/sh"), "COMPLETING")
    queue.scancel = lambda *_: ""
    assert group.end() == ["1"]
    assert queue.calls.count(["scancel", "1"]) == 1


def test_ended_jobs_are_listed_in_the_queues_order(queue, tmp_path):
    group = JobGroup(tmp_path, "slurm", "worker", "ours")
    numbers = [queue.add("ours") for _ in range(10)]
    assert group.end() == numbers


def test_status_shows_the_jobs_that_a_new_runs_checks_wait_for(queue, tmp_path):
    with Lock(tmp_path / ".lock"):
        JobGroup(tmp_path, "slurm", "worker", "ours").submit("#!/bin/sh")
        status = status_at(tmp_path)
    assert (status["state"], status["driver"]["pid"]) == ("running", os.getpid())
    assert [(job["role"], job["state"]) for job in status["jobs"]] == [("worker", "waiting")]


@pytest.mark.slow
def test_status_outlasts_a_hung_controller_and_imports_no_dask(site, client, monkeypatch):
    monkeypatch.setenv("MARKS", str(site.path))
    bayesweep.run(site.path / "study.yaml", site.path / "run", client=client, report=False)
    group = JobGroup.new(site.path / "run", "slurm", "driver", "")
    group.save()
    site.shim("squeue", "exec sleep 600")
    command = [sys.executable, "-X", "importtime", "-m", "bayesweep", "status", site.path / "run"]
    answer = subprocess.run(command, env=site.environment, capture_output=True, text=True)
    group.forget()
    assert "squeue did not answer" in answer.stdout
    assert "bayesweep.execution.cluster.job_records" in answer.stderr
    assert "distributed" not in answer.stderr


def test_pbs_says_from_its_history_that_a_job_ran_out_of_time(commands):
    ended = "Job Id: 41.server\n    Job_Name = ours\n    job_state = F\n    Exit_status = -29\n"
    finished = "echo 'qstat: 41.server Job has finished, use -x or -H' >&2; exit 35"
    commands("qstat", f"[ \"$1\" = -x ] || {{ {finished}; }}\ncat <<'END'\n{ended}END")
    (job,) = pbs.jobs("ours", 0, ["41.server"], 60)
    assert (job.state, job.reason) == ("ended", "past its limit of walltime")


def test_a_cancellation_is_seen_while_nfs_still_denies_its_mark(tmp_path, monkeypatch):
    (group := JobGroup(tmp_path, "slurm", "worker", "ours")).save()
    assert not group.is_cancelled
    group.mark_cancelled()
    monkeypatch.setattr(type(tmp_path), "exists", lambda path: path.suffix != ".cancelled")
    assert group.is_cancelled
