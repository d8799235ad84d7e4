"""Ctrl-C, SIGTERM and SIGHUP: the first stops the run in good order, the second at once."""

import os
import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Self

from bayesweep import posix

INTERRUPTED = 130  # the shell's status for Ctrl-C: 128 and the signal's number


class Interrupts:
    """A context that turns the signals into KeyboardInterrupt, which can be deferred."""

    # The command line ends the process at a second signal. Inside a user's program, it raises.
    second_ends_process = False

    def __init__(self) -> None:
        self.received: signal.Signals | None = None
        self._is_deferring = False
        self._previous: dict[signal.Signals, Any] = {}

    def __enter__(self) -> Self:
        posix.require()
        if threading.current_thread() is threading.main_thread():
            for number in (signal.SIGINT, signal.SIGTERM, posix.HANG_UP):
                if number != posix.HANG_UP or signal.getsignal(number) != signal.SIG_IGN:  # nohup
                    self._previous[number] = signal.signal(number, self._handle)
        return self

    def __exit__(self, *_: object) -> None:
        for number, handler in self._previous.items():
            signal.signal(number, signal.SIG_DFL if handler is None else handler)

    @contextmanager
    def deferred(self) -> Iterator[None]:
        """Hold back a first signal until the block ends. Meanwhile it only sets `received`."""
        self._is_deferring = True
        try:
            yield
        finally:
            self._is_deferring = False
            if self.received:  # it may also have reached the workers, and caused a fault there
                raise KeyboardInterrupt

    def _handle(self, number: int, _: object) -> None:
        if self.received and number != signal.SIGINT:
            return  # a closing terminal or a scheduler often sends its signal twice
        is_second, self.received = self.received is not None, signal.Signals(number)
        if is_second and self.second_ends_process:
            os._exit(INTERRUPTED)
        if is_second or not self._is_deferring:
            raise KeyboardInterrupt
