"""Numba's cache is not safe against simultaneous writers, so workers take turns to compile."""

import fcntl
import os
import socket
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

_listening = False


def cache_folder() -> Path:
    """A folder for each host, since file locks may not reach from one to another."""
    home = os.environ.get("XDG_CACHE_HOME") or Path("~/.cache").expanduser()
    base = os.environ.get("NUMBA_CACHE_DIR") or Path(home, "bayesweep", "numba")
    host = socket.gethostname()
    return Path(base) if Path(base).name == host else Path(base, host)


def serialise_compilation(compiling: memoryview) -> None:
    """The first worker compiles, and the others wait and then load its result.

    `compiling[0]` is above 0 meanwhile, so that the time does not count towards a timeout.
    """
    global _listening
    if _listening or "numba" not in sys.modules:
        return
    _listening = True
    from numba.core import event

    lock = None
    with suppress(OSError):  # without a cache there is nothing to protect
        folder = Path(os.environ["NUMBA_CACHE_DIR"])
        folder.mkdir(parents=True, exist_ok=True)
        lock = (folder / "compile.lock").open("w")

    def set_lock(operation: int) -> None:
        if lock is not None:
            with suppress(OSError):
                fcntl.flock(lock, operation)

    class Turns(event.Listener):
        def on_start(self, _: Any) -> None:
            compiling[0] += 1
            if compiling[0] == 1:
                set_lock(fcntl.LOCK_EX)

        def on_end(self, _: Any) -> None:
            compiling[0] -= 1
            if compiling[0] == 0:
                set_lock(fcntl.LOCK_UN)

    event.register("numba:compiler_lock", Turns())
