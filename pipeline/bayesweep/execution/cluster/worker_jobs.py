"""One driver's worker jobs: submitted, watched in the queue, replaced and released."""

import math
import time
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from bayesweep.errors import RunError
from bayesweep.execution.cluster.commands import NoAnswer, QueuedJob, QueueFull, Rejected
from bayesweep.execution.cluster.diagnosis import never_connected, one_way
from bayesweep.execution.cluster.job_records import JobGroup, log_tail
from bayesweep.execution.cluster.scripts import Scripts
from bayesweep.execution.cluster.workers import Demand
from bayesweep.wording import counted, duration

# The queue is read often after a change, and ever more rarely while nothing happens.
LOOK_SECONDS = (2.0, 30.0)
SUBMISSIONS_PER_STEP = 5  # so that many jobs do not flood the controller
RETRY_SECONDS = (5.0, 300.0)  # the pause in submissions doubles with each setback
SURPLUS_SECONDS = 10.0  # before a job that has nothing to do is released
CONNECT_SECONDS = 600.0  # the longest that a job may run without a worker
RETURN_SECONDS = 60.0  # or after it has lost its workers, as when its node's network is gone
SILENCE_SECONDS = 1800.0  # the longest wait, without workers, for the scheduler to answer
STUCK_SECONDS = 1800.0  # a hold may be lifted, and SLURM's reasons may be passing ones
FROZEN_SECONDS = 30.0  # steps are far closer than this, unless the driver itself was suspended
REJECTIONS = 3  # in a row, with no job left: a site may refuse all jobs for a moment
UNCONNECTED_JOBS = 2  # one may just have met a bad node
FRUITLESS_ROUNDS = 4  # of losing every job, with no row finished in between


@dataclass
class _Job:
    """What the driver knows of one job that it submitted."""

    id: str
    number: int
    not_before: float  # its walltime has run since this moment at the earliest
    unheard: float = 0.0  # for how long it was seen to run without a worker
    stuck_since: float = math.inf
    queued: QueuedJob | None = None
    has_connected: bool = False
    has_had_workers: bool = False  # since it last started
    was_frozen: bool = False  # it or the driver, so its workers may have given up connecting

    @property
    def is_running(self) -> bool:
        """Whether the scheduler last reported it as running."""
        return self.queued is not None and self.queued.state == "running"


