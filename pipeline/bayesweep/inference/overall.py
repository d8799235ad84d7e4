"""Evidence summed over several observed datasets."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import replace
from itertools import permutations
from operator import itemgetter

import numpy as np
import pandas as pd

from bayesweep.estimates.intervals import Z
from bayesweep.estimates.notes import Code, Note, collect
from bayesweep.inference.comparison import Comparison, Likelihood, Weighs
from bayesweep.inference.pairwise import Pairwise
from bayesweep.inference.tables import LOGS, table_of

NUMBERS = ["log_bayes_factor", "low", "high"]
REST = ["datasets", "favour_model", "favour_against", "notes", "estimator"]
MOST_CAVEATS = 6  # each design has its own count of failed rows, and a few make the point
ASSUMPTION = Note.remark(Code.ONE_MODEL_ASSUMED)


def across_datasets(comparisons: Iterable[Comparison]) -> list[list[Comparison]]:
    """Group the comparisons by statistic and estimator, where several datasets have one."""
    by_statistic = defaultdict(list)
    for comparison in comparisons:
        if comparison.weighs != Weighs.TAIL:
            by_statistic[comparison.statistic, comparison.estimator].append(comparison)
    return [group for group in by_statistic.values() if len(group) > 1]


def overall_table(comparisons: Iterable[Comparison]) -> pd.DataFrame:
    """Return the summed log factors: the fixed-effects analysis of Stephan et al. (2009)."""
    rows = [
        (example, (example.statistic, *row, example.estimator))
        for group in across_datasets(comparisons)
        for example in [max(group, key=lambda each: each.is_approximate)]
        for row in _sums(group)
    ]
    table = table_of(rows, ["statistic", "model", "against"], NUMBERS, REST)
    table[LOGS] = table[NUMBERS]
    return table


def inherited_notes(likelihoods: list[Likelihood]) -> list[Note]:
    """Return the notes of these likelihoods that also hold for a result made from them all."""
    caveats = collect(note for each in likelihoods for note in each.caveats)[:MOST_CAVEATS]
    if any(each.is_approximate for each in likelihoods):
        return [Note.remark(Code.APPROXIMATE), *caveats]
    return [*caveats]


def _sums(group: list[Comparison]) -> Iterator[tuple]:
    """Yield each pair's names, summed log factor, its ends, datasets on each side, and notes."""
    models = list(group[0].by_model)
    pairs = Pairwise(
        [replace(each, by_model={m: each.by_model[m] for m in models}) for each in group]
    )
    value, low, high = pairs.ratios[4:7]
    is_open = np.isnan(value)
    total, margin = np.nansum(value, axis=0), _margin(pairs, ~is_open)
    with np.errstate(invalid="ignore"):
        least = total - margin + low.sum(axis=0, where=is_open)
        most = total + margin.T + high.sum(axis=0, where=is_open)
    is_unknown = np.isnan(least) | np.isnan(most)  # both products may be zero
    least[is_unknown], most[is_unknown], total[is_open.any(axis=0)] = -np.inf, np.inf, np.nan
    favoured = ((value > 0) | (low > 0)).sum(axis=0), ((value < 0) | (high < 0)).sum(axis=0)
    zeros = (pairs.top.high[:, :, 0] == 0).sum(axis=0).tolist()
    bounds = (pairs.is_bound[:, :, None] | pairs.is_bound[:, None]).sum(axis=0).tolist()
    noted = [_with_distinct_notes(own) for own in zip(*pairs.sides, strict=True)]
    for j, k in permutations(range(len(models)), 2):
        notes = [ASSUMPTION]
        if np.isnan(total[j, k]):
            for own in (own for own in (j, k) if zeros[own]):
                notes.append(Note.reason(Code.SOME_IMPOSSIBLE, model=models[own], count=zeros[own]))
            if bounds[j][k]:
                notes.append(Note.reason(Code.SOME_FACTORS_BOUNDED, count=bounds[j][k]))
        notes += inherited_notes(
            [each for _, each in sorted(noted[j] + noted[k], key=itemgetter(0))]
        )
        sums, sides = (e[j, k] for e in (total, least, most)), (e[j, k] for e in favoured)
        yield models[j], models[k], *sums, len(group), *sides, tuple(notes)


def _with_distinct_notes(likelihoods: Iterable[Likelihood]) -> list[tuple[int, Likelihood]]:
    """Return the first likelihood that has each set of inherited notes, with its place."""
    first: dict[tuple, tuple[int, Likelihood]] = {}
    for place, each in enumerate(likelihoods):
        first.setdefault((each.caveats, each.is_approximate), (place, each))
    return list(first.values())


@np.errstate(all="ignore")  # what is no number is masked
def _margin(pairs: Pairwise, is_counted: np.ndarray) -> np.ndarray:
    """Return how far each sum falls if the model's likelihoods are lower and its rival's higher.

    Likelihoods that come from the same draws share their errors, which therefore add in full.
    The errors of separate draws are independent, and add in quadrature.
    """
    top, bottom = pairs.top, pairs.bottom
    ends = top.value / top.low, bottom.high / bottom.value, bottom.ceiling / top.floor
    fall, rise, failures = (np.where(is_counted, np.log(each), 0) for each in ends)
    margin, squares = failures.sum(axis=0), np.zeros(fall.shape[1:])
    for k, own in enumerate(zip(*pairs.sides, strict=True)):
        places: dict[Hashable, int] = {}
        draws = [places.setdefault(each.draws, len(places)) for each in own]
        # The log of a count is too low by half its variance. One interval allows for that, but
        # over many the biases add in full while the errors do not.
        terms = np.stack([fall[:, k], rise[:, :, k], (rise[:, :, k] / Z) ** 2 / 2], axis=1)
        sums = np.zeros((len(places), *terms.shape[1:]))
        np.add.at(sums, draws, terms)
        squares[k] += np.square(sums[:, 0]).sum(axis=0)
        squares[:, k] += np.square(sums[:, 1]).sum(axis=0)
        margin[:, k] += np.sort(sums[:, 2], axis=0)[:-1].sum(axis=0)
    return margin + np.sqrt(squares)
