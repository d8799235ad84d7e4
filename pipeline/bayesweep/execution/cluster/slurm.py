"""SLURM: sbatch, squeue and scancel."""

import os
import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from subprocess import CompletedProcess

from bayesweep import posix
from bayesweep.execution.cluster.commands import (
    ANSWER_SECONDS,
    NoAnswer,
    QueuedJob,
    QueueFull,
    Rejected,
    call,
    output_of,
)

CLUSTER_CLASS = "SLURMCluster"
DIRECTIVES = OPENING = ()

_SUSPENDED = ("SUSPENDED", "STOPPED")
_WAITING = (*_SUSPENDED, "PENDING", "REQUEUE", "RESV_DEL_HOLD", "SPECIAL_EXIT", "CONFIGURING")
_STOPPED = ("CANCELLED", "PREEMPTED", "NODE_FAIL")
_ENDED = (*_STOPPED, "COMPLETED", "FAILED", "TIMEOUT", "OUT_OF_MEMORY", "BOOT_FAIL", "DEADLINE")
_BARRED = re.compile(r"[Hh]eld|JobHold|Invalid(Account|QOS)|DependencyNeverSatisfied")
# Not PartitionNodeLimit: for a job of one node, that means nodes which are drained for a while.
_UNFIT = re.compile(
    r"Partition(TimeLimit|Config)|(QOS|Assoc)Max\w+Per(Job|Node)|QOSMin|MaxMemPerLimit"
    r"|BadConstraints|(Account|QOS)NotAllowed"
)
_UNREACHABLE = re.compile(r"Unable to contact|Socket timed out|temporarily|Zero Bytes")
_FULL = re.compile(r"(Max|Grp)SubmitJob")
_OWN_LIMIT = re.compile(r"AssocMaxSubmitJob|QOSMaxSubmitJobPerUser")
# These variables would silently override the script's directives.
_OVERRIDES = {
    "SBATCH_PARTITION": "-p|--partition",
    "SBATCH_ACCOUNT": "-A|--account",
    "SBATCH_TIMELIMIT": "-t|--time",
    "SBATCH_QOS": "-q|--qos",
    "SBATCH_CONSTRAINT": "-C|--constraint",
    "SBATCH_MEM_PER_NODE": "--mem",
    "SBATCH_MEM_PER_CPU": "--mem",
}


def check(script: str) -> None:
    """Raise what a submission would, unless that clears with time, and leave no job."""
    answer = call(["sbatch", "--test-only"], text=script, environment=_environment(script))
    with suppress(QueueFull):
        if "not available" in answer.stderr:
            # The test says so also of nodes that are only drained, for which a real job would wait.
            command = ["sbatch", "--parsable", "--begin=now+1hour"]
            cancel([_job_id(call(command, text=script, environment=_environment(script)))])
        elif answer.returncode:
            raise _refusal(answer)


def submit(script: Path, name: str, log: Path) -> str:
    """Submit a script, and return the job's id.

    SLURM writes why it ends a job to the job's first stderr, so that must be the log too.
    """
    # It expands % in this path, and drops backslashes.
    output = os.devnull if "\\" in str(log) else str(log).replace("%", "%%")
    command = ["sbatch", "--parsable", f"--job-name={name}", "--open-mode=append"]
    command += [f"--output={output}", f"--error={output}", script.name]
    environment = _environment(script.read_text(errors="replace"))
    return _job_id(call(command, folder=script.parent, environment=environment))


def jobs(name: str, user: int, ids: Sequence[str], seconds: float) -> list[QueuedJob]:
    """Return the jobs of this name, even one whose id was never heard."""
    chosen = os.getenv("SBATCH_CLUSTERS") or os.getenv("SLURM_CLUSTERS", "")
    found = []
    for cluster in _by_cluster(ids) or set(chosen.split(",")) - {"all"}:
        # The controller filters by user. Without one, it sends the whole site's queue.
        command = ["squeue", "-h", "--all", "--states=all", "--sort=i", f"--user={user}"]
        command += [f"--name={name}", "--format=%i|%j|%T|%l|%P|%r"]
        for line in _ask(command, cluster, seconds).splitlines():
            number, *fields = line.split("|", 5)
            if len(fields) == 5:
                found.append(_job(f"{number};{cluster}" if cluster else number, *fields))
    return found


