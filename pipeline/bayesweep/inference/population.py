"""The stored results of the compared models' populations, as tables and as draws."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import permutations

import numpy as np
import pandas as pd

from bayesweep.adaptive.population.result import EFFECT_SCALES, PopulationResult, Refusal
from bayesweep.estimates.intervals import GREATEST, exp
from bayesweep.estimates.notes import Code, Note, collect
from bayesweep.estimates.weighted_draws import WeightedDraws
from bayesweep.inference.adaptive_fits import trialwise_fits
from bayesweep.inference.context import AnalysisContext
from bayesweep.inference.tables import LOGS
from bayesweep.store.adaptive import TrialwiseModel
from bayesweep.store.population import PopulationModel
from bayesweep.study.population import Population, Quantity, value_at

EFFECT = ["model", "parameter", "predictor", "level"]
SUMMARY = ["mean", "sd", "low", "high"]
FACTOR = ["bayes_factor", "bayes_factor_low", "bayes_factor_high"]
WITHIN = [f"population_{name}" for name in ("mean", "sd", "low", "median", "high")]
_CODES = {
    Refusal.FAILED: Code.TOO_MANY_FAILED,
    Refusal.UNDERFLOW: Code.UNDERFLOW,
    Refusal.BIASED: Code.BIASED,
    Refusal.CLIPPED: Code.BEYOND_PRIOR,
    Refusal.MODES: Code.POPULATION_MODES,
    Refusal.HEAVY_TAIL: Code.POPULATION_HEAVY_TAIL,
    Refusal.NOT_SMOOTH: Code.POPULATION_NOT_SMOOTH,
}


@dataclass(frozen=True)
class FittedPopulation:
    """One model's population, with its result or the reason why it has none."""

    model: TrialwiseModel
    population: Population
    result: PopulationResult
    notes: tuple[Note, ...]

    @property
    def has_posterior(self) -> bool:
        """Whether it has draws. It has none without a number, or if no parameter varies."""
        return len(self.result.weights) > 0

    @property
    def logs(self) -> tuple[float, float, float]:
        """The log evidence and the ends of its interval."""
        value, error = self.result.log_evidence, self.result.error
        return (
            (value, -error, error) if math.isnan(value) else (value, value - error, value + error)
        )

    @cached_property
    def quantities(self) -> dict[Quantity, np.ndarray]:
        """The draws of each median, centre, spread and effect."""
        found = {}
        for key, values in self.population.quantities(self.result.scores).items():
            if key[1] == "centre" and self.model.priors[key[0]].is_fixed:
                found[key[0], "median", "", ""] = value_at(self.model.priors[key[0]], values)
            found[key] = values
        return found

    def draws(self) -> WeightedDraws:
        """Return the posterior of the quantities that vary, with names such as rate_median."""
        named = {
            "_".join(filter(None, key)).replace("/", "_"): values
            for key, values in self.quantities.items()
            if np.ptp(values) > 0
        }
        return WeightedDraws(named, self.result.weights, {})

    def draws_of(self, person: int) -> WeightedDraws:
        """Return a person's posterior within the population."""
        names, scores = self.population.parameters, self.result.people[person].astype(float)
        priors = self.model.priors_of(self.model.keys[self.population.people[person]])
        values = {n: value_at(priors[n], scores[:, k]) for k, n in enumerate(names)}
        return WeightedDraws(values, np.ones(len(scores)), {}, worth=self.result.effective[person])

    def values(self, parameter: str, scores: np.ndarray) -> np.ndarray:
        """Return a parameter's values at scores that have a row for each person."""
        if (prior := self.model.priors[parameter]).is_fixed:
            return value_at(prior, scores)
        priors = (self.model.priors_of(self.model.keys[name]) for name in self.population.people)
        return np.array([value_at(p[parameter], s) for p, s in zip(priors, scores, strict=True)])

    def factors(self) -> Iterator[tuple[tuple[str, ...], float, tuple[float, float, float]]]:
        """Yield each effect's key with each `effect_sd`, and the logs of its factor there."""
        found = self.population.effects, self.result.log_factors, self.result.factor_errors
        for effect, logs, error in zip(*found, strict=True):
            for scale, log in zip(EFFECT_SCALES, logs, strict=True):
                ends = (-math.inf, math.inf) if math.isnan(log) else (log - error, log + error)
                yield effect[:3], scale * self.population.effect_sd, (log, *ends)


