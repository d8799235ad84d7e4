"""Reads the results of the stored adaptive fits that a comparison asks about."""

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

import dask

from bayesweep.adaptive.methods import METHODS
from bayesweep.adaptive.protocol import FitResult
from bayesweep.estimates.weighted_draws import WeightedDraws
from bayesweep.inference.context import AnalysisContext
from bayesweep.inference.graph import Opaque
from bayesweep.plan.joint_rounds import goal_of, together
from bayesweep.store.adaptive import AdaptiveModel

FITS_PER_TASK = 32  # about a third of a second


class FitSummary(NamedTuple):
    """A fit's result without its posterior's draws, which would fill the memory."""

    model: AdaptiveModel
    result: FitResult
    parameters: list[tuple]  # rows for the table of posteriors, from the parameter's name on


Summaries = dict[str, dict[str, FitSummary]]  # by observed dataset, and then by model


def trialwise_fits(context: AnalysisContext) -> Summaries:
    """Return the fits of the compared trialwise models."""
    models, observed = context.request.selected_trialwise, context.request.observed
    keys = {each.name: {n: m.keys[each.name] for n, m in models.items()} for each in observed}
    return _read_fits(context, models, keys) if models else {}


def joint_fits(context: AnalysisContext) -> Summaries:
    """Return the fits of ordinary simulators, for the datasets on which all of them have ended."""
    request = context.request
    if not (request.joint_rounds and request.joint):
        return {}
    given = {name: rows.statistics for name, rows in context.models.items()}
    statistics, names = together(given, request.joint)
    if not names or not {*names} <= request.joint_rounds.keys():
        return {}
    models, keys = {name: request.joint_rounds[name] for name in names}, {}
    for dataset in request.observed:
        own = {}
        for name, model in models.items():
            goal = goal_of(dataset, statistics, request.specs, model.record.points)
            key = goal.key(model.record.points) if goal else ""
            if key in model.goals and model.status(key).has_ended(model.rows):
                own[name] = key
        if len(own) == len(models):
            keys[dataset.name] = own
    return _read_fits(context, models, keys)


def posterior_of(context: AnalysisContext, fit: FitSummary) -> WeightedDraws | None:
    """Read a fit's posterior again. It has none if nothing varies, or it cannot be trusted."""
    reweighting = context.request.reweighting(fit.model.name)
    draws = METHODS[type(fit.model)].result(fit.model, fit.result.key, reweighting).posterior
    return draws if draws and draws.parameters else None


def _read_fits(
    context: AnalysisContext,
    models: Mapping[str, AdaptiveModel],
    keys: Mapping[str, Mapping[str, str]],
) -> Summaries:
    graphs = {}
    for name, model in models.items():
        wanted = list(dict.fromkeys(each[name] for each in keys.values()))
        shared = dask.delayed(Opaque((model, context.request.reweighting(name))), traverse=False)
        for start in range(0, len(wanted), FITS_PER_TASK):
            some = Opaque(wanted[start : start + FITS_PER_TASK])
            graphs[name, start] = dask.delayed(_summarise)(shared, some)
    found = {
        (name, result.key): FitSummary(models[name], result, parameters)
        for (name, _), some in context.compute(graphs).items()
        for result, parameters in some
    }
    return {name: {m: found[m, key] for m, key in own.items()} for name, own in keys.items()}


def _summarise(shared: Opaque, keys: Opaque) -> list[tuple[FitResult, list[tuple]]]:
    model, reweighting = shared.value
    results = (METHODS[type(model)].result(model, key, reweighting) for key in keys.value)
    return [
        (replace(each, posterior=None), list(each.posterior.summaries()) if each.posterior else [])
        for each in results
    ]
