"""Random-effects model selection: each participant follows one model, drawn by its frequency.

The model is that of Stephan et al. (2009, NeuroImage 46, 1004), and the omnibus risk that of Rigoux
et al. (2014, NeuroImage 84, 971). Their variational shortcut is not used, as it can be far off.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from bayesweep.estimates.intervals import TAIL, Z
from bayesweep.inference.group.errors import EvidenceMatrix
from bayesweep.inference.group.settings import LARGE_GROUP, PARTS, RERUN_PARTICLES
from bayesweep.inference.group.simplex import Density, FrequencySample, posterior


class Selection(NamedTuple):
    """One group's results. Each is shaped (3, model): the value, and its 95% interval."""

    frequency: np.ndarray  # a credible interval, widened by the Monte Carlo error
    exceedance: np.ndarray
    protected_exceedance: np.ndarray
    omnibus_risk: np.ndarray


def select(matrix: EvidenceMatrix, groups: list[np.ndarray]) -> tuple[list[Selection], np.ndarray]:
    """Return the results of everyone and of each group, and the probability that groups agree.

    Groups list their participants, and there are none, or else they hold everyone once.
    """
    rng = np.random.default_rng(0)
    matrices = [matrix, *(matrix[each] for each in groups)]
    posteriors = [posterior(each.evidence, rng) for each in matrices]
    size = RERUN_PARTICLES // 2 if matrix.evidence.size > LARGE_GROUP else RERUN_PARTICLES
    starts = [each.resample(rng, size) for each in posteriors]
    extremes = [list(_extremes(*each)) for each in zip(matrices, starts, strict=True)]
    moved = [
        [start.temper_towards(Density.given(each), rng) for each in own]
        for start, own in zip(starts, extremes, strict=True)
    ]
    selections = list(map(_selection, posteriors, moved))
    if len(groups) < 2:
        return selections, np.full(3, np.nan)
    members = [np.arange(len(matrix.evidence)), *groups]

    def rerun(
        evidence: np.ndarray, everyone: FrequencySample | None = None
    ) -> list[FrequencySample]:
        parts = zip(starts[1:], groups, strict=True)
        return [
            everyone or starts[0].temper_towards(Density.given(evidence), rng),
            *(start.temper_towards(Density.given(evidence[rows]), rng) for start, rows in parts),
        ]

    reruns = [
        *map(rerun, extremes[0], moved[0]),
        *map(rerun, _extremes_of_sameness(matrix, members, starts)),
    ]
    return selections, _same([posteriors, *reruns])


def _selection(found: FrequencySample, others: list[FrequencySample]) -> Selection:
    """Return a posterior's results, with intervals that span those of its reruns."""
    models = len(found.points)
    exceedance = _exceedance(found)
    reruns = np.array([_exceedance(each) for each in (found, *others)]).clip(0, 1)
    sizes = np.array([[each.effective] for each in (found, *others)])
    noise = Z * np.sqrt((reruns * (1 - reruns) + 1 / sizes) / sizes)
    exceedance = _interval(exceedance, reruns - noise, reruns + noise).clip(0, 1)
    credible = np.array([_credible(each) for each in (found, *others)])
    mean = (found.points * found.weights).sum(axis=1)
    odds = np.array([_log_odds_of_equal(each) for each in (found, *others)])
    noise = Z * np.sqrt([each.log_variance for each in (found, *others)])
    risk = expit(_interval(odds[0], odds - noise, odds + noise))
    protected = (1 - risk[:, None, None]) * exceedance + risk[:, None, None] / models
    corners = protected.reshape(-1, models)
    return Selection(
        _interval(mean, credible[:, 0], credible[:, 1]),
        exceedance,
        _interval(protected[0, 0], corners, corners),
        np.tile(risk[:, None], models),
    )


def _extremes(matrix: EvidenceMatrix, start: FrequencySample) -> Iterator[np.ndarray]:
    """Yield the evidence at its best and worst for each model, and for the risk."""
    if not (matrix.chance.any() or matrix.unknown.any()):
        return
    points, models = start.points, len(start.points)
    # Halfway between a frequency and its lead over the rest, so that one rerun serves both.
    leads = np.array([points[k] - np.delete(points, k, 0).max(axis=0) / 2 for k in range(models)])
    contrasts = np.zeros((models + 1, points.shape[1] + 1))
    contrasts[:-1, :-1] = leads - leads.mean(axis=1, keepdims=True)
    contrasts[-1] = np.append(-start.weights, 1)
    effects = matrix.effects(np.c_[points, np.full(models, 1 / models)], contrasts)
    best = np.array([matrix.worst(each) for each in effects[:-1]])
    yield from (*best, *(matrix.worst(-each) for each in effects[:-1]))
    yield from _across(matrix, effects[-1])
    if len(bounded := np.flatnonzero(matrix.is_bound.any(axis=1))):  # which may even things out
        shared_out = matrix.worst(effects[-1])
        shared_out[bounded] = best[np.arange(len(bounded)) % models, bounded]
        yield shared_out


def _extremes_of_sameness(
    matrix: EvidenceMatrix, members: list[np.ndarray], starts: list[FrequencySample]
) -> Iterator[np.ndarray]:
    effects = matrix.effects(starts[0].points, starts[0].weights[None])[0]
    for rows, start in zip(members[1:], starts[1:], strict=True):
        effects[:, :, rows] -= matrix[rows].effects(start.points, start.weights[None])[0]
    return _across(matrix, effects)


def _across(matrix: EvidenceMatrix, effects: np.ndarray) -> Iterator[np.ndarray]:
    """Yield evidence from one extreme of a result to the other. Bounds cross one by one."""
    lowest, highest = matrix.worst(-effects), matrix.worst(effects)
    has_bound = matrix.is_bound.any(axis=1)
    turn = has_bound.cumsum() / max(has_bound.sum(), 1)
    for share in np.linspace(0, 1, PARTS + 1):
        yield lowest + np.where(has_bound, turn <= share, share)[:, None] * (highest - lowest)


def _same(reruns: list[list[FrequencySample]]) -> np.ndarray:
    """Return the probability that groups share frequencies, at even odds (Rigoux et al. 2014)."""
    odds = np.array(
        [everyone.log_marginal - sum(g.log_marginal for g in rest) for everyone, *rest in reruns]
    )
    noise = Z * np.sqrt([sum(each.log_variance for each in rerun) for rerun in reruns])
    return expit(_interval(odds[0], odds - noise, odds + noise))


def _exceedance(found: FrequencySample) -> np.ndarray:
    return np.bincount(found.points.argmax(axis=0), found.weights, len(found.points))


def _credible(found: FrequencySample) -> np.ndarray:
    order = found.points.argsort(axis=1)
    running = found.weights[order].cumsum(axis=1)
    models = np.arange(len(order))
    places = [(running < share).sum(axis=1) for share in (TAIL, 1 - TAIL)]
    return found.points[models, order[models, places]]


def _log_odds_of_equal(found: FrequencySample) -> float:
    """Return the log odds that all frequencies are equal, against the uniform prior."""
    equal = np.full((len(found.points), 1), 1 / len(found.points))
    prior = Density.given(found.density.rows[:0]).constant
    return found.density.log(equal)[0] - prior - found.log_marginal


def _interval(value: np.ndarray, lows: np.ndarray, highs: np.ndarray) -> np.ndarray:
    return np.array([value, lows.min(axis=0), highs.max(axis=0)])
