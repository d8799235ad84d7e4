"""Repeats some of a simulator's calls, to find randomness that does not come from `rng`."""

import math
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from bayesweep.errors import RunError
from bayesweep.simulators.code.opened_files import NEW
from bayesweep.simulators.code.portable import RFunction
from bayesweep.simulators.requests import SimulateRows
from bayesweep.simulators.row_batch import DONE, RowBatch
from bayesweep.simulators.sandbox.rng_messages import rng_messages_for
from bayesweep.simulators.worker_spec import WorkerSpec

# A worker spends this long on repeats, and then this share of its time.
FIRST_SECONDS, SHARE = 0.05, 0.005
# Counts often match by chance, so a simulator that leaves `rng` alone gets more.
DOUBTFUL_CALLS, DOUBTFUL_SECONDS = 32, 10.0
HARMLESS_CALLS = 1000  # unseeded draws that changed none of these serve something else
SLOW_SECONDS = 60.0  # a longer call is repeated once, not twice
GOLDEN_RATIO = (5**0.5 - 1) / 2  # its multiples spread evenly, however many are taken
PLACES = 24  # spread over the model's rows, since cost and faults often depend on the parameters
SECONDS_AT_EACH, MOST_CALLS_AT_EACH = 0.02, 500  # all the places then take half a second
SURVEY_SECONDS = 2.0  # a model's first task waits for the survey
FEWEST_PLACES = 3  # before a refusal, however slow they are: some settings may need no noise
CLOCK_LAG = 0.02  # C's time() may be a tick behind
ROUNDING = 1e-9  # a library's sum may depend on where its array lies in memory


class Unsound(RunError):
    """No row of this simulator can be trusted."""


def sample_ranges(spec: WorkerSpec) -> Iterator[tuple[int, int]]:
    """Yield short ranges of rows, from row 0 on, of which any first few are evenly spread."""
    rows = (int(k * GOLDEN_RATIO % 1 * spec.sampler.rows) for k in range(PLACES))
    for start in dict.fromkeys(spec.unit_around(row)[0] for row in rows):
        yield start, min(start + spec.unit * MOST_CALLS_AT_EACH, spec.segment_end(start))


