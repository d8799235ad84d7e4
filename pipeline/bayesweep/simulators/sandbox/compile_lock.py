"""Numba's cache is not safe against simultaneous writers, so workers take turns to compile."""

import hashlib
import os
import socket
import sys
from collections.abc import Iterable
from contextlib import suppress
from itertools import takewhile
from pathlib import Path
from typing import TYPE_CHECKING, Any

from bayesweep import posix

if TYPE_CHECKING:
    from bayesweep.simulators.code.portable import UserCode

_HOST = "bayesweep-on-"
_listening = False


def cache_folder(codes: Iterable["UserCode"] = ()) -> Path:
    """Return Numba's cache folder for this host, since file locks may not reach other hosts.

    Numba notices an edit only to the cached function's own file, so a project that may cache
    across several files gets a folder for each version of them.
    """
    home = os.environ.get("XDG_CACHE_HOME") or Path("~/.cache").expanduser()
    folder = Path(os.environ.get("NUMBA_CACHE_DIR") or Path(home, "bayesweep", "numba"))
    # A job inherits the folder of the host that submitted it.
    shared = takewhile(lambda part: not part.startswith(_HOST), folder.parts)
    folder = Path(*shared, _HOST + socket.gethostname())
    texts = sorted({text.text for code in codes for text in code.texts.values()})
    if len(texts) > 1 and any(b"cache" in text for text in texts):
        folder /= hashlib.sha256(b"\0".join(texts)).hexdigest()[:16]
    return folder


def serialise_compilation(compiling: memoryview) -> None:
    """Make workers wait while the first compiles a cached function, and then load it.

    `compiling[0]` is above 0 meanwhile, so that the time does not count towards a timeout.
    """
    global _listening
    if _listening or "numba" not in sys.modules:
        return
    _listening = True
    from numba.core import caching, event

    lock = None
    with suppress(OSError):  # without a cache there is nothing to protect
        folder = Path(os.environ["NUMBA_CACHE_DIR"])
        folder.mkdir(parents=True, exist_ok=True)
        lock = (folder / "compile.lock").open("w")

    def set_lock(is_held: bool) -> None:
        if lock is not None:
            with suppress(OSError):
                posix.set_lock(lock, is_held)

    held_at = 0  # the depth of the compilation that holds the lock
    load = caching.Cache.load_overload

    def load_in_turn(*arguments: Any) -> Any:
        """Take the lock as Numba looks in a function's cache, which it does before compiling."""
        nonlocal held_at
        if compiling[0] and not held_at:
            held_at = compiling[0]
            set_lock(True)
        return load(*arguments)

    class Turns(event.Listener):
        def on_start(self, _: Any) -> None:
            compiling[0] += 1

        def on_end(self, _: Any) -> None:
            nonlocal held_at
            if compiling[0] == held_at:
                held_at = 0
                set_lock(False)
            compiling[0] -= 1

    caching.Cache.load_overload = load_in_turn  # type: ignore[method-assign,assignment]
    event.register("numba:compiler_lock", Turns())
