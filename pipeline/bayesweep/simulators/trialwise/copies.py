"""One object of a user's class, called by the rules."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from time import perf_counter
from typing import Any, Literal

import numpy as np

from bayesweep.simulators.trialwise import interface
from bayesweep.simulators.trialwise.interface import ModelMistake
from bayesweep.simulators.trialwise.script import Script

Route = Literal["respond", "likelihood"]
Varying = Mapping[str, np.ndarray]


@dataclass
class Model:
    """A class, set before one participant's trials."""

    cls: type
    script: Script
    constants: Mapping[str, Any]
    user_seconds: float = field(default=0.0, init=False)  # in its methods so far

    @cached_property
    def methods(self) -> dict[str, list[str]]:
        """Those that it has, with the names that each wants."""
        present = [each for each in interface.METHODS if interface.has(self.cls, each)]
        return {each: interface.named_by(self.cls, each) for each in present}

    @cached_property
    def has_constructor(self) -> bool:
        return bool(interface.arguments_of(self.cls, "__init__"))

    @property
    def route(self) -> Route:
        return "likelihood" if "likelihood" in self.methods else "respond"

    @property
    def has_memory(self) -> bool:
        return "see" in self.methods or "learn" in self.methods


def chosen(varying: Varying, rows: Any) -> dict[str, np.ndarray]:
    return {name: np.asarray(values)[rows] for name, values in varying.items()}


class Copies:
    """`copies` of each row, with those of one row next to each other."""

    def __init__(
        self, model: Model, rng: np.random.Generator, varying: Varying, rows: int, copies: int
    ) -> None:
        self.model, self.script, self.rng = model, model.script, rng
        self.rows, self.copies, self.size = rows, copies, rows * copies
        self._varying = varying
        names = interface.constructor_takes(model.cls, [*model.constants, *varying])
        named = {name: self.size if name == "size" else self._parameter(name) for name in names}
        began = perf_counter()
        self.object = model.cls(rng, **named) if model.has_constructor else model.cls()
        model.user_seconds += perf_counter() - began

    def see(self, trial: int) -> None:
        self._call("see", trial, {})

    def respond(self, trial: int) -> dict[str, np.ndarray]:
        return self.script.checked_responses(self._call("respond", trial, {}), self.size)

    def likelihood(self, trial: int, instead: Varying | None = None) -> np.ndarray:
        returned = np.asarray(self._call("likelihood", trial, instead or {}))
        if returned.dtype.kind not in "biuf" or returned.shape not in ((), (self.size,)):
            found = f"the shape {returned.shape}" if returned.ndim else repr(returned.item())
            raise ModelMistake(
                "`likelihood` must return each copy's probability of the real response, as "
                f"numbers in the shape ({self.size},), not {found:.80}"
            )
        if not returned.ndim:
            return np.full(self.size, returned, float)
        return np.require(returned, float, ["C", "W"])

    def learn(self, trial: int, instead: Varying | None = None) -> None:
        self._call("learn", trial, instead or {})

    def _parameter(self, name: str) -> Any:
        if name in self._varying:
            return np.repeat(self._varying[name], self.copies, axis=0)
        return self.model.constants[name]

    def _call(self, method: str, trial: int, instead: Varying) -> Any:
        if method not in self.model.methods:
            return None
        named = {}
        for name in self.model.methods[method]:
            if name in instead:
                named[name] = instead[name]
            elif name in self.script.cells:
                named[name] = self.script.column(name, trial, self.size)
            elif name in self._varying or name in self.model.constants:
                named[name] = self._parameter(name)
        began = perf_counter()
        try:
            return getattr(self.object, method)(self.rng, **named)
        except Exception as error:
            error.add_note(f"In `{method}`, at the participant's trial {trial + 1}.")
            raise
        finally:
            self.model.user_seconds += perf_counter() - began
