"""Reading a file that another host may replace at any moment."""

import errno
import time
from pathlib import Path

from bayesweep.errors import RunError

STALE_PAUSES = (0.0, 0.1, 0.5, 2.0)  # in seconds; one more look-up nearly always does


def read_shared(path: Path) -> bytes:
    """Return a file's content, trying again if it is replaced during the read.

    On NFS that gives ESTALE, and the file's name then leads to the new one.
    """
    for pause in STALE_PAUSES:
        try:
            return path.read_bytes()
        except OSError as error:
            if error.errno != errno.ESTALE:
                raise
        time.sleep(pause)
    raise RunError(f"{path} has a stale NFS handle. Check the mount, and try again.")
