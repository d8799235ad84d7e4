"""Simulation-based model comparison: from a study file to Bayes factors."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from bayesweep.errors import InputError, RunError
from bayesweep.study.simulator import revision, vectorized

if TYPE_CHECKING:
    from bayesweep import plots
    from bayesweep.driver import run
    from bayesweep.results import Run, open_run
    from bayesweep.study.definition import Study
    from bayesweep.study.tables import read_table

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
    "vectorized",
]

# Imported on first use, so that workers and `--help` do not pay for pandas, Dask and Zarr.
_LAZY = {
    "Run": "bayesweep.results",
    "Study": "bayesweep.study.definition",
    "open_run": "bayesweep.results",
    "read_table": "bayesweep.study.tables",
    "run": "bayesweep.driver",
}


def __getattr__(name: str) -> Any:
    if name == "plots":
        return import_module("bayesweep.plots")
    if name not in _LAZY:
        raise AttributeError(f"module 'bayesweep' has no attribute {name!r}")
    return getattr(import_module(_LAZY[name]), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
