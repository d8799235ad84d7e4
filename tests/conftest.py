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


# Further cases of behaviour that a shorter test also checks. CI has no time for them.
LENGTHY = (
    "test_an_absent_interaction_is_found_about_one_time_in_twenty[unequal",
    "test_an_absent_interaction_is_found_about_one_time_in_twenty[steep",
    "test_single_draws_of_very_unequal_spread_err_as_often_as_the_manual_says",
    "test_one_model_written_both_ways_has_one_likelihood[Pair]",
    "test_a_right_model_passes_and_a_slip_does_not[Pair]",
    "test_a_right_model_passes_and_a_slip_does_not[Race]",
    "test_a_diffusion_simulator_agrees_with_its_density",
    "test_all_of_the_nile_has_the_published_likelihood",
    "test_jumps_along_a_continuous_shared_parameter_give_no_wrong_number[one apart]",
    "test_every_instruction_set_gives_the_same_bits[scalar",
    "test_people_with_like_designs_get_intervals_that_hold",
    "test_an_outlier_gives_the_evidence_or_a_bound_that_names_the_cure[400",
    "test_a_zero_that_may_be_bad_luck_is_no_number_and_hides_no_verdict[simulated]",
    "test_a_transition_belongs_to_the_task[outcomes1]",
    "test_notebooks_run[aliens",
    "test_notebooks_run[baboons",
    "test_examples_run[aliens.md]",
)


def pytest_itemcollected(item):
    if item.name.startswith(LENGTHY):
        item.add_marker(pytest.mark.lengthy)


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
