"""Progress and notices, on standard error and in the run's log."""

import sys
import time
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import partial
from html import escape
from pathlib import Path
from typing import Any

import numpy as np

from bayesweep.simulators.row_batch import DONE, FAILED, PENDING
from bayesweep.wording import duration, rate

RATE_WINDOW = 60  # of the latest changes in the count
QUIET_SECONDS = 60  # after this long without a finished row, say so
COMPILING_SECONDS = 10  # a longer wait for the first row is explained, where Numba is in use

Bar = Callable[[str, float], None]  # shows a line, and the share that is finished


class Progress:
    """A run's bar or lines of progress, and its notices."""

    def __init__(self, log: Path) -> None:
        self._log = log
        self._bar: Bar | None = None
        self._history: deque[tuple[float, int]] = deque(maxlen=RATE_WINDOW)
        self._began = self._next_line = 0.0
        self._line = self._said = ""
        self.figures: dict[str, Any] = {}  # for `status`, through the lock's heartbeat

    def say(self, text: str) -> None:
        """Print a notice on standard error, and add it to the log."""
        self._record(text)
        with suppress(OSError):  # the terminal may have gone
            print(text, file=sys.stderr, flush=True)

    @contextmanager
    def showing(self) -> Iterator[None]:
        """Show progress while inside, and record its last line on leaving."""
        self._began = time.monotonic()
        self._history.clear()
        self._next_line = 0.0
        try:
            with _bar() as self._bar:
                yield
        finally:
            if self._line != self._said:
                (self._record if self._bar else self.say)(self._line)
            self._bar = None
            self.figures.update(rows_per_second=None, seconds_left=None)

    def update(
        self, counts: Mapping[str, np.ndarray], workers: str, threads: int, may_grow: bool = False
    ) -> None:
        """Show the rows finished, the speed and the time left, from each model's counts.

        If those `may_grow`, the time is only the least that it will take.
        """
        now, total = time.monotonic(), np.sum(list(counts.values()), axis=0)
        finished = int(total[DONE] + total[FAILED])
        if not self._history or finished != self._history[-1][1]:
            self._history.append((now, finished))
        speed = self._speed(now)
        left = int(total[PENDING]) / speed if speed else None
        self.figures.update(rows_per_second=speed, seconds_left=left, workers=workers)

        parts = [f"{finished:,} of {total.sum():,} rows"]
        parts += [f"{total[FAILED]:,} failed"] if total[FAILED] else []
        parts += [rate(speed)] if speed else []
        parts += [f"{'at least ' if may_grow else ''}{duration(left)} left"] if left else []
        parts += [workers]
        if (quiet := now - self._history[-1][0]) > QUIET_SECONDS:
            parts += [f"no row has finished for {duration(quiet)}"]
        is_starting = threads and len(self._history) == 1 and "numba" in sys.modules
        if is_starting and quiet > COMPILING_SECONDS:
            parts += ["Numba may be compiling"]
        self._show(", ".join(parts), finished / total.sum(), now)

    def _speed(self, now: float) -> float | None:
        # Start-up and compiling come before the first change, so leave it out when possible.
        (began, before), (last, after) = self._history[len(self._history) > 2], self._history[-1]
        if after <= before:  # the count falls when rows are withdrawn
            return None
        typical_gap = (last - began) / max(len(self._history) - 2, 1)
        return (after - before) / (max(last, now - typical_gap) - began)

    def _show(self, line: str, share: float, now: float) -> None:
        self._line = line
        if self._bar:
            with suppress(OSError):
                self._bar(line, share)
        if now >= self._next_line:
            (self._record if self._bar else self.say)(line)
            self._said = line
            self._next_line = now + min(max((now - self._began) / 5, 3), 300)

    def _record(self, text: str) -> None:
        with suppress(OSError):  # a log is no reason to stop
            self._log.parent.mkdir(exist_ok=True)
            with self._log.open("a", encoding="utf-8", errors="replace") as file:
                file.write(f"{time.strftime('%Y-%m-%d %H:%M:%S')} {text}\n")


@contextmanager
def _bar() -> Iterator[Bar | None]:
    """Yield a function that draws the bar, or None where output goes to a file."""
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    if hasattr(shell, "kernel"):
        from IPython.display import display

        yield partial(_show_in_notebook, display({"text/plain": ""}, raw=True, display_id=True))
    elif sys.stderr.isatty():
        from rich import console, progress

        bar = progress.Progress(
            progress.BarColumn(bar_width=16),
            progress.TextColumn("{task.description}", markup=False),
            console=console.Console(stderr=True),
            auto_refresh=False,
            redirect_stdout=False,
        )
        task = bar.add_task("", total=1)
        bar.start()
        try:
            yield lambda line, share: bar.update(
                task, description=line, completed=share, refresh=True
            )
        finally:
            with suppress(OSError):  # the terminal may have gone
                bar.stop()
    else:
        yield None


def _show_in_notebook(handle: Any, line: str, share: float) -> None:
    """Draw the bar as plain HTML that updates in place, so that it needs no widgets."""
    markup = f'<progress value="{share:.4f}"></progress> {escape(line)}'
    handle.update({"text/plain": line, "text/html": markup}, raw=True)
