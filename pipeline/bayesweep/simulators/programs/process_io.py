"""A program's temporary files, and waiting for its output.

A sandbox ends by being killed, so its worker removes the files.
"""

import os
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile
from typing import IO

from bayesweep import posix

SCRATCH_VARIABLE = "BAYESWEEP_SCRATCH"  # names the sandbox's folder
ERRORS_FILE = "stderr"  # in that folder: of the command that is running
POLL_MILLISECONDS = 1000  # also the time that a process left behind gets to finish writing


def new_folder() -> TemporaryDirectory[str]:
    """Return an empty temporary folder, inside the sandbox's own if there is one."""
    return TemporaryDirectory(
        prefix="bayesweep-", dir=os.environ.get(SCRATCH_VARIABLE), ignore_cleanup_errors=True
    )


def errors_file() -> IO[bytes]:
    """Open the file for a command's standard error.

    In a sandbox it has a name, so that the worker can read it after killing the command.
    """
    folder = os.environ.get(SCRATCH_VARIABLE)
    return Path(folder, ERRORS_FILE).open("w+b") if folder else TemporaryFile()


def has_more(pipe: IO[bytes], process: subprocess.Popen[bytes]) -> bool:
    """Wait until the pipe can be read, and return False if the program ends first.

    A process that the program started may hold the pipe open after its end.
    """
    has_ended = False
    while not posix.is_readable(pipe, POLL_MILLISECONDS):
        if has_ended:
            return False
        has_ended = process.poll() is not None
    return True
