"""SLURM: sbatch, squeue and scancel."""

import os
import re
from collections.abc import Sequence
from pathlib import Path
from subprocess import CompletedProcess

from bayesweep.cluster.commands import NoAnswer, QueuedJob, Rejected, call, words_of

CLUSTER_CLASS = "SLURMCluster"
DIRECTIVES = ("#SBATCH -o /dev/null",)  # the script keeps its own log

_WAITING = ("PENDING", "REQUEUE", "RESV_DEL_HOLD", "SPECIAL_EXIT", "SUSPENDED", "CONFIGURING")
_STOPPED = ("CANCELLED", "PREEMPTED", "NODE_FAIL")
_ENDED = (*_STOPPED, "COMPLET", "FAILED", "TIMEOUT", "OUT_OF_MEMORY", "BOOT_FAIL", "DEADLINE")
_NEVER_STARTS = re.compile(r"Partition(Time|Node)Limit|(QOS|Assoc)Max\w+PerJob(Limit)?")
_UNREACHABLE = re.compile(r"Unable to contact|Socket timed out|temporarily|Zero Bytes")
# These variables would silently override the script's directives.
_OVERRIDES = {
    "SBATCH_PARTITION": "-p|--partition",
    "SBATCH_ACCOUNT": "-A|--account",
    "SBATCH_TIMELIMIT": "-t|--time",
    "SBATCH_QOS": "-q|--qos",
    "SBATCH_CONSTRAINT": "-C|--constraint",
    "SBATCH_MEM_PER_NODE": "--mem",
    "SBATCH_MEM_PER_CPU": "--mem",
    "SBATCH_OUTPUT": "-o",
}


def check(script: str) -> None:
    """Raise what a submission would, and leave no job."""
    answer = call(["sbatch", "--test-only"], text=script, environment=_environment(script))
    if "not available" in answer.stderr:
        # The test says so also of nodes that are only drained, for which a real job would wait.
        command = ["sbatch", "--parsable", "--begin=now+1hour"]
        cancel([_job_id(call(command, text=script, environment=_environment(script)))])
    elif answer.returncode:
        raise _refusal(answer)


def submit(script: Path, name: str) -> str:
    command = ["sbatch", "--parsable", f"--job-name={name}", script.name]
    environment = _environment(script.read_text(errors="replace"))
    return _job_id(call(command, folder=script.parent, environment=environment))


def jobs(name: str, ids: Sequence[str], seconds: float) -> list[QueuedJob]:
    """The name alone finds them, even one whose id was never heard."""
    command = ["squeue", "-h", "--all", "--states=all", "--sort=i", f"--name={name}"]
    command += ["--format=%i|%j|%T|%l|%r"]
    answer = call(command, seconds=seconds, environment=_environment())
    if answer.returncode:
        raise NoAnswer(words_of(answer))
    rows = [line.split("|", 4) for line in answer.stdout.splitlines()]
    return [_job(*row) for row in rows if len(row) == 5]


def cancel(ids: Sequence[str]) -> None:
    answer = call(["scancel", *ids], environment=_environment())
    if answer.returncode:
        raise NoAnswer(words_of(answer))


def walltime_seconds(text: str) -> float | None:
    """A bare number is minutes, and after `days-` it is hours."""
    if not (match := re.fullmatch(r"(?:(\d+)-)?(\d+(?::\d+){0,2})", text)):
        return None
    parts = [int(part) for part in match[2].split(":")]
    units = (3600, 60, 1) if match[1] or len(parts) == 3 else (60, 1)
    seconds = sum(part * unit for part, unit in zip(parts, units, strict=False))
    return 86400 * int(match[1] or 0) + seconds or None


def _job(number: str, name: str, state: str, limit: str, reason: str) -> QueuedJob:
    walltime = walltime_seconds(limit)
    if state.startswith(_ENDED):
        return QueuedJob(number, name, "ended", state, walltime, was_stopped=state in _STOPPED)
    if not state.startswith(_WAITING):
        return QueuedJob(number, name, "running", "", walltime)
    reason = reason if reason != "None" else "" if state == "PENDING" else state
    is_stuck = bool(_NEVER_STARTS.fullmatch(reason))
    return QueuedJob(number, name, "waiting", reason, walltime, is_stuck)


def _job_id(answer: CompletedProcess[str]) -> str:
    found = re.findall(r"^(\d+)(?:;\S+)?$", answer.stdout, re.MULTILINE)
    if answer.returncode or not found:
        raise _refusal(answer)
    return found[-1]


def _refusal(answer: CompletedProcess[str]) -> NoAnswer | Rejected:
    if _UNREACHABLE.search(answer.stderr):
        return NoAnswer(f"SLURM does not answer:\n{words_of(answer)}")
    return Rejected(f"SLURM rejected the job:\n{words_of(answer)}")


def _environment(script: str = "") -> dict[str, str]:
    """Without the user's own filters, which would hide jobs, or spare them."""
    dropped = ["SQUEUE_", "SCANCEL_", "SBATCH_WAIT", "SBATCH_ARRAY_INX"]
    dropped += [
        variable
        for variable, flags in _OVERRIDES.items()
        if re.search(rf"^#SBATCH +({flags})", script, re.MULTILINE)
    ]
    return {key: value for key, value in os.environ.items() if not key.startswith(tuple(dropped))}
