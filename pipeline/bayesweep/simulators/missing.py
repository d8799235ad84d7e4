"""Tells the failures that belong to a machine, which lacks something, from those of a row."""

import re
from contextlib import suppress
from pathlib import Path

from bayesweep.simulators.row_batch import Failure

CANNOT_START = "the program cannot start"
_NOT_FOUND = (
    "exit with status 127"  # from a shell without the program, or a loader without a library
)
_NO_SOFTWARE = re.compile(
    r"^(ModuleNotFoundError|ImportError): |there is no package called|cannot open shared object"
    r"|returned non-zero exit status 127|_execute_child\n.*\n(.*\^\n)?FileNotFoundError",
    re.MULTILINE,
)
_NO_FILE = re.compile(r"No such file|[Cc]annot open|not found|does not exist")
_PATH = re.compile(r"""'(/[^'\n]+)'|"(/[^"\n]+)"|(?<![\w./])(/[^\s:'"]+)""")
_LAST_LINES = 4  # of a program's output, where it says why it gave up
_OUTPUT = "The last output was:"


def lacks_software(failure: Failure) -> bool:
    """Return whether a program, a library or a package was not found, which no row can cause."""
    return failure.cause in (CANNOT_START, _NOT_FOUND) or bool(
        _NO_SOFTWARE.search(_reason(failure))
    )


def absent_files(failure: Failure) -> list[str]:
    """Return the files that a failure says are missing, as far as they are on this machine."""
    found = []
    for line in filter(_NO_FILE.search, _reason(failure).splitlines()):
        for path in ("".join(groups) for groups in _PATH.findall(line)):
            with suppress(OSError):  # it may be no path at all
                found += [] if Path(path).exists() else [path]
    return found


def _reason(failure: Failure) -> str:
    """Return what ended a call. Earlier errors, and earlier output, may have been harmless."""
    stack, _, output = failure.traceback.partition(_OUTPUT)
    is_program = stack.startswith("$ ") or "CalledProcessError" in failure.cause
    lines = [*stack.strip().splitlines()[-_LAST_LINES:]]
    lines += output.strip().splitlines()[-_LAST_LINES:] if is_program else []
    return "\n".join([failure.message, *lines])
