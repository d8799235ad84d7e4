"""Running a command for one row."""

import errno
import os
import re
import shlex
import subprocess
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from bayesweep.simulators.code.portable import CommandLine
from bayesweep.simulators.failures import (
    FROM_OUTSIDE,
    ProgramDied,
    ProgramFailed,
    end_of,
    ending,
    with_output,
)
from bayesweep.simulators.missing import CANNOT_START
from bayesweep.simulators.programs.output import UnreadableOutput, read_output
from bayesweep.simulators.programs.process_io import errors_file, has_more, new_folder
from bayesweep.study.command import PLACE
from bayesweep.study.limits import MAX_OUTPUT_BYTES

_SHELLS = {"sh", "bash", "dash", "ksh", "zsh"}
_WHY_NO_START = {
    errno.ENOEXEC: "A script needs a first line such as #!/bin/sh, and a compiled program must be "
    "built for this machine.",
    errno.ENOENT: "It is missing on this machine, or what its #! line names is. Windows line "
    "endings in a script have that effect too.",
}


def fill_command(command: CommandLine, values: Mapping[str, Any]) -> list[str]:
    """Return the command's words, with a row's values in their places.

    A list in a word of its own gives a word for each value. Elsewhere, commas join them.
    """
    words: list[str] = []
    for position, word in enumerate(command.words):
        if word in command.files:
            words.append(str(command.files[word].absolute()))
        elif _is_shell_code(command.words, position):
            words.append(PLACE.sub(lambda place: _shell_safe(_texts(place, values)), word))
        elif place := PLACE.fullmatch(word):
            words += _texts(place, values)
        else:
            words.append(PLACE.sub(lambda place: ",".join(_texts(place, values)), word))
    return words


def _texts(place: re.Match[str], values: Mapping[str, Any]) -> list[str]:
    if place["escaped"]:
        return [place["escaped"]]
    value = values[place["name"]]
    if place["index"]:
        if not isinstance(value, list | np.ndarray) or int(place["index"]) >= len(value):
            raise ProgramFailed("no such element", f"there is no {place[0]} in {value!r:.60}")
        value = value[int(place["index"])]
    return _spelled(value)


def _spelled(value: Any) -> list[str]:
    if isinstance(value, list | np.ndarray):
        return [text for each in value for text in _spelled(each)]
    if value is None or isinstance(value, bool):
        return [{None: "null", True: "true", False: "false"}[value]]
    if isinstance(value, float):
        # The shortest text that reads back the same. To argparse, -3.2e-05 would be an option.
        return [np.format_float_positional(value, trim="0")]
    return [str(value.absolute() if isinstance(value, Path) else value)]


def _is_shell_code(words: tuple[str, ...], position: int) -> bool:
    follows_c = position > 1 and re.fullmatch("-[a-z]*c[a-z]*", words[position - 1])
    return bool(follows_c) and any(Path(each).name in _SHELLS for each in words[:position])


def _shell_safe(texts: list[str]) -> str:
    """Join values that become part of a shell's code, where no quoting is safe; or refuse them."""
    if shlex.quote(text := ",".join(texts)) != text and not PLACE.fullmatch(text):
        raise ProgramFailed(
            "a value that a shell would interpret",
            f"{text!r:.60} would become part of a shell's code. Pass it as an argument: "
            """[sh, -c, './program "$1"', sh, "{name}"]""",
        )
    return text


def run(command: CommandLine, words: list[str], environment: Mapping[str, str]) -> dict[str, Any]:
    """Run a command in an empty folder, and return what it prints, parsed."""
    before = _versions(command)
    with new_folder() as folder, errors_file() as errors:
        code, printed = _run_to_end(words, folder, environment, errors.fileno())
        said = end_of(errors.fileno())
        errors.truncate(0)

    def failed(cause: str, message: str) -> ProgramFailed:
        shown = said or printed[-1000:].decode(errors="replace")
        return ProgramFailed(cause, message, with_output(f"$ {shlex.join(words):.2000}", shown))

    name = Path(words[0]).name
    if -code in FROM_OUTSIDE:  # as when a batch job ends
        os.write(2, said.encode())  # for the worker to quote
        raise ProgramDied(name, code)
    if code:
        raise failed(ending(code), f"{name} failed: {ending(code)}")
    for file, version in _versions(command).items():
        if version != before[file]:
            raise failed(
                "an input was overwritten",
                f"{file} changed while {name} ran. The command names that file, so it was taken "
                "for an input. If it is an output, give it a name that none of your files has",
            )
    try:
        return read_output(printed)
    except UnreadableOutput as error:
        raise failed(
            "unreadable output",
            f"cannot read what {name} printed: {error}. Print one JSON object, or a table under a "
            "header, and send all else to standard error",
        ) from None


def _run_to_end(
    words: list[str], folder: str, environment: Mapping[str, str], errors: int
) -> tuple[int, bytes]:
    try:
        process = subprocess.Popen(
            words,
            cwd=folder,
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=errors,
        )
    except OSError as error:
        advice = _WHY_NO_START.get(error.errno or 0, "")
        message = f"cannot start {words[0]}: {error.strerror}. {advice}".strip()
        raise ProgramFailed(
            CANNOT_START if error.errno != errno.E2BIG else "too long", message
        ) from None
    with process:
        assert process.stdout
        printed = bytearray()
        while has_more(process.stdout, process):
            if not (more := os.read(process.stdout.fileno(), 2**16)):
                return process.wait(), bytes(printed)
            printed += more
            if len(printed) > MAX_OUTPUT_BYTES:
                process.kill()
                message = f"it printed past the limit of {MAX_OUTPUT_BYTES:,} bytes"
                raise ProgramFailed("too much output", message, f"$ {shlex.join(words):.2000}")
    if process.returncode:
        return process.returncode, bytes(printed)
    raise ProgramFailed(
        "unfinished output",
        f"{words[0]} ended, but a process that it started still holds its output. Wait for that "
        "process, or send its output elsewhere",
    )


def _versions(command: CommandLine) -> dict[str, tuple[int, int]]:
    found = {name: path.stat() for name, path in command.files.items()}
    return {name: (each.st_mtime_ns, each.st_size) for name, each in found.items()}
