"""Whether the statistics can tell the models apart, judged on held-out datasets."""

import math
from dataclasses import dataclass

import numpy as np
import pandas as pd

from bayesweep.estimates.weights import effective_size
from bayesweep.inference.checks.classifier import train_classifier
from bayesweep.inference.checks.settings import BINS, FEWEST_ROWS, MOST_ROWS
from bayesweep.inference.context import MAX_STATISTICS, AnalysisContext
from bayesweep.inference.estimators.joint import contenders
from bayesweep.inference.prior_rows import EVERY_DESIGN

CALIBRATION_COLUMNS = ["model", "predicted", "actual", "datasets"]


@dataclass(frozen=True)
class Recovery:
    """How often a classifier names the model that simulated a dataset it has not seen."""

    rate: float  # the mean of the confusion matrix's diagonal
    confusion: pd.DataFrame  # the share of each model's datasets (rows) given to each (columns)
    calibration: pd.DataFrame  # model, predicted, actual, datasets
    statistics: tuple[str, ...]
    datasets: int  # held out


def find_recovery(context: AnalysisContext) -> Recovery | None:
    """Train a classifier on half of the models' datasets, and judge it on the rest.

    It uses the joint statistics that were observed, or all if none was. Designs are pooled.
    """
    statistics, models = contenders(context)
    observed = context.request.observed
    statistics = [s for s in statistics if any(s in each.values for each in observed)] or statistics
    if len(models) < 2 or not 0 < len(statistics) <= MAX_STATISTICS:
        return None
    samples = {
        m: context.samples[m, EVERY_DESIGN] for m in models if (m, EVERY_DESIGN) in context.samples
    }
    view = context.view(statistics, observed[0] if observed else None)
    seen, unseen = (list[tuple[np.ndarray, np.ndarray]]() for _ in range(2))
    for sample in samples.values():
        values, places = view.defined(rows := sample.rows)
        if len(places) < FEWEST_ROWS:
            return None
        # Undefined datasets stay in the denominator.
        own = rows.weights[places] / rows.weights[~rows.failed].sum()
        split = min(len(places) // 2, MOST_ROWS)
        for part, chosen in ((seen, slice(split)), (unseen, slice(split, 2 * split))):
            part.append((values[:, chosen].copy(), own[chosen] * own.sum() / own[chosen].sum()))
    if len(samples) < 2:
        return None
    del values, rows
    classify, weights = train_classifier(seen), [own for _, own in unseen]
    guesses = [classify(values) for values, _ in unseen]
    confusion = _confusion(list(samples), guesses, weights)
    calibration = _calibration(list(samples), guesses, weights)
    rate, datasets = float(np.diag(confusion).mean()), sum(map(len, weights))
    return Recovery(rate, confusion, calibration, tuple(statistics), datasets)


def _confusion(
    models: list[str], guesses: list[np.ndarray], weights: list[np.ndarray]
) -> pd.DataFrame:
    shares = [
        np.bincount(guess.argmax(axis=0), weight, len(models)) / math.fsum(weight)
        for guess, weight in zip(guesses, weights, strict=True)
    ]
    return pd.DataFrame(shares, pd.Index(models, name="simulated"), pd.Index(models, name="chosen"))


def _calibration(
    models: list[str], guesses: list[np.ndarray], weights: list[np.ndarray]
) -> pd.DataFrame:
    """Return each model's true share of the datasets given about the same probability of it."""
    truth = np.repeat(np.arange(len(models)), [len(each) for each in weights])
    weight, rows = np.concatenate(weights), []
    for position, predicted in enumerate(np.hstack(guesses)):
        bins = np.minimum(predicted * BINS, BINS - 1).astype(int)
        terms = weight, weight * predicted, weight * (truth == position), weight**2
        for total, claimed, actual, squares in zip(
            *(np.bincount(bins, t) for t in terms), strict=True
        ):
            if squares:
                datasets = effective_size(total, squares)
                rows.append((models[position], claimed / total, actual / total, datasets))
    return pd.DataFrame(rows, columns=CALIBRATION_COLUMNS)
