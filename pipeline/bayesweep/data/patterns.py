"""The files that a pattern matches, and the columns that its {names} make of their paths."""

import glob
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from bayesweep.study.problems import Problem
from bayesweep.study.schema import DataSpec

_FIELD = re.compile(r"\{([^\W\d]\w*)\}")
_PIECE = re.compile(r"(\{[^\W\d]\w*\}|\*\*/|\*+|\?|\[[^]]+\])")


@dataclass(frozen=True)
class Sources:
    """The files of a study's `data`."""

    files: Mapping[Path, Mapping[str, str]]  # each with the cells that its path gives
    people: Path | None = None
    recorded: DataSpec | None = None  # if these are a run folder's copies, what they were made for
    is_checked: bool = False  # those copies lack the columns and paths that settled any doubt
    is_other: bool = False  # the study was written for other tables, whose words these may lack
    path_columns: Collection[str] = ()  # that paths gave, here or before the files were copied
    may_lack_responses: bool = False  # models are to play on them, so a design alone will do


def files_matching(given: Sequence[str], *folders: Path) -> dict[str, dict[str, str]]:
    """Return each file that the paths or patterns match, with the cells that its path gives.

    A pattern gives its files in the first folder that has any, in order: 2 before 10.
    """
    files: dict[str, dict[str, str]] = {}
    for text in given:
        path = Path(text).expanduser()
        if not _PIECE.search(text) or any((each / path).is_file() for each in folders):
            files.setdefault(text, {})
        elif found := next(filter(None, (_matches(path, each) for each in folders)), None):
            found.sort(key=lambda name: re.sub(r"\d+", lambda n: n[0].zfill(20), name))
            for name, cells in zip(found, _cells_of_all(str(path), found), strict=True):
                files.setdefault(name, cells)
        else:
            raise Problem(f"no file in {folders[-1]} matches {text}")
    return files


def named_ends(given: Sequence[str]) -> list[str]:
    """Return each pattern from the first folder or file that has a {name}."""
    fields = ((text, _FIELD.search(text)) for text in given)
    return [text[text.rfind("/", 0, first.start()) + 1 :] for text, first in fields if first]


def path_columns(patterns: Sequence[str]) -> set[str]:
    """Return the {names} in these patterns."""
    return {name for pattern in patterns for name in _FIELD.findall(pattern)}


def cells_by_end(path: Path, ends: Sequence[str]) -> dict[str, str]:
    """Return the cells that a path gives by the first of these `named_ends` that it ends in."""
    found = (re.fullmatch(f".*/{_regex(end)}", path.absolute().as_posix()) for end in ends)
    return next((match.groupdict() for match in found if match), {})


def _matches(pattern: Path, folder: Path) -> list[str]:
    wild = _FIELD.sub("?*", str(pattern))
    found = glob.glob(wild, root_dir=folder, recursive=True)  # noqa: PTH207
    # Excel keeps a file ~$name beside a workbook that is open.
    return [f for f in found if (folder / f).is_file() and not Path(f).name.startswith("~$")]


def _cells_of_all(pattern: str, files: Sequence[str]) -> list[dict[str, str]]:
    if not _FIELD.search(pattern):
        return [{} for _ in files]
    shortest, longest = (
        [_cells(pattern, file, field) for file in files] for field in ("[^/]+?", "[^/]+")
    )
    for name, cell in shortest[0].items():
        # As {person}_*.csv on sub_01_a.csv and sub_02_a.csv, which would make one person of all.
        if len({each[name] for each in shortest}) == 1 < len({each[name] for each in longest}):
            raise Problem(
                f"in {files[0]}, {{{name}}} could be {cell!r} or {longest[0][name]!r}. "
                "Spell out more of the file's name in the pattern"
            )
    return shortest


def _cells(pattern: str, file: str, field: str) -> dict[str, str]:
    if match := re.fullmatch(_regex(pattern, field), file):
        return match.groupdict()
    raise Problem(f"{file} has two different values for one name in {pattern}. Rename or move it")


def _regex(pattern: str, field: str = "[^/]+?") -> str:
    pieces, seen = [], set()
    for position, piece in enumerate(_PIECE.split(pattern)):
        if position % 2 == 0:
            pieces.append(re.escape(piece))
        elif piece.startswith("{"):
            name = piece[1:-1]
            pieces.append(f"(?P={name})" if name in seen else f"(?P<{name}>{field})")
            seen.add(name)
        else:  # glob has already judged the characters in brackets
            wildcards = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*"}
            pieces.append(wildcards.get(piece, "[^/]"))
    return "".join(pieces)
