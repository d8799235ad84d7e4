"""Why rows failed: a log with a line per cause and commit. The store says which still have."""

import json
import os
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np

from bayesweep.simulators.row_batch import FAILED, Failure, RowBatch
from bayesweep.store.adaptive import AdaptiveModel
from bayesweep.store.adaptive_state import AdaptiveStatus
from bayesweep.store.population import PopulationModel
from bayesweep.store.simulations import Simulations

EXAMPLES = 3  # of each cause's rows: enough to see what their parameters share


@dataclass
class FailureGroup:
    """A model's rows that failed for one cause."""

    model: str
    cause: str
    message: str
    traceback: str
    count: int
    examples: list[dict[str, Any]]  # each a row and its parameters


def log_failures(log: Path, batches: Iterable[RowBatch]) -> None:
    """Append to the log a line for each model and cause in these batches."""
    merged: dict[tuple[str, str], Failure] = {}
    for batch in batches:
        for each in batch.failures:
            first = Failure(each.cause, each.message, each.traceback)
            merged.setdefault((batch.model, each.cause), first).rows.extend(each.rows)
    if not merged:
        return
    lines = [json.dumps({"model": model, **asdict(each)}) for (model, _), each in merged.items()]
    with log.open("ab") as file:
        # The leading newline ends a line that a kill cut short.
        file.write(("\n" + "\n".join(lines)).encode())
        file.flush()
        os.fsync(file.fileno())


def failure_groups(log: Path, simulations: Simulations, model: str) -> list[FailureGroup]:
    """Return the model's failed rows by their latest cause, the commonest first."""
    stretches = simulations.stretches(model, FAILED)
    if not stretches:
        return []
    rows = np.concatenate([np.arange(start, stop) for start, stop in stretches])
    entries = [Failure("unknown", "the log of failures has no record of these rows")]
    entry_of = np.zeros(len(rows), np.int32)
    for entry in _read_log(log, model):
        for low, high in np.searchsorted(rows, entry.rows):
            entry_of[low:high] = len(entries)
        entries.append(entry)
    causes, cause_of = np.unique([entry.cause for entry in entries], return_inverse=True)
    groups = []
    for cause in range(len(causes)):
        if len(members := np.flatnonzero(cause_of[entry_of] == cause)):
            first = entries[entry_of[members[0]]]
            examples = [_example(simulations, model, row) for row in rows[members[:EXAMPLES]]]
            groups.append(
                FailureGroup(
                    model, first.cause, first.message, first.traceback, len(members), examples
                )
            )
    return sorted(groups, key=lambda group: -group.count)


def adaptive_failure_groups(
    model: AdaptiveModel, statuses: Iterable[tuple[str, AdaptiveStatus]]
) -> list[FailureGroup]:
    """Return a model's failed adaptive rows by cause, the commonest first."""
    groups: dict[str, FailureGroup] = {}
    for observed, status in statuses:
        for each in status.failures:
            first = FailureGroup(
                model.name, each["cause"], each["message"], each["traceback"], 0, []
            )
            group = groups.setdefault(each["cause"], first)
            group.count += each["count"]
            # A whole block fails, so no parameters are to blame. Only a fit alone can be replayed.
            if len(group.examples) < EXAMPLES and not isinstance(model, PopulationModel):
                group.examples.append(
                    {"row": each["rows"][0], "parameters": {}, "observed": observed}
                )
    return sorted(groups.values(), key=lambda group: -group.count)


def _read_log(log: Path, model: str) -> Iterator[Failure]:
    for line in log.read_bytes().splitlines() if log.is_file() else ():
        try:
            fields = json.loads(line)
        except ValueError:
            continue
        if fields.pop("model") == model:
            yield Failure(**fields)


def _example(simulations: Simulations, model: str, row: int) -> dict[str, Any]:
    labels = simulations.models[model].labels
    parameters = {}
    for name, (value,) in simulations.read(model, row, row + 1).parameters.items():
        number = int(value) if value.is_integer() else float(value)
        parameters[name] = labels[name][int(value)] if name in labels else number
    return {"row": int(row), "parameters": parameters}
