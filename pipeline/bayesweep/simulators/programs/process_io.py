"""Temporary files of programs. A sandbox ends by being killed, so its worker removes them."""

import os
import select
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile
from typing import IO

SCRATCH_VARIABLE = "BAYESWEEP_SCRATCH"  # names the sandbox's folder
ERRORS_FILE = "stderr"  # in that folder: of the command that is running
POLL_MILLISECONDS = 1000  # also the time that such a process gets to finish writing


def new_folder() -> TemporaryDirectory[str]:
    return TemporaryDirectory(
        prefix="bayesweep-", dir=os.environ.get(SCRATCH_VARIABLE), ignore_cleanup_errors=True
    )


def errors_file() -> IO[bytes]:
    """A worker finds its sandbox's by name, if it has to kill the command."""
    folder = os.environ.get(SCRATCH_VARIABLE)
    return Path(folder, ERRORS_FILE).open("w+b") if folder else TemporaryFile()


def has_more(pipe: IO[bytes], process: subprocess.Popen[bytes]) -> bool:
    """Whether a read would return at once, with bytes or with the end of the pipe."""
    watch, has_ended = select.poll(), False
    watch.register(pipe, select.POLLIN)
    while not watch.poll(POLL_MILLISECONDS):
        if has_ended:
            return False
        has_ended = process.poll() is not None
    return True
