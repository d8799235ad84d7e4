"""A worker's handle on the process that runs its simulators.

Running them apart means that a crash, a hang or a held GIL harms no Dask worker, and that the
faulty row is known exactly.
"""

import mmap
import os
import pickle
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from multiprocessing.connection import Pipe
from pathlib import Path
from typing import Any

import psutil

from bayesweep import posix
from bayesweep.errors import RunError
from bayesweep.simulators.failures import FROM_OUTSIDE, end_of, ending, with_output
from bayesweep.simulators.programs.process_io import ERRORS_FILE, SCRATCH_VARIABLE
from bayesweep.simulators.requests import SimulateRows, TrialRequest
from bayesweep.simulators.row_batch import Failure
from bayesweep.simulators.sandbox.child import BETWEEN_ROWS, SHARED_BYTES
from bayesweep.simulators.sandbox.process_tree import ProcessTree

WATCH_SECONDS = 0.05  # how late a timeout or a surge of memory may be noticed
LONGEST_GAP = 0.25  # a longer gap between checks means that the watcher was suspended as well
RELAY_BYTES = 2**20  # of output at a time, so that a flood of it takes little memory
_ONE_THREAD = ("OMP", "MKL", "OPENBLAS", "NUMBA", "NUMEXPR")


class Died(Exception):
    """The process ended during `row`, which is to blame once this has happened `repeats` times."""

    def __init__(self, row: int, failure: Failure, repeats: int) -> None:
        super().__init__(failure.message)
        self.row, self.failure, self.repeats = row, failure, repeats


