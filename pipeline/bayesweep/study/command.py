"""A simulator that is a program: its command line, with places for a row's values."""

import re
import shlex
from dataclasses import dataclass
from typing import Any

from bayesweep.study.problems import Problem, check_keys, is_number

SEED = "seed"
# {rate}, {rates[0]} or the escaped {{rate}}. Other braces, as in JSON or awk, are plain text.
PLACE = re.compile(
    r"\{(?P<escaped>\{[^\W\d][\w.]*(?:\[\d+\])?\})\}"
    r"|\{(?P<name>[^\W\d][\w.]*)(?:\[(?P<index>\d+)\])?\}"
)
SIMULATOR_FORMS = [  # for the JSON Schema
    {"type": "string", "pattern": ".+:.+"},
    {
        "type": "object",
        "properties": {
            "command": {"type": "array", "minItems": 1, "items": {"type": ["string", "number"]}},
            "files": {"type": "array", "items": {"type": "string"}},
        },
        "required": ["command"],
        "additionalProperties": False,
    },
]


@dataclass(frozen=True)
class CommandSpec:
    """A command as the study gives it."""

    words: tuple[str, ...]
    files: tuple[str, ...] = ()  # that the program needs beside it, and no word names

    def __str__(self) -> str:
        return shlex.join(self.words)


def placeholders_in(words: tuple[str, ...]) -> list[str]:
    """Return the names that stand in braces in a command's words."""
    places = (place["name"] for word in words for place in PLACE.finditer(word))
    return list(dict.fromkeys(filter(None, places)))


def parse_command(given: dict[str, Any]) -> CommandSpec:
    """Check a simulator that is given as {command: [...]}, and return it."""
    check_keys(given, ["command"], ["files"])
    command, files = given["command"], given.get("files", [])
    if not isinstance(command, list) or not command:
        raise Problem(
            'must be a list of words, as no shell splits it: [./program, --rate, "{rate}"]',
            "command",
        )
    if not isinstance(files, list) or not all(isinstance(each, str) for each in files):
        raise Problem(f"must be a list of paths, not {files!r:.80}", "files")
    words = tuple(_word(each, "command", position) for position, each in enumerate(command))
    if not words[0] or placeholders_in(words[:1]):
        raise Problem("must name the program, which is the same for every row", "command", 0)
    return CommandSpec(words, tuple(files))


def _word(given: Any, *key: str | int) -> str:
    if is_number(given) or (isinstance(given, str) and "\0" not in given):
        return str(given)
    if isinstance(given, dict) and list(given.values()) == [None]:  # as YAML reads {rate}
        raise Problem(f'needs quotes: "{{{next(iter(given))}}}"', *key)
    raise Problem(f"must be a word or a number, not {given!r:.80}. Put it in quotes", *key)
