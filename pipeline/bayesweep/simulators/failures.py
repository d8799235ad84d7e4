"""How a simulator can go wrong, and the failures of rows that this gives."""

import os
import signal
import traceback
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from subprocess import CalledProcessError, TimeoutExpired

import numpy as np

from bayesweep import posix
from bayesweep.data.statistics import BadStatistics, in_order
from bayesweep.simulators.requests import SimulateRows
from bayesweep.simulators.row_batch import Failure

LAST_OUTPUT = 2000  # characters that a failure shows of what a program wrote
_HERE = str(Path(__file__).parent)
FROM_OUTSIDE = (posix.KILL, signal.SIGTERM, posix.HANG_UP, signal.SIGINT)


class ProgramFailed(Exception):
    """A command or R failed on one row. Rows are grouped by `cause`, so that holds no values."""

    def __init__(self, cause: str, message: str, detail: str = "") -> None:
        super().__init__(f"{message}\n{detail}".rstrip())
        self.cause, self.message, self.detail = cause, message, detail


class ProgramDied(BaseException):
    """A command or R was killed or crashed, which may be no fault of the row.

    The sandbox then dies in the same way, and its worker finds out whether the row is to blame.
    """

    def __init__(self, program: str, code: int) -> None:
        super().__init__(f"{program} ended: {ending(code)}")
        self.code = code


def ending(code: int) -> str:
    """Say how a process with this return code ended."""
    if code >= 0:
        return f"exit with status {code}"
    name = next((each.name for each in signal.Signals if each == -code), f"signal {-code}")
    return f"{signal.strsignal(-code)} ({name})"


class KnownFailure(Exception):
    """Fails a call without making it, since it has already killed its process."""


class RowCollector:
    """The statistics' names and the failures, as a request's rows reveal them."""

    def __init__(
        self, request: SimulateRows, deadline: float, last_output: Callable[[], str]
    ) -> None:
        self._last_output = last_output
        self.request, self.deadline, self.names = request, deadline, request.names
        self.failures: dict[str, Failure] = {}

    def ordered(self, names: tuple[str, ...], values: np.ndarray) -> np.ndarray:
        """Return the values in the order of the model's statistics, which its first row sets."""
        self.names = self.names or names
        return in_order(self.names, names, values)

    def fail(self, start: int, stop: int, error: BaseException) -> None:
        """Record that these rows failed with this error."""
        if isinstance(error, KnownFailure):
            known = error.args[0]
            failure = Failure(known.cause, known.message, known.traceback)
        elif isinstance(error, ProgramFailed):
            failure = Failure(error.cause, error.message, error.detail)
        elif isinstance(error, BadStatistics):
            failure = Failure(error.cause, str(error))
        else:
            failure = Failure(_cause_of(error), "")
        if failure.cause not in self.failures and not failure.message:  # formatting is slow
            failure = failure_of(error, self._last_output)
        self.failures.setdefault(failure.cause, failure).add(start, stop)


def failure_of(error: BaseException, last_output: Callable[[], str]) -> Failure:
    """Return an error as a failure, with the user's part of the traceback and the last output."""
    message = traceback.format_exception_only(error)[0].strip()[:2000]
    stack = with_output(_users_traceback(error), _captured(error) or last_output())
    return Failure(_cause_of(error), message, stack)


def with_output(stack: str, output: str) -> str:
    """Return a traceback, followed by the end of what was printed."""
    output = output[-LAST_OUTPUT:].strip()
    return f"{stack.rstrip()}\nThe last output was:\n{output}\n".lstrip() if output else stack


def end_of(descriptor: int = 2) -> str:
    """Return the end of a file that takes output: by default, this process's standard error."""
    with suppress(OSError):  # the simulator may have redirected it
        start = max(os.fstat(descriptor).st_size - LAST_OUTPUT, 0)
        return posix.read_at(descriptor, LAST_OUTPUT, start).decode(errors="replace")
    return ""


def _captured(error: BaseException | None) -> str:
    """Return what a failed program wrote, if `subprocess` kept it, also behind another error."""
    while error is not None:
        if isinstance(error, CalledProcessError | TimeoutExpired):
            text = error.stderr or error.output or ""
            return text.decode(errors="replace") if isinstance(text, bytes) else text
        error = error.__context__
    return ""


def _cause_of(error: BaseException) -> str:
    """Return an error's kind and place. Its message may hold values, and so differ in each row."""
    *_, (frame, line) = traceback.walk_tb(error.__traceback__)
    return f"{type(error).__name__} at {Path(frame.f_code.co_filename).name}:{line}"


def _users_traceback(error: BaseException) -> str:
    frames = error.__traceback__
    while frames and frames.tb_frame.f_code.co_filename.startswith(_HERE):
        frames = frames.tb_next
    return "".join(traceback.format_exception(type(error), error, frames, limit=-30))[-20_000:]
