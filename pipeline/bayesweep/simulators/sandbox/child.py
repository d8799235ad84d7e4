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
from bayesweep.simulators.failures import end_of
from bayesweep.simulators.faults import ProgramDied, ProgramFailed
from bayesweep.simulators.requests import Reply
from bayesweep.simulators.row_batch import RowBatch
from bayesweep.simulators.sandbox.compile_lock import serialise_compilation
from bayesweep.simulators.sandbox.file_watch import FileWatch
from bayesweep.simulators.simulation import Simulation
from bayesweep.simulators.stray_randomness import count_new_generators
from bayesweep.simulators.worker_spec import WorkerSpec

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
        path, specs = connection.recv()
        sys.path += [folder for folder in path if folder not in sys.path]
        models = {name: _equipped(spec) for name, spec in pickle.loads(specs).items()}
        while True:
            request = connection.recv()
            simulation, watch = models[request.model]
            if getattr(request, "reimported", False):
                simulation, watch = _equipped(pickle.loads(specs)[request.model])
            try:
                with watch.active(request.began), simulation.loaded():
                    serialise_compilation(board[1:])
                    reply: object = simulation.reply(request, board)
            except ProgramDied as death:
                _die_like(death.code)
            except ProgramFailed as error:
                reply = str(error)
            except (Exception, SystemExit):
                reply = traceback.format_exc(limit=-8)
            board[0] = BETWEEN_ROWS
            if isinstance(reply, RowBatch | Reply):
                reply = replace(reply, cpu=cpu(), files=watch.files())
            sys.stdout.flush()
            connection.send_bytes(pickle.dumps(reply, protocol=5))


def _die_like(code: int) -> None:
    faulthandler.disable()  # the fault is not in Python
    if code < 0:
        with suppress(OSError):  # SIGKILL has no handler to reset
            signal.signal(-code, signal.SIG_DFL)
        signal.raise_signal(-code)
    os._exit(code)


def _equipped(spec: WorkerSpec) -> tuple[Any, FileWatch]:
    if spec.is_trialwise:
        from bayesweep.simulators.trialwise.request_handler import (
            RequestHandler,  # which needs pandas
        )

        return RequestHandler(spec, end_of), FileWatch(spec)
    return Simulation(spec, end_of), FileWatch(spec)
