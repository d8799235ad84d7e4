"""What a model's stored rows mean, and how a changed study may add to them."""

import json
from bisect import bisect_left, bisect_right
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from itertools import product
from pathlib import Path
from typing import Any

from bayesweep.errors import InputError
from bayesweep.simulators.imported import ImportedPlan
from bayesweep.simulators.model_plan import ModelPlan
from bayesweep.simulators.plan import Plan
from bayesweep.study.limits import MAX_ROWS
from bayesweep.study.points import Points
from bayesweep.study.sampler import Segment
from bayesweep.study.streams import STREAM_VERSION

MOST_LISTED = 5  # in a refusal, which must stay short
IMPORTED = "imported"  # in place of the identity of code


@dataclass(frozen=True)
class ModelRecord:
    meaning: dict[str, Any]  # by study key: all but the code that decides a row's numbers
    source: str
    points: Points
    segments: tuple[Segment, ...]
    # Rows that earlier code made, as {"source": ..., "rows": [[start, stop], ...]}.
    earlier_sources: list[dict[str, Any]] = field(default_factory=list)
    files: dict[str, str] = field(default_factory=dict)  # that the code opened, with their digests
    unsound: str = ""  # why the present code's rows were withdrawn

    @property
    def rows(self) -> int:
        return self.segments[-1].stop

    @property
    def draws(self) -> int:
        return self.segments[-1].first_draw + self.segments[-1].draws


def new_record(
    plan: Plan, model: ModelPlan, draws: int, old: ModelRecord | None = None
) -> ModelRecord:
    """With `old`, the code keeps the identity that it has there, if it is the same code."""
    key = f"models.{model.name}"
    parameters = {
        **model.constants,
        **{name: prior.document() for name, prior in model.priors.written.items()},
        **{name: {"file content": file.digest} for name, file in model.files.items()},
        **{n: {"grid": "words" if a.worded else "numbers"} for n, a in model.points.axes.items()},
    }
    meaning = {
        "seed": plan.spec.seed,
        "bayesweep's random streams": STREAM_VERSION,
        **({"sampling": plan.spec.sampling} if model.priors and draws else {}),
        f"{key}.simulator, block": model.simulator.block,
        **{f"{key}.parameters.{name}": value for name, value in sorted(parameters.items())},
    }
    if constraint := model.priors.spelled_constraint:
        meaning[f"{key}.constraint"] = constraint
    sources = [" + ".join(each) for each in product(*(f.identities for f in model.functions))]
    source = old.source if old and old.source in sources else sources[0]
    segment = Segment(0, 0, len(model.points), 0, draws)
    return ModelRecord(meaning, source, model.points, (segment,))


def imported_record(name: str, model: ImportedPlan) -> ModelRecord:
    meaning = {f"models.{name}.imported, {key}": value for key, value in model.meaning.items()}
    return ModelRecord(meaning, IMPORTED, Points(), (Segment(0, 0, 1, 0, model.rows),))


def check_change(
    kept: Mapping[str, ModelRecord],
    wanted: Mapping[str, ModelRecord],
    accept_code_change: bool,
    folder: Path,
    edits: Mapping[str, list[str]],
) -> None:
    """`kept` are the run's models that have finished rows. `edits` are to files that they read."""
    changes = [f"models.{n}: is in the run, but not in the study" for n in kept if n not in wanted]
    code_changes = []
    for name in (name for name in kept if name in wanted):
        old, new = kept[name], wanted[name]
        changes += _differences(old, new) or _lost_points(name, old, new)
        if old.source != new.source and not accept_code_change:
            code_changes.append(
                f"models.{name}.simulator: its code was {old.source}, now {new.source}"
            )
        if not accept_code_change:
            code_changes += [f"models.{name}: {each}" for each in edits.get(name, [])[:MOST_LISTED]]
    if not changes and not code_changes:
        return
    advice = "Undo the change, or start a new run with another --out."
    if not changes:
        advice += (
            " If the edit changes no result, or only mends a crash, pass --accept-code-change."
        )
    listed = "".join(f"  {change}\n" for change in dict.fromkeys(changes + code_changes))
    raise InputError(f"the rows in {folder} belong to a different study:\n{listed}{advice}")


def _lost_points(model: str, old: ModelRecord, new: ModelRecord) -> list[str]:
    if not len(lost := old.points.extended_to(new.points)[1]):
        return []
    example = old.points.describe(lost[0])
    return [f"models.{model}: {len(lost):,} of its grid points are gone, such as {example}"]


def _differences(old: ModelRecord, new: ModelRecord) -> list[str]:
    """Changes other than of code that would make the old rows mean something else."""

    def shown(record: ModelRecord, key: str) -> str:
        return json.dumps(record.meaning[key]) if key in record.meaning else "not given"

    absent = object()
    return [
        f"{key}: was {shown(old, key)}, now {shown(new, key)}"
        for key in old.meaning | new.meaning
        if old.meaning.get(key, absent) != new.meaning.get(key, absent)
    ]


def extended(old: ModelRecord, points: Points, draws: int, finished: int) -> ModelRecord:
    """`old` with these points, which begin with its own, and at least these draws.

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


def with_source(old: ModelRecord, source: str, done: list[tuple[int, int]]) -> ModelRecord:
    """Go on under other code. The `done` rows that no earlier code made are the old code's."""
    for earlier in old.earlier_sources:
        for start, stop in earlier["rows"]:
            done = _outside(done, start, stop)
    entry = {"source": old.source, "rows": done} | ({"files": old.files} if old.files else {})
    sources = [*old.earlier_sources, entry]
    return replace(old, source=source, earlier_sources=sources, files={}, unsound="")


def without_rows(old: ModelRecord, start: int, stop: int) -> ModelRecord:
    """These rows were lost, so the present code will make them."""
    earlier = [each | {"rows": _outside(each["rows"], start, stop)} for each in old.earlier_sources]
    return replace(old, earlier_sources=earlier)


def _outside(stretches: list[tuple[int, int]], start: int, stop: int) -> list[tuple[int, int]]:
    first = bisect_right(stretches, start, key=lambda stretch: stretch[1])
    last = bisect_left(stretches, stop, key=lambda stretch: stretch[0])
    if first >= last:
        return stretches
    ends = [(stretches[first][0], start), (stop, stretches[last - 1][1])]
    return [*stretches[:first], *((a, b) for a, b in ends if a < b), *stretches[last:]]
