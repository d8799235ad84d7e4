"""The studies and cluster profiles that ship with the package."""

from os import PathLike
from pathlib import Path

from bayesweep.errors import InputError, suggest

_PACKAGE = Path(__file__).parents[1]
# A wheel holds conf/ inside the package, and a checkout at its top.
CONF = _PACKAGE / "conf" if (_PACKAGE / "conf").is_dir() else _PACKAGE.parents[1] / "conf"


def bundled(kind: str) -> dict[str, Path]:
    """`kind` is studies or clusters."""
    return {path.stem: path for path in sorted((CONF / kind).glob("*.yaml"))}


def find(given: str | PathLike[str], kind: str, noun: str) -> Path:
    """A file, or else the bundled one of that name."""
    path, known = Path(given).expanduser(), bundled(kind)
    if path.is_file():
        return path
    if str(given) in known:
        return known[str(given)]
    nearby = [str(each) for each in sorted(path.parent.glob("*.y*ml"))]
    advice = suggest(given, [*known, *nearby])
    raise InputError(f"{given} is neither a {noun} file nor a bundled {noun}. {advice}")
