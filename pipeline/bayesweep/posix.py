"""All that only POSIX systems have. A port to Windows would begin here.

Reading a finished run needs none of it, so this module imports anywhere, and whatever runs a
user's code first calls `require`.
"""

import ctypes
import os
import select
import signal
import subprocess
import sys
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import IO, Any

from bayesweep.errors import InputError

try:
    import fcntl
except ImportError:
    fcntl = None  # type: ignore[assignment]

HANG_UP: Any = getattr(signal, "SIGHUP", None)
KILL: Any = getattr(signal, "SIGKILL", None)

# It leads a process group, and ends that when its input closes: when its parent does, however that
# dies. Each line that it reads lists the members that have left the group. It also removes a
# folder, once those that write there have been told to end.
_WATCHDOG = (
    "trap '' HUP INT TERM; while read -r line; do left=$line; done; "
    'kill -9 $left; kill 0; rm -rf -- "$0"; kill -9 0'
)


def require() -> None:
    """Raise InputError on a system that cannot run simulators."""
    if fcntl is None:
        raise InputError(
            "running models needs Linux or macOS: on Windows, use WSL for this command"
        )


def user_id() -> int:
    """Return the number of this process's user."""
    return os.getuid()


def flush(descriptor: int) -> None:
    """Flush a file to the disk itself.

    On macOS, fsync stops at the drive's cache, which a power cut empties in any order.
    """
    if full_sync := getattr(fcntl, "F_FULLFSYNC", None):
        with suppress(OSError):  # not every file system has it
            fcntl.fcntl(descriptor, full_sync)
            return
    os.fsync(descriptor)


def set_lock(file: IO[Any], is_held: bool) -> None:
    """Wait for a file's lock among this host's processes, or give it up."""
    fcntl.flock(file, fcntl.LOCK_EX if is_held else fcntl.LOCK_UN)


def always_append(file: IO[Any]) -> None:
    """Make every process that shares this open file write at its end."""
    fcntl.fcntl(file, fcntl.F_SETFL, os.O_APPEND)


def read_at(descriptor: int, count: int, start: int) -> bytes:
    """Read from a file without moving the position, which another process may share."""
    return os.pread(descriptor, count, start)


def is_readable(pipe: IO[bytes], milliseconds: int) -> bool:
    """Wait until a pipe has something to read or has closed, but no longer than this."""
    watch = select.poll()
    watch.register(pipe, select.POLLIN)
    return bool(watch.poll(milliseconds))


def block_signals(signals: Iterable[int]) -> set[int | signal.Signals]:
    """Hold back these signals too, here and in new children. Return those held back before."""
    return signal.pthread_sigmask(signal.SIG_BLOCK, signals)


def block_only(signals: Iterable[int]) -> None:
    """Hold back just these signals."""
    signal.pthread_sigmask(signal.SIG_SETMASK, signals)


def start_sharing(
    words: Sequence[Any], descriptors: Sequence[int], group: int | None = None, **options: Any
) -> subprocess.Popen[bytes]:
    """Start a program that inherits some open files, in a process group if one is given."""
    return subprocess.Popen(words, pass_fds=descriptors, process_group=group, **options)


def start_watchdog(folder: str) -> subprocess.Popen[bytes]:
    """Start the leader of a new process group, which ends it and this folder with its parent."""
    quiet: Any = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    words = ["/bin/sh", "-c", _WATCHDOG, folder]
    return start_sharing(words, (), 0, bufsize=0, stdin=subprocess.PIPE, **quiet)


def group_of(process: int) -> int:
    """Return a process's group."""
    return os.getpgid(process)


def kill_group(group: int) -> None:
    """End every process of a group, if any is left."""
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(group, KILL)


def release_memory() -> None:
    """Hand freed memory back to the system. glibc would keep what each finished thread has used."""
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)
