"""What a sweep needs of any source of workers."""

from collections.abc import Callable, Mapping
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any, Self

from distributed import Client

from bayesweep.errors import RunError
from bayesweep.wording import counted

# Settings for the schedulers that bayesweep starts.
DASK_CONFIG: dict[str, Any] = {
    # Dask's HTTP pages have no authentication, even under TLS.
    "distributed.scheduler.http.routes": [],
    "distributed.worker.http.routes": [],
    # Report a lost task at once: the driver knows which of its rows have receipts.
    "distributed.scheduler.allowed-failures": 0,
    # Workers hold little, and handing memory back at once slows every result that passes through.
    "distributed.nanny.pre-spawn-environ.MALLOC_TRIM_THRESHOLD_": None,
    "distributed.worker.profile.enabled": False,
    "distributed.admin.tick.interval": "500ms",
    "distributed.admin.tick.limit": "1h",
    "distributed.admin.system-monitor.interval": "5s",
}


def own_client(cluster: Any) -> Client:
    """Return a client for a scheduler in this process, which gets results straight from workers."""
    return Client(cluster, set_as_default=False, direct_to_workers=True)


@dataclass(frozen=True)
class Demand:
    """How much work the run has for its workers."""

    tasks: int  # running or still to come: no more workers than this can be of use
    finished_rows: int
    oldest_task: str


class Workers:
    """The user's own client, which a run neither scales nor closes. Other sources extend this."""

    client: Client
    threads = 0
    # Tasks that have had most of a job whose walltime is nearly up, and whether they had all of it.
    running_out: Mapping[Any, bool] = {}

    def __init__(self, client: Client) -> None:
        self.client = client

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            self._start(stack)
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    def _start(self, stack: ExitStack) -> None:
        """Start the workers, and leave on the stack whatever must be released."""

    def tend(self, demand: Demand) -> int:
        """Return how many tasks can run at once, or raise RunError. It is called twice a second."""
        try:
            self.threads = sum(self.client.nthreads().values())
        except Exception as error:
            raise RunError(f"the Dask scheduler no longer answers: {error!r}") from error
        return self.threads

    def call(self, function: Callable[[], Any], demand: Demand, figures: dict[str, Any]) -> Any:
        """Run a function on a worker, and return its result."""
        return self.client.submit(function, pure=False).result()

    def scheduler(self, figures: dict[str, Any]) -> Any:
        """Return a scheduler for `dask.compute`.

        A source that needs tending meanwhile reports to `figures`.
        """
        return self.client

    def describe(self) -> str:
        """Say how many workers there are, for the line of progress."""
        return counted(self.threads, "worker") if self.threads else "waiting for workers"
