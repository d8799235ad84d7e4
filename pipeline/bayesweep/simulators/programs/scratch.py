"""Temporary files of programs. A sandbox ends by being killed, so its worker removes them."""

import os
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile
from typing import IO

VARIABLE = "BAYESWEEP_SCRATCH"  # names the sandbox's folder
ERRORS = "stderr"  # in that folder: of the command that is running


def new_folder() -> TemporaryDirectory[str]:
    return TemporaryDirectory(
        prefix="bayesweep-", dir=os.environ.get(VARIABLE), ignore_cleanup_errors=True
    )


def errors_file() -> IO[bytes]:
    """A worker finds its sandbox's by name, if it has to kill the command."""
    folder = os.environ.get(VARIABLE)
    return Path(folder, ERRORS).open("w+b") if folder else TemporaryFile()
