"""The paper's example datasets: one for each model, at the medians of its human-like draws."""

import inspect
from collections.abc import Container
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from ruamel.yaml import YAML

import bayesweep
from bayesweep.experiments import aliens
from bayesweep.experiments.aliens.curves import Behaviour, scored
from bayesweep.experiments.aliens.schedule import load_schedule
from bayesweep.experiments.aliens.simulators import Dataset, one_dataset

SELECTING = [
    "switch_accuracy",
    "perseveration",
    "reactivation_slope",
    "context_preference",
    "stimulus_preference",
    "task_set_value_effect",
    "action_value_effect",
]
# A draw is kept if those statistics are all within this share of the human values.
TOLERANCE = {"flat": 0.5, "hierarchical": 0.5, "bayesian": 0.9}
MOST_DRAWS = 250_000  # bounds time and memory, and is plenty for a median
_REPEATS = 128
_PENDING, _DONE = 0, 1


@dataclass(frozen=True)
class Example:
    """A model's example: the draws that were kept, and the parameters that they give."""

    model: str  # as the study names it
    simulator: str
    statistics: list[str]  # those that selected the draws
    searched: int
    kept: int
    medians: dict[str, Any]  # of the parameters that the study does not fix
    arguments: dict[str, Any]
    seed: int

    def dataset(self) -> Dataset:
        """Simulate the example dataset."""
        return one_dataset(self.simulator, np.random.default_rng(self.seed), **self.arguments)

    def ranges(self) -> dict[str, np.ndarray]:
        """Return the middle 90% of datasets at these parameters, which shows the part of luck."""
        rng = np.random.default_rng(self.seed)
        found = getattr(aliens, self.simulator)(rng, size=_REPEATS, **self.arguments)
        return {name: np.quantile(values, [0.05, 0.95]) for name, values in found.items()}

    def behaviour(self) -> Behaviour:
        """Return the example dataset's trials and novel choices, for the figures."""
        schedule, dataset = load_schedule(self.arguments["schedule"]), self.dataset()
        first, hidden, end = schedule.spans.T
        participant = np.repeat(np.arange(len(first)), end - first)
        is_hidden = np.arange(len(participant)) >= hidden[participant]
        columns = {name: getattr(schedule, name) for name in ("trial", "context", "stimulus")}
        phase = pd.Categorical.from_codes(is_hidden.astype(int), ["learning", "hidden"])
        trials = pd.DataFrame(columns).assign(participant=participant, phase=phase)
        return Behaviour(scored(trials.assign(action=dataset.actions)), dataset.novel)


def human_values(run: bayesweep.Run) -> pd.Series:
    """Return the first observed dataset, under its name."""
    observed = run.observed
    return observed.iloc[0].dropna() if len(observed) else pd.Series(dtype=float)


def examples(run: bayesweep.Run) -> list[Example]:
    """Return an example for each of the run's models that has an Aliens simulator."""
    study = YAML(typ="safe").load(run.path / "study.yaml")
    simulations, human, found = run.simulations, human_values(run), []
    for model, spec in study["models"].items():
        module, _, simulator = spec["simulator"].partition(":")
        if not module.startswith(aliens.__name__) or simulator not in TOLERANCE:
            continue
        draws = _finished_draws(simulations, model)
        used, kept = _select(draws["statistics"].to_pandas(), human, TOLERANCE[simulator])
        fixed = _fixed_arguments(run, spec.get("parameters", {}))
        medians = _medians(draws["parameters"][kept], without=fixed) if kept.any() else {}
        arguments = _defaults(simulator) | fixed | medians
        counts = len(kept), int(kept.sum())
        found.append(Example(model, simulator, used, *counts, medians, arguments, study["seed"]))
    return found


def _finished_draws(simulations: xr.Dataset, model: str) -> xr.Dataset:
    """Return the done rows before the first pending one. Early finishers are no fair sample."""
    first = simulations.sel(model=model).isel(parameter=slice(MOST_DRAWS))
    draws = first[["statistics", "parameters", "status"]].compute(scheduler="synchronous")
    status = draws["status"].to_numpy()
    return draws.isel(parameter=(status == _DONE) & np.logical_and.accumulate(status != _PENDING))


def _select(
    statistics: pd.DataFrame, human: pd.Series, tolerance: float
) -> tuple[list[str], np.ndarray]:
    given = statistics.columns[statistics.notna().any()]
    used = [name for name in SELECTING if name in human and name in given]
    target = human[used].to_numpy(float)
    near = np.abs(statistics[used].to_numpy() - target) <= tolerance * np.abs(target)
    return used, near.all(axis=1) & bool(used)


def _defaults(simulator: str) -> dict[str, Any]:
    signature = inspect.signature(getattr(aliens, simulator)).parameters
    optional = [each for each in signature.values() if each.default is not each.empty]
    return {each.name: each.default for each in optional if each.name != "size"}


def _fixed_arguments(run: bayesweep.Run, parameters: dict[str, Any]) -> dict[str, Any]:
    """Return the study's constants, and the run's own copies of its files."""
    return {
        name: run.path / each["file"] if isinstance(each, dict) else each
        for name, each in parameters.items()
        if not isinstance(each, dict) or "file" in each
    }


def _medians(parameters: xr.DataArray, without: Container[str]) -> dict[str, Any]:
    """Return each parameter's median or, for a word, its commonest value."""
    words, table = parameters.attrs["labels"], pd.DataFrame(parameters.to_pandas())
    return {
        name: words[name][int(values.mode()[0])] if name in words else float(values.median())
        for name, values in table.dropna(axis="columns").items()
        if name not in without
    }