class Populations:
    """The populations of the compared models. Its tables are empty if there are none."""

    def __init__(self, context: AnalysisContext) -> None:
        models = context.request.selected_trialwise.items()
        self.by_model = {name: _fitted(context, each) for name, each in models if each.population}
        self.with_posterior = {n: each for n, each in self.by_model.items() if each.has_posterior}

    @cached_property
    def evidence(self) -> pd.DataFrame:
        """Each model's log evidence as a population."""
        rows = [(name, *each.logs, each.notes) for name, each in self.by_model.items()]
        return pd.DataFrame(rows, columns=["model", "log_evidence", "low", "high", "notes"])

    @cached_property
    def factors(self) -> pd.DataFrame:
        """The log factor of each model's population over each other's."""
        rows = []
        for (name, own), (against, other) in permutations(self.by_model.items(), 2):
            value = own.result.log_evidence - other.result.log_evidence
            error = math.hypot(own.result.error, other.result.error)
            ends = (-math.inf, math.inf) if math.isnan(value) else (value - error, value + error)
            rows.append((name, against, value, *ends, collect(own.notes + other.notes)))
        columns = ["model", "against", "log_bayes_factor", "low", "high", "notes"]
        return pd.DataFrame(rows, columns=columns)

    @cached_property
    def table(self) -> pd.DataFrame:
        """A summary of each median, centre, spread and effect, with each effect's factor."""
        rows = []
        for name, fitted in self.with_posterior.items():
            own_sd = fitted.population.effect_sd
            factors = {key: logs for key, sd, logs in fitted.factors() if sd == own_sd}
            for key, values in fitted.quantities.items():
                logs = factors.get((key[0], *key[2:]), (math.nan,) * 3)
                notes = _factor_notes(name, logs) if key[1] == "effect" else ()
                summary = _summary(values, fitted.result.weights)
                rows.append((name, *key, *summary, *_unlogged(logs), *logs, notes + fitted.notes))
        keys = ["model", "parameter", "quantity", "predictor", "level"]
        return pd.DataFrame(rows, columns=[*keys, *SUMMARY, *FACTOR, *LOGS, "notes"])

    @cached_property
    def sensitivity(self) -> pd.DataFrame:
        """Each effect's factor under other values of `effect_sd`, as far as the draws reach."""
        rows = [
            (name, *key, sd, logs[0])
            for name, fitted in self.with_posterior.items()
            for key, sd, logs in fitted.factors()
        ]
        return pd.DataFrame(rows, columns=[*EFFECT, "effect_sd", "log_bayes_factor"])

    @cached_property
    def people(self) -> pd.DataFrame:
        """A summary of each person's parameters within the population."""
        tables = []
        for name, fitted in self.with_posterior.items():
            population = fitted.population
            for place, parameter in enumerate(population.parameters):
                scores, weights = fitted.result.people[:, :, place].astype(float), None
                if parameter in population.shared:  # the population's own draws are more
                    scores = fitted.quantities[parameter, "centre", "", ""][None]
                    weights = fitted.result.weights
                mean, sd, *ends = _summary(
                    fitted.values(parameter, scores), weights, (0.025, 0.5, 0.975)
                )
                keys = {"observed": population.people, "model": name, "parameter": parameter}
                own = (np.broadcast_to(each, len(population.people)) for each in (mean, sd, *ends))
                tables.append(pd.DataFrame(keys | dict(zip(WITHIN, own, strict=True))))
        return pd.concat(tables) if tables else pd.DataFrame()


def _fitted(context: AnalysisContext, model: TrialwiseModel) -> FittedPopulation:
    """Read a model's population, unless the comparison is of other people or priors."""
    request, population = context.request, model.population
    assert population is not None
    is_other = {each.name for each in request.observed} != {*population.people}
    if is_other or request.has_other_data or request.reweighting(model.name):
        return FittedPopulation(
            model, population, PopulationResult(), _reason(Code.OTHER_POPULATION)
        )
    if not (result := PopulationResult.among(PopulationModel.of(model).read())):
        why = _reason(Code.PENDING_POPULATION, model=model.name)
        return FittedPopulation(model, population, PopulationResult(), why)
    notes, names = tuple[Note, ...](), {"model": model.name, "observed": result.person}
    if result.refusal == Refusal.ALONE:
        own = context.once(trialwise_fits)[result.person][model.name].result.evidence.reason
        notes = (own.with_values(**names),) if own else _reason(Code.PENDING_POPULATION, **names)
    elif result.refusal:
        notes = _reason(_CODES[Refusal(result.refusal)], **names)
    return FittedPopulation(model, population, result, notes)


def _reason(code: Code, **values: str) -> tuple[Note, ...]:
    return (Note.reason(code, **values),)


def _factor_notes(model: str, logs: tuple[float, float, float]) -> tuple[Note, ...]:
    if math.isnan(logs[0]):
        return _reason(Code.NULL_UNREACHED, model=model)
    return _reason(Code.TOO_EXTREME) if exp(logs[0]) > GREATEST else ()


def _unlogged(logs: tuple[float, float, float]) -> tuple[float, ...]:
    """Return a factor and its ends, or a bound where it is too large to write."""
    return (math.nan, GREATEST, math.inf) if exp(logs[0]) > GREATEST else tuple(map(exp, logs))


def _summary(
    values: np.ndarray, weights: np.ndarray | None, shares: tuple[float, ...] = (0.025, 0.975)
) -> tuple[np.ndarray, ...]:
    """Return the mean, the sd and some quantiles, along the last axis."""
    first = values[..., :1]  # taken off, so that a fixed value stays exact
    mean = first + np.average(values - first, -1, weights, keepdims=True)
    sd = np.sqrt(np.average(np.square(values - mean), -1, weights))
    ends = np.quantile(values, shares, -1, weights=weights, method="inverted_cdf")
    return mean[..., 0][()], sd, *ends
