"""A run's batch jobs, noted in its folder so that any later process can show or end them."""

import json
import re
import secrets
import time
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from textwrap import indent
from types import ModuleType
from typing import Any, Literal, Self

from bayesweep import posix
from bayesweep.errors import InputError, RunError
from bayesweep.execution.cluster import pbs, slurm
from bayesweep.execution.cluster.commands import ANSWER_SECONDS, NoAnswer, QueuedJob
from bayesweep.shared_files import read_shared

SCHEDULERS = {"slurm": slurm, "pbs": pbs}
DRIVER_VARIABLE = "BAYESWEEP_DRIVER_JOB"  # tells a submitted driver which jobs are itself
STATUS_SECONDS = 2.0  # `status` would rather answer without the jobs than keep a user waiting
TAIL_LINES, TAIL_BYTES = 15, 30_000  # half a screen, from enough text to outlast tracebacks

_RECORDS_FOLDER = ".jobs"

Role = Literal["driver", "worker"]


@dataclass
class JobGroup:
    """Jobs that share a name which no others have: successive drivers, or one driver's workers."""

    folder: Path  # the run's
    scheduler: str
    role: Role
    name: str
    ids: list[str] = field(default_factory=list)
    key_file: str | None = None
    fruitless: int = 0  # drivers in a row that finished no row
    has_ended: bool = False
    user: int = field(default_factory=posix.user_id)  # a colleague may ask about these jobs too

    @classmethod
    def new(cls, folder: Path, scheduler: str, role: Role, prefix: str) -> Self:
        """Return a group with a name of its own, and no jobs yet."""
        prefix = re.sub(r"[^A-Za-z0-9]+", "-", prefix).strip("-")[:30] or "bayesweep"
        return cls(folder, scheduler, role, f"{prefix}-{role}-{secrets.token_hex(4)}")

    @property
    def commands(self) -> ModuleType:
        """The module that speaks to this group's scheduler."""
        return SCHEDULERS[self.scheduler]

    @property
    def is_cancelled(self) -> bool:
        """Whether the group is marked as cancelled, or its record is gone."""
        # NFS may go on denying a name that it was once asked for, but it lists a folder afresh.
        with suppress(FileNotFoundError):
            listed = {*self.file("json").parent.iterdir()}
            return self.file("cancelled") in listed or self.file("json") not in listed
        return True

    def file(self, ending: str) -> Path:
        """Return the path of the group's file that has this ending."""
        return self.folder / _RECORDS_FOLDER / f"{self.name}.{ending}"

    @property
    def script(self) -> Path:
        """The path of the job script that was last submitted."""
        return self.folder / "logs" / f"{self.name}.sh"

    def log(self, number: int | None = None) -> Path:
        """Return the path of the group's log, or of its job with this number."""
        return self.folder / "logs" / f"{self.name}{'' if number is None else f'-{number}'}.log"

    def save(self) -> None:
        """Write the group's record into the run folder."""
        partial = self.file("partial")
        partial.parent.mkdir(exist_ok=True)
        # A copy of the folder has another inode, and so none of these jobs.
        record = asdict(self) | {"folder": partial.parent.stat().st_ino}
        partial.write_text(json.dumps(record))
        partial.replace(self.file("json"))

    def submit(self, script: str | None = None, log: Path | None = None) -> str:
        """Submit a script, or else the last one again, and return the job's id."""
        if script is not None:
            self.script.parent.mkdir(exist_ok=True)
            self.script.write_text(script, errors="surrogateescape")
        self.ids.append(self.commands.submit(self.script, self.name, log or self.log()))
        self.save()
        return self.ids[-1]

    def jobs(self, seconds: float = ANSWER_SECONDS) -> list[QueuedJob]:
        """Ask the scheduler for the group's jobs, including any ended ones that it remembers."""
        return self.commands.jobs(self.name, self.user, self.ids, seconds)

    def live_jobs(self, seconds: float = ANSWER_SECONDS) -> list[QueuedJob]:
        """Return the jobs that are waiting or running."""
        if self.has_ended:
            return []
        return [job for job in self.jobs(seconds) if job.is_live]

    def mark_cancelled(self) -> None:
        """Leave a mark that stops whoever submits to this group."""
        self.file("cancelled").touch()

    def end(self) -> list[str]:
        """Cancel the jobs, forget them once they are gone, and return their ids."""
        if self.key_file and Path(self.key_file).name == self.file("pem").name:
            Path(self.key_file).unlink(missing_ok=True)
        ended: list[str] = []
        deadline, pause, refusal = time.monotonic() + ANSWER_SECONDS, 0.2, ""
        # One that is ending may be requeued, so it is cancelled too. But it may linger.
        while live := [
            job.id
            for job in (() if self.has_ended else self.jobs())
            if job.is_live or (job.state == "ending" and job.id not in ended)
        ]:
            if time.monotonic() > deadline:
                raise RunError(
                    f"jobs {', '.join(live)} are still in the queue, though cancelled{refusal}"
                )
            try:
                self.commands.cancel(live)
            except NoAnswer as error:  # a job may just have ended by itself
                refusal = f":\n{error}"
            ended += [job for job in live if job not in ended]
            time.sleep(pause := min(2 * pause, 5))
        self.forget()
        return ended

    def forget(self) -> None:
        """Delete the group's record and its keys."""
        for ending in ("json", "pem", "yaml", "cancelled"):
            self.file(ending).unlink(missing_ok=True)


