"""Make the stand-in word lists from SCOWL 2020.12.07 (Debian's package `scowl`).

    python -m bayesweep.experiments.baboons.make_stand_in FOLDER

As in Grainger et al. (2012), the words have common bigrams and the nonwords rare ones.
"""

import argparse
import codecs
import hashlib
import re
from collections import Counter
from collections.abc import Iterable
from itertools import pairwise, product
from pathlib import Path
from string import ascii_lowercase

SCOWL = Path("/usr/share/dict/scowl")
WORDS, BEST_WORDS, NONWORDS = 307, 500, 7832

# Slurs, obscenities and their look-alikes, in ROT13 to spare the reader.
_OFFENSIVE = re.compile(
    codecs.decode(
        "nany|nahf|nefr|nff|obbo|pyvg|p[bh][px][xpf]|pbba|penc|phz|[px][ah][ah]g|qntb|qnza|q[vl][px]"
        "[xpr]|snt|sneg|s[ph][phx]|sx|tbbx|tvzc|tlc|ubzb|wnc|wrj|wvm|xvxr|xxx|zvys|anmv|a[vr]t|"
        "cnxv|crqb|cvff|cbea|cbbs|encr|frk|fu[vn]g|fu[va]m|fynt|fyhg|fzhg|fcnm|fcv[px]|gneg|gneq|"
        "gvg|gheq|gjng|jnax|jbt|jbc|juber|lvq",
        "rot13",
    )
)


def make_lists(scowl: Path) -> tuple[list[str], list[str]]:
    """Return the words and the nonwords, chosen from the lists in this folder."""
    common = _four_letter_entries(
        scowl / f"{dialect}-words.{size}"
        for dialect in ("english", "american")
        for size in (10, 20, 35)
    )
    common = {word for word in common if word.islower()}
    dictionary = {entry.lower() for entry in _four_letter_entries(scowl.iterdir())}
    frequency = Counter(bigram for word in common for bigram in pairwise(word))

    def score(string: str) -> float:
        return sum(frequency[bigram] for bigram in pairwise(string)) / 3

    def is_nonword(string: str) -> bool:
        one_vowel = sum(map(string.count, "aeiou")) == 1
        attested = all(bigram in frequency for bigram in pairwise(string))
        return one_vowel and attested and string not in dictionary

    ranked = sorted(_inoffensive(common), key=lambda word: (-score(word), word))
    words = _sample(ranked[:BEST_WORDS], WORDS)
    lowest = min(map(score, words))
    strings = map("".join, product(ascii_lowercase.replace("y", ""), repeat=4))
    candidates = [string for string in strings if is_nonword(string) and score(string) < lowest]
    return words, _sample(_inoffensive(candidates), NONWORDS)


def _four_letter_entries(files: Iterable[Path]) -> set[str]:
    entries = (entry for file in files for entry in file.read_text(encoding="utf-8").split())
    return {entry for entry in entries if len(entry) == 4 and entry.isascii() and entry.isalpha()}


def _inoffensive(strings: Iterable[str]) -> list[str]:
    return [string for string in strings if not _OFFENSIVE.search(string)]


def _sample(strings: list[str], count: int) -> list[str]:
    """Choose so many strings by their hash, which no library version changes."""
    if len(strings) < count:
        raise ValueError(f"SCOWL gave {len(strings)} strings, and {count} are needed")
    return sorted(sorted(strings, key=lambda s: hashlib.sha256(s.encode()).digest())[:count])


def main() -> None:
    """Write both lists into the folder on the command line."""
    parser = argparse.ArgumentParser(description="Make the stand-in word lists from SCOWL.")
    parser.add_argument("folder", type=Path, help="where to write words.txt and nonwords.txt")
    parser.add_argument("--scowl", type=Path, default=SCOWL, help="the folder of SCOWL's lists")
    arguments = parser.parse_args()
    if not arguments.scowl.is_dir():
        parser.error(f"{arguments.scowl} is not a folder. Install scowl, or give --scowl.")
    arguments.folder.mkdir(parents=True, exist_ok=True)
    for name, strings in zip(("words", "nonwords"), make_lists(arguments.scowl), strict=True):
        (arguments.folder / f"{name}.txt").write_text("\n".join(strings) + "\n", encoding="utf-8")


if __name__ == "__main__":
    main()
