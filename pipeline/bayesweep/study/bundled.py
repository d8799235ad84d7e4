"""What ships with the package: studies, cluster profiles, the starters and the schema."""

from os import PathLike
from pathlib import Path

from bayesweep.errors import InputError, suggest

_PACKAGE = Path(__file__).parents[1]
# A wheel holds conf/ inside the package, and a checkout at its top.
CONF = _PACKAGE / "conf" if (_PACKAGE / "conf").is_dir() else _PACKAGE.parents[1] / "conf"
SCHEMA = CONF / "study.schema.json"
STARTERS = {  # each one's folder, and its simulator's file
    "starter": ("starter", "models.py"),
    "command": ("starter-command", "simulate.py"),
    "r": ("starter-r", "models.R"),
    "time-series": ("starter-time-series", "models.py"),
}


def bundled(kind: str) -> dict[str, Path]:
    """Return the bundled files by name. `kind` is studies or clusters."""
    return {path.stem: path for path in sorted((CONF / kind).glob("*.yaml"))}


def find(given: str | PathLike[str], kind: str, noun: str) -> Path:
    """Return the file at this path, or else the bundled one of that name."""
    path, known = Path(given).expanduser(), bundled(kind)
    if path.is_file():
        return path
    if str(given) in known:
        return known[str(given)]
    nearby = [str(each) for each in sorted(path.parent.glob("*.y*ml"))]
    advice = suggest(given, [*known, *nearby])
    raise InputError(f"{given} is neither a {noun} file nor a bundled {noun}. {advice}")


def copy_template(name: str, folder: Path) -> list[Path]:
    """Copy a template's files into a folder. If any file is in the way, write none."""
    copies = {folder / source.name: source.read_bytes() for source in _files_of(name)}
    if name == "time-series":
        copies[folder / "nile.csv"] = _nile()
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file, not a folder")
    if taken := [str(path) for path in copies if path.exists() or path.is_symlink()]:
        raise InputError(f"{', '.join(taken)}: already there. Nothing was written.")
    folder.mkdir(parents=True, exist_ok=True)
    for path, content in copies.items():
        with path.open("xb") as file:
            file.write(content)
    return list(copies)


def _nile() -> bytes:
    """Return the Nile's flow as a table with unequal steps, a gap, and years to forecast."""
    from statsmodels.datasets import nile

    table = nile.load().data.astype(int)
    flow = table.set_index("year").volume.drop([*range(1872, 1890, 2), *range(1931, 1941)])
    years = sorted({*flow.index, *range(1931, 1981)})
    return flow.reindex(years).astype("Int64").rename("flow").to_csv().encode()


def _files_of(name: str) -> list[Path]:
    known = {
        each: [CONF / folder / "study.yaml", CONF / folder / code, *(CONF / folder).glob("*.csv")]
        for each, (folder, code) in STARTERS.items()
    }
    known = {each: [*files, SCHEMA] for each, files in known.items()}
    known["schema"] = [SCHEMA]
    known |= {each: [path] for each, path in (bundled("studies") | bundled("clusters")).items()}
    if name not in known:
        raise InputError(
            f"there is no template {name!r}. {suggest(name, known)}\n"
            f"For the starter in a new folder: bayesweep init starter {name}"
        )
    if name in bundled("studies"):  # with its table, if it has one
        return [*known[name], *filter(Path.is_file, [CONF / "studies" / f"{name}.csv"])]
    return known[name]
