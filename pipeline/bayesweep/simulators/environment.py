"""The software and CPU, which may change a simulator's numbers."""

import platform
from functools import cache
from pathlib import Path

from bayesweep import __version__

WORKER_CPUS = "worker CPUs"  # added as their rows arrive; "cpu" is the driver's
_LIBRARIES = ("numpy", "scipy", "numba", "pandas", "dask", "distributed", "xarray", "zarr")


def environment() -> dict[str, str]:
    """Return the versions of bayesweep, Python and the libraries, and this machine's CPU."""
    ours = {"bayesweep": __version__, "python": platform.python_version()}
    return ours | _libraries() | {"cpu": cpu()}


@cache
def _libraries() -> dict[str, str]:
    from importlib.metadata import version  # slow, and a sandbox needs only `cpu`

    return {library: version(library) for library in _LIBRARIES}


@cache
def cpu() -> str:
    """Return the name and architecture of this machine's CPU."""
    info = Path("/proc/cpuinfo")
    lines = info.read_text().splitlines() if info.exists() else []
    names = (line.partition(":")[2].strip() for line in lines if line.startswith("model name"))
    return f"{next(names, platform.processor())} ({platform.machine()})"
