"""A batch scheduler's commands, and what it says of a job."""

import subprocess
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from bayesweep.errors import RunError

ANSWER_SECONDS = 60.0  # a busy controller is slow, but a hung one must not hang the run


class Rejected(RunError):
    """The scheduler said no, or is not installed."""


class QueueFull(Rejected):
    """The site's limit on submitted jobs is reached. That clears as jobs end."""

    def __init__(self, words: str) -> None:
        super().__init__(f"The limit on submitted jobs is reached, until some end:\n{words}")


class NoAnswer(RunError):
    """The scheduler said nothing of use. It may do so next time."""


@dataclass(frozen=True)
class QueuedJob:
    """A batch job, as its scheduler reports it."""

    id: str
    name: str
    state: Literal["waiting", "running", "ending", "ended"]  # one that is ending may be requeued
    reason: str  # why it waits, or how it ended
    walltime: float | None  # in seconds
    is_stuck: bool = False  # for now, it seems that only a person can make it start
    was_stopped: bool = False  # from outside, through no fault of its own
    is_suspended: bool = False  # it waits, with its processes frozen

    @property
    def is_live(self) -> bool:
        """Whether it is waiting or running."""
        return self.state in ("waiting", "running")


def call(
    command: Sequence[str],
    *,
    seconds: float = ANSWER_SECONDS,
    folder: Path | None = None,
    environment: Mapping[str, str] | None = None,
    text: str = "",
) -> subprocess.CompletedProcess[str]:
    """Run a scheduler's command. Raise NoAnswer if it hangs, and Rejected if it is absent."""
    try:
        return subprocess.run(
            command,
            input=text,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            timeout=seconds,
            cwd=folder,
            env=environment,
            start_new_session=True,  # Ctrl-C must not cut a submission short
        )
    except subprocess.TimeoutExpired:
        raise NoAnswer(f"{command[0]} did not answer within {seconds:g} s") from None
    except OSError as error:
        if error.filename != command[0]:
            raise NoAnswer(f"{command[0]} could not be started: {error}") from None
        raise Rejected(
            f"{command[0]} is not on PATH here ({error.strerror}). Use the cluster's login node, "
            "and load the scheduler's module if the site has one."
        ) from None


def output_of(answer: subprocess.CompletedProcess[str]) -> str:
    """Return what a command printed, or else its exit status, for a message."""
    said = f"{answer.stderr.strip()}\n{answer.stdout.strip()}".strip()
    return said or f"{answer.args[0]} ended with status {answer.returncode}"
