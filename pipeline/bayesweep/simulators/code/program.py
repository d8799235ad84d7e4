"""Simulators that are not written in Python, in a form that can travel to a worker."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self


@dataclass(frozen=True)
class Program:
    files: Mapping[str, Path]  # the user's own, by the name under which the program knows each

    def copied_to(self, copies: Mapping[Path, Path]) -> Self:
        return replace(self, files={name: copies[path] for name, path in self.files.items()})


@dataclass(frozen=True)
class CommandLine(Program):
    words: tuple[str, ...]  # one that is among `files` stands for that file


@dataclass(frozen=True)
class RFunction(Program):
    script: str  # among `files`
    name: str
    digest: str  # of all the files
