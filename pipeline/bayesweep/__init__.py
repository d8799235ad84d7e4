"""Simulation-based model comparison: from a study file to Bayes factors."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from bayesweep.errors import InputError, RunError
from bayesweep.simulators.declarations import revision, trialwise, vectorized

if TYPE_CHECKING:
    from bayesweep import plots
    from bayesweep.data.tables import read_table
    from bayesweep.study.definition import Study
    from bayesweep.workflow.results import Run, open_run
    from bayesweep.workflow.run import run

__version__ = "0.1.0"
__all__ = [
    "InputError",
    "Run",
    "RunError",
    "Study",
    "open_run",
    "plots",
    "read_table",
    "revision",
    "run",
    "trialwise",
    "vectorized",
]

# Imported on first use, so that workers and `--help` do not pay for pandas, Dask and Zarr.
_LAZY = {
    "Run": "bayesweep.workflow.results",
    "Study": "bayesweep.study.definition",
    "open_run": "bayesweep.workflow.results",
    "read_table": "bayesweep.data.tables",
    "run": "bayesweep.workflow.run",
}


def __getattr__(name: str) -> Any:
    if name == "plots":
        return import_module("bayesweep.plots")
    if name not in _LAZY:
        raise AttributeError(f"module 'bayesweep' has no attribute {name!r}")
    return getattr(import_module(_LAZY[name]), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
