"""Makes all of one model's predictions for one participant, from draws of their posterior."""

import math
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any

import numpy as np

from bayesweep.data.statistics import flatten
from bayesweep.data.trials import Trials
from bayesweep.simulators.designs import Design, Responses
from bayesweep.simulators.failures import failure_of
from bayesweep.simulators.trialwise.filtering import NotExact
from bayesweep.simulators.trialwise.likelihood_estimator import LikelihoodEstimator
from bayesweep.simulators.trialwise.playing import play
from bayesweep.simulators.trialwise.predicting import settings
from bayesweep.simulators.trialwise.predicting.draws import Posterior
from bayesweep.simulators.trialwise.predicting.paths import Follower
from bayesweep.simulators.trialwise.predicting.quantities import LOG_LIKELIHOOD, Quantity
from bayesweep.simulators.trialwise.predicting.result import Flag, Predictions
from bayesweep.simulators.trialwise.predicting.scores import TrialChances
from bayesweep.simulators.trialwise.predicting.states import States


def predict(
    estimator: LikelihoodEstimator,
    rng: np.random.Generator,
    posterior: Posterior,
    copies: int,
    table: Trials,
    summary: Callable[..., Any] | None = None,
) -> Predictions:
    """Return the predictions. A fault in one part is noted, and costs no other part.

    `copies` are those that the fit's rows had, and `table` has all of the participant's columns.
    """
    found, (following, playing) = Predictions(), rng.spawn(2)
    with _noting(found, "trials"), np.errstate(all="ignore"):
        _follow(found, estimator, following, posterior, copies, table.held_out)
    with _noting(found, "plays"):
        if task := estimator.task:
            model, varying = estimator.model, posterior.sample(settings.PLAYS, playing)
            played = play(
                model.cls, task, estimator.trials, model.constants, playing, varying, settings.PLAYS
            )
            found.keep_plays(played)
            for name, each in zip(found.names, found.quantities, strict=True):
                if each.method == "respond":
                    real = each.of(table.table[each.column].to_numpy())
                    found.stretches[name] = _stretches(real, each.of(played[each.column]))
            if summary:
                _summarise(found, summary, table, played)
    return found


@contextmanager
def _noting(found: Predictions, part: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        found.failures.setdefault(part, failure_of(error, str).traceback)


def _follow(
    found: Predictions,
    estimator: LikelihoodEstimator,
    rng: np.random.Generator,
    posterior: Posterior,
    copies: int,
    held_out: np.ndarray | None,
) -> None:
    """Fill in each trial's quantities, and the score of any held-out trials."""
    sequence = estimator.sequence
    held_out = sequence.answered & (False if held_out is None else held_out)
    chances = _chances(estimator, rng, posterior, copies, held_out)
    if held_out.any():
        found.held_out = list(chances.score(held_out, posterior.effective))
    needed, most = 1, 1
    if chances.is_hidden:
        most = max(settings.MOST_STEPS // (settings.FILTERS * sequence.length), chances.copies)
        hardest = settings.EFFECTIVE_COPIES * chances.copies * np.nanmax(chances.noise)
        needed = max(chances.copies, math.ceil(min(hardest, most)))
    if is_lost := chances.excess > settings.MOST_EXCESS:
        most = needed
    follower = Follower(estimator, rng)
    states = States(follower, posterior, rng)
    moments, is_open = states.found(needed, most)
    logs, is_noisy = chances.moments(estimator.model.route == "respond", estimator.volumes)
    if is_lost:
        after = np.logical_or.accumulate(held_out)
        is_open[:, 0] |= after
        is_open[:, 1], is_noisy = True, is_noisy | after

    misshapen = [Quantity(*key) for key in sorted(follower.misshapen)]
    found.quantities = [*states.quantities, Quantity("likelihood", LOG_LIKELIHOOD), *misshapen]
    found.values = np.full((len(found.quantities), 2, *logs.table.shape), np.nan)
    found.flags = np.full(found.values.shape[:3], Flag.MISSHAPEN, np.int8)
    count = len(states.quantities)
    found.values[:count], found.values[count] = moments.table, logs.table
    found.flags[:count] = np.where(is_open, Flag.UNRESOLVED, follower.is_unlearned * Flag.UNLEARNED)
    found.flags[count] = (is_noisy & sequence.answered) * Flag.UNRESOLVED
    found.values[found.flags == Flag.UNRESOLVED] = np.nan


def _chances(
    estimator: LikelihoodEstimator,
    rng: np.random.Generator,
    posterior: Posterior,
    copies: int,
    held_out: np.ndarray,
) -> TrialChances:
    """Return each trial's chance: exactly if the model draws nothing, and else by estimate."""
    with suppress(NotExact):
        rows = settings.MOST_KEPT
        while rows > settings.FILTERS and rows * estimator.sequence.length > settings.KEPT_IN_ALL:
            rows //= 2
        if copies == 1:
            return TrialChances.exact(estimator, posterior.stratified(rows, rng), rows)
    rows = settings.HELD_OUT_DRAWS if held_out.any() else settings.NOISY_DRAWS
    varying, copies = posterior.stratified(rows, rng), max(copies, settings.FEWEST_COPIES)
    most = min(copies * settings.MOST_GROWTH, settings.MOST_STEPS // (rows * len(held_out)))
    while True:
        estimate = partial(TrialChances.estimated, estimator, rng, varying, rows, copies)
        if not ((found := estimate()).is_hidden and held_out.any()):
            return found
        found, copies = found.beside(estimate(), held_out), copies * settings.GROWTH
        if found.excess <= settings.AIMED_EXCESS or copies > most:
            return found


def _stretches(real: np.ndarray, played: np.ndarray) -> list[list[float]]:
    """Return each stretch's first and last trial, real mean, and 95% of the plays' means."""
    found = []
    for part in filter(len, np.array_split(np.flatnonzero(real == real), settings.STRETCHES)):
        values = np.vstack([real[part], played[:, part]])  # together, so that ties stay ties
        means = np.nanmean(values[~np.isnan(values).all(axis=1)], axis=1)
        if len(means) > 1:
            ends = np.quantile(means[1:], [0.025, 0.975], method="nearest")
            found.append([int(part[0]), int(part[-1]), means[0], *ends])
    return found


def _summarise(
    found: Predictions,
    summary: Callable[..., Any],
    table: Trials,
    played: Mapping[str, np.ndarray],
) -> None:
    """Fill in the statistics of the real trials and of each play. One that fails has NaN."""
    design = Design(table)
    real = {name: table.table[name].to_numpy() for name in design.gaps}
    sessions = ({name: each[k] for name, each in played.items()} for k in range(settings.PLAYS))
    results: list[dict[str, float]] = []
    for session in [{}, *sessions]:
        results.append({})
        with _noting(found, "summary"), warnings.catch_warnings(action="ignore"):
            frame = Responses(design, real | session, is_played=True).frame()
            results[-1].update(zip(*flatten(summary(frame)), strict=True))
    found.statistics = list(results[0])
    values = [[each.get(name, np.nan) for each in results] for name in found.statistics]
    found.summarised = np.array(values, float).reshape(-1, len(results))
