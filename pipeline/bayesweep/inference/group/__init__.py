"""What a group of participants says about the models, from each one's evidence."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

import dask
import numpy as np
import pandas as pd
from scipy.special import softmax

from bayesweep.estimates.notes import Code, Note
from bayesweep.inference.comparison import Comparison
from bayesweep.inference.context import AnalysisContext
from bayesweep.inference.graph import Opaque
from bayesweep.inference.group.errors import EvidenceMatrix
from bayesweep.inference.group.selection import Selection, select
from bayesweep.inference.overall import across_datasets, inherited_notes
from bayesweep.inference.tables import table_of
from bayesweep.inference.verdicts import CLEAR

EVERYONE = "all"
RESULTS = [*Selection._fields, "same_frequencies"]
ENDS = [f"{name}_{end}" for name in RESULTS for end in ("low", "high")]
NAMES = ["group", "statistic", "estimator", "model"]


def group_table(comparisons: Iterable[Comparison], context: AnalysisContext) -> pd.DataFrame:
    """Return each model's frequency and exceedance, among everyone and within each group."""
    label_of = {dataset.name: dataset.group for dataset in context.request.observed}
    series = [each for each in across_datasets(comparisons) if len(each[0].by_model) > 1]
    labels = [np.array([label_of[each.observed] for each in own], object) for own in series]
    groups = [
        {name: np.flatnonzero(each == name) for name in dict.fromkeys(each)} for each in labels
    ]
    groups = [each if any(each) else {} for each in groups]
    left_out: list[tuple[str, ...]] = [()] * len(series)
    for own in list(series):
        names = _unmatched(own)
        if names and len(own[0].by_model) - len(names) > 1:
            series.append([_without(each, names) for each in own])
            groups.append({})
            left_out.append(names)
    inputs = (
        Opaque((EvidenceMatrix.of(own), [*each.values()]))
        for own, each in zip(series, groups, strict=True)
    )
    found = context.compute(
        {k: dask.delayed(_select)(arguments) for k, arguments in enumerate(inputs)}
    )
    rows = [
        row for k, own in enumerate(series) for row in _rows(own, groups[k], left_out[k], *found[k])
    ]
    table = table_of(rows, NAMES, [*RESULTS, *ENDS], ["datasets", "notes", "left_out"])
    first = [*NAMES, *Selection._fields, "datasets", "notes"]
    return table[first + [name for name in table if name not in first]]


def _unmatched(series: list[Comparison]) -> tuple[str, ...]:
    """Return the models that never gave the data of more participants than they are best for.

    Such evidence has no upper limit, so it leaves every interval open while the model is included.
    """
    matrix = EvidenceMatrix.of(series)
    wins = ((matrix.evidence == 0) & ~matrix.is_bound).sum(axis=0)
    return tuple(
        model
        for model, won in zip(series[0].by_model, wins, strict=True)
        if sum(each.by_model[model].estimate.has_reason(Code.ALL_ZERO) for each in series) > won
    )


def _without(comparison: Comparison, models: tuple[str, ...]) -> Comparison:
    kept = {name: each for name, each in comparison.by_model.items() if name not in models}
    return replace(comparison, by_model=kept)


def _select(arguments: Opaque) -> tuple[list[Selection], np.ndarray]:
    return select(*arguments.value)


def _rows(
    series: list[Comparison],
    groups: dict[str, np.ndarray],
    left_out: tuple[str, ...],
    found: list[Selection],
    same: np.ndarray,
) -> Iterator[tuple[Comparison, tuple]]:
    example = max(series, key=lambda each: each.is_approximate)
    members = [(f"{EVERYONE}, without {', '.join(left_out)}" if left_out else EVERYONE, series)]
    for label, places in groups.items():
        members.append(
            (f"{label} (group)" if label == EVERYONE else label, [series[k] for k in places])
        )
    for (label, own), selection in zip(members, found, strict=True):
        notes = _notes(own)
        for k, model in enumerate(series[0].by_model):
            results = np.array([*(each[:, k] for each in selection), same])
            names = label, example.statistic, example.estimator, model
            yield example, (*names, *results[:, 0], *results[:, 1:].flat, len(own), notes, left_out)


def _notes(series: list[Comparison]) -> tuple[Note, ...]:
    notes = inherited_notes([side for each in series for side in each.by_model.values()])
    if bounds := sum(any(side.estimate.is_bound for side in c.by_model.values()) for c in series):
        notes.insert(0, Note.remark(Code.SOME_EVIDENCE_BOUNDED, count=bounds))
    return tuple(notes)


def individual_probabilities(
    series: list[Comparison], weight_of: Callable[[str], float]
) -> pd.DataFrame:
    """Return each dataset's model probabilities, with bounds placed as in the group result."""
    names, models = [each.observed for each in series], list(series[0].by_model)
    logs = EvidenceMatrix.of(series).evidence + np.log([weight_of(model) for model in models])
    return pd.DataFrame(softmax(logs, axis=1), names, models)


def deciders(series: list[Comparison]) -> list[str]:
    """Return the datasets without any one of which the sum would put another model first."""
    evidence = EvidenceMatrix.of(series).evidence
    total = evidence.sum(axis=0)
    second, first = np.sort(total)[-2:]
    if first - second < np.log(CLEAR):  # the sum then decides nothing
        return []
    without = total - evidence
    turned = without.max(axis=1) > without[:, total.argmax()]
    return [each.observed for each, is_turned in zip(series, turned, strict=True) if is_turned]
