"""The likelihood of independent trials, from simulations that equal trials share.

If m_j of M simulations and n_j of n real trials gave response j, then Π_j (m_j)_(n_j) / (M)_n is
unbiased, where (a)_k = a (a − 1) … (a − k + 1). It is as if each real trial in turn took the share
of the simulations that match it, and then used one of them up.
"""

from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np

from bayesweep.simulators.trialwise.columns import is_missing
from bayesweep.simulators.trialwise.filtering import Chances
from bayesweep.simulators.trialwise.particles import ParticipantModel, Particles
from bayesweep.simulators.trialwise.trial_sequence import TrialSequence


@dataclass(frozen=True)
class Condition:
    """Scored trials that `respond` cannot tell apart, and that lack the same responses."""

    trials: np.ndarray
    examples: list[int]  # a trial for each distinct response
    response: np.ndarray  # by trial, its place among those
    earlier: np.ndarray  # by trial, how many before it had the same response


def conditions_of(model: ParticipantModel, trials: np.ndarray) -> list[Condition]:
    """Return the groups, among the `trials` that are marked, that can share their simulations."""
    sequence = model.sequence
    named = [sequence.cells[name] for name in model.methods["respond"] if name in sequence.cells]
    groups: dict[Any, list[int]] = {}
    for trial in np.flatnonzero(trials).tolist():
        shown = tuple(None if is_missing(cells[trial]) else cells[trial] for cells in named)
        # A partial response overlaps whole ones, and the estimate needs disjoint responses.
        groups.setdefault((shown, sequence.given[trial]), []).append(trial)
    return [_condition(sequence, own) for own in groups.values()]


def _condition(sequence: TrialSequence, trials: list[int]) -> Condition:
    places: dict[Any, int] = {}
    counts: Counter[int] = Counter()
    examples, response, earlier = [], [], []
    for trial in trials:
        real = tuple(
            sequence.binned(name, sequence.cells[name][trial]) for name in sequence.given[trial]
        )
        if real not in places:
            places[real] = len(places)
            examples.append(trial)
        response.append(places[real])
        earlier.append(counts[places[real]])
        counts[places[real]] += 1
    return Condition(np.array(trials), examples, np.array(response), np.array(earlier))


def shared(copies: Particles, conditions: list[Condition]) -> Chances:
    """Return the trials' chances, from one call of `respond` for each condition."""
    sequence, total = copies.sequence, copies.copies
    chances = Chances.blank(sequence.length, copies.rows)
    for condition in conditions:
        simulated = copies.respond(condition.examples[0])
        sequence.check_matchable(simulated)
        matched = _counts(sequence, simulated, condition, copies.rows)[condition.response]
        count = len(condition.trials)
        left = np.maximum(matched - condition.earlier[:, None], 0)
        chances.shares[condition.trials] = left / (total - np.arange(count))[:, None]
        # By the delta method, the variance is Σ_j n_j² / m_j − n² / M.
        alike = np.bincount(condition.response)[condition.response, None]
        chances.noise[condition.trials] = alike * total / np.maximum(matched, 0.5) - count
    return chances


def one_by_one(copies: Particles, conditions: list[Condition]) -> Chances:
    """Return each trial's own share of matches. Their product would be biased."""
    chances = Chances.blank(copies.sequence.length, copies.rows)
    for condition in conditions:
        simulated = copies.respond(condition.examples[0])
        matched = _counts(copies.sequence, simulated, condition, copies.rows)[condition.response]
        chances.shares[condition.trials] = matched / copies.copies
    return chances


def _counts(
    sequence: TrialSequence, simulated: dict[str, np.ndarray], condition: Condition, rows: int
) -> np.ndarray:
    """Count the simulations, by distinct real response and row."""
    if not (names := sequence.given[condition.examples[0]]):
        return sequence.are_silent(simulated).reshape(1, rows, -1).sum(axis=2)
    binned = {name: sequence.binned(name, simulated[name]).reshape(rows, -1) for name in names}
    counts = []
    for trial in condition.examples:
        same = [
            binned[name] == sequence.binned(name, sequence.cells[name][trial]) for name in names
        ]
        counts.append(np.logical_and.reduce(same).sum(axis=1))
    return np.array(counts)
