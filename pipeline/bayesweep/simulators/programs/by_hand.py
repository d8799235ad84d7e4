"""The environment in which a program finds what it would if it were run in the study's folder.

Each row still runs in a folder of its own, so that the files of two rows never meet.
"""

import os
from pathlib import Path

_PROFILE = Path(__file__).with_name("profile.R")
_SEARCH_PATHS = (
    *("PATH", "LD_LIBRARY_PATH", "DYLD_LIBRARY_PATH", "PYTHONPATH", "PERL5LIB", "CLASSPATH"),
    *("R_LIBS", "R_LIBS_USER", "R_LIBS_SITE", "R_PROFILE_USER", "R_ENVIRON_USER"),
    *("JULIA_PROJECT", "JULIA_DEPOT_PATH"),
)


def environment_by_hand(home: Path | None) -> dict[str, str]:
    """Return this process's environment, with the study's folder behind each relative path."""
    found, home = dict(os.environ), home if home and home.is_dir() else Path.cwd()
    for name in (name for name in _SEARCH_PATHS if found.get(name)):
        found[name] = os.pathsep.join(_full(each, home) for each in found[name].split(os.pathsep))
    if (home / ".Renviron").is_file():
        found.setdefault("R_ENVIRON_USER", str(home / ".Renviron"))
    # Ours runs the user's own, from the study's folder.
    own = {"BAYESWEEP_STUDY": str(home), "BAYESWEEP_PROFILE": found.get("R_PROFILE_USER", "")}
    return found | own | {"R_PROFILE_USER": str(_PROFILE)}


def _full(entry: str, home: Path) -> str:
    """Return a search path's entry in full. A word such as Julia's @. names no file, and stays."""
    places = (folder / entry for folder in (home, Path.cwd()) if entry)
    return next((str(each) for each in places if os.path.exists(each)), entry)  # noqa: PTH110
