"""A user's class, and the object of it that holds all the particles of a filter."""

from collections.abc import Mapping
from copy import copy, deepcopy
from dataclasses import dataclass, field
from functools import cached_property
from time import perf_counter
from typing import Any, Literal, Self

import numpy as np

from bayesweep.simulators.trialwise import interface
from bayesweep.simulators.trialwise.columns import is_missing
from bayesweep.simulators.trialwise.contents import duplicate
from bayesweep.simulators.trialwise.interface import ModelMistake
from bayesweep.simulators.trialwise.trial_sequence import TrialSequence

Route = Literal["respond", "likelihood"]
Varying = Mapping[str, np.ndarray]


@dataclass
class ParticipantModel:
    """A user's class, with its constants and one participant's trials."""

    cls: type
    sequence: TrialSequence
    constants: Mapping[str, Any]
    user_seconds: float = field(default=0.0, init=False)  # in its methods so far

    @cached_property
    def methods(self) -> dict[str, list[str]]:
        """The methods that it has, with the names that each takes."""
        return {each: interface.named_by(self.cls, each) for each in interface.methods_of(self.cls)}

    @property
    def named(self) -> set[str]:
        """The columns and parameters that any of its methods takes."""
        return {name for names in self.methods.values() for name in names}

    @cached_property
    def has_constructor(self) -> bool:
        """Whether its `__init__` takes arguments."""
        return bool(interface.arguments_of(self.cls, "__init__"))

    @cached_property
    def required(self) -> list[str]:
        """The parameters and the participant's constants that its `__init__` needs."""
        return interface.required_by(self.cls)

    @cached_property
    def likelihood(self) -> str | None:
        """The name of the method that states its likelihood, if it has one."""
        return interface.likelihood_of(self.cls)

    @property
    def is_in_logs(self) -> bool:
        """Whether it states the log of its likelihood."""
        return self.likelihood == "log_likelihood"

    @property
    def route(self) -> Route:
        """The way in which it is weighed: by its likelihood if it has one."""
        return "likelihood" if self.likelihood else "respond"

    @property
    def routes(self) -> list[Route]:
        """The ways in which it could be weighed."""
        return ["respond", "likelihood"] if self.likelihood and self.can_respond else [self.route]

    @property
    def can_respond(self) -> bool:
        """Whether it can simulate a response."""
        return "respond" in self.methods

    @property
    def has_memory(self) -> bool:
        """Whether one trial can affect the next."""
        return "see" in self.methods or "learn" in self.methods

    @cached_property
    def learns(self) -> list[bool]:
        """By trial, whether `learn` runs. Without a response, it needs something to learn from."""
        sequence, named = self.sequence, self.methods.get("learn", [])
        if any(name in sequence.responses for name in named):
            return sequence.answered.tolist()
        outcomes = [sequence.cells[name] for name in sequence.outcomes if name in named]
        return [
            is_answered or not outcomes or not all(is_missing(cells[trial]) for cells in outcomes)
            for trial, is_answered in enumerate(sequence.answered.tolist())
        ]


def chosen(varying: Varying, rows: Any) -> dict[str, np.ndarray]:
    """Return some rows of each parameter."""
    return {name: np.asarray(values)[rows] for name, values in varying.items()}


class Particles:
    """One object of a user's class, with `copies` of each row next to each other."""

    def __init__(
        self,
        model: ParticipantModel,
        rng: np.random.Generator,
        varying: Varying,
        rows: int,
        copies: int,
    ) -> None:
        self.model, self.sequence, self.rng = model, model.sequence, rng
        self.rows, self.copies, self.size = rows, copies, rows * copies
        self._varying = varying
        self._constants = deepcopy(dict(model.constants))  # a model may change a list in place
        names = interface.constructor_takes(model.cls, [*model.constants, *varying])
        named = {name: self.size if name == "size" else self._parameter(name) for name in names}
        named |= {
            name: self.sequence.constant(name) for name in model.required if name not in named
        }
        began = perf_counter()
        self.object = model.cls(rng, **named) if model.has_constructor else model.cls()
        model.user_seconds += perf_counter() - began

    def see(self, trial: int, instead: Varying | None = None) -> Any:
        """Show the model a trial's design, and return what it records."""
        return self._call("see", trial, instead or {})

    def respond(self, trial: int, instead: Varying | None = None) -> dict[str, np.ndarray]:
        """Return each copy's simulated responses, by name."""
        returned = self._call("respond", trial, instead or {})
        return self.sequence.checked_responses(returned, self.size)

    def likelihood(self, trial: int, instead: Varying | None = None) -> np.ndarray:
        """Return what the model states for each copy: logs, if its method is `log_likelihood`."""
        method = self.model.likelihood or "likelihood"
        returned = np.asarray(self._call(method, trial, instead or {}))
        if returned.dtype.kind not in "biuf" or returned.shape not in ((), (self.size,)):
            found = f"the shape {returned.shape}" if returned.ndim else repr(returned.item())
            what = "log probability" if self.model.is_in_logs else "probability"
            raise ModelMistake(
                f"`{method}` must return each copy's {what} of the real response, as "
                f"numbers in the shape ({self.size},), not {found:.80}",
                trial,
            )
        if not returned.ndim:
            return np.full(self.size, returned, float)
        return np.require(returned, float, ["C", "W"])

    def learn(self, trial: int, instead: Varying | None = None, is_played: bool = False) -> Any:
        """Let the model learn, with some values `instead` of the table's. Return what it records.

        A trial that `is_played` has a response, even if the real one has none.
        """
        if is_played or self.model.learns[trial]:
            return self._call("learn", trial, instead or {})
        return None

    def parameters(self, copy: int) -> dict[str, Any]:
        """Return one copy's values of the single parameters that vary."""
        own = {name: values[copy // self.copies] for name, values in self._varying.items()}
        return {name: value for name, value in own.items() if not np.ndim(value)}

    def twin(self) -> Self:
        """Return copies in the same state, which can be called without changing these."""
        twin = copy(self)
        twin.object, twin._constants = duplicate((self.object, self._constants), self.size)  # noqa: SLF001
        return twin

    def _parameter(self, name: str) -> Any:
        if name in self._varying:
            return np.repeat(self._varying[name], self.copies, axis=0)
        return self._constants[name]

    def _call(self, method: str, trial: int, instead: Varying) -> Any:
        """Call a method, if the class has it, with the columns and parameters that it names."""
        if method not in self.model.methods:
            return None
        named = {}
        for name in self.model.methods[method]:
            if name in instead:
                named[name] = instead[name]
            elif name in self.sequence.cells:
                named[name] = self.sequence.column(name, trial, self.size)
            elif name in self._varying or name in self._constants:
                named[name] = self._parameter(name)
        began = perf_counter()
        try:
            return getattr(self.object, method)(self.rng, **named)
        except Exception as error:
            self.sequence.locate(
                error, f"`{method}`", (n for n in named if n not in instead), trial
            )
            raise
        finally:
            self.model.user_seconds += perf_counter() - began
