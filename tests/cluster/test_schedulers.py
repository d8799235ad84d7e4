"""What the schedulers say, where no test cluster can be made to say it."""

import os
import subprocess
import sys

import pytest

import bayesweep
from bayesweep.cluster import pbs, roster, slurm
from bayesweep.cluster.commands import NoAnswer, QueuedJob
from bayesweep.cluster.roster import Group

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
    assert pbs.jobs("ours", [f"{number}.server" for number in (41, 42, 43, 44)], 60) == [
        QueuedJob("41.server", "ours", "waiting", why, 5400),
        QueuedJob("43.server", "ours", "ended", "", None),
    ]


def test_a_pbs_server_that_is_down_is_not_an_empty_queue(commands):
    commands("qstat", "echo 'qstat: cannot connect to server' >&2; exit 255")
    with pytest.raises(NoAnswer, match="cannot connect"):
        pbs.jobs("ours", ["1.server"], 60)


def test_pbs_finds_a_job_whose_submission_was_never_confirmed(commands):
    commands("qselect", '[ "$*" = "-N ours" ] && echo 41.server.example')
    commands("qstat", f"[ \"$*\" = '-f 41.server.example' ] && cat <<'END'\n{QSTAT}END")
    assert pbs.jobs("ours", [], 60)[0].id == "41.server.example"


@pytest.mark.parametrize("scheduler", ["slurm", "pbs"])
def test_a_refused_cancellation_gives_the_schedulers_words(commands, site, monkeypatch, scheduler):
    commands("squeue", "echo '41|ours|PENDING|1:00|Priority'")
    commands("qstat", f"cat <<'END'\n{QSTAT}END")
    for name in ("scancel", "qdel"):
        commands(name, "echo 'Access denied' >&2; exit 1")
    monkeypatch.setattr(roster, "ANSWER_SECONDS", 1)
    group = Group(site.path, scheduler, "worker", "ours", ["41"])
    group.save()
    with pytest.raises(bayesweep.RunError, match=r"still in the queue.*\nAccess denied"):
        group.end()
    assert group.file("json").exists()


def test_a_sites_banner_is_not_taken_for_a_job_id(commands, site):
    commands("qsub", "echo '24 nodes are down'; echo 7.server.example; echo 'Balance: 100'")
    assert pbs.submit(site.path / "job.sh", "ours") == "7.server.example"


def test_variables_do_not_override_directives_but_fill_in_for_them(commands, site, monkeypatch):
    commands("sbatch", 'echo "$SBATCH_PARTITION$SBATCH_ACCOUNT"')
    monkeypatch.setenv("SBATCH_PARTITION", "1")
    monkeypatch.setenv("SBATCH_ACCOUNT", "2")
    assert slurm.submit(site.write("job.sh", "#!/bin/sh\n#SBATCH -p long\n"), "ours") == "2"


def test_slurm_tells_a_wait_from_a_request_that_can_never_be_met(commands):
    reasons = ["Priority", "QOSMaxJobsPerUserLimit", "PartitionTimeLimit"]
    commands("squeue", "\n".join(f"echo '1|ours|PENDING|1:00|{each}'" for each in reasons))
    assert [job.is_stuck for job in slurm.jobs("ours", [], 60)] == [False, False, True]


def test_status_outlasts_a_hung_controller_and_imports_no_dask(site, client, monkeypatch):
    monkeypatch.setenv("MARKS", str(site.path))
    bayesweep.run(site.path / "study.yaml", site.path / "run", client=client, report=False)
    group = Group.new(site.path / "run", "slurm", "driver", "")
    group.save()
    site.shim("squeue", "exec sleep 600")
    command = [sys.executable, "-X", "importtime", "-m", "bayesweep", "status", site.path / "run"]
    answer = subprocess.run(command, env=site.environment, capture_output=True, text=True)
    group.forget()
    assert "squeue did not answer" in answer.stdout
    assert "bayesweep.cluster.roster" in answer.stderr
    assert "distributed" not in answer.stderr
