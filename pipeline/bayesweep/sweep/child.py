"""The process in which simulators run. Its worker watches it, and outlives it if it crashes."""

import ctypes
import faulthandler
import mmap
import os
import pickle
import signal
import sys
import traceback
from contextlib import suppress
from multiprocessing.connection import Connection
from pathlib import Path

from bayesweep.sweep.compile_lock import serialise_compilation
from bayesweep.sweep.simulation import Simulation

# The board is memory shared with the worker: the current row, then whether Numba is compiling.
BOARD_BYTES = 16
BETWEEN_ROWS = -1

_PR_SET_PDEATHSIG = 1


def main() -> None:
    parent, channel, board_file, crash_file = map(int, sys.argv[1:])
    _die_with(parent)
    faulthandler.enable(crash_file, all_threads=False)
    board = memoryview(mmap.mmap(board_file, BOARD_BYTES)).cast("q")
    connection = Connection(channel)
    with suppress(EOFError, ConnectionError):
        path, jobs = connection.recv()
        sys.path += [folder for folder in path if folder not in sys.path]
        simulations = {name: Simulation(job) for name, job in pickle.loads(jobs).items()}
        while True:
            request = connection.recv()
            simulation = simulations[request.model]
            try:
                with simulation.loaded():
                    serialise_compilation(board[1:])
                    answer = simulation.raw_form if request.form_only else simulation.rows
                    reply: object = answer(request, board)  # type: ignore[arg-type]
            except (Exception, SystemExit):
                reply = traceback.format_exc(limit=-8)
            board[0] = BETWEEN_ROWS
            sys.stdout.flush()
            connection.send_bytes(pickle.dumps(reply, protocol=5))


def _die_with(parent: int) -> None:
    """Elsewhere than on Linux, it ends when it next finds its worker gone."""
    signal.pthread_sigmask(signal.SIG_SETMASK, [])
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
        with suppress(OSError):  # when memory runs out, the kernel should pick the simulator
            Path("/proc/self/oom_score_adj").write_text("1000")
    if os.getppid() != parent:
        sys.exit()
