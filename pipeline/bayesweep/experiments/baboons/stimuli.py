"""Word lists, checked, and the n-gram cues of their strings."""

import unicodedata
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np

import bayesweep
from bayesweep import InputError

STAND_IN_WORDS = Path(__file__).parent / "lists" / "words.txt"
STAND_IN_NONWORDS = Path(__file__).parent / "lists" / "nonwords.txt"

_HEADERS = {
    noun + plural
    for noun in ("word", "nonword", "non-word", "non_word", "pseudoword", "string", "item")
    for plural in ("", "s")
} | {"stimulus", "stimuli", "x", "v1", "0"}  # the last three are R's and pandas' defaults
_ENOUGH_TO_SHOW_ONE_LENGTH = 20


@dataclass(frozen=True)
class Stimuli:
    """The words and then the nonwords. String i has cues[starts[i]:starts[i + 1]]."""

    strings: list[str]
    word_count: int
    cue_names: list[str]
    cues: np.ndarray
    starts: np.ndarray


def cues_of(string: str, ngram: int) -> list[str]:
    """Return the distinct n-grams, with # at each end.

    A string too short for one is its own cue.
    """
    padded = f"#{string}#"
    count = max(1, len(padded) - ngram + 1)
    return list(dict.fromkeys(padded[start : start + ngram] for start in range(count)))


def load_stimuli(words: Path, nonwords: Path, ngram: int) -> Stimuli:
    """Read and check the word lists, once per process and again only if a file changes."""
    return _parse(words, nonwords, ngram, (_version(words), _version(nonwords)))


def _version(path: Path) -> tuple[int, int, int]:
    try:
        status = path.stat()
    except OSError as error:
        raise InputError(f"{path}: cannot be read: {error.strerror}.") from None
    return status.st_ino, status.st_mtime_ns, status.st_size


@lru_cache(maxsize=32)
def _parse(words: Path, nonwords: Path, ngram: int, _versions: object) -> Stimuli:
    word_lines, nonword_lines = _read_list(words), _read_list(nonwords)
    for string, line in word_lines.items():
        if string in nonword_lines:
            raise InputError(
                f"{string!r} is both a word ({words}, line {line}) and a nonword "
                f"({nonwords}, line {nonword_lines[string]}). Delete one."
            )
    strings = [*word_lines, *nonword_lines]
    numbers: dict[str, int] = {}
    cues, starts = [], [0]
    for string in strings:
        cues += [numbers.setdefault(cue, len(numbers)) for cue in cues_of(string, ngram)]
        starts.append(len(cues))
    return Stimuli(
        strings,
        len(word_lines),
        list(numbers),
        np.array(cues, dtype=np.uint32),
        np.array(starts, dtype=np.uint32),
    )


def _read_list(path: Path) -> dict[str, int]:
    """Return each string with its line, lower-cased lest case alone tell the lists apart."""
    table = bayesweep.read_table(path, header=False)
    if len(table.columns) > 1:
        raise InputError(
            f"{path}, line {table.index[0]}: has {len(table.columns)} columns, "
            "but a word list has one string a line and nothing else."
        )
    lines: dict[str, int] = {}
    for line, typed in table[0].items():
        string = unicodedata.normalize("NFC", typed.lower())
        if "#" in string or " " in string or not string.isprintable():
            raise InputError(
                f"{path}, line {line}: {typed[:60]!r} has a space, a # or an invisible character. "
                "Give one string a line, with no title or comments."
            )
        if string in lines:
            raise InputError(
                f"{path}, line {line}: {typed!r} is already on line {lines[string]}. Delete one."
            )
        lines[string] = line
    _refuse_header(path, lines)
    return lines


def _refuse_header(path: Path, lines: dict[str, int]) -> None:
    first, *others = lines
    lengths = set(map(len, others))
    uniform = len(others) >= _ENOUGH_TO_SHOW_ONE_LENGTH and len(lengths) == 1
    if first in _HEADERS or (uniform and len(first) not in lengths):
        raise InputError(
            f"{path}, line {lines[first]}: {first!r} looks like a header. "
            "Delete it, or, if it is a stimulus, move it down the list."
        )
