"""Waiting for a program's pipe, which a process that it started may hold open after its end."""

import select
import subprocess
from typing import IO

GLANCE_MILLISECONDS = 1000  # also the time that such a process gets to finish writing


def has_more(pipe: IO[bytes], process: subprocess.Popen[bytes]) -> bool:
    """Whether a read would return at once, with bytes or with the end of the pipe."""
    watch, has_ended = select.poll(), False
    watch.register(pipe, select.POLLIN)
    while not watch.poll(GLANCE_MILLISECONDS):
        if has_ended:
            return False
        has_ended = process.poll() is not None
    return True