def groups(folder: Path, role: Role | None = None) -> list[JobGroup]:
    """Return the groups of jobs that a run folder records, or only those with this role."""
    found = []
    for path in sorted((folder / _RECORDS_FOLDER).glob("*.json")):
        with suppress(OSError, ValueError, TypeError, KeyError):  # gone, or not of our making
            record = json.loads(read_shared(path))
            if record["folder"] == path.parent.stat().st_ino and role in (None, record["role"]):
                found.append(JobGroup(**record | {"folder": folder}))
    return found


def check_no_driver(folder: Path, own_name: str | None) -> None:
    """Refuse a folder that has a driver's job in the queue, other than the caller's own."""
    for group in groups(folder, "driver"):
        if group.name == own_name:
            continue
        try:
            live = group.live_jobs()
        except RunError as error:
            raise RunError(
                f"cannot tell whether the driver submitted for {folder} is still in the queue: "
                f"{error}\nIf you know that it is not, delete {group.file('json')}."
            ) from None
        if live:
            raise InputError(
                f"{folder} is in use by its driver, job {live[-1].id}, which is {live[-1].state}. "
                "Wait for it, watch it with `bayesweep status`, or stop it with `bayesweep cancel`."
            )


def job_status(folder: Path) -> dict[str, Any]:
    """Return the live jobs, and what else a user who comes back should know of them."""
    listed, note = [], None
    for group in groups(folder):
        try:
            jobs = [] if group.has_ended else group.jobs(STATUS_SECONDS)
        except RunError as error:
            return {"jobs": None, "jobs_note": f"This run may have jobs, but {error}"}
        live = [job for job in jobs if job.state != "ended"]
        listed += [
            {"id": job.id, "role": group.role, "state": job.state, "reason": job.reason or None}
            for job in live
        ]
        if group.role == "driver" and group.ids and not live:
            why = f" ({jobs[-1].reason})" if jobs and jobs[-1].reason else ""
            note = (
                f"Its driver, job {group.ids[-1]}, ended unfinished{why}. {log_tail(group.log())}"
            )
    return {"jobs": listed, "jobs_note": note}


def log_tail(log: Path) -> str:
    """Return a log's last lines, without tracebacks' frames, for a message."""
    try:
        with log.open("rb") as file:
            file.seek(max(0, log.stat().st_size - TAIL_BYTES))
            text = file.read().decode(errors="replace")
    except OSError:
        return f"It wrote no log ({log})."
    # A traceback's frames would crowd out its cause.
    text = re.sub(r'^(Traceback .*|  File ".*(\n    .*)*|.* exception.*:)$', "", text, flags=re.M)
    lines = [line[:300] for line in text.splitlines() if line.strip()][-TAIL_LINES:]
    tail = indent("\n".join(lines), "    ")
    return f"The end of {log}:\n{tail}" if lines else f"Its log is empty ({log})."