def cancel(ids: Sequence[str]) -> None:
    """Cancel these jobs, on whichever clusters they are."""
    for cluster, numbers in _by_cluster(ids).items():
        _ask(["scancel", *numbers], cluster)


def is_preempted(job_id: str) -> bool:
    """Return whether a job was pre-empted. While it ends, its state is as after `scancel`."""
    number, _, cluster = job_id.partition(";")
    command = ["squeue", "-h", "--states=all", f"--jobs={number}", "--Format=PreemptTime"]
    return bool(re.search(r"\d:\d", _ask(command, cluster)))


def resources(cores: int, memory: int) -> dict[str, str]:
    """Return no further options, since dask-jobqueue's directives suit every SLURM."""
    return {}


def walltime_seconds(text: str) -> float | None:
    """Return a walltime in seconds, or None if it is not one.

    A bare number is minutes, and after `days-` it is hours.
    """
    if not (match := re.fullmatch(r"(?:(\d+)-)?(\d+(?::\d+){0,2})", text)):
        return None
    parts = [int(part) for part in match[2].split(":")]
    units = (3600, 60, 1) if match[1] or len(parts) == 3 else (60, 1)
    seconds = sum(part * unit for part, unit in zip(parts, units, strict=False))
    return 86400 * int(match[1] or 0) + seconds or None


def _by_cluster(ids: Sequence[str]) -> dict[str, list[str]]:
    """Group the jobs' numbers by their cluster.

    An id is `number;cluster` where sbatch was sent to a cluster. No other command follows it.
    """
    numbers: dict[str, list[str]] = {}
    for number, _, cluster in (each.partition(";") for each in ids):
        numbers.setdefault(cluster, []).append(number)
    return numbers


def _ask(command: list[str], cluster: str = "", seconds: float = ANSWER_SECONDS) -> str:
    if cluster:
        command = [command[0], f"--clusters={cluster}", *command[1:]]
    answer = call(command, seconds=seconds, environment=_environment())
    if answer.returncode:
        raise NoAnswer(output_of(answer))
    return answer.stdout


def _job(number: str, name: str, state: str, limit: str, queues: str, reason: str) -> QueuedJob:
    walltime = walltime_seconds(limit)
    if state.startswith(_ENDED):
        return QueuedJob(number, name, "ended", state, walltime, was_stopped=state in _STOPPED)
    if not state.startswith(_WAITING):
        return QueuedJob(
            number, name, "ending" if state == "COMPLETING" else "running", "", walltime
        )
    if state in _SUSPENDED:
        return QueuedJob(number, name, "waiting", state, walltime, is_suspended=True)
    reason = reason if reason != "None" else "" if state == "PENDING" else state
    # Of several partitions, the reason tells only of the last that was tried.
    is_stuck = bool(_BARRED.search(reason) or ("," not in queues and _UNFIT.match(reason)))
    return QueuedJob(number, name, "waiting", reason, walltime, is_stuck)


def _job_id(answer: CompletedProcess[str]) -> str:
    found = re.findall(r"^\d+(?:;\S+)?$", answer.stdout, re.MULTILINE)
    if answer.returncode or not found:
        raise _refusal(answer)
    return found[-1]


def _refusal(answer: CompletedProcess[str]) -> NoAnswer | Rejected:
    if _UNREACHABLE.search(answer.stderr):
        return NoAnswer(f"SLURM does not answer:\n{output_of(answer)}")
    # Sites bar an account by a limit of 0, which the user meets with no job in the queue.
    own_jobs = ["squeue", "-h", "--all", f"--user={posix.user_id()}", "--format=%i"]
    if _FULL.search(answer.stderr) and (
        not _OWN_LIMIT.search(answer.stderr) or _ask(own_jobs, os.getenv("SBATCH_CLUSTERS", ""))
    ):
        return QueueFull(output_of(answer))
    return Rejected(f"SLURM rejected the job:\n{output_of(answer)}")


def _environment(script: str = "") -> dict[str, str]:
    """Return the environment without the variables that hide jobs, or override the script."""
    dropped = ["SQUEUE_", "SCANCEL_", "SBATCH_WAIT", "SBATCH_ARRAY_INX"]
    dropped += [
        variable
        for variable, flags in _OVERRIDES.items()
        if re.search(rf"^#SBATCH +({flags})", script, re.MULTILINE)
    ]
    return {key: value for key, value in os.environ.items() if not key.startswith(tuple(dropped))}
