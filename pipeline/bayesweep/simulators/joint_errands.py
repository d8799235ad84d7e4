"""What a worker can be asked for in the rounds of an ordinary simulator."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from bayesweep.simulators.given import Given
from bayesweep.simulators.trialwise.errands import Errand


@dataclass(frozen=True, kw_only=True)
class Stretch(Errand):
    """To simulate. The answer is a list of pieces."""

    given: Given
    names: tuple[str, ...]  # of the model's statistics


@dataclass(frozen=True, kw_only=True)
class Chore(Errand):
    """Our own arithmetic, which needs no sandbox, and would hold up the driver."""

    work: Callable[[], Any]
