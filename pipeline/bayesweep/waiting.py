"""A line on standard error now and then, while work that has no bar of its own takes long."""

import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass

from bayesweep.wording import duration

# Seconds between lines. They grow from the first to the last, so that a log stays short.
FIRST_GAP, LAST_GAP = 4.0, 120.0


@dataclass
class _Phase:
    doing: str
    step: str = ""


_current: ContextVar[_Phase | None] = ContextVar("phase", default=None)


@contextmanager
def waiting(doing: str) -> Iterator[None]:
    """Say now and then what is being done. Inside another `waiting`, name a step of that one."""
    if _current.get():
        at_step(doing[0].lower() + doing[1:])
        yield
        at_step("")
        return
    phase, ended = _Phase(doing), threading.Event()
    speaker = threading.Thread(target=_speak, args=(phase, ended), daemon=True)
    token = _current.set(phase)
    speaker.start()
    try:
        yield
    finally:
        ended.set()
        _current.reset(token)
        speaker.join()


def at_step(step: str) -> None:
    """Name the step that the current `waiting` has reached."""
    if phase := _current.get():
        phase.step = step


def _speak(phase: _Phase, ended: threading.Event) -> None:
    began, gap = time.monotonic(), FIRST_GAP
    while not ended.wait(gap):
        passed = time.monotonic() - began
        line = ": ".join(filter(None, [phase.doing, phase.step]))
        with suppress(OSError):  # the terminal may have gone
            print(f"{line} ({duration(passed)} so far)", file=sys.stderr, flush=True)
        gap = min(max(passed / 2, FIRST_GAP), LAST_GAP)
