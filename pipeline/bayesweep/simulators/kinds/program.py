"""Simulators outside Python. Each row gets a seed in place of a generator."""

import shlex
import shutil
from collections.abc import Mapping, MutableSequence, Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from bayesweep.simulators.code.portable import CommandLine, RFunction
from bayesweep.simulators.failures import RowCollector
from bayesweep.simulators.kinds.function import OneAtATime
from bayesweep.simulators.programs.by_hand import environment_by_hand
from bayesweep.simulators.programs.command import fill_command, run
from bayesweep.simulators.programs.process_io import new_folder
from bayesweep.simulators.programs.r_session import session_for
from bayesweep.simulators.programs.r_values import from_r
from bayesweep.simulators.programs.results import as_raw_data, as_statistics, unboxed
from bayesweep.simulators.stray_randomness import Generators
from bayesweep.simulators.worker_spec import WorkerSpec
from bayesweep.study.command import SEED, placeholders_in
from bayesweep.study.points import TRIALS
from bayesweep.study.streams import program_seed


class Command(OneAtATime):
    """Runs a command for each row, and reads what it prints."""

    def __init__(self, spec: WorkerSpec, functions: Sequence[Any]) -> None:
        command, *summary = functions
        environment, first = environment_by_hand(command.home), command.words[0]
        if first not in command.files and (
            found := shutil.which(first, path=environment.get("PATH"))
        ):
            # By its full path the file watch notices it, as it does any file that a simulator runs.
            command = replace(command, words=(str(Path(found).absolute()), *command.words[1:]))
        self._names: Sequence[str] = ()
        self._command, takes_seed = command, SEED in placeholders_in(command.words)

        def simulator(rng: np.random.Generator, /, **values: Any) -> Any:
            if takes_seed:
                values[SEED] = program_seed(rng)
                _note_use(rng)
            with ExitStack() as stack:
                if spec.designs:
                    path = Path(stack.enter_context(new_folder()), "trials.csv")
                    values[TRIALS].to_csv(path, index=False)
                    values[TRIALS] = path
                returned = run(command, fill_command(command, values), environment)
            if command.is_in_r and not summary:
                returned = unboxed(returned, self._names)
            return _result(returned, spec, bool(summary))

        super().__init__(spec, [simulator, *summary])

    @staticmethod
    def recognises(simulator: Any) -> bool:
        """Accept a command line."""
        return isinstance(simulator, CommandLine)

    def fill(
        self,
        varying: dict[str, np.ndarray],
        collector: RowCollector,
        position: MutableSequence[int],
    ) -> tuple[np.ndarray, np.random.Generator]:
        """Simulate row after row, under the names that the model's stored statistics have."""
        self._names = collector.names
        return super().fill(varying, collector, position)

    def spelled(self, row: int, values: Mapping[str, Any]) -> str:
        """Return the row's command, to paste into a shell."""
        return shlex.join(
            fill_command(self._command, {**values, SEED: program_seed(self.rng(row))})
        )


class InR(OneAtATime):
    """Calls an R function for each row, in an R process that stays alive between rows."""

    def __init__(self, spec: WorkerSpec, functions: Sequence[Any]) -> None:
        function, *summary = functions
        session = self._session = session_for(function)  # it lives as long as a kind holds it

        def simulator(rng: np.random.Generator, /, **values: Any) -> Any:
            reply = session.simulate(function.name, program_seed(rng), values)
            Generators.made += reply.set_seed
            if reply.drew:
                _note_use(rng)
            return _result(from_r(reply.serialized), spec, bool(summary))

        super().__init__(spec, [simulator, *summary])

    @staticmethod
    def recognises(simulator: Any) -> bool:
        """Accept a function in R."""
        return isinstance(simulator, RFunction)

    def fill(
        self,
        varying: dict[str, np.ndarray],
        collector: RowCollector,
        position: MutableSequence[int],
    ) -> tuple[np.ndarray, np.random.Generator]:
        """Simulate row after row, first loading the script anew if the request asks for that."""
        if collector.request.reimported:
            self._session.load()
        return super().fill(varying, collector, position)


def _note_use(rng: np.random.Generator) -> None:
    """Advance the generator, which the probe takes as the sign that the row's seed is used."""
    rng.random()


def _result(returned: Any, spec: WorkerSpec, is_raw: bool) -> Any:
    return as_raw_data(returned, bool(spec.designs)) if is_raw else as_statistics(returned)
