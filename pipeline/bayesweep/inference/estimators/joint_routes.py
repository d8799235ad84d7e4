"""Chooses between two routes to a joint factor: adaptive rounds, and the prior's draws.

Rounds give each model's evidence, and the prior's draws only their ratios. Where many of those
draws resemble the observed values, the ratios are the more precise.
"""

import math
from collections.abc import Mapping
from dataclasses import replace
from itertools import permutations

import numpy as np

from bayesweep.estimates.intervals import Estimate, Ratio
from bayesweep.estimates.notes import Code, Note, Severity
from bayesweep.inference.comparison import Comparison, Likelihood

# Why rounds may know too little. Their other reasons say that any number would be wrong.
_SHORTFALLS = Code.TOO_FEW_ROWS, Code.UNREACHED, Code.NOISELESS, Code.REFITS_DISAGREE
_SAYS_MORE = Note.remark(Code.PRIOR_SAYS_MORE)


def narrower_of(rounds: Comparison, prior: Comparison) -> Comparison:
    """Return the comparison from rounds, with each factor that the prior's draws know better.

    Their number counts only if the rounds' interval holds it, as rounds come nearer to the data.
    """
    if (rounds.key, {*rounds.by_model}) != (prior.key, {*prior.by_model}):
        return rounds
    own = {m: each.estimate for m, each in rounds.by_model.items()}
    models = [m for m, each in own.items() if not each.reason or each.has_reason(*_SHORTFALLS)]
    better = {
        pair: found
        for pair in permutations(models, 2)
        if _says_more(found := prior.ratio(*pair), rounds.ratio(*pair))
    }
    by_model = dict(rounds.by_model)
    tied = [*dict.fromkeys(m for (m, _), each in better.items() if not math.isnan(each.logs[0]))]
    if tied and all(each.is_bound for each in own.values()):
        for m in models:
            by_model[m] = replace(prior.by_model[m], notes=_notes(prior.by_model[m], by_model[m]))
        return replace(prior, by_model=by_model)
    if not better or (tied and all(own[m].is_bound for m in tied)):  # no level for their ratios
        return rounds
    for m, estimate in _levelled({m: own[m] for m in tied}, prior).items():
        notes = _notes(prior.by_model[m], by_model[m])
        by_model[m] = replace(by_model[m], estimate=estimate, notes=notes)
    return replace(rounds, by_model=by_model, ratios=better)


def _says_more(prior: Ratio, rounds: Ratio) -> bool:
    (value, low, high), (other, least, most) = prior.logs, rounds.logs
    if math.isnan(value):
        is_inside = least <= low <= high <= most and (low, high) != (least, most)
        return math.isnan(other) and is_inside
    return least <= value <= most and (math.isnan(other) or high - low < most - least)


def _levelled(own: Mapping[str, Estimate], prior: Comparison) -> dict[str, Estimate]:
    """Return evidence with the prior's ratios, at the level that best fits the rounds' numbers.

    So the tables agree with each other. Such a mean is about as precise as a model's own number,
    or more, and keeps its width. A model without one has the errors of the best and of their ratio.
    """
    if not (known := [m for m, each in own.items() if not each.is_bound]):
        return {}
    best = min(known, key=lambda m: own[m].log_width)
    ratios = {m: prior.ratio(m, best).logs for m in own}
    levels = [own[m].log_value - ratios[m][0] for m in known]
    level = float(np.average(levels, weights=[own[m].log_width ** -2 for m in known]))
    found = {}
    for m, logs in ratios.items():
        parts = np.array([own[m].logs] if m in known else [own[best].logs, logs])
        down, up = np.linalg.norm(parts[:, 1:] - parts[:, :1], axis=0).tolist()
        value = level + logs[0]
        found[m] = Estimate.from_logs(value, value - down, value + up, datasets=own[m].datasets)
    return found


def _notes(prior: Likelihood, rounds: Likelihood) -> tuple[Note, ...]:
    """Return the notes of both routes. Why rounds gave no number is now only a remark."""
    remarks = (each._replace(severity=Severity.REMARK) for each in rounds.reasons)
    return _SAYS_MORE, *prior.notes, *remarks, *rounds.caveats