class Sandbox:
    """A child process that runs simulators, within limits on time and memory."""

    def __init__(
        self, search_path: list[str], specs: bytes, memory_limit: int | None, cache: Path
    ) -> None:
        self._memory_limit = memory_limit
        self._setup: object = (search_path, specs)
        self._crash_log = tempfile.TemporaryFile()  # noqa: SIM115
        # Through a file, so that a failure can quote it and no program holds the user's pipe open.
        self._output, self._relayed = tempfile.TemporaryFile("a+b", buffering=0), 0  # noqa: SIM115
        posix.always_append(self._output)
        self._scratch, self._last_errors = tempfile.mkdtemp(prefix="bayesweep-"), ""
        self._tree = ProcessTree(self._scratch)
        self._connection, theirs = Pipe()
        with tempfile.TemporaryFile() as shared_file, theirs:
            shared_file.truncate(SHARED_BYTES)
            self._shared = memoryview(mmap.mmap(shared_file.fileno(), SHARED_BYTES)).cast("q")
            self._shared[0] = BETWEEN_ROWS
            files = (theirs.fileno(), shared_file.fileno(), self._crash_log.fileno())
            start = "from bayesweep.simulators.sandbox.child import main; main()"
            self._process = posix.start_sharing(
                # -P: a file such as random.py in the working directory must not shadow anything.
                [sys.executable, "-P", "-c", start, *map(str, files)],
                files,
                self._tree.group,
                env=_environment(cache) | {SCRATCH_VARIABLE: self._scratch},
                stdin=subprocess.DEVNULL,
                stdout=self._output,
                stderr=self._output,
            )
        self._root = psutil.Process(self._process.pid)

    def ask(self, request: SimulateRows | TrialRequest, timeout: float | None) -> Any:
        """Return the reply to a request. Raise Died if the process crashes or passes a limit."""
        is_fresh = self._setup is not None
        try:
            if is_fresh:
                self._connection.send(self._setup)
                self._setup = None
            self._connection.send(request)
            self._watch(timeout, is_fresh, request.start)
            reply = pickle.loads(self._connection.recv_bytes())
        except (EOFError, OSError):
            raise self._crashed(is_fresh, request.start) from None
        self._tree.watch(self._root, is_resting=True)
        self._relay()
        self._relayed = self._output.truncate(0)
        if isinstance(reply, str):
            raise RunError(
                f"a worker on {socket.gethostname()} cannot simulate {request.model!r}:\n{reply}"
            )
        return reply

    def kill(self) -> None:
        """End the process and its programs, and remove their temporary files."""
        self._tree.kill()
        self._process.kill()  # it may have left its group
        self._process.wait()
        with suppress(OSError), Path(self._scratch, ERRORS_FILE).open("rb") as errors:
            self._last_errors = end_of(errors.fileno())
        shutil.rmtree(self._scratch, ignore_errors=True)

    def _relay(self) -> None:
        """Pass the process's new output on to standard error, as standard output is for results."""
        end = os.fstat(self._output.fileno()).st_size
        for start in range(self._relayed, end, RELAY_BYTES):
            with suppress(OSError), open(2, "wb", closefd=False) as terminal:
                terminal.write(
                    posix.read_at(self._output.fileno(), min(RELAY_BYTES, end - start), start)
                )
        self._relayed = end

    def _watch(self, timeout: float | None, is_fresh: bool, first_row: int) -> None:
        """Wait for a reply. Kill the process if a call takes too long, or too much memory."""
        row, spent, now = BETWEEN_ROWS, 0.0, time.monotonic()
        while not self._connection.poll(WATCH_SECONDS):
            if self._process.poll() is not None:  # a process that it forked holds the pipe open
                raise EOFError
            self._relay()
            self._tree.watch(self._root)
            before, now = now, time.monotonic()
            if self._shared[0] != row or self._shared[1] or row == BETWEEN_ROWS:
                row, spent = self._shared[0], 0.0
            elif timeout and not self._is_stopped():
                spent += min(now - before, LONGEST_GAP)
            if timeout and spent > timeout:
                self.kill()
                message = f"ran past its timeout of {timeout:g} s"
                raise Died(row, self._failure("timeout", message), 1)
            if self._memory_limit and self._tree.exceeds(self._root, self._memory_limit):
                self.kill()
                message = f"used more memory than a worker's {self._memory_limit / 1e6:,.0f} MB"
                raise self._died(self._failure("out of memory", message), is_fresh, first_row)

    def _is_stopped(self) -> bool:
        with suppress(psutil.Error):
            return self._root.status() == psutil.STATUS_STOPPED
        return False

    def _failure(self, cause: str, message: str, stack: str = "") -> Failure:
        self._relay()
        output = self._last_errors or end_of(self._output.fileno())
        return Failure(cause, message, with_output(stack, output))

    def _crashed(self, is_fresh: bool, first_row: int) -> Died:
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(5)
        self.kill()
        code = self._process.returncode
        if -code in FROM_OUTSIDE:
            name = signal.Signals(-code).name
            message = f"its process got {name} on every attempt. Running out of memory does that."
            return Died(self._shared[0], self._failure(f"killed ({name})", message), 3)
        cause = ending(code)
        self._crash_log.seek(0)
        stack = self._crash_log.read().decode(errors="replace")
        own_frames = stack.find(str(Path(__file__).parents[1]))
        stack = stack[:own_frames].rpartition("\n")[0] if own_frames > 0 else stack
        failure = self._failure(cause, f"the simulator crashed its process: {cause}", stack)
        return self._died(failure, is_fresh, first_row)

    def _died(self, failure: Failure, is_fresh: bool, first_row: int) -> Died:
        """Return the death, with how often it must happen before the row is blamed.

        An earlier row may have leaked or corrupted memory, unless there was none.
        """
        row = self._shared[0]
        return Died(row, failure, 1 if is_fresh and row == first_row else 2)


def _environment(cache: Path) -> dict[str, str]:
    # Threads would fight the other workers, and can change the last bits of a sum.
    fixed = {f"{library}_NUM_THREADS": "1" for library in _ONE_THREAD}
    fixed |= {"VECLIB_MAXIMUM_THREADS": "1", "PYTHONHASHSEED": "0", "NUMBA_CACHE_DIR": str(cache)}
    # Dask has glibc hand memory back at once, so that every large array costs page faults anew.
    fixed |= {"MALLOC_TRIM_THRESHOLD_": str(2**27), "MALLOC_MMAP_THRESHOLD_": str(2**25)}
    return {**os.environ, **fixed}