class Probe:
    """Checks each batch that one worker makes of one model, within a budget of time."""

    def __init__(
        self, spec: WorkerSpec, simulate: Callable[[SimulateRows], list[RowBatch]]
    ) -> None:
        self._spec, self._simulate = spec, simulate
        self._messages = rng_messages_for(spec.code.program)
        self._credit, self._matched = FIRST_SECONDS, 0
        self._seeded: set[str] = set()  # generators that a row always leaves in the same state

    def check(self, request: SimulateRows, batch: RowBatch) -> RowBatch:
        """Repeat some of a batch's calls, and return it with any caution. Raise Unsound at a fault.

        With `request.probe`, it looks for every fault, whatever that costs.
        """
        calls = -(-len(batch.status) // self._spec.unit)
        seconds = max(batch.seconds / calls, 1e-9)
        self._credit += SHARE * batch.seconds
        spare = min(self._credit / seconds, MOST_CALLS_AT_EACH)
        if not batch.used_rng:
            doubtful = (self._credit + DOUBTFUL_SECONDS) / seconds
            spare = max(spare, min(doubtful, DOUBTFUL_CALLS - self._matched))
        again: list[RowBatch] = []
        if batch.generators.keys() - self._seeded and self._matched < HARMLESS_CALLS:
            again = self._repeated(request, batch, calls)
            states = {name: state for each in again for name, state in each.generators.items()}
            self._seeded |= {name for name, _ in states.items() & batch.generators.items()}
        elif spare >= 1 or (request.probe and seconds < SLOW_SECONDS):
            began = time.monotonic()
            again = self._repeated(request, batch, max(int(spare), 1))
            self._credit -= time.monotonic() - began
        if not request.probe:
            return batch
        # Another worker imports the code anew, and may get other stimuli or other state.
        # Installed code cannot be imported twice, so there one repeat shows as much as two.
        code = self._spec.code
        if (
            not again
            or code.texts
            or None in code.references
            or isinstance(code.program, RFunction)
        ):
            self._repeated(replace(request, reimported=True), batch, 1)
        is_quick = bool(again) and again[0].seconds < SECONDS_AT_EACH * calls
        # A program may be handed its seed and ignore it, so only another seed can tell.
        reseeds = is_quick or bool(code.program and again)
        return replace(batch, caution=self._survey(request, batch, is_quick, reseeds))

    def _repeated(self, request: SimulateRows, batch: RowBatch, calls: int) -> list[RowBatch]:
        again = self._again(request, batch, calls)
        if difference := _difference(batch, again):
            raise Unsound(self._messages.unrepeatable.format(**difference))
        self._matched += sum(-(-each.done // self._spec.unit) for each in again)
        return again

    def _again(self, request: SimulateRows, batch: RowBatch, calls: int) -> list[RowBatch]:
        """Repeat the batch's first calls that worked. A crash or timeout is not paid for twice."""
        unit = self._spec.unit
        start = batch.start + int(np.argmax(batch.status == DONE))
        stop = min(start + calls * unit, batch.stop)
        failed = ((each, *rows) for each in batch.failures for rows in each.rows)
        doomed = {row: each for each, a, b in failed for row in range(a, min(b, stop), unit)}
        request = replace(request, start=start, stop=stop, names=batch.names, seconds=math.inf)
        return self._simulate(replace(request, doomed=doomed))

    def _survey(self, request: SimulateRows, first: RowBatch, is_quick: bool, reseeds: bool) -> str:
        """Look for a row that depends on `rng`, and return a caution if there is none."""
        request = replace(request, names=first.names)
        deadline, tried = time.monotonic() + SURVEY_SECONDS, [first]
        next_second = math.floor(time.time()) + 1

        def depends(batch: RowBatch) -> bool:
            if not reseeds:
                return batch.used_rng
            other = self._again(replace(request, reseeded=True), batch, MOST_CALLS_AT_EACH)
            differs = _difference(batch, other) is not None
            if differs and batch.seconds < 1 and time.time() >= next_second:
                self._repeated(request, batch, 1)  # the clock may have made the difference
            return differs

        def has_fixed_seed(batches: list[RowBatch]) -> bool:
            drew = any(b.made_generator or b.generators.keys() & self._seeded for b in batches)
            return drew and not any(batch.used_rng for batch in tried)

        if depends(first):
            return ""
        for start, stop in sample_ranges(self._spec):
            is_doubted = has_fixed_seed(tried) or (reseeds and not is_quick)
            is_due = is_doubted and len(tried) < FEWEST_PLACES
            if time.monotonic() + (0 if is_quick else first.seconds) > deadline and not is_due:
                break
            place = replace(request, start=start, stop=stop, seconds=SECONDS_AT_EACH)
            tried += (found := [batch for batch in self._simulate(place) if batch.done])
            if any(map(depends, found)):
                return ""
        if has_fixed_seed(tried[1:]):  # a first call may make fixed stimuli, and keep them
            raise Unsound(self._messages.fixed_seed)
        # A program that seeds itself with the clock repeats its result until the second is over.
        time.sleep(min(max(next_second - time.time(), 0), 1) + CLOCK_LAG)
        if first.seconds < SLOW_SECONDS:
            self._repeated(request, first, 1)
        return self._messages.ignores_seed


def _difference(batch: RowBatch, again: list[RowBatch]) -> dict[str, Any] | None:
    """Return the first row and statistic at which a repeat differs from the batch, if any."""
    inputs = {name: seen for name, seen in batch.files.items() if not seen.startswith(NEW)}
    for other in (each for each in again if each.done):
        if any(other.files.get(name, seen) != seen for name, seen in inputs.items()):
            continue  # a file was edited in between, which the driver reports
        own = batch.part(slice(other.start - batch.start, other.stop - batch.start))
        differs = ~np.isclose(own.statistics, other.statistics, ROUNDING, 0, equal_nan=True)
        for name, row in np.argwhere(differs & (own.status == DONE) & (other.status == DONE))[:1]:
            return {"row": own.start + row, "name": batch.names[name]}
    return None
