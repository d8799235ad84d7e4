"""Which source of workers a run uses."""

from typing import Any

from bayesweep.cluster.local import LocalWorkers
from bayesweep.cluster.workers import Workers


def choose_workers(client: Any, count: int | None, tasks: int) -> Workers:
    return Workers(client) if client is not None else LocalWorkers(count, tasks)
