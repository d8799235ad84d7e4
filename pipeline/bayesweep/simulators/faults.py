"""How a simulator outside Python can go wrong."""

import signal

FROM_OUTSIDE = (signal.SIGKILL, signal.SIGTERM, signal.SIGHUP, signal.SIGINT)


class ProgramFailed(Exception):
    """Its row fails. Rows are grouped by `cause`, so that holds no values."""

    def __init__(self, cause: str, message: str, detail: str = "") -> None:
        super().__init__(f"{message}\n{detail}".rstrip())
        self.cause, self.message, self.detail = cause, message, detail


class ProgramDied(BaseException):
    """The row may be innocent. The sandbox dies in the same way, and its worker finds out."""

    def __init__(self, program: str, code: int) -> None:
        super().__init__(f"{program} ended: {ending(code)}")
        self.code = code


def ending(code: int) -> str:
    """Of a process with this return code."""
    if code >= 0:
        return f"exit with status {code}"
    name = next((each.name for each in signal.Signals if each == -code), f"signal {-code}")
    return f"{signal.strsignal(-code)} ({name})"
