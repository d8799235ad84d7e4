"""Files to start from: the starter, a bundled study, a cluster profile or the schema."""

from pathlib import Path

from bayesweep.errors import InputError, suggest
from bayesweep.study.bundled import CONF, bundled
from bayesweep.study.yaml_file import read_yaml

SCHEMA = CONF / "study.schema.json"


def copy_template(name: str, folder: Path) -> list[Path]:
    """Overwrites nothing: if any file is in the way, none is written."""
    copies = {folder / source.name: source.read_bytes() for source in _files_of(name)}
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file, not a folder")
    if taken := [str(path) for path in copies if path.exists() or path.is_symlink()]:
        raise InputError(f"{', '.join(taken)}: already there. Nothing was written.")
    folder.mkdir(parents=True, exist_ok=True)
    for path, content in copies.items():
        with path.open("xb") as file:
            file.write(content)
    return list(copies)


def _files_of(name: str) -> list[Path]:
    starter = [CONF / "starter" / each for each in ("study.yaml", "models.py", "observed.csv")]
    known = {"starter": [*starter, SCHEMA], "schema": [SCHEMA]}
    known |= {each: [path] for each, path in (bundled("studies") | bundled("clusters")).items()}
    if name not in known:
        raise InputError(
            f"there is no template {name!r}. {suggest(name, known)}\n"
            f"For the starter in a new folder: bayesweep init starter {name}"
        )
    study = bundled("studies").get(name)
    if study and isinstance(observed := read_yaml(study)[0].get("observed"), str):
        return [study, study.parent / observed]
    return known[name]
