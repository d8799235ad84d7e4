"""The driver's CPU per task, per row and per worker, and so how many workers it can feed.

The scheduler runs inside this process, as it does on a batch cluster. The workers are real and use
TLS, but share two other processes, and their simulator sleeps.
"""

import asyncio
import multiprocessing
import tempfile
import threading
import time

import dask
import numpy as np
from distributed import LocalCluster, Worker
from measuring import SIMULATORS

import bayesweep
from bayesweep.cluster.workers import DASK_CONFIG, own_client
from bayesweep.sweep import dispatch

# Workers, seconds per dataset, and datasets per task; None is bayesweep's own choice.
CASES = [(20, 1, 1), (20, 0.002, 2000), (60, 1, 1), (60, 1, 10), (200, 1, None)]
SECONDS = 12


def host_workers(address, security, count):
    async def serve():
        options = {"nthreads": 1, "security": security, "host": "127.0.0.1", "memory_limit": 0}
        workers = [
            await Worker(address, dashboard_address="127.0.0.1:0", **options) for _ in range(count)
        ]
        await asyncio.gather(*(worker.finished() for worker in workers))

    with dask.config.set(DASK_CONFIG | {"logging.distributed": "critical"}):
        asyncio.run(serve())


def steady_load(client, workers, seconds, batch):
    """CPU seconds, tasks and rows per second, while every worker is busy."""
    scheduler, samples, stop = client.cluster.scheduler, [], threading.Event()
    task_seconds = (batch or workers / dispatch.TASKS_PER_SECOND / seconds) * seconds
    length = max(SECONDS, 2 * task_seconds)
    settling = workers / 8 + 3 + task_seconds  # every sandbox must start first

    def sample():
        for wait in (settling, length):
            stop.wait(wait)
            samples.append((time.perf_counter(), time.process_time(), scheduler.n_tasks))

    parameters = {"seconds": seconds, "mu": {"prior": "normal", "mean": 0, "sd": 1}}
    model = {"simulator": f"{SIMULATORS}:sleeping", "parameters": parameters}
    draws = int((settling + length + 2 * task_seconds) * workers / seconds)
    sampler = threading.Thread(target=sample)
    with tempfile.TemporaryDirectory() as folder:
        sampler.start()
        study = bayesweep.Study(draws=draws, models={"m": model})
        bayesweep.run(study, folder, client=client, batch=batch, report=False)
        stop.set()
        sampler.join()
    wall, cpu, tasks = np.subtract(samples[1], samples[0])
    return cpu / wall, tasks / wall, tasks / wall * task_seconds / seconds


def heartbeats_per_second(workers):
    from distributed.scheduler import heartbeat_interval

    return workers / heartbeat_interval(workers)


def main() -> None:
    from scipy.optimize import nnls

    loads, causes = [], []
    for workers, seconds, batch in CASES:
        with (
            dask.config.set(DASK_CONFIG),
            LocalCluster(
                0, host="127.0.0.1", security=True, dashboard_address="127.0.0.1:0"
            ) as cluster,
            own_client(cluster) as client,
        ):
            arguments = cluster.scheduler_address, cluster.security, workers // 2
            spawn = multiprocessing.get_context("spawn")
            hosts = [spawn.Process(target=host_workers, args=arguments) for _ in range(2)]
            for host in hosts:
                host.start()
            client.wait_for_workers(workers)
            cpu, tasks, rows = steady_load(client, workers, seconds, batch)
            for host in hosts:
                host.kill()
        print(
            f"{workers} workers, {tasks:.0f} tasks/s, {rows:.0f} rows/s: {cpu:.1%} of a core",
            flush=True,
        )
        loads.append(cpu)
        causes.append([1, heartbeats_per_second(workers), tasks, rows])

    costs = nnls(np.array(causes), np.array(loads))[0]
    print(
        f"fit: {costs[0]:.1%} of a core, plus {costs[1] * 1e3:.2f} ms a heartbeat, "
        f"{costs[2] * 1e3:.2f} ms a task and {costs[3] * 1e6:.1f} us a row"
    )
    for workers in (1000, 5000):
        load = costs @ [1, heartbeats_per_second(workers), dispatch.TASKS_PER_SECOND, workers]
        print(f"so {workers:,} workers with one-second simulators take {load:.0%} of a core")


if __name__ == "__main__":
    main()
