"""PBS: qsub, qstat and qdel."""

import math
import re
import shutil
from collections.abc import Sequence
from pathlib import Path

from bayesweep.execution.cluster.commands import (
    NoAnswer,
    QueuedJob,
    QueueFull,
    Rejected,
    call,
    output_of,
)

CLUSTER_CLASS = "PBSCluster"
# PBS passes the environment on only when asked. The script keeps its own log.
DIRECTIVES = ("#PBS -V", "#PBS -j oe", "#PBS -o /dev/null")
# A job's login shell reads /etc/profile, which may overwrite the PATH that -V has passed.
OPENING = ('export PATH="${PBS_O_PATH:-$PATH}"',)

# OpenPBS's exit statuses for a job that passed a limit, and that of one ended by SIGTERM.
_LIMITS = {"-29": "walltime", "-28": "CPU time", "-27": "memory", "-26": "virtual memory"}
_LIMITS |= dict.fromkeys(("-24", "-25"), "cores")
_TERMINATED = "271"
_WAITING = {"Q": "", "H": "held", "W": "its start time", "T": "", "M": ""}
_SUSPENDED = ("S", "U")
_ENDED = ("C", "F", "X")
_ANSWERED = (0, 35, 153)  # the last two: one of the jobs has finished, or is unknown
_JOB_ID = re.compile(r"^\d+(?:\.[\w.@-]+)?$", re.MULTILINE)  # a whole line, so no site's banner
_UNREACHABLE = re.compile(r"cannot connect|Connection refused|Unable to contact", re.IGNORECASE)
_FULL = re.compile(r"Maximum number of jobs|would exceed .*limit(?! on resource)")


def check(script: str) -> None:
    """Check only that qsub is installed, since PBS cannot try a script without submitting it."""
    if not shutil.which("qsub"):
        call(["qsub"])  # for its explanation


def submit(script: Path, name: str, log: Path) -> str:
    """Submit a script, and return the job's id."""
    answer = call(["qsub", "-N", name, script.name], folder=script.parent)
    found = _JOB_ID.findall(answer.stdout)
    if found and not answer.returncode:
        return found[-1]
    if _UNREACHABLE.search(words := output_of(answer)):
        raise NoAnswer(f"PBS does not answer:\n{words}")
    raise QueueFull(words) if _FULL.search(words) else Rejected(f"PBS rejected the job:\n{words}")


def jobs(name: str, user: int, ids: Sequence[str], seconds: float) -> list[QueuedJob]:
    """Return the jobs of this name. An id alone may have passed to another job since."""
    # A server may write its own name at another length than qsub did.
    known = {each.partition(".")[0]: each for each in (*_ids_named(name, seconds), *ids)}
    if not known:
        return []
    answer = call(["qstat", "-f", *known.values()], seconds=seconds)
    if "use -x" in answer.stderr:  # the server keeps a history, which says why a job ended
        answer = call(["qstat", "-x", "-f", *known.values()], seconds=seconds)
    if answer.returncode not in _ANSWERED:
        raise NoAnswer(output_of(answer))
    records = re.split(r"^Job Id:\s*", answer.stdout, flags=re.MULTILINE)[1:]
    found = [_job(record, known) for record in records]
    return [job for job in found if job.name == name]


def cancel(ids: Sequence[str]) -> None:
    """Cancel these jobs. One that has already ended is no error."""
    answer = call(["qdel", *ids])
    if answer.returncode not in _ANSWERED:
        raise NoAnswer(output_of(answer))


def is_preempted(job_id: str) -> bool:
    """Return False, since PBS suspends or requeues such a job by itself."""
    return False


def resources(cores: int, memory: int) -> dict[str, str]:
    """Return the request for cores and memory that Torque needs, or nothing for another PBS.

    Torque would ignore dask-jobqueue's `select=`. The others answer `pbs_version = ...`.
    """
    if shutil.which("qstat") and re.search(
        r"(?m)^Version: ", output_of(call(["qstat", "--version"]))
    ):
        return {"resource_spec": f"nodes=1:ppn={cores},mem={math.ceil(memory / 2**20)}mb"}
    return {}


def walltime_seconds(text: str) -> float | None:
    """Return a walltime in seconds, or None if it is not one. A bare number is seconds."""
    if not re.fullmatch(r"\d+(:\d+){0,2}", text):
        return None
    return sum(int(part) * 60**place for place, part in enumerate(text.split(":")[::-1])) or None


def _ids_named(name: str, seconds: float) -> list[str]:
    """Find jobs that qsub took but never confirmed, where the site offers qselect."""
    if not shutil.which("qselect"):
        return []
    return _JOB_ID.findall(call(["qselect", "-N", name], seconds=seconds).stdout)


def _job(record: str, known: dict[str, str]) -> QueuedJob:
    number = record.split()[0]
    number = known.get(number.partition(".")[0], number)
    unwrapped = re.sub(r"\n\t(?![\w.]+ = )", "", record)
    fields = dict(re.findall(r"^\s+([\w.]+) = (.*)$", unwrapped, re.MULTILINE))
    name, state = fields.get("Job_Name", ""), fields.get("job_state", "")
    walltime = walltime_seconds(fields.get("Resource_List.walltime", ""))
    if state in _SUSPENDED:
        return QueuedJob(number, name, "waiting", "suspended", walltime, is_suspended=True)
    if state in _WAITING:
        reason = fields.get("comment", _WAITING[state])
        is_stuck = state == "H" or "Can Never Run" in reason
        return QueuedJob(number, name, "waiting", reason, walltime, is_stuck)
    if state in _ENDED:
        status = fields.get("Exit_status", "")
        reason = f"past its limit of {_LIMITS[status]}" if status in _LIMITS else ""
        return QueuedJob(number, name, "ended", reason, walltime, was_stopped=status == _TERMINATED)
    return QueuedJob(number, name, "ending" if state == "E" else "running", "", walltime)
