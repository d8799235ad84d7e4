"""The command that a study names: its files, its identity and the parameters that it takes."""

import hashlib
import inspect
import json
import os
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from bayesweep.plan.code.functions import Function
from bayesweep.plan.inputs import InputFile, Inputs, normal
from bayesweep.simulators.code.modules import find_module, imported_from
from bayesweep.simulators.code.opened_files import SCRIPTS, is_installed
from bayesweep.simulators.code.portable import CommandLine, Program, UserCode
from bayesweep.study.command import PLACE, SEED, CommandSpec, placeholders_in
from bayesweep.study.definition import INPUTS
from bayesweep.study.problems import Key, Problem, under


class _Argument(inspect.Parameter):
    """A parameter whose name Python may forbid, such as `lambda` or `n.people`."""

    def __init__(
        self, name: str, has_default: bool, kind: Any = inspect.Parameter.KEYWORD_ONLY
    ) -> None:
        super().__init__("_", kind, default=None if has_default else self.empty)
        self._any_name = name

    @property
    def name(self) -> str:
        """The name as the program knows it."""
        return self._any_name


def as_function(
    program: Program, reference: str, identity: str, arguments: Mapping[str, bool]
) -> Function:
    """Describe a command or an R function as a `Function`, with a signature like Python's.

    `arguments` says of each whether it has a default. R's `...` takes any.
    """
    kinds = inspect.Parameter
    listed = [_Argument(name, default) for name, default in arguments.items() if name != "..."]
    others = [_Argument("...", False, kinds.VAR_KEYWORD)] if "..." in arguments else []
    signature = inspect.Signature([kinds("_rng", kinds.POSITIONAL_ONLY), *listed, *others])
    return Function(
        UserCode((), program=program), reference, lambda: [identity], None, signature, False
    )


def digest_of_parts(parts: Any) -> str:
    """Return a short hash of a value that JSON can hold, in the order given."""
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:16]


def find_command(spec: CommandSpec, inputs: Inputs, key: Key) -> tuple[Function, dict[str, Any]]:
    """Return a command as a `Function`, and how the run folder's study spells it."""
    words, named = list(spec.words), {}
    for position, word in enumerate(spec.words):
        with under("command", position):
            if not position and (installed := _installed(word, inputs, key)):
                words[0] = installed
            elif not position or _is_file(word, inputs, key):
                named[word] = inputs.program_file(word, key)
    beside, root = [], next((each.path.parent for each in named.values()), None)
    for position, text in enumerate(spec.files):
        with under("files", position):
            beside.append(inputs.program_file(text, key, root))
    modules = [m for each in (*named.values(), *beside) for m in _modules(each, inputs, key)]
    others = {each.kept_as: each for each in (*beside, *modules)}

    spelled = [[named[word].digest] if word in named else word for word in words]
    identity = digest_of_parts([spelled, sorted({each.digest for each in others.values()})])
    # No word holds a null character, so none is taken for one of the others.
    files = named | {f"\0{each.path.name}": each for each in others.values()}
    command = CommandLine(
        {name: each.path for name, each in files.items()}, tuple(words), home=inputs.study_folder()
    )
    arguments = dict.fromkeys((n for n in placeholders_in(spec.words) if n != SEED), False)
    document = {"command": [named[word].kept_as if word in named else word for word in words]}
    document |= {"files": [each.kept_as for each in beside]} if beside else {}
    return as_function(command, str(spec), identity, arguments), document


def _installed(word: str, inputs: Inputs, key: Key) -> str | None:
    """Return how to start a program that would not work as a copy, such as an interpreter."""
    if "/" not in word:
        if shutil.which(word):
            return word
        if (inputs.study.base / word).is_file():
            raise Problem(
                f"{word} is not on the PATH. For the file beside the study, write ./{word}"
            )
        raise Problem(f"{word!r} is not on the PATH. Install it, or give its path, as in ./program")
    path = normal(inputs.study.file(word, key))
    if not os.access(path, os.X_OK) and not inputs.study.run_folder:  # a run mends its copies
        raise Problem(f"{path} is not executable: use chmod +x, or put its interpreter before it")
    is_pointed_at = Path(word).expanduser().is_absolute() or path.is_symlink()
    return str(path) if is_pointed_at and path.parent.name in ("bin", "sbin") else None


def _is_file(word: str, inputs: Inputs, key: Key) -> bool:
    """Return whether a word of the command names one of the user's files.

    A word with neither dot nor slash is likelier an option, even if a file has that name.
    """
    if inputs.study.run_folder and not inputs.study.origin.is_overridden(key):
        return word.startswith(f"{INPUTS}/") and os.path.isfile(inputs.study.base / word)  # noqa: PTH113
    if (
        PLACE.search(word)
        or (word.startswith("/") and is_installed(word))
        or not {".", "/"} & set(word)
    ):
        return False
    is_script = word.endswith(SCRIPTS) and not {" ", "=", "\n"} & set(word)  # so it must exist
    return is_script or os.path.isfile(inputs.study.base / os.path.expanduser(word))  # noqa: PTH111, PTH113


def _modules(script: InputFile, inputs: Inputs, key: Key) -> list[InputFile]:
    """Return the user's modules that a Python script imports."""
    if script.path.suffix != ".py":
        return []
    folder = script.path.parent
    try:
        texts = imported_from(script.path.stem, lambda name: find_module(name, [folder]))
    except (SyntaxError, ValueError):  # it may be for another Python
        return []
    paths = [each.path for each in texts.values() if each.path != script.path]
    return [inputs.program_file(str(path), key, folder) for path in paths]
