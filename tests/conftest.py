import gc
import os

import pytest
from hypothesis import HealthCheck, settings

from bayesweep.simulators.sandbox.compile_lock import cache_folder

# Kernels compiled by a test then serve the workers too, and the other way round.
os.environ["NUMBA_CACHE_DIR"] = str(cache_folder())
# The tests already fill every core, and idle BLAS threads spin.
os.environ["OPENBLAS_NUM_THREADS"] = "1"

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


def pytest_collection_finish():
    gc.freeze()  # or every full collection searches all the imported libraries


@pytest.fixture(scope="session")
def client():
    """A real scheduler and workers inside this process, which spares each run their start-up."""
    import dask
    from distributed import Client, LocalCluster

    from bayesweep.execution.cluster.workers import DASK_CONFIG

    with dask.config.set(DASK_CONFIG):
        cluster = LocalCluster(
            n_workers=1,
            threads_per_worker=1,
            processes=False,
            security=True,
            host="127.0.0.1",
            dashboard_address="127.0.0.1:0",
            scheduler_kwargs={"dashboard": False},
        )
    with cluster, Client(cluster, set_as_default=False) as client:
        yield client


@pytest.fixture
def project(tmp_path, monkeypatch):
    """A user's empty working directory."""
    from projects import Project

    monkeypatch.chdir(tmp_path)
    project = Project(tmp_path)
    yield project
    project.stop_all()
