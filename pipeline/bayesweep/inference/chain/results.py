"""What the stored tracks of ordinary simulators say of the datasets that are asked about."""

from dataclasses import dataclass
from typing import Any

import dask
import numpy as np

from bayesweep.inference.adaptive.results import TRACKS_PER_TASK, prior_draws
from bayesweep.inference.basis import Basis
from bayesweep.inference.chain.evidence import JointEvidence, joint_evidence, log_weights
from bayesweep.inference.graph import Opaque
from bayesweep.inference.reweighting import Reweighting
from bayesweep.inference.weighted_draws import WeightedDraws
from bayesweep.simulators.joint_rounds import goal_of, together
from bayesweep.store.adaptive import AdaptiveModel
from bayesweep.store.tracks import Head
from bayesweep.study.rounds import values_at


@dataclass(frozen=True)
class JointResult:
    key: str
    evidence: JointEvidence
    notes: dict[str, Any]  # of the fit
    failed: int  # rows
    summaries: list[tuple]  # rows for the table of posteriors, from the parameter's name on


def joint_results(basis: Basis) -> dict[str, dict[str, JointResult]]:
    """By observed dataset and model, where every model's rounds closed in on it and have ended."""
    question = basis.question
    if not (question.joint_rounds and question.joint):
        return {}
    given = {name: usable.statistics for name, usable in basis.models.items()}
    statistics, names = together(given, question.joint)
    if not names or not {*names} <= question.joint_rounds.keys():
        return {}
    models, keys = {name: question.joint_rounds[name] for name in names}, {}
    for dataset in question.observed:
        own = {}
        for name, model in models.items():
            goal = goal_of(dataset, statistics, question.specs, model.record.points)
            if goal and _has_ended(model, key := goal.key(model.record.points)):
                own[name] = key
        if len(own) == len(models):
            keys[dataset.name] = own
    graphs = {}
    for name, model in models.items():
        wanted = list(dict.fromkeys(each[name] for each in keys.values()))
        job = dask.delayed(Opaque((model, question.reweighting(name))), traverse=False)
        for start in range(0, len(wanted), TRACKS_PER_TASK):
            some = Opaque(wanted[start : start + TRACKS_PER_TASK])
            graphs[name, start] = dask.delayed(_results)(job, some)
    found = {(m, r.key): r for (m, _), some in basis.compute(graphs).items() for r in some}
    return {name: {m: found[m, key] for m, key in own.items()} for name, own in keys.items()}


def joint_posterior(basis: Basis, model: str, result: JointResult) -> WeightedDraws | None:
    """None where nothing varies, or the fit cannot be trusted."""
    question = basis.question
    return _weighed(question.joint_rounds[model], result.key, question.reweighting(model))[1]


def _has_ended(model: AdaptiveModel, key: str) -> bool:
    if key not in model.goals:
        return False
    head = Head.read(model.path(key))
    return head.is_closed and not head.counts(model.rows)[0]


def _results(job: Opaque, keys: Opaque) -> list[JointResult]:
    model, reweighting = job.value
    return [_weighed(model, key, reweighting)[0] for key in keys.value]


def _weighed(
    model: AdaptiveModel, key: str, reweighting: Reweighting | None
) -> tuple[JointResult, WeightedDraws | None]:
    track, points = model.track(key), model.points_of(key)
    fit, head, reweight = track.fit, track.head, 0.0
    values = model.priors.flat(values_at(model.priors, points, fit["scores"], fit["point"]))
    if reweighting:
        reweight = reweighting.log_ratio(values) + reweighting.log_scale  # type: ignore[assignment]
    evidence, draws = joint_evidence(fit, head.notes, reweight), None
    free = sorted(values.keys() - model.goals[key].design.keys())
    if free and not evidence.doubt:
        logs = log_weights(fit) + reweight
        weights = np.exp(logs - logs.max())
        kept = weights > 0
        prior = prior_draws(model.priors, points, reweighting)
        draws = WeightedDraws({name: values[name][kept] for name in free}, weights[kept], prior)
    summaries = list(draws.summaries()) if draws else []
    return JointResult(key, evidence, head.notes, head.failed, summaries), draws
