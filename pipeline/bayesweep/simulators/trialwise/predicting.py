"""What a fitted model expects at each trial, and what it does when it plays alone."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from bayesweep.simulators.trialwise.filtering import Filter
from bayesweep.simulators.trialwise.likelihood_estimator import LikelihoodEstimator
from bayesweep.simulators.trialwise.likelihoods import Likelihoods
from bayesweep.simulators.trialwise.particles import Particles, Varying, chosen
from bayesweep.simulators.trialwise.playing import play
from bayesweep.simulators.trialwise.trial_sequence import are_missing

FEWEST_COPIES = 200  # puts a share within 0.04 even from one row
_DRAWS, _FEWEST_DRAWS = 20, 4  # each runs many copies, so a few give a smooth mean
_MOST_COPIES = 40_000  # of all draws together
STRETCHES = 12  # of trials, over which a model that plays alone is set beside the participant


def predicted_series(
    estimator: LikelihoodEstimator,
    rng: np.random.Generator,
    varying: Varying,
    rows: int,
    copies: int,
) -> list[dict[str, Any]]:
    """Return a series for each response, or each word of one, from draws of the posterior.

    `copies` are those that the fit's rows had, and so 1 if the likelihood is exact.
    """
    is_exact, copies = copies == 1, max(copies, FEWEST_COPIES)
    few = min(rows, int(np.clip(_MOST_COPIES // copies, _FEWEST_DRAWS, _DRAWS)))
    predicted = predictions(estimator, rng, chosen(varying, slice(few)), few, copies, is_exact)
    model, trials, played = estimator.model, estimator.trials, {}
    if estimator.task:
        played = play(model.cls, estimator.task, trials, model.constants, rng, varying, rows)
    series = []
    for name, found in predicted.items():
        for word, means in found.items() if isinstance(found, dict) else [(None, found)]:
            series.append({"response": name, "word": word, "predicted": means.tolist()})
            if name in played:
                real, values = trials.table[name].dropna(), played[name]
                if word is not None:
                    gaps = are_missing(values.ravel()).reshape(values.shape)
                    real, values = real == word, np.where(gaps, np.nan, values == word)
                series[-1]["played"] = _ranges(real.astype(float), values.astype(float))
    return series


def predictions(
    estimator: LikelihoodEstimator,
    rng: np.random.Generator,
    varying: Varying,
    rows: int,
    copies: int = FEWEST_COPIES,
    is_exact: bool = False,
) -> dict[str, Any]:
    """Return what the model expects at each trial, given the real ones before it, over these rows.

    Each response has an array of means, or for words a dict with an array of shares for each.
    A model without `respond` gives only "likelihood": the chance, or density, of the real
    response. A trial without a response has NaN.
    """
    estimator.prepare(varying, rows)
    length = estimator.sequence.length
    sums: dict[tuple[str, Any], np.ndarray] = {}
    counts: dict[str, np.ndarray] = {}
    expected = _expected_exactly if is_exact else _expected
    for name, trial, values, weights in expected(estimator, rng, varying, rows, copies):
        given = ~are_missing(values)
        values, weights = values[given], weights[given]
        totals: dict[Any, Any]
        if values.dtype.kind in "OUT":
            words, places = np.unique(values.astype(str), return_inverse=True)
            totals = dict(zip(words.tolist(), np.bincount(places, weights), strict=True))
        else:
            totals = {None: weights @ values}
        counts.setdefault(name, np.zeros(length))[trial] += weights.sum()
        for word, total in totals.items():
            sums.setdefault((name, word), np.zeros(length))[trial] += total
    found: dict[str, Any] = {}
    for (name, word), total in sums.items():
        mean = total / np.where(counts[name], counts[name], np.nan)
        found[name] = mean if word is None else found.get(name, {}) | {word: mean}
    return found


def _expected(
    estimator: LikelihoodEstimator,
    rng: np.random.Generator,
    varying: Varying,
    rows: int,
    count: int,
) -> Iterator[tuple[str, int, np.ndarray, np.ndarray]]:
    """Yield a quantity, a trial, and the copies' values with their weights.

    The copies follow the real trials just as they do for the evidence.
    """
    model, sequence = estimator.model, estimator.sequence
    layout = partial(estimator.layout, model.route, varying, rows)  # only if they are resampled
    held = 0 if model.likelihood else layout().bytes_per_copy
    for some, own in estimator.split(varying, rows, count, held):
        copies = Particles(model, rng, some, own, count)
        running = Filter(copies, model.route, layout, estimator.measures)
        for trial, simulated in running.steps(sequence.length):
            if not simulated and model.can_respond:
                simulated = copies.twin().respond(trial)
            for name, values in simulated.items():
                yield name, trial, values, running.resampler.weights
        if not model.can_respond:
            chances = np.exp(running.chances.logs)
            for trial in np.flatnonzero(sequence.answered).tolist():
                yield "likelihood", trial, chances[trial] / sequence.volume(trial), np.ones(own)


def _expected_exactly(
    estimator: LikelihoodEstimator,
    rng: np.random.Generator,
    varying: Varying,
    rows: int,
    count: int,
) -> Iterator[tuple[str, int, np.ndarray, np.ndarray]]:
    """Yield what `_expected` does, for a model without hidden state, which needs no filter."""
    model, sequence = estimator.model, estimator.sequence
    copies = Particles(model, rng, varying, rows, count if model.can_respond else 1)
    likelihoods, weights = Likelihoods(copies, estimator.measures), np.ones(copies.size)
    for trial in range(sequence.length):
        copies.see(trial)
        if sequence.answered[trial] and model.can_respond:
            for name, values in copies.twin().respond(trial).items():
                yield name, trial, values, weights
            copies.likelihood(trial)  # it may leave a trace for `learn`
        elif sequence.answered[trial]:
            chances, log_scale = likelihoods.at(trial)
            yield "likelihood", trial, chances * np.exp(log_scale) / sequence.volume(trial), weights
        copies.learn(trial)


def _ranges(real: pd.Series, played: np.ndarray) -> list[list[float]]:
    """Return each stretch's first and last trial, real mean, and 95% of the plays' means."""
    found = []
    for part in filter(len, np.array_split(real.index.to_numpy(), STRETCHES)):
        values = np.vstack([real[part], played[:, part]])  # together, so that ties stay ties
        means = np.nanmean(values[~np.isnan(values).all(axis=1)], axis=1)
        if len(means) > 1:
            ends = np.quantile(means[1:], [0.025, 0.975], method="nearest")
            found.append([int(part[0]), int(part[-1]), means[0], *ends])
    return found
