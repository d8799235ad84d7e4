"""Catches state that outlives an object: in the class, the module or a cache."""

import sys
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager, ExitStack, suppress
from dataclasses import replace
from typing import Any

import numpy as np

from bayesweep.simulators.trialwise.checks import settings
from bayesweep.simulators.trialwise.checks.dry_run import USE_RNG, UnresampledRun, first_difference
from bayesweep.simulators.trialwise.contents import fingerprint
from bayesweep.simulators.trialwise.interface import ModelMistake
from bayesweep.simulators.trialwise.particles import ParticipantModel, Varying, chosen


def check_shared_state(
    model: ParticipantModel,
    others: Iterable[ParticipantModel],
    reimported: Callable[[], AbstractContextManager[Any]],
    varying: Varying,
    rows: int,
) -> None:
    """Raise ModelMistake if a participant's result depends on what the class did before.

    The class has not been used yet. It is run for the `model`'s participant and the `others` in
    order, and then backwards after it is `reimported`. A cache that changes no result passes.
    """
    few = settings.DRY_RUN_ROWS
    own, other = (chosen(varying, np.arange(at, at + few) % rows) for at in (0, few))
    first, before = UnresampledRun(model, model.route, own, few), _outside_objects(model.cls)
    with np.errstate(all="ignore"), ExitStack() as stack:
        first.run(1, other, is_brief=True)
        used = [(first, first.run(0))]
        for dry_run in (UnresampledRun(each, each.route, own, few) for each in others):
            with suppress(Exception):  # their own checks will say what and where
                used.append((dry_run, dry_run.run(0, is_brief=True)))
        after, cls = _outside_objects(model.cls), model.cls
        with suppress(Exception):  # some modules cannot be imported twice, which is no fault
            cls = stack.enter_context(reimported())
        for dry_run, outputs in reversed(used):
            dry_run.model = replace(dry_run.model, cls=cls)
            if (trial := first_difference(outputs, dry_run.run(0))) is None:
                continue
            changed = [name for name, held in after.items() if before.get(name) != held]
            advice = f"{USE_RNG}, and keep state on `self`, not in a global, the class or a cache"
            if changed:
                advice = (
                    f"{changed[0]} is shared by them all, and changes. Set it in `__init__`, on "
                )
                advice += "`self`, so that each object starts with its own"
            raise ModelMistake(
                f"what it gives at trial {trial + 1} depends on the objects that were made before, "
                f"for other participants or parameters. {advice}"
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
