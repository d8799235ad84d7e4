"""The state of a run, finished or live, read without heavy imports."""

from dataclasses import asdict
from os import PathLike
from typing import Any

import numpy as np

from bayesweep.execution.cluster.job_records import job_status
from bayesweep.store.adaptive import TrialwiseModel, read_adaptive
from bayesweep.store.failures import adaptive_failure_groups, failure_groups
from bayesweep.store.folder import RunFolder
from bayesweep.store.lock import live_owner
from bayesweep.store.population import PopulationModel
from bayesweep.store.predictions import PredictingModel
from bayesweep.store.simulations import Simulations


def status_at(path: str | PathLike[str]) -> dict[str, Any]:
    """Return the status of the run at a path, even if its first driver is still checking it."""
    folder = RunFolder(path)
    is_live = folder.lock.is_dir() and live_owner(folder.lock)
    return run_status(folder if is_live else RunFolder.existing(path))


def run_status(folder: RunFolder) -> dict[str, Any]:
    """Return the run's counts of rows, its failures, and any driver, workers and jobs."""
    owner = live_owner(folder.lock)
    models, failures, explored, is_fitting = {}, [], 0, False
    if folder.store.is_dir():
        simulations = Simulations.open(folder.store)
        for model in simulations.models:
            pending, done, failed = simulations.counts(model).tolist()
            models[model] = {"done": done, "failed": failed, "pending": pending}
            if failed:
                failures += failure_groups(folder.failures, simulations, model)
    populations = PopulationModel.having(fitted := read_adaptive(folder))
    for name, adaptive in [*fitted.items(), *populations.items()]:
        statuses = list(adaptive.statuses())
        # A population that has ended may have needed no rows of its own.
        has_ended = isinstance(adaptive, PopulationModel) and adaptive.has_result
        counts = sum(status.counts(0 if has_ended else adaptive.rows) for _, status in statuses)
        is_fitting |= isinstance(adaptive, PopulationModel) and not has_ended
        own = models.setdefault(name, {"done": 0, "failed": 0, "pending": 0})
        for key, count in zip(
            ("pending", "done", "failed"), np.ravel(counts).tolist(), strict=True
        ):
            own[key] += count
        explored += sum(status.explored_rows for _, status in statuses)
        failures += adaptive_failure_groups(adaptive, statuses)
    for predicting in map(PredictingModel.of, TrialwiseModel.among(fitted).values()):
        is_fitting = is_fitting or not all(map(predicting.is_current, predicting.tables))
    totals = {
        key: sum(each[key] for each in models.values()) for key in ("done", "failed", "pending")
    }
    state = "failed" if totals["failed"] else "complete"
    if totals["pending"] or is_fitting:
        state = "incomplete"
    queue = job_status(folder.path)
    if drivers := [job for job in queue["jobs"] or () if job["role"] == "driver"]:
        state = "queued" if drivers[-1]["state"] == "waiting" else "running"
    progress = owner.progress if owner else {}
    return {
        "state": "running" if owner else state,
        **totals,
        "explored": explored,
        "models": models,
        "driver": owner and {key: getattr(owner, key) for key in ("host", "pid", "user", "since")},
        "workers": progress.get("workers"),
        "rows_per_second": progress.get("rows_per_second"),
        "seconds_left": progress.get("seconds_left"),
        **queue,
        "failures": [asdict(group) for group in failures],
    }
