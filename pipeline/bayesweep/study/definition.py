"""A study as the user gave it, in a file or in Python."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any, Self

from bayesweep.errors import InputError, suggest
from bayesweep.study.bundled import bundled, find
from bayesweep.study.parameters import as_document
from bayesweep.study.problems import Key, Problem
from bayesweep.study.schema import StudySpec
from bayesweep.study.yaml_file import Origin, read_yaml, validated

# The parts of a run folder that are themselves a study.
STUDY_FILE = "study.yaml"
INPUTS = "inputs"
RECORD_FILE = "run.json"
DATA_NOTES = "data.json"


class Study:
    """Models to simulate and compare. The keywords are the keys of a study file.

    In Python a simulator may also be a function, a prior a frozen SciPy distribution, and a
    `file` parameter a Path. Paths are relative to the working directory.
    """

    def __init__(self, **keys: Any) -> None:
        self._definition = Definition.of(keys, Origin(), Path.cwd(), "study")

    @classmethod
    def load(cls, path: str | PathLike[str], overrides: Mapping[str, Any] | None = None) -> Self:
        """Read a study file, a bundled study or a run folder's study.

        `overrides` replaces values by dotted key, as `--set` does.
        """
        study = cls.__new__(cls)
        study._definition = Definition.read(path, overrides)  # noqa: SLF001
        return study

    def __repr__(self) -> str:
        return f"<Study {self._definition.name!r}: {', '.join(self._definition.spec.models)}>"


def definition_of(study: Study | str | PathLike[str]) -> "Definition":
    """Return the definition of a Study, or read one. A method would be part of the public API."""
    return study._definition if isinstance(study, Study) else Definition.read(study)  # noqa: SLF001


@dataclass(frozen=True)
class Definition:
    """What a `Study` holds, out of its users' sight."""

    document: dict[str, Any]
    spec: StudySpec
    origin: Origin  # for messages that name a line
    base: Path  # of relative paths
    name: str

    @classmethod
    def of(cls, document: Any, origin: Origin, base: Path, name: str) -> Self:
        """Check a document against the schema, and return its definition."""
        with origin.locating():
            document = as_document(document)
        return cls(document, validated(StudySpec, document, origin), origin, base, name)

    @classmethod
    def read(cls, path: str | PathLike[str], overrides: Mapping[str, Any] | None = None) -> Self:
        """Read a study file, a bundled study or a run folder's study, and apply the overrides."""
        folder = Path(path).expanduser()
        is_run = (folder / RECORD_FILE).is_file()
        if is_run or ((folder / STUDY_FILE).is_file() and str(path) not in bundled("studies")):
            file, name = folder / STUDY_FILE, folder.resolve().name
        else:
            file = find(path, "studies", "study")
            name = file.stem
        document, origin = read_yaml(file)
        if not isinstance(document, dict):
            raise InputError(f"{file}: is not a study: it needs keys such as `draws` and `models`")
        with origin.locating():
            document = as_document(document)  # also separates what YAML aliases share
        for dotted, value in (overrides or {}).items():
            keys = tuple(_override(document, dotted.split("."), value, dotted))
            origin = replace(origin, overridden=origin.overridden + keys)
        return cls.of(document, origin, file.absolute().parent, name)

    def with_draws(self, draws: int | None) -> Self:
        """Return the study with these draws, as from the command line. None changes nothing."""
        if draws is None:
            return self
        origin = replace(self.origin, overridden=(*self.origin.overridden, ("draws",)))
        return self.of(self.document | {"draws": draws}, origin, self.base, self.name)

    @property
    def run_folder(self) -> Path | None:
        """The run folder whose own study this is, spelled as the user gave it."""
        file = self.origin.path
        if file is None or file.name != STUDY_FILE or not (self.base / RECORD_FILE).is_file():
            return None
        return file.parent if file.parent.absolute() == self.base else self.base

    def file(self, text: str, key: Key) -> Path:
        """Return the file that a key names.

        A path typed on the command line may be relative to here.
        """
        path = Path(text).expanduser()
        if self.origin.is_overridden(key) and path.is_file():
            return path.absolute()
        path = self.base / path
        if not path.is_file():
            beside = sorted(each.name for each in path.parent.glob("*") if each.is_file())
            advice = suggest(path.name, beside)
            raise Problem(f"{path} is not a file. {advice if 'Did' in advice else ''}".strip())
        return path


def _override(section: Any, parts: list[str], value: Any, dotted: str) -> Iterator[Key]:
    """Set the value and yield the keys that it went under. `*` stands for every key there."""
    if not isinstance(section, dict):
        raise InputError(
            f"command line: {dotted}: {section!r:.40} has no keys. Replace it whole instead."
        )
    # A model's name may itself hold dots.
    length = next((n for n in range(len(parts), 1, -1) if ".".join(parts[:n]) in section), 1)
    head, rest = ".".join(parts[:length]), parts[length:]
    names_a_model = dotted == ".".join(["models", *parts]) and rest not in ([], ["simulator"])
    if names_a_model and head != "*" and head not in section:
        raise InputError(f"command line: {dotted}: no model {head!r}. {suggest(head, section)}")
    for name in list(section) if head == "*" else [head]:
        if rest:
            below = _override(section.setdefault(name, {}), rest, value, dotted)
            yield from ((name, *key) for key in below)
        else:
            section[name] = value
            yield (name,)
