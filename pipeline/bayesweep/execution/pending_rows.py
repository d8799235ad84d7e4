"""The rows that are still to be handed out, and how many to put in each task."""

import math
import time
from collections import deque
from collections.abc import Iterable

from bayesweep.simulators.row_batch import Failure, RowBatch
from bayesweep.simulators.sandbox.probe import GOLDEN_RATIO
from bayesweep.simulators.worker_spec import WorkerSpec

MAX_TASK_VALUES = 2**20  # bounds the memory of a task's result

# A model whose code has never given a dataset is given up after this many calls have failed.
HOPELESS_CALLS = 32  # one that works for a fifth of its rows is given up once in 1,000 runs
HOPELESS_SLOW_CALLS, HOPELESS_SECONDS = 8, 5.0  # fewer, once the user has waited this long


class PendingRows:
    """One model's pending rows, as stretches of whole units that each lie in one segment."""

    def __init__(
        self,
        spec: WorkerSpec,
        pending: Iterable[tuple[int, int]],
        names: tuple[str, ...],
        is_new_code: bool = False,
    ) -> None:
        self.spec, self.names = spec, names
        self.has_worked = bool(names) and not is_new_code
        self.needs_probe = True  # it goes with a task, whose rows stay pending until it has passed
        self.rows = 0
        self.seconds_per_call: float | None = None
        self.first_failure: Failure | None = None
        self._stretches: deque[tuple[int, int]] = deque()
        self._failed_calls = self._probes = self._batches = 0
        self._failing_since = math.inf
        self._recent_seconds = self._recent_calls = 0.0
        self.give_back(pending)
        self._initial_rows = self.rows

    @property
    def share_left(self) -> float:
        """The share of the rows first pending that are still to be handed out."""
        return self.rows / self._initial_rows if self._initial_rows else 0.0

    @property
    def calls(self) -> int:
        """How many calls of the simulator the rows take."""
        return -(-self.rows // self.spec.unit)

    @property
    def is_known(self) -> bool:
        """Whether the model has given a dataset. Until then, each task is a single call."""
        return self.has_worked and bool(self.names)

    @property
    def is_hopeless(self) -> bool:
        """Whether so many calls have failed, and none worked, that the model is to be given up."""
        is_slow = time.monotonic() - self._failing_since > HOPELESS_SECONDS
        enough = HOPELESS_SLOW_CALLS if is_slow else HOPELESS_CALLS
        return not self.has_worked and self._failed_calls >= enough

    def give_back(self, stretches: Iterable[tuple[int, int]]) -> None:
        """Put these rows first in line, since an unfinished run counts only its earliest rows."""
        whole: list[tuple[int, int]] = []
        for start, stop in stretches:
            start = max(self.spec.unit_around(start)[0], whole[-1][1] if whole else 0)
            stop = self.spec.unit_around(stop - 1)[1]
            while start < stop:
                end = min(stop, self.spec.segment_end(start))
                whole.append((start, end))
                start = end
        self._stretches.extendleft(reversed(whole))
        self.rows += sum(stop - start for start, stop in whole)

    def calls_filling(self, seconds: float) -> int:
        """Return how many calls take about this long, within the limit on a result's size."""
        if not self.seconds_per_call or not self.is_known:
            return 1
        width = len(self.names) + len(self.spec.sampler.priors) + len(self.spec.sampler.points.axes)
        width += len(self.spec.sampler.constants)
        most = MAX_TASK_VALUES // (width * self.spec.unit)
        return max(1, min(int(seconds / self.seconds_per_call), most))

    def take(self, calls: int) -> tuple[int, int]:
        """Hand out the start and stop of the next rows, which make at most so many calls."""
        if self._failed_calls and not self.has_worked:
            self._jump_ahead()
        start, end = self._stretches.popleft()
        stop = min(end, start + calls * self.spec.unit)
        if stop < end:
            self._stretches.appendleft((stop, end))
        self.rows -= stop - start
        return start, stop

    def note(self, batch: RowBatch) -> None:
        """Learn from a finished batch how fast the model is, and whether it works."""
        calls = -(-len(batch.status) // self.spec.unit)
        # The first call may have compiled, so it is forgotten at once, and later ones slowly.
        self._batches += 1
        memory = 0.8 if self._batches > 2 else 0.0
        self._recent_seconds = memory * self._recent_seconds + batch.seconds
        self._recent_calls = memory * self._recent_calls + calls
        self.seconds_per_call = self._recent_seconds / self._recent_calls
        if not self.has_worked and batch.done:
            self.has_worked = True
            self._stretches = deque(sorted(self._stretches))
        if not self.has_worked and batch.failures:
            self._failed_calls += calls
            self._failing_since = min(self._failing_since, time.monotonic())
            self.first_failure = self.first_failure or batch.failures[0]

    def abandon(self) -> None:
        """Hand out no more rows. They stay pending in the store."""
        self._stretches.clear()
        self.rows = 0

    def _jump_ahead(self) -> None:
        """Try a far-off unit next: perhaps only the first corner of a grid fails."""
        self._probes += 1
        start, stop = longest = max(self._stretches, key=lambda each: each[1] - each[0])
        share = self._probes * GOLDEN_RATIO % 1
        middle = self.spec.unit_around(start + int(share * (stop - start)))[0]
        self._stretches.remove(longest)
        if start < middle:
            self._stretches.append((start, middle))
        self._stretches.appendleft((middle, stop))
