"""The software and CPU, which may change a simulator's numbers."""

import platform
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path

from bayesweep import __version__

_LIBRARIES = ("numpy", "scipy", "numba", "pandas", "dask", "distributed", "xarray", "zarr")


def environment() -> dict[str, str]:
    found = {"bayesweep": __version__, "python": platform.python_version()}
    for library in _LIBRARIES:
        try:
            found[library] = version(library)
        except PackageNotFoundError:
            continue
    return found | {"cpu": _cpu()}


def _cpu() -> str:
    info = Path("/proc/cpuinfo")
    lines = info.read_text().splitlines() if info.exists() else []
    names = (line.partition(":")[2].strip() for line in lines if line.startswith("model name"))
    return f"{next(names, platform.processor())} ({platform.machine()})"
