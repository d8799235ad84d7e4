"""Each trial's exact log likelihood at a posterior's draws, for which the model is run again."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from bayesweep.errors import InputError
from bayesweep.inference.predictions import trial_numbers
from bayesweep.plan.worker_specs import trialwise_spec
from bayesweep.simulators.trialwise.filtering import NotExact
from bayesweep.simulators.trialwise.request_handler import RequestHandler
from bayesweep.store.adaptive import TrialwiseModel
from bayesweep.store.folder import RunFolder
from bayesweep.store.trials import trials_file
from bayesweep.study.rounds import values_at
from bayesweep.workflow.replay import plan_of

MOST_VALUES = 2**27  # draws times trials: a gigabyte


def pointwise(
    model: TrialwiseModel, participant: str, draws: Mapping[str, np.ndarray]
) -> tuple[np.ndarray, np.ndarray]:
    """Return the scored trials' numbers, and their logs by chain, draw and trial."""
    key, folder = model.keys[participant], RunFolder(model.folder.parent)
    trials, shape = model.table(participant), next(iter(draws.values())).shape
    if (rows := int(np.prod(shape))) * len(trials.table) > MOST_VALUES:
        raise InputError(f"draws: ask for at most {MOST_VALUES // len(trials.table):,} draws")
    grid = values_at({}, model.record.points, np.empty((0, 0)), np.zeros(rows, int))
    varying = model.priors.grouped(grid | {name: each.ravel() for name, each in draws.items()})
    spec = trialwise_spec(plan_of(folder), model.name)
    handler = RequestHandler(replace(spec, designs={key: trials_file(folder.path, key)}))
    try:
        with handler.loaded():
            scored, logs = handler.pointwise(key, varying, rows)
    except NotExact:
        raise InputError(
            f"the likelihood of {model.name} is estimated, and its noise would bias LOO. Score it "
            "with `held_out` instead"
        ) from None
    return trial_numbers(trials)["trial"][scored], logs.reshape(*shape, -1)
