"""Posteriors from the prior's rows, and the fit at their best parameters. See docs/methods.md."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from bayesweep.adaptive.surrogate_likelihood.contrasts import Contrasts
from bayesweep.data.observed import Observed
from bayesweep.estimates.notes import Code, Note
from bayesweep.estimates.scale import Scale
from bayesweep.estimates.weighted_draws import WeightedDraws
from bayesweep.inference.context import MAX_STATISTICS, AnalysisContext, View
from bayesweep.inference.posteriors.adjustment import (
    Adjusted,
    Edge,
    adjust,
    calibration,
    informative,
)
from bayesweep.inference.posteriors.best_fit import BestFit, best_fit
from bayesweep.inference.posteriors.scores import Scored, to_scores, within_prior
from bayesweep.inference.posteriors.settings import (
    FEWEST_ROWS,
    MISCALIBRATED,
    MOST_OBSERVED,
    ROWS_IN_ALL,
    ROWS_IN_EACH,
    SCALE_ROWS,
)
from bayesweep.inference.prior_rows import Design, WeightedRows
from bayesweep.study.joint_prior import JointPrior


class FittedPosterior(NamedTuple):
    """One model's posterior for one observed dataset, and the test of its best fit."""

    draws: WeightedDraws
    best_fit: BestFit | None
    statistics: tuple[str, ...]  # the columns of what the best fit predicts


def first_posteriors(context: AnalysisContext) -> dict[tuple[str, str], FittedPosterior]:
    """Return every model's posteriors for the first `MOST_OBSERVED` datasets."""
    return fit_posteriors(context, context.models, context.request.observed[:MOST_OBSERVED])


def fit_posteriors(
    context: AnalysisContext, models: Iterable[str], datasets: Sequence[Observed]
) -> dict[tuple[str, str], FittedPosterior]:
    """Return posteriors by dataset and model, where rows suffice and some parameter varies."""
    groups = defaultdict(list)
    for model in models:
        for dataset in datasets:
            design, view = (
                context.models[model].design_of(dataset),
                context.own_view(model, dataset),
            )
            if 0 < len(view.statistics) <= MAX_STATISTICS and (model, design) in context.samples:
                groups[model, design, view].append(dataset)
    return {
        (name, key[0]): found
        for key, own in groups.items()
        for name, found in _fit_design(context, *key, own)
    }


def _fit_design(
    context: AnalysisContext, model: str, design: Design, view: View, datasets: list[Observed]
) -> Iterator[tuple[str, FittedPosterior]]:
    request, rows = context.request, context.samples[model, design].rows
    asked = min(len(request.observed), MOST_OBSERVED) * len(context.models)
    values, places = view.defined(rows)
    places = places[: max(ROWS_IN_ALL // asked, ROWS_IN_EACH)]
    varying = [name for name, each in rows.parameters.items() if each.min() < each.max()]
    if len(places) < FEWEST_ROWS or not varying:
        return
    values, defined = values[:, : len(places)], replace(rows, statistics={})[places]
    labels = context.models[model].simulations.models[model].labels
    joint = request.prior_of(model)
    priors = {name: prior for name, prior in joint.items() if prior.is_fixed}
    parts = {
        n: to_scores(defined.parameters[n], priors.get(n), n in labels, n in joint.constrained)
        for n in varying
    }
    scores = np.hstack([part.scores for part in parts.values()])
    is_continuous = any(part.restore for part in parts.values())
    edge = _edge(parts, defined, labels, joint)
    scale = Scale.of(values[:, :SCALE_ROWS])
    points = scale.snapped(*context.observed(view, datasets, model))
    originals, observed = values.T, points.T
    values, points = _with_contrasts(values, points, scores)
    scale = Scale.of(values[:, :SCALE_ROWS])
    values = np.vstack([values.T, points[:, 0]])  # each observed dataset takes the last row in turn
    normal = scale.scores(values.T)
    for k, (dataset, own) in enumerate(zip(datasets, scale.scores(points), strict=True)):
        values[-1], normal[-1] = points[:, k], own
        found = adjust(values, normal, scores, defined.weights, edge)
        fit = best_fit(originals, observed[k], scores, found.scores) if is_continuous else None
        fit = fit and fit._replace(predicted=view.restored(fit.predicted))
        near = defined[found.rows]
        if draws := _draws(found, parts, near, rows, labels, joint):
            yield dataset.name, FittedPosterior(draws, fit, view.statistics)


def _with_contrasts(
    values: np.ndarray, points: np.ndarray, scores: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return simulated and observed values, with informative residuals for their statistics.

    Residuals are not standardised, so a parameter that shifts a statistic shifts them alike.
    """
    contrasts, changed, observed = Contrasts.of(values), values.copy(), points.copy()
    is_blurred = np.transpose([contrasts.observed(point)[1] for point in points.T])
    for contrast in contrasts.found:
        residuals, k = contrast.residuals(values), contrast.statistic
        some = residuals[None, :SCALE_ROWS]
        if informative(Scale.of(some).scores(some), scores[:SCALE_ROWS]).any():
            changed[k] = residuals
            observed[k] = np.where(is_blurred[k], 0, contrast.residuals(points))
    return changed, observed


def _edge(
    parts: Mapping[str, Scored],
    rows: WeightedRows,
    labels: Mapping[str, Sequence[object]],
    joint: JointPrior,
) -> Edge:
    dependent = [name for name in joint if joint.is_restricted and not joint[name].is_fixed]
    ruled = joint.constrained | joint.with_ancestors(dependent)
    restores = {name: part.restore for name, part in parts.items() if part.restore}

    def allows(scores: np.ndarray, some: np.ndarray) -> np.ndarray:
        draws = {n: _decode(each[some], labels.get(n)) for n, each in rows.parameters.items()}
        for (name, restore), column in zip(restores.items(), scores.T, strict=True):
            if name in ruled:
                draws[name] = restore(column)
        return within_prior(draws, joint)[1]

    names = [name for name, part in parts.items() for _ in part.scores.T]
    is_moved = np.isin(names, [*restores])
    return Edge(is_moved, is_moved & np.isin(names, [*ruled]), allows)


def _draws(
    found: Adjusted,
    parts: Mapping[str, Scored],
    near: WeightedRows,
    prior: WeightedRows,
    labels: Mapping[str, Sequence[object]],
    joint: JointPrior,
) -> WeightedDraws | None:
    draws = {name: _decode(each, labels.get(name)) for name, each in near.parameters.items()}
    coverage, poor, column = {}, [], 0
    for name, part in parts.items():
        if part.restore:
            draws[name] = part.restore(found.scores[:, column])
            coverage[name], p_value = calibration(found.ranks[:, column], near.weights)
            if p_value < MISCALIBRATED:
                poor.append(name)
        column += part.scores.shape[1]
    whole, is_possible = within_prior(draws, joint)
    if not is_possible.any():
        return None
    reasons = [Note.reason(Code.BEYOND_NEAREST)] if found.is_outside else []
    if poor:
        reasons.append(Note.reason(Code.MISCALIBRATED, parameters=", ".join(poor)))
    return WeightedDraws(
        {name: whole[name][is_possible] for name in parts},
        near.weights[is_possible],
        {name: _decode(prior.parameters[name][:SCALE_ROWS], labels.get(name)) for name in parts},
        prior.weights[:SCALE_ROWS],
        is_approximate=True,
        coverage=coverage,
        reasons=tuple(reasons),
    )


def _decode(values: np.ndarray, labels: Sequence[object] | None) -> np.ndarray:
    return values if labels is None else np.array(list(map(str, labels)))[values.astype(int)]
