"""Catches state that outlives an object: in the class, the module or a cache."""

import sys
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager, ExitStack, suppress
from dataclasses import replace
from typing import Any

import numpy as np

from bayesweep.simulators.trialwise.contents import fingerprint
from bayesweep.simulators.trialwise.dry_run import ROWS, USE_RNG, PriorSessions, first_difference
from bayesweep.simulators.trialwise.interface import ModelMistake
from bayesweep.simulators.trialwise.particles import Model, Varying, chosen


def check_shared_state(
    model: Model,
    others: Iterable[Model],
    reimported: Callable[[], AbstractContextManager[Any]],
    varying: Varying,
    rows: int,
) -> None:
    """Raise ModelMistake if a participant's result depends on what the class did before.

    The class has not been used yet. It is run for the `model`'s participant and the `others` in
    order, and then backwards after it is `reimported`. A cache that changes no result passes.
    """
    own, other = (chosen(varying, np.arange(at, at + ROWS) % rows) for at in (0, ROWS))
    first, before = PriorSessions(model, model.route, own, ROWS), _outside_objects(model.cls)
    with np.errstate(all="ignore"), ExitStack() as stack:
        first.run(1, other, is_brief=True)
        used = [(first, first.run(0))]
        for rehearsal in (PriorSessions(each, each.route, own, ROWS) for each in others):
            with suppress(Exception):  # their own vetting will say what and where
                used.append((rehearsal, rehearsal.run(0, is_brief=True)))
        after, cls = _outside_objects(model.cls), model.cls
        with suppress(Exception):  # some modules cannot be imported twice, which is no fault
            cls = stack.enter_context(reimported())
        for rehearsal, outputs in reversed(used):
            rehearsal.model = replace(rehearsal.model, cls=cls)
            if (trial := first_difference(outputs, rehearsal.run(0))) is None:
                continue
            changed = [name for name, held in after.items() if before.get(name) != held]
            cure = f"{USE_RNG}, and keep state on `self`, not in a global, the class or a cache"
            if changed:
                cure = f"{changed[0]} is shared by them all, and changes. Set it in `__init__`, on "
                cure += "`self`, so that each object starts with its own"
            raise ModelMistake(
                f"what it gives at trial {trial + 1} depends on the objects that were made before, "
                f"for other participants or parameters. {cure}"
            )


def _outside_objects(cls: type) -> dict[str, Any]:
    """Return what the class, its bases and their modules hold, by name."""
    found: dict[str, Any] = {}
    for base in cls.__mro__[:-1]:
        for name, each in vars(base).items():
            found[f"{base.__name__}.{name}"] = fingerprint(getattr(each, "__defaults__", each))
        for name, each in vars(sys.modules.get(base.__module__, base)).items():
            if isinstance(each, dict | list | set | np.ndarray | int | float):
                found[f"The global `{name}`"] = name.startswith("__") or fingerprint(each)
    return found
