"""The software and CPU, which may change a simulator's numbers."""

import platform
import sys
from functools import cache, lru_cache
from pathlib import Path

from bayesweep import __version__

OF_WORKERS = (
    "worker "  # begins the keys that are added as their rows arrive. Others are the driver's
)
_LIBRARIES = ("numpy", "scipy", "numba", "pandas", "dask", "distributed", "xarray", "zarr")


def environment() -> dict[str, str]:
    """Return the versions of bayesweep, Python and the libraries, and this machine's CPU."""
    ours = {"bayesweep": __version__, "python": platform.python_version()}
    return ours | _libraries() | {"cpu": cpu()}


@cache
def _libraries() -> dict[str, str]:
    from importlib.metadata import version  # slow, and a sandbox needs only `cpu`

    return {library: version(library) for library in _LIBRARIES}


def loaded_libraries() -> dict[str, str]:
    """Return the versions of Python, and of each installed library that this process has loaded."""
    return _loaded_among(len(sys.modules))


@lru_cache(1)
def _loaded_among(_modules: int) -> dict[str, str]:
    found = {"bayesweep": __version__, "python": platform.python_version()}
    for name, module in list(sys.modules.items()):
        own = getattr(module, "__dict__", {})
        if name.isidentifier() and name[0] != "_" and "-packages" in str(own.get("__file__")):
            folder = Path(own["__file__"]).parents["__path__" in own]
            records = (each.stem.partition("-")[2] for each in folder.glob(f"{name}-*.dist-info"))
            version = own.get("__version__")
            if version := version if isinstance(version, str) else next(records, ""):
                found[name] = version
    return found


@cache
def cpu() -> str:
    """Return the name and architecture of this machine's CPU."""
    info = Path("/proc/cpuinfo")
    lines = info.read_text().splitlines() if info.exists() else []
    names = (line.partition(":")[2].strip() for line in lines if line.startswith("model name"))
    return f"{next(names, platform.processor())} ({platform.machine()})"
