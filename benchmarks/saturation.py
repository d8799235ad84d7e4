"""The driver's CPU per task, per row and per worker, and so how many workers it can feed.

The scheduler runs inside this process, as it does on a batch cluster. The workers are real and use
TLS, but share two other processes, and their simulator sleeps.
"""

import asyncio
import logging
import multiprocessing
import os
import signal
import tempfile
import threading
import time
from contextlib import suppress

import dask
import numpy as np
import psutil
from distributed import LocalCluster, Worker
from measuring import SIMULATORS

import bayesweep
from bayesweep.execution import dispatch
from bayesweep.execution.cluster.workers import DASK_CONFIG, own_client

# Workers, seconds per dataset, and datasets per task; None is bayesweep's own choice.
CASES = [(20, 1, 1), (20, 0.002, 2000), (60, 1, 1), (60, 1, 10), (100, 1, None)]
SECONDS = 12


def host_workers(address, security, count):
    async def serve():
        options = {"nthreads": 1, "security": security, "host": "127.0.0.1", "memory_limit": 0}
        workers = [
            await Worker(address, dashboard_address="127.0.0.1:0", **options) for _ in range(count)
        ]
        await asyncio.gather(*(worker.finished() for worker in workers))

    logging.disable(logging.CRITICAL)
    with dask.config.set(DASK_CONFIG):
        asyncio.run(serve())


def steady_load(client, workers, seconds, batch):
    """CPU seconds, tasks and rows per second, while every worker is busy."""
    scheduler, samples = client.cluster.scheduler, []
    calls = batch or int(workers / dispatch.TASKS_PER_SECOND / seconds)

    def sample():
        # Starting so many simulator processes keeps both cores busy for a while.
        while scheduler.n_tasks < 2 * workers or psutil.cpu_percent(2) > 90:
            time.sleep(0.1)
        for wait in (calls * seconds + 2, max(SECONDS, 2 * calls * seconds)):
            time.sleep(wait)
            samples.append((time.perf_counter(), time.process_time(), scheduler.n_tasks))
        os.kill(os.getpid(), signal.SIGTERM)

    parameters = {"seconds": seconds, "mu": {"prior": "uniform", "low": 0, "high": 1}}
    model = {"simulator": f"{SIMULATORS}:sleeping", "parameters": parameters}
    study = bayesweep.Study(draws=int(1000 * workers / seconds), models={"m": model})
    with tempfile.TemporaryDirectory() as folder, suppress(KeyboardInterrupt):
        threading.Thread(target=sample, daemon=True).start()
        bayesweep.run(study, folder, client=client, batch=batch, report=False)
    wall, cpu, tasks = np.subtract(samples[1], samples[0])
    return cpu / wall, tasks / wall, tasks / wall * calls


def idle_load(seconds=8):
    time.sleep(2)
    before = time.process_time()
    time.sleep(seconds)
    return (time.process_time() - before) / seconds


def heartbeats_per_second(workers):
    from distributed.scheduler import heartbeat_interval

    return workers / heartbeat_interval(workers)


def main() -> None:
    from scipy.optimize import nnls

    measured = []
    for workers, seconds, batch in CASES:
        with (
            dask.config.set(DASK_CONFIG),
            LocalCluster(
                n_workers=0, host="127.0.0.1", security=True, dashboard_address="127.0.0.1:0"
            ) as cluster,
            own_client(cluster) as client,
        ):
            arguments = cluster.scheduler_address, cluster.security, workers // 2
            spawn = multiprocessing.get_context("spawn")
            hosts = [spawn.Process(target=host_workers, args=arguments) for _ in range(2)]
            for host in hosts:
                host.start()
            client.wait_for_workers(workers)
            if (workers, seconds, batch) == CASES[-1]:  # an upper bound: it blames all on them
                heartbeat = idle_load() / heartbeats_per_second(workers)
            cpu, tasks, rows = steady_load(client, workers, seconds, batch)
            for host in hosts:
                host.kill()
        print(
            f"{workers} workers, {tasks:.0f} tasks/s, {rows:.0f} rows/s: {cpu:.1%} of a core",
            flush=True,
        )
        measured.append((cpu, heartbeats_per_second(workers), 1, tasks, rows))

    loads, heartbeats, *causes = np.transpose(measured)
    costs = nnls(np.transpose(causes), loads - heartbeat * heartbeats)[0]
    print(
        f"fit: {costs[0]:.1%} of a core, plus {heartbeat * 1e3:.2f} ms a heartbeat, "
        f"{costs[1] * 1e3:.2f} ms a task and {costs[2] * 1e6:.1f} us a row"
    )
    for workers in (1000, 5000):
        load = costs @ [1, dispatch.TASKS_PER_SECOND, workers]
        load += heartbeat * heartbeats_per_second(workers)
        print(f"so {workers:,} workers with one-second simulators take {load:.0%} of a core")


if __name__ == "__main__":
    main()
