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

from bayesweep import posix
from bayesweep.simulators.environment import cpu, loaded_libraries
from bayesweep.simulators.failures import ProgramDied, ProgramFailed, end_of
from bayesweep.simulators.programs.r_session import r_versions
from bayesweep.simulators.requests import Reply
from bayesweep.simulators.row_batch import RowBatch
from bayesweep.simulators.sandbox.compile_lock import serialise_compilation
from bayesweep.simulators.sandbox.file_watch import FileWatch
from bayesweep.simulators.simulation import Simulation
from bayesweep.simulators.stray_randomness import count_new_generators
from bayesweep.simulators.worker_spec import WorkerSpec

# Memory shared with the worker holds the current row, then whether Numba is compiling.
SHARED_BYTES = 16
BETWEEN_ROWS = -1  # no row has this number


def main() -> None:
    """Answer the worker's requests, until it closes the connection."""
    channel, shared_file, crash_file = map(int, sys.argv[1:])
    posix.block_only([])
    with suppress(OSError):  # when memory runs out, Linux should pick the simulator
        Path("/proc/self/oom_score_adj").write_text("1000")
    faulthandler.enable(crash_file, all_threads=False)
    sys.stdout.reconfigure(line_buffering=True)  # type: ignore[union-attr]
    count_new_generators()
    FileWatch.install()
    shared = memoryview(mmap.mmap(shared_file, SHARED_BYTES)).cast("q")
    connection = Connection(channel)
    with suppress(EOFError, ConnectionError):
        path, specs = connection.recv()
        sys.path += [folder for folder in path if folder not in sys.path]
        models = {name: _handler_and_watch(spec) for name, spec in pickle.loads(specs).items()}
        while True:
            request = connection.recv()
            simulation, watch = models[request.model]
            if getattr(request, "reimported", False):
                simulation, watch = _handler_and_watch(pickle.loads(specs)[request.model])
            try:
                with watch.active(request.began), simulation.loaded():
                    serialise_compilation(shared[1:])
                    reply: object = simulation.reply(request, shared)
            except ProgramDied as death:
                _die_like(death.code)
            except ProgramFailed as error:
                reply = str(error)
            except (Exception, SystemExit):
                reply = traceback.format_exc(limit=-8)
            shared[0] = BETWEEN_ROWS
            if isinstance(reply, RowBatch | Reply):
                software = loaded_libraries() | r_versions()
                reply = replace(reply, cpu=cpu(), software=software, files=watch.files())
            sys.stdout.flush()
            connection.send_bytes(pickle.dumps(reply, protocol=5))


def _die_like(code: int) -> None:
    """End this process as a program with this return code ended."""
    faulthandler.disable()  # the fault is not in Python
    if code < 0:
        with suppress(OSError):  # SIGKILL has no handler to reset
            signal.signal(-code, signal.SIG_DFL)
        signal.raise_signal(-code)
    os._exit(code)


def _handler_and_watch(spec: WorkerSpec) -> tuple[Any, FileWatch]:
    if spec.is_trialwise:
        from bayesweep.simulators.trialwise.request_handler import (
            RequestHandler,  # which needs pandas
        )

        return RequestHandler(spec, end_of), FileWatch(spec)
    return Simulation(spec, end_of), FileWatch(spec)