class WorkerJobs:
    """Keeps as many worker jobs in the queue as the demand calls for."""

    def __init__(
        self, group: JobGroup, scripts: Scripts, address: str, most: int, say: Callable[[str], None]
    ) -> None:
        self._group, self._scripts, self._address = group, scripts, address
        self._most, self._say = most, say
        self._jobs: dict[int, _Job] = {}
        self._busy: Mapping[int, bool] = {}
        self._submitted = self._peak = self._finished_rows = 0
        self._fruitless = self._unconnected = self._refusals = 0
        self._last_loss = self._last_refusal = ""
        self._is_full = False
        self._stuck_reasons: set[str] = set()
        self._stepped = now = time.monotonic()
        self._changed = self._looked = self._answered = self._needed = self._next_submission = now

    def step(
        self, demand: Demand, busy: Mapping[int, bool], unreachable: Mapping[int, str] = {}
    ) -> None:
        """Read the queue if that is due, and submit or release jobs to meet the demand.

        `busy` says, for the number of each job that has workers, whether they have tasks.
        `unreachable` has the address of a job's worker that called in, but cannot be called.
        """
        if self._group.is_cancelled:
            raise RunError("the run was cancelled, or its folder was moved")
        if (gap := time.monotonic() - self._stepped) > FROZEN_SECONDS:
            self._looked, self._answered = self._looked + gap, self._answered + gap
            for job in self._jobs.values():
                job.was_frozen = True
        self._note_workers(busy)
        for job in [job for job in self._jobs.values() if job.number in unreachable]:
            if not job.has_connected and self._cancel([job]):
                self._lose(job, None, "was cancelled", one_way(unreachable[job.number]))
        if demand.finished_rows != self._finished_rows:
            self._finished_rows, self._fruitless = demand.finished_rows, 0
        if self._jobs and time.monotonic() >= self._looked + self._look_interval():
            self._look()
        self._stop_if_hopeless(demand)
        wanted = min(self._most, math.ceil(demand.tasks / self._scripts.cores))
        if len(self._jobs) <= wanted:
            self._needed = time.monotonic()
        elif time.monotonic() - self._needed > SURPLUS_SECONDS:
            self._release(len(self._jobs) - wanted)
        for _ in range(min(wanted - len(self._jobs), SUBMISSIONS_PER_STEP)):
            if time.monotonic() >= self._next_submission:
                self._submit()
        self._stepped = time.monotonic()

    def seconds_left(self, number: int) -> float:
        """Return a lower bound on the time until a job's walltime is up."""
        job = self._jobs.get(number)
        if job is None or job.queued is None or job.queued.walltime is None:
            return math.inf
        return job.not_before + job.queued.walltime - time.monotonic()

    def describe(self) -> list[str]:
        """Return phrases about the jobs that have no worker yet, for the line of progress."""
        others = [job for job in list(self._jobs.values()) if job.number not in self._busy]
        starting = sum(job.is_running for job in others)
        reasons = Counter(job.queued.reason for job in others if job.queued and job.queued.reason)
        why = f" ({reasons.most_common(1)[0][0]})" if reasons else ""
        parts = [f"{counted(starting, 'job')} starting"] if starting else []
        if waiting := len(others) - starting:
            parts += [f"{counted(waiting, 'job')} waiting in the queue{why}"]
        if self._is_full and not self._jobs:
            parts += ["waiting for room under the limit on submitted jobs"]
        if self._answered < self._looked:
            parts += [f"no word from the scheduler for {duration(self._silence())}"]
        return parts

    def _silence(self) -> float:
        return time.monotonic() - self._answered

    def _note_workers(self, busy: Mapping[int, bool]) -> None:
        if busy.keys() != self._busy.keys():
            self._changed = time.monotonic()
        self._busy = busy
        for number in busy.keys() & self._jobs.keys():
            job = self._jobs[number]
            if not job.has_connected:
                job.has_connected, self._unconnected = True, 0
            job.unheard, job.has_had_workers = 0, True

    def _look_interval(self) -> float:
        limits = [job.queued.walltime for job in self._jobs.values() if job.queued]
        longest = min([LOOK_SECONDS[1], *(limit / 20 for limit in limits if limit)])
        return max(LOOK_SECONDS[0], min((time.monotonic() - self._changed) / 5, longest))

    def _look(self) -> None:
        asked = time.monotonic()
        passed = asked - self._looked  # a time of silence tells nothing of what a job did
        try:
            queue = {job.id: job for job in self._group.jobs()}
        except NoAnswer:
            self._looked = time.monotonic()
            return
        self._looked = self._answered = time.monotonic()
        self._group.ids = [each.id for each in queue.values() if each.state != "ended"]
        for job in list(self._jobs.values()):
            queued = queue.get(job.id)
            if queued and queued.state != "ended":
                self._follow(job, queued, asked, passed)
            elif job.number not in self._busy:
                self._lose(job, queued)

    def _follow(self, job: _Job, queued: QueuedJob, asked: float, passed: float) -> None:
        before, job.queued = job.queued, queued
        if before and before.state != queued.state:
            self._changed = asked
            if queued.state == "waiting":
                event = "suspended" if queued.is_suspended else "requeued"
                self._say(f"Job {job.id} was {event}. It is not replaced, as it will run again.")
        job.stuck_since = min(job.stuck_since, asked) if queued.is_stuck else math.inf
        if queued.is_stuck and queued.reason not in self._stuck_reasons:
            self._stuck_reasons.add(queued.reason)
            self._say(
                f"Job {job.id} cannot start as things are ({queued.reason}). If that holds for "
                f"all jobs for {duration(STUCK_SECONDS)}, the run stops."
            )
        if queued.is_suspended:
            job.was_frozen, job.unheard, job.has_had_workers = True, 0, False
            job.not_before += passed if before and before.is_suspended else 0
        elif queued.state == "waiting":
            job.not_before, job.unheard, job.has_had_workers = asked, 0, False
        else:
            job.unheard += passed
            most = RETURN_SECONDS if job.has_had_workers else CONNECT_SECONDS
            if job.unheard > most and job.number not in self._busy and self._cancel([job]):
                self._lose(job, None, f"ran for {duration(most)} without a worker")

    def _lose(
        self, job: _Job, queued: QueuedJob | None, event: str = "ended", why: str = ""
    ) -> None:
        self._forget(job)
        self._fruitless += 1
        log = self._scripts.worker_log(self._group, job.number)
        event += f" ({queued.reason})" if queued and queued.reason else ""
        if job.has_connected or job.was_frozen or (queued and queued.was_stopped):
            self._last_loss = f"Job {job.id} {event}. {log_tail(log)}"
            self._say(f"Job {job.id} {event}. Any rows that it held are tried again.")
            return
        self._unconnected += 1
        self._last_loss = f"Job {job.id} {event}. {why or never_connected(log, self._address)}"
        if self._unconnected == 1 and self._busy:
            self._say(f"A job never connected. {self._last_loss}")
        self._pause_submissions(self._unconnected)

    def _stop_if_hopeless(self, demand: Demand) -> None:
        """Raise RunError if jobs keep ending, cannot start, never connect or are not heard of."""
        if self._fruitless >= FRUITLESS_ROUNDS * max(self._peak, 1) and not self._unconnected:
            during = f", most recently during {demand.oldest_task}" if demand.oldest_task else ""
            raise RunError(
                f"{self._fruitless} jobs in a row ended before any work was finished{during}. "
                f"Give them more walltime or memory. {self._last_loss}"
            )
        if self._busy:
            return
        jobs = list(self._jobs.values())
        if jobs and time.monotonic() - max(job.stuck_since for job in jobs) > STUCK_SECONDS:
            raise RunError(
                f"no job could start for {duration(STUCK_SECONDS)}: "
                f"{', '.join(sorted(self._stuck_reasons))}. Mend the profile, or ask the site why."
            )
        is_starting = any(job.is_running for job in jobs)
        # Later jobs may still be starting, but not for ever.
        if self._unconnected >= UNCONNECTED_JOBS + self._peak * is_starting:
            raise RunError(f"jobs start, but never connect to the driver. {self._last_loss}")
        if self._refusals and not self._jobs and self._silence() > SILENCE_SECONDS:
            raise RunError(self._last_refusal)
        if self._answered < self._looked and self._silence() > SILENCE_SECONDS:
            raise RunError(f"the scheduler has not answered for {duration(self._silence())}")

    def _submit(self) -> None:
        self._submitted += 1
        number, began = self._submitted, time.monotonic()
        try:
            script = self._scripts.worker(self._group, number, self._address)
            job_id = self._group.submit(script, self._scripts.worker_log(self._group, number))
        except (Rejected, NoAnswer) as error:
            self._refusals += 1
            self._is_full = isinstance(error, QueueFull)
            # With jobs in the queue, any rejection may be a limit in the site's own words.
            is_final = not self._peak or (not self._jobs and self._refusals >= REJECTIONS)
            if self._is_full:
                self._answered = time.monotonic()
            elif is_final and isinstance(error, Rejected):
                raise
            if str(error) != self._last_refusal:
                jobs = counted(len(self._jobs), "job")
                self._say(f"{error}\nThe run goes on with {jobs}, and asks again.")
            self._last_refusal = str(error)
            self._pause_submissions(self._refusals)
            return
        self._jobs[number] = _Job(job_id, number, began)
        self._refusals, self._is_full, self._peak = 0, False, max(self._peak, len(self._jobs))
        self._changed = self._looked = self._answered = time.monotonic()

    def _pause_submissions(self, setbacks: int) -> None:
        pause = min(RETRY_SECONDS[0] * 2 ** min(setbacks - 1, 10), RETRY_SECONDS[1])
        self._next_submission = time.monotonic() + pause

    def _release(self, count: int) -> None:
        """Cancel so many idle jobs, beginning with those that still wait."""
        idle = [job for job in self._jobs.values() if not self._busy.get(job.number)]
        idle.sort(key=lambda job: (job.number in self._busy, job.is_running, -job.number))
        self._needed = time.monotonic()
        for job in self._cancel(idle[:count]):
            self._forget(job)

    def _cancel(self, jobs: list[_Job]) -> list[_Job]:
        try:
            if jobs:
                self._group.commands.cancel([job.id for job in jobs])
        except NoAnswer:
            return []
        return jobs

    def _forget(self, job: _Job) -> None:
        del self._jobs[job.number]
        self._changed = time.monotonic()
