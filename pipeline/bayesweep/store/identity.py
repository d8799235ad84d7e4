"""The identity of a model's stored results, and how a changed study may add to them.

Every result is stored under one `ModelRecord`, and the files that are not in the main store are
named by digests of it:

    rows from the prior        the record itself, in run.json
    their receipts             `rows_id`
    an adaptive fit            `fit_id`, and a digest of its observed dataset
    predictions and plays      the same, and `PredictingModel.identity` inside their file

`plan/diff.py` compares a study's records with the stored ones.
"""

import hashlib
import json
from bisect import bisect_left, bisect_right
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from bayesweep.errors import InputError
from bayesweep.study.limits import MAX_ROWS
from bayesweep.study.points import Points
from bayesweep.study.sampler import Segment

# These are stored, so another spelling would make every run folder look changed.
IMPORTED = "imported"  # in place of the identity of code
BLOCK_KEY = "models.{}.simulator, block"  # in a model's `meaning`


@dataclass(frozen=True)
class ModelRecord:
    """All that decides a model's numbers: its definition, its code and the files that it reads."""

    meaning: dict[str, Any]  # by study key: the seed, priors, constants and files' digests
    source: str  # a digest of the code, or its declared revision
    points: Points
    segments: tuple[Segment, ...]  # which draw and grid point each row has
    # Rows that earlier code made, as {"source": ..., "rows": [[start, stop], ...]}.
    earlier_sources: list[dict[str, Any]] = field(default_factory=list)
    # The digests of the files that the code opened, and of the programs that it started.
    files: dict[str, str] = field(default_factory=dict)
    unsound: str = ""  # why the present code's rows were withdrawn

    @property
    def rows(self) -> int:
        """How many rows from the prior the model is to have."""
        return self.segments[-1].stop

    @property
    def draws(self) -> int:
        """How many of them each grid point is to have."""
        return self.segments[-1].first_draw + self.segments[-1].draws

    @property
    def has_earlier_rows(self) -> bool:
        """Whether some rows are from earlier code. A trialwise model does not list which."""
        return any(each.get("rows", True) for each in self.earlier_sources)

    def rows_id(self, model: str) -> str:
        """Return a digest that is equal only where a row's number stands for the same dataset."""
        return digest([model, self.meaning, self.source, self.segments], 12)

    def fit_id(self, model: str, with_grid: bool, resolutions: Mapping[str, float]) -> str:
        """Return the start of an adaptive fit's file name. Another grid begins other fits."""
        axes = self.points.axes if with_grid else {}
        grid = {name: [axis.values, axis.codes.tolist()] for name, axis in axes.items()}
        return f"{digest(model)}-{digest([self.meaning, grid, resolutions])}"

    def code_id(self, task: str) -> str:
        """Return a digest of all that checks, predictions and plays depend on, beside the rows."""
        return digest([self.source, len(self.earlier_sources), task])


def digest(value: Any, length: int = 10) -> str:
    """Return a short hash of a value that JSON can hold."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:length]


def extended(old: ModelRecord, points: Points, draws: int, finished: int) -> ModelRecord:
    """Return `old` with these points, which begin with its own, and at least these draws.

    Draws are given up only where no row below `finished` would go with them.
    """
    *segments, last = old.segments
    covers_all = last.first_point == 0
    if covers_all:
        needed = max(-(-(finished - last.start) // last.points), 1)
        # Draws added to the last segment land where a direct run would have put them.
        segments.append(last._replace(draws=max(draws - last.first_draw, needed)))
    else:
        segments.append(last)
        if draws > old.draws:
            segments.append(Segment(last.stop, 0, len(old.points), old.draws, draws - old.draws))
    record = replace(old, points=points, segments=tuple(segments))
    if added := len(points) - len(old.points):
        segment = Segment(record.rows, len(old.points), added, 0, record.draws)
        record = replace(record, segments=(*segments, segment))
    if record.rows > MAX_ROWS:
        raise InputError(f"a model would have {record.rows:,} rows, past the limit of {MAX_ROWS:,}")
    return record


def with_source(old: ModelRecord, new: ModelRecord, done: list[tuple[int, int]]) -> ModelRecord:
    """Return the record under new code. The `done` rows not yet claimed go to the old code."""
    for earlier in old.earlier_sources:
        for start, stop in earlier["rows"]:
            done = _outside(done, start, stop)
    entry = {"source": old.source, "rows": done} | ({"files": old.files} if old.files else {})
    sources = [*old.earlier_sources, entry]
    return replace(old, source=new.source, earlier_sources=sources, files=new.files, unsound="")


def without_rows(old: ModelRecord, start: int, stop: int) -> ModelRecord:
    """Return the record with these lost rows left to the present code."""
    earlier = [each | {"rows": _outside(each["rows"], start, stop)} for each in old.earlier_sources]
    return replace(old, earlier_sources=earlier)


def _outside(stretches: list[tuple[int, int]], start: int, stop: int) -> list[tuple[int, int]]:
    first = bisect_right(stretches, start, key=lambda stretch: stretch[1])
    last = bisect_left(stretches, stop, key=lambda stretch: stretch[0])
    if first >= last:
        return stretches
    ends = [(stretches[first][0], start), (stop, stretches[last - 1][1])]
    return [*stretches[:first], *((a, b) for a, b in ends if a < b), *stretches[last:]]
