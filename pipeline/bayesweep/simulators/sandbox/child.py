"""The process in which simulators run. Its worker watches it, and outlives it if it crashes."""

import faulthandler
import mmap
import os
import pickle
import signal
import sys
import traceback
from contextlib import suppress
from dataclasses import replace
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

from bayesweep.simulators.environment import cpu
from bayesweep.simulators.job import ModelJob
from bayesweep.simulators.outcome import LAST_OUTPUT
from bayesweep.simulators.piece import Piece
from bayesweep.simulators.sandbox.compile_lock import serialise_compilation
from bayesweep.simulators.sandbox.file_watch import FileWatch
from bayesweep.simulators.simulation import Simulation
from bayesweep.simulators.stray_randomness import count_new_generators
from bayesweep.simulators.trialwise.errands import Answer

# The board is memory shared with the worker: the current row, then whether Numba is compiling.
BOARD_BYTES = 16
BETWEEN_ROWS = -1  # no row has this number


def main() -> None:
    channel, board_file, crash_file = map(int, sys.argv[1:])
    signal.pthread_sigmask(signal.SIG_SETMASK, [])
    with suppress(OSError):  # when memory runs out, Linux should pick the simulator
        Path("/proc/self/oom_score_adj").write_text("1000")
    faulthandler.enable(crash_file, all_threads=False)
    sys.stdout.reconfigure(line_buffering=True)  # type: ignore[union-attr]
    count_new_generators()
    FileWatch.install()
    board = memoryview(mmap.mmap(board_file, BOARD_BYTES)).cast("q")
    connection = Connection(channel)
    with suppress(EOFError, ConnectionError):
        path, jobs = connection.recv()
        sys.path += [folder for folder in path if folder not in sys.path]
        models = {name: _equipped(job) for name, job in pickle.loads(jobs).items()}
        while True:
            request = connection.recv()
            simulation, watch = models[request.model]
            if getattr(request, "reimported", False):
                simulation, watch = _equipped(pickle.loads(jobs)[request.model])
            try:
                with watch.active(request.began), simulation.loaded():
                    serialise_compilation(board[1:])
                    reply: object = simulation.answer(request, board)
            except (Exception, SystemExit):
                reply = traceback.format_exc(limit=-8)
            board[0] = BETWEEN_ROWS
            if isinstance(reply, Piece | Answer):
                reply = replace(reply, cpu=cpu(), files=watch.files())
            sys.stdout.flush()
            connection.send_bytes(pickle.dumps(reply, protocol=5))


def last_output(descriptor: int = 2) -> str:
    """The end of the file that takes the output of this process and its programs."""
    with suppress(OSError):  # the simulator may have redirected it
        start = max(os.fstat(descriptor).st_size - LAST_OUTPUT, 0)
        return os.pread(descriptor, LAST_OUTPUT, start).decode(errors="replace")
    return ""


def _equipped(job: ModelJob) -> tuple[Any, FileWatch]:
    if job.is_adaptive:
        from bayesweep.simulators.trialwise.answering import Answering  # which needs pandas

        return Answering(job, last_output), FileWatch(job)
    return Simulation(job, last_output), FileWatch(job)
