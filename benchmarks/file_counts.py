"""The files in the run folder of a large study, and the cost of reading and exporting its fits.

The fits are made up, and go through the store as a driver's do.
"""

import argparse
import os
import resource
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd

from bayesweep.data.trials import Trials
from bayesweep.simulators.row_batch import DONE
from bayesweep.store.adaptive import AdaptiveModel, TrialwiseModel
from bayesweep.store.adaptive_state import AdaptiveState
from bayesweep.store.folder import RunFolder
from bayesweep.store.identity import ModelRecord
from bayesweep.store.lock import Lock
from bayesweep.store.packing import Packer
from bayesweep.store.trials import keep_trials
from bayesweep.study.joint_prior import JointPrior
from bayesweep.study.points import Points
from bayesweep.study.proposal import Proposal
from bayesweep.study.rounds import Round

NORMAL = {"prior": "normal", "mean": 0, "sd": 1}


def made_up_model(
    folder: RunFolder, name: str, people: int, parameters: str = "abc"
) -> TrialwiseModel:
    """Each letter is a parameter."""
    folder.rounds.mkdir(parents=True, exist_ok=True)
    priors = JointPrior.from_json({"priors": dict.fromkeys(parameters, NORMAL)})
    keys = {f"p{number}": f"{number:016x}" for number in range(people)}
    record = ModelRecord({}, "", Points(), ())
    return TrialwiseModel(name, folder.rounds, record, priors, 1, keys, {}, [], [], "")


def made_up_fit(model: AdaptiveModel, key: str, rows: int, seed: int = 0) -> AdaptiveState:
    rng, state = np.random.default_rng(seed), model.empty_state(key)
    state.rounds = [Round(rows, Proposal.prior(len(model.priors), 1))]
    state.status.wanted = state.status.done = rows
    state.grow()
    for name in ("scores", "log_likelihood", "log_weight"):
        state.arrays[name] = rng.normal(size=state.arrays[name].shape)
    state.arrays["status"][:], state.arrays["point"][:] = DONE, 0
    state.status.is_finished = True
    return state


def made_up_trials(number: int) -> Trials:
    return Trials(pd.DataFrame({"x": [number, 0], "y": [0, 1]}), ("y",), (), np.ones(2, bool))


def entries(folder: Path) -> int:
    return sum(len(folders) + len(files) for _, folders, files in os.walk(folder))


def seconds_of(work: Callable[[], object]) -> float:
    began = time.process_time()
    work()
    return time.process_time() - began


def write_evidence(folder: RunFolder, people: int, models: int) -> None:
    import xarray as xr

    from bayesweep.store.outputs import Sparse, write_results

    sizes = {"observed": people, "statistic": 1, "estimator": 1, "model": models, "against": models}
    places = dict(zip(sizes, np.indices([*sizes.values()]).reshape(len(sizes), -1), strict=True))
    factors = Sparse(places, np.ones(people * models**2))
    labels = xr.Dataset(coords={name: np.arange(size) for name, size in sizes.items()})
    write_results(
        folder, {}, labels, {f"bayes_factor{end}": factors for end in ("", "_low", "_high")}
    )


def measure(folder: RunFolder, people: int, count: int) -> None:
    from bayesweep.store.adaptive_rows import write_adaptive_zarr

    def study() -> dict[str, TrialwiseModel]:
        return {f"m{n}": made_up_model(folder, f"m{n}", people) for n in range(count)}

    models, peak = study(), 0
    lengths = np.random.default_rng(0).choice([50, 2000], (people, count), p=[0.95, 0.05])
    lengths[np.arange(count) * 7 % people, np.arange(count)] = 200_000  # one of each model
    with Lock(folder.lock) as lock:
        packer = Packer(lock, print)
        for person, own in enumerate(lengths.tolist()):
            for model, rows in zip(models.values(), own, strict=True):
                (state := made_up_fit(model, model.keys[f"p{person}"], rows)).save()
                packer.add(model, state.path)
                peak = max(peak, len(os.listdir(folder.rounds)))  # noqa: PTH208
        packer.pack_all(models)
    print(f"{people} participants, {count} models, {lengths.sum():,} rows")
    print(f"  rounds/: {peak} at most, {entries(folder.rounds)} at the end")
    status = seconds_of(lambda: [model.counts() for model in study().values()])
    print(f"  every status: {status:.1f} CPU seconds")
    writing = seconds_of(lambda: write_adaptive_zarr(folder, study()))
    megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(f"  adaptive.zarr: {entries(folder.adaptive)}, {writing:.1f} CPU s, {megabytes:.0f} MB")
    write_evidence(folder, people, count)
    print(f"  evidence.zarr, the factors alone: {entries(folder.evidence)}")
    keep_trials(folder, map(made_up_trials, range(people * count)))
    print(f"  trials/: {entries(folder.path / 'trials')}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("participants", type=int)
    parser.add_argument("models", type=int)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        measure(RunFolder(scratch), arguments.participants, arguments.models)
