"""The population from which a simulated study draws its people: stated, fitted, or the prior's."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from bayesweep.data.tables import read_table
from bayesweep.errors import InputError, suggest
from bayesweep.estimates.weights import Weights
from bayesweep.study.joint_prior import JointPrior
from bayesweep.study.population import Population, Quantity, score_of
from bayesweep.workflow.comparing import population_of
from bayesweep.workflow.stored_run import StoredRun

QUANTITIES = "median", "centre", "spread", "effect"


@dataclass(frozen=True)
class TruePopulation:
    """One value of each of a population's centres, spreads and effects."""

    population: Population
    values: dict[Quantity, float]

    @classmethod
    def of(
        cls,
        population: Population,
        stated: Mapping[Quantity, float] | None,
        rng: np.random.Generator,
    ) -> "TruePopulation":
        """Draw from the prior what is not `stated`. If anything is, other effects are 0."""
        scores = rng.standard_normal((1, population.dimensions))
        if stated is not None:
            scores[:, population.is_effect] = 0
        drawn = {key: float(each[0]) for key, each in population.quantities(scores).items()}
        known = {key: value for key, value in drawn.items() if not math.isnan(value)}
        return cls(population, {key: (stated or {}).get(key, own) for key, own in known.items()})

    def people(self, rng: np.random.Generator) -> np.ndarray:
        """Draw each person's scores."""
        population, values, columns = self.population, self.values, []
        for name in population.parameters:
            means = np.full(len(population.people), values[name, "centre", "", ""])
            for column, each in population.predictors.items():
                if each.levels:
                    offsets = [values.get((name, "effect", column, k), 0) for k in each.levels]
                    means += np.take(offsets, np.array(each.values, int)) - np.mean(offsets)
                else:
                    means += values.get((name, "effect", column, ""), 0) * each.columns[:, 0]
            columns.append(rng.normal(means, values[name, "spread", "", ""]))
        return np.reshape(columns, (-1, len(population.people))).T


Draw = Callable[[np.random.Generator], TruePopulation]


def true_populations(
    source: Path | None, populations: Mapping[str, Population], priors: Mapping[str, JointPrior]
) -> dict[str, Draw]:
    """Return what draws each model's population, from a run folder, a table, or else its prior."""
    if source and source.is_dir():
        return _fitted(source, populations, priors)
    stated = _stated(source, populations, priors) if source else {}
    return {n: partial(TruePopulation.of, each, stated.get(n)) for n, each in populations.items()}


def _fitted(
    folder: Path, populations: Mapping[str, Population], priors: Mapping[str, JointPrior]
) -> dict[str, Draw]:
    """Return what draws each model's population from its posterior in a run."""
    findings = StoredRun(folder).findings()
    fitted = {name: population_of(findings, name) for name in populations}
    for name, each in fitted.items():
        if each.model.priors.to_json() != priors[name].to_json():
            raise InputError(
                f"--population: {name} has other priors in {folder}, so its spreads and effects "
                "are in other units. Use the same priors, or state the population in a table"
            )
        if _varying(each.population) != _varying(populations[name]):
            raise InputError(
                f"--population: {name} has other predictors, groups, shared parameters or fixed "
                f"medians in {folder}. Use the same ones, or state the population in a table"
            )

    def draw(name: str, rng: np.random.Generator) -> TruePopulation:
        (row,) = Weights(fitted[name].result.weights).resample(1, rng)
        values = {key: float(each[row]) for key, each in fitted[name].quantities.items()}
        return TruePopulation.of(populations[name], values, rng)

    return {name: partial(draw, name) for name in populations}


def _varying(population: Population) -> list[Quantity]:
    """Return the quantities that are free to take any value."""
    found = population.quantities(np.outer([0, 1], np.arange(population.dimensions) + 1.0))
    return [key for key, values in found.items() if np.ptp(values) > 0]


def _stated(
    file: Path, populations: Mapping[str, Population], priors: Mapping[str, JointPrior]
) -> dict[str, dict[Quantity, float]]:
    """Read a table of quantities. A row without a model is for each that has that quantity."""
    words = ["model", "parameter", "quantity", "predictor", "level"]
    table = read_table(file, ["parameter", "quantity", "value"], text=words)
    table = table.reindex(columns=[*words, "value"]).fillna(dict.fromkeys(words, ""))
    stated: dict[str, dict[Quantity, float]] = {name: {} for name in populations}
    free = {name: _varying(each) for name, each in populations.items()}
    for line, (model, parameter, quantity, predictor, level, value) in table.iterrows():
        place = f"{file}, line {line}"
        for name, known in (model, ["", *populations]), (quantity, QUANTITIES):
            if name not in known:
                raise InputError(
                    f"{place}: {name!r} is unknown. {suggest(name, filter(None, known))}"
                )
        if (
            isinstance(value, str)
            or not math.isfinite(value)
            or (quantity == "spread" and value < 0)
        ):
            raise InputError(f"{place}: needs a number under `value`, and no spread is below 0")
        key = parameter, "centre" if quantity == "median" else quantity, predictor, level
        if not (having := [n for n in populations if model in ("", n) and key in free[n]]):
            every = (own for n in populations if model in ("", n) for own in free[n])
            names = dict.fromkeys(" ".join(filter(None, each)) for each in every)
            said = " ".join(filter(None, key))
            raise InputError(f"{place}: no population has a free {said!r}. {suggest(said, names)}")
        for name in having:
            if key in stated[name]:
                raise InputError(f"{place}: states the {key[1]} of {parameter!r} again. Keep one")
            if quantity == "median" and not priors[name][parameter].is_fixed:
                raise InputError(f"{place}: {parameter!r} has no one prior. State its `centre`")
            own = score_of(priors[name][parameter], value) if quantity == "median" else float(value)
            if not math.isfinite(own):
                raise InputError(f"{place}: {value:g} is not inside the prior of {parameter!r}")
            stated[name][key] = own
    return stated
