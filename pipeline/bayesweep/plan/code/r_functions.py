"""The R function that a study names: its files, its identity and its arguments."""

import re
from os.path import isfile, relpath
from pathlib import Path
from typing import Any

from bayesweep.errors import suggest
from bayesweep.plan.code.commands import as_function, digest_of_parts
from bayesweep.plan.code.functions import Function
from bayesweep.plan.inputs import InputFile, Inputs, normal
from bayesweep.simulators.code.modules import find_module, import_root
from bayesweep.simulators.code.portable import RFunction
from bayesweep.simulators.failures import ProgramDied, ProgramFailed
from bayesweep.simulators.programs.r_session import RSession
from bayesweep.study.problems import Key, Problem

SUFFIXES = (".R", ".r")
# A comment, or what may hold a # that starts none. See "The R Language Definition", section 10.3.
_TOKEN = re.compile(
    r"""(?P<comment>\#[^\n]*)
    | \b[rR](?P<quote>["'])(?P<dashes>-*)(?:\(.*?\)|\[.*?\]|\{.*?\})(?P=dashes)(?P=quote)
    | (?P<string>"(?:\\.|[^"\\])*" | '(?:\\.|[^'\\])*')
    | `(?:\\.|[^`\\])*` | %[^%\n]*% | [\w.]+ | \S | \n""",
    re.VERBOSE | re.DOTALL,
)


def is_in_r(given: Any, home: Path) -> bool:
    """Return whether a reference names a function in an R script.

    `package.r:function` may also be in a Python module named r.
    """
    where = given.rpartition(":")[0] if isinstance(given, str) else ""
    if not where.endswith(SUFFIXES) or "/" in where or (home / where).is_file():
        return where.endswith(SUFFIXES)
    root = import_root(where) if where[0] != "." else None
    return not find_module(where, [home, *filter(None, [root])])


class RFunctions:
    """Finds a study's R functions, and loads each script only once."""

    def __init__(self, inputs: Inputs) -> None:
        self._inputs = inputs
        self._defined: dict[Path, dict[str, dict[str, bool]]] = {}  # by script

    def find(self, reference: str, key: Key) -> Function:
        """Return the function that is named as in models.R:f."""
        where, _, name = reference.rpartition(":")
        script = self._inputs.program_file(where, key)
        is_at_home = script.path.is_relative_to(self._inputs.home)
        root = self._inputs.home if is_at_home else script.path.parent
        found, contents = self._with_named_files(script, root, key)
        files = {relpath(each.path, root): each.path for each in found}
        own, home = relpath(script.path, root), self._inputs.study_folder()
        if script.path not in self._defined:
            self._defined[script.path] = _functions_in(files, own, home)
        defined = self._defined[script.path]
        if name not in defined:
            raise Problem(f"{script.path.name} has no function {name!r}. {suggest(name, defined)}")
        digest = digest_of_parts(contents)
        function, identity = (
            RFunction(files, own, name, digest, home=home),
            digest_of_parts([name, digest]),
        )
        return as_function(function, f"{script.kept_as}:{name}", identity, defined[name])

    def _with_named_files(
        self, script: InputFile, root: Path, key: Key
    ) -> tuple[list[InputFile], list[Any]]:
        """Return the script with the files that it names, and their contents for the hash.

        Any string that names a file counts, whichever function reads it.
        """
        found, contents, waiting = {script.path: script}, [], [(script.path, script.digest)]
        seen = {script.path}
        for path, digest in waiting:
            if path.suffix not in SUFFIXES:
                contents.append([digest])
                continue
            tokens = _tokens(path)
            contents.append([each[0] for each in tokens])
            for text in (each["string"][1:-1] for each in tokens if each["string"]):
                is_absolute = text.startswith(("/", "~/"))
                named = normal(
                    Path(text).expanduser() if is_absolute else script.path.parent / text
                )
                if named in seen or not isfile(named):  # noqa: PTH113
                    continue
                if is_absolute:  # R reads it where it is, and it may be an output
                    if named.suffix in SUFFIXES:
                        waiting.append((named, ""))
                elif named.is_relative_to(root):
                    found[named] = self._inputs.program_file(str(named), key, root)
                    waiting.append((named, found[named].digest))
                else:
                    raise Problem(
                        f"{path.name} names {text}, which lies outside {root} and so cannot travel "
                        "with the run. Move it there, or give its full path"
                    )
                seen.add(named)
        return list(found.values()), contents


def _tokens(path: Path) -> list[re.Match[str]]:
    """Return a script's tokens, without comments, spaces and empty lines.

    The end of a line may end a statement.
    """
    tokens: list[re.Match[str]] = []
    text = path.read_text("utf-8-sig", "surrogateescape") + "\n"
    for token in _TOKEN.finditer(text):
        is_empty_line = token[0] == "\n" and (not tokens or tokens[-1][0] == "\n")
        if not token["comment"] and not is_empty_line:
            tokens.append(token)
    return tokens


def _functions_in(files: dict[str, Path], script: str, home: Path) -> dict[str, dict[str, bool]]:
    try:
        session = RSession(files, script, home)
        try:
            return session.functions()
        finally:
            session.close()
    except (ProgramFailed, ProgramDied) as error:
        raise Problem(f"cannot load {Path(script).name}: {error}") from None
