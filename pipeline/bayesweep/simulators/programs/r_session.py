"""An R process that has loaded one script, and calls its functions."""

import os
import shutil
import struct
import subprocess
import weakref
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any, NamedTuple

from bayesweep import posix
from bayesweep.simulators.code.portable import RFunction
from bayesweep.simulators.failures import ProgramDied, ProgramFailed
from bayesweep.simulators.missing import CANNOT_START
from bayesweep.simulators.programs.by_hand import environment_by_hand
from bayesweep.simulators.programs.process_io import has_more, new_folder
from bayesweep.simulators.programs.r_values import from_r, to_r

NO_R = (
    "it needs R, but Rscript is not on the PATH. Install R, as with `apt install r-base-core` or "
    "`conda install r-base`. On a cluster, `module load R` may do"
)
MOST_CALLS = 20  # of a stack that a failure shows
_SERVER = Path(__file__).with_name("serve.R")
_REPLY = struct.Struct(">4i")  # the value's length, and then the three truth values below
_sessions: weakref.WeakValueDictionary[tuple[str, str], "RSession"] = weakref.WeakValueDictionary()


class RReply(NamedTuple):
    """What an R function returned, and what it did with R's generator."""

    serialized: bytes
    drew: bool  # from the seed that it was given
    set_seed: bool


def session_for(function: RFunction) -> "RSession":
    """Return the R process for a function's script, and start it if need be.

    Models in one script share a process. Two scripts do not, lest their names collide.
    """
    key = function.script, function.digest
    if (session := _sessions.get(key)) is None:
        session = _sessions[key] = RSession(function.files, function.script, function.home)
    return session


def r_versions() -> dict[str, str]:
    """Return the versions of R and of the packages that this process's sessions have loaded."""
    return {name: each for own in list(_sessions.values()) for name, each in own.versions().items()}


class RSession:
    """An R process, which answers requests through a pair of pipes."""

    def __init__(self, files: Mapping[str, Path], script: str, home: Path | None) -> None:
        """Start R on copies of the files, so that what it writes touches nobody else's."""
        if not (rscript := shutil.which("Rscript")):
            raise ProgramFailed(CANNOT_START, NO_R)
        resources = ExitStack()
        self.close = weakref.finalize(self, resources.close)
        folder = Path(resources.enter_context(new_folder()))
        for name, path in files.items():
            (copy := folder / "files" / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(path, copy)
        self._script = folder / "files" / script
        (its_input, ours), (replies, its_output) = os.pipe(), os.pipe()
        self._requests = resources.enter_context(os.fdopen(ours, "wb", buffering=0))
        self._replies = resources.enter_context(os.fdopen(replies, "rb"))
        pipes = f"/dev/fd/{its_input} /dev/fd/{its_output}"
        with os.fdopen(its_input), os.fdopen(its_output, "w"):  # only R keeps these ends
            self._process = posix.start_sharing(
                [rscript, _SERVER],  # arguments would reach the user's script
                (its_input, its_output),
                cwd=self._script.parent,
                env=environment_by_hand(home) | {"TMPDIR": str(folder), "BAYESWEEP_PIPES": pipes},
                stdin=subprocess.DEVNULL,
                stdout=2,  # standard output is for results
            )
        resources.callback(self._process.wait)
        resources.callback(self._process.kill)
        self.load()

    def load(self) -> None:
        """Run the script, which defines its functions anew."""
        self._ask("load_script", script=self._script)

    def functions(self) -> dict[str, dict[str, bool]]:
        """Return each function's arguments, and whether they have a default."""
        found = from_r(self._ask("describe").serialized)
        return {name: dict(arguments) for name, arguments in dict(found).items()}

    def versions(self) -> dict[str, str]:
        """Return the versions of R and of its loaded packages, or none if it has just ended."""
        with suppress(ProgramDied):
            return dict(from_r(self._ask("versions").serialized))
        return {}

    def simulate(self, name: str, seed: int, values: Mapping[str, Any]) -> RReply:
        """Seed R, and call a function with these values. Raise ProgramFailed at an error in R."""
        return self._ask("simulate", name=name, seed=seed, values=values)

    def _ask(self, action: str, **arguments: Any) -> RReply:
        request = to_r({"action": action, "arguments": arguments})
        left = memoryview(len(request).to_bytes(4) + request)
        try:
            while left:
                left = left[self._requests.write(left) :]
            if not has_more(self._replies, self._process):
                raise EOFError
            length, worked, drew, set_seed = _REPLY.unpack(self._replies.read(_REPLY.size))
            if len(serialized := self._replies.read(length)) < length:
                raise EOFError
        except (BrokenPipeError, EOFError, struct.error):
            raise ProgramDied("R", self._process.wait()) from None
        if not worked:
            raise _failure(**from_r(serialized))
        return RReply(serialized, bool(drew), bool(set_seed))


def _failure(message: str, call: str, places: Any, lines: Any, warning: str) -> ProgramFailed:
    stack = [f"  {place}: {line.strip():.200}" for place, line in zip(places, lines, strict=True)]
    detail = stack[-MOST_CALLS:]
    if warning:
        detail.append(f"The last warning was: {warning:.500}")
    return ProgramFailed(
        f"error in R at {places[-1]}" if stack else "error in R",
        (f"Error in {call.strip():.100}: " if call else "Error: ") + f"{message:.2000}",
        "\n".join(detail),
    )
