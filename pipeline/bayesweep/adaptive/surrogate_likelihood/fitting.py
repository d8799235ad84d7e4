"""Chooses each round of a fit from its rows so far, and at last fits the surrogate."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import logsumexp, softmax

from bayesweep.adaptive.mixture import SOFTENING, fit_proposal, pooled_log_weights
from bayesweep.adaptive.surrogate_likelihood import settings
from bayesweep.adaptive.surrogate_likelihood.columns import (
    StatisticColumn,
    column_of,
    without_determined,
    without_heaps,
)
from bayesweep.adaptive.surrogate_likelihood.likelihood import (
    NOTHING,
    ParameterInputs,
    Surrogate,
    fit_surrogate,
)
from bayesweep.adaptive.surrogate_likelihood.regions import regions_of
from bayesweep.estimates.weights import temper
from bayesweep.study.goal import Goal
from bayesweep.study.joint_prior import JointPrior
from bayesweep.study.points import Points
from bayesweep.study.proposal import Proposal
from bayesweep.study.rounds import Round, Rows, kept_within, region_of, values_at


@dataclass(frozen=True)
class FitRows:
    """The finished rows of one fit, with what it takes to read them."""

    goal: Goal
    priors: JointPrior
    points: Points
    rounds: Sequence[Round]
    scores: np.ndarray
    point: np.ndarray
    log_ratio: np.ndarray
    statistics: np.ndarray  # by row, and in the order of the goal's values
    failed: np.ndarray

    @cached_property
    def all_columns(self) -> list[StatisticColumn]:
        """A column for each observed statistic."""
        named = zip(self.goal.values.items(), self.statistics.T, strict=True)
        return [
            without_heaps(column_of(n, each, value, self.goal.resolutions.get(n)))
            for (n, value), each in named
        ]

    @cached_property
    def columns(self) -> tuple[list[StatisticColumn], str]:
        """The columns that add evidence, and the name of one that contradicts the others."""
        gaps = np.isnan([each.values for each in self.all_columns]).any(axis=0)
        return without_determined(self.all_columns, np.flatnonzero(~gaps & ~self.failed))

    @property
    def rounds_so_far(self) -> list[Round]:
        """The rounds, with the last cut to the rows that it has."""
        *earlier, last = self.rounds
        return [*earlier, replace(last, rows=len(self.point) - sum(each.rows for each in earlier))]

    def parameter_inputs(self, scores: np.ndarray, point: np.ndarray) -> ParameterInputs:
        """Return the regressions' inputs: the normal scores, and the parameters' values.

        A statistic may be plainer in a parameter's value than in its normal score.
        """
        optional = []
        for values in values_at(self.priors, self.points, scores, point).values():
            if values.dtype.kind in "iuf":
                optional += list(values.reshape(len(point), -1).T)
            else:
                words = list(dict.fromkeys(values.tolist()))[: settings.MOST_WORD_INPUTS]
                optional += [values == word for word in words]
        held = np.array(optional, float).reshape(-1, len(point)).clip(-1e100, 1e100)
        return ParameterInputs(np.ascontiguousarray(scores.T), held)

    def regions(self, proposal: Proposal, scores: np.ndarray, rows: int) -> np.ndarray:
        """Return the region of each of these scores, of which the first `rows` are simulated."""
        return regions_of(proposal, scores, rows, proposal.dimensions + len(self.columns[0]))


def first_round(dimensions: int, points: int, statistics: int) -> Round:
    """Return a round from the prior. It is small, as few of its rows lie at the posterior."""
    rows = _whole_steps(settings.FIRST_SHARE * _pilot_rows(dimensions, points, statistics))
    return Round(rows, Proposal.prior(dimensions, points), is_pilot=True)


def next_round(fit: FitRows) -> Round:
    """Return the next round: small until the proposal has settled, and then ever larger."""
    proposal, power = _next_proposal(fit)
    is_pilot = power < settings.SETTLED_POWER
    has_settled = not is_pilot and not fit.rounds[-1].is_pilot
    rows = len(fit.point) * (settings.SETTLED_GROWTH if has_settled else settings.PILOT_GROWTH)
    return Round(max(_whole_steps(rows), _fewest_rows(fit)), proposal, is_pilot=is_pilot)


def fit_likelihood(fit: FitRows) -> tuple[dict[str, np.ndarray], dict[str, Any]]:
    """Return each refit's likelihood at fresh draws, and the fit's diagnostics."""
    proposal, unreached = fit.rounds[-1].proposal, list[str]()
    while True:  # single fits first, to learn which values the rows reach, and where to draw
        first, notes = _fit_subsamples(fit, proposal, 1, unreached)
        if proposal.dimensions or proposal.points > 1:
            logs = first["log_ratio"] + first["likelihood"][0]
            weights = temper(logs, settings.PROPOSAL_DRAWS)[1]
            better = _proposal(fit, first["scores"], first["point"], weights)
        else:
            better = proposal
        hits = notes["log_hits"]
        rare = [name for name in hits if hits[name] < math.log(settings.FEWEST_HITS)]
        if not rare or len(unreached) == settings.MOST_UNREACHED:
            return _fit_subsamples(fit, better, len(settings.REFIT_WIDTHS), unreached)
        unreached.append(min(rare, key=hits.get))


def _fit_subsamples(
    fit: FitRows, proposal: Proposal, refits: int, unreached: list[str]
) -> tuple[dict[str, np.ndarray], dict[str, Any]]:
    """Fit the surrogate to random halves of the rows, region by region.

    Return the arrays and the diagnostics that are stored.
    """
    rng, rows, (weighed, broken) = (np.random.default_rng(refits), len(fit.point), fit.columns)
    columns = [each for each in weighed if each.name not in unreached]
    last = [each for name in unreached for each in weighed if each.name == name]
    varies = proposal.dimensions or proposal.points > 1
    count = min(max(2 * rows, settings.FEWEST_DRAWS), settings.MOST_DRAWS) if varies else 1
    scores, point, log_ratio = proposal.draw(rng, count, region_of(fit.priors, fit.points))
    every = np.concatenate([fit.scores, scores]), np.concatenate([fit.point, point])
    parameters, region = (fit.parameter_inputs(*every), fit.regions(proposal, every[0], rows))
    likelihood = np.full((refits, rows + count), NOTHING, np.float32)
    (worked, rarest), parts = np.zeros((2, rows + count), np.float32), []

    def refit(number: int, places: np.ndarray) -> Surrogate:
        """Fit one region. The first refit also predicts the rows, and stands for any not made."""
        own, asked = places[places < rows], places[places >= rows] if number else places
        half = np.sort(rng.permutation(own)[: min(len(own) // 2, settings.MOST_REFIT_ROWS)])
        order = [columns[each] for each in rng.permutation(len(columns))] if number else columns
        is_checked = refits > 1 and number < settings.CHECKED_REFITS
        reach = _half_window(len(half), len(weighed)) * settings.REFIT_WIDTHS[number]
        surrogate = fit_surrogate(
            order, fit.failed, parameters, half, asked, reach, 2, is_checked, last
        )
        likelihood[number:, asked] = surrogate.likelihood
        return surrogate

    for places in (np.flatnonzero(region == each) for each in np.unique(region)):
        parts.append((places, surrogate := refit(0, places)))
        worked[places] = surrogate.worked
        rarest[places] = np.min(
            [np.full(len(places), math.log(rows)), *surrogate.hits.values()], axis=0
        )
    weights = np.append(np.zeros(rows), softmax(log_ratio + likelihood[0, rows:]))
    hits, likeness = defaultdict[str, float](float), defaultdict[str, float](float)
    for places, first in parts:
        share = float(weights[places].sum())
        made = refits if share > settings.NEGLIGIBLE_SHARE else 1
        others = [refit(number, places).likeness for number in range(1, made)]
        for name in first.hits:
            hits[name] += float(weights[places] @ first.hits[name])
            likeness[name] += share * max(each.get(name, 0.0) for each in [first.likeness, *others])
    drawn = [math.log(r.rows) - r.proposal.log_ratio(*every) for r in fit.rounds_so_far]
    log_rows = logsumexp(drawn, axis=0)  # the real rows' density, over the prior's
    arrays = {
        "scores": scores,
        "point": point,
        "log_ratio": log_ratio,
        "log_rows": log_rows[rows:],
        "likelihood": likelihood[:, rows:],
        "log_hits": rarest[rows:],
        "worked": worked[rows:],
        "log_likelihood": likelihood[0, :rows].astype(float),
        "log_weight": likelihood[0, :rows] - log_rows[:rows],
    }
    noiseless = [
        name for own, surrogate in parts if weights[own].sum() > 0.5 for name in surrogate.noiseless
    ]
    impossible = [each.name for each in fit.all_columns if not each.is_possible]
    notes = {
        "kinds": {each.name: [each.kind, each.unit, each.is_between] for each in fit.all_columns},
        "weighed": [each.name for each in weighed],
        "unreached": unreached,
        "impossible": impossible[0] if impossible else "",
        "broken": broken,
        "noiseless": noiseless[0] if noiseless else "",
        "log_hits": dict(hits),
        "likeness": dict(likeness),
    }
    return arrays, notes


def _pilot_rows(dimensions: int, points: int, statistics: int) -> int:
    """Return the full size of a pilot round, which grows with the problem's."""
    return _whole_steps(300 + 50 * dimensions + 10 * statistics + 8 * (points - 1))


def _fewest_rows(fit: FitRows) -> int:
    """Return the next round's least size. The first few grow to that of a full pilot."""
    full = _pilot_rows(fit.scores.shape[1], len(fit.points), len(fit.goal.values))
    return min(full, max(fit.rounds[0].rows, _whole_steps(len(fit.point) / 2)))


def _next_proposal(fit: FitRows) -> tuple[Proposal, float]:
    """Return a proposal, and the power of the weights that it was fitted to."""
    rounds = fit.rounds_so_far
    last = rounds[-1].proposal
    if not last.dimensions and last.points == 1:
        return last, 1.0
    recent = rounds[-settings.PROPOSAL_ROUNDS :]
    latest = slice(-min(sum(each.rows for each in recent), settings.PROPOSAL_ROWS), None)
    # The prior's own round stays, so that the outer shell has rows.
    rows = np.union1d(np.arange(rounds[0].rows), np.arange(len(fit.point))[latest])
    scores, columns = fit.scores[rows], fit.columns[0]
    parameters = fit.parameter_inputs(fit.scores, fit.point)
    region = fit.regions(last, scores, len(rows))
    likelihood = np.full(len(fit.point), -np.inf)
    for own in (rows[region == each] for each in np.unique(region)):
        reach = _half_window(len(own), len(columns))
        likelihood[own] = fit_surrogate(
            columns, fit.failed, parameters, own, own, reach, 1
        ).likelihood
    likelihood[: len(likelihood) + latest.start] = -np.inf
    judged = Rows(fit.scores, fit.point, fit.log_ratio, likelihood, np.zeros(len(likelihood)))
    judged = judged[-sum(each.rows for each in recent) :]
    softened = (1 - SOFTENING / math.sqrt(last.dimensions + 1)) * judged.log_likelihood
    logs = pooled_log_weights(recent, replace(judged, log_likelihood=softened))
    power, weights = temper(
        logs, settings.TEMPERED_SHARE * max(_fewest_rows(fit), rounds[-1].rows / 4)
    )
    return _proposal(fit, judged.scores, judged.point, weights), power


def _proposal(fit: FitRows, scores: np.ndarray, point: np.ndarray, weights: np.ndarray) -> Proposal:
    proposal = fit_proposal(scores, point, weights, len(fit.points), is_thorough=True)
    return kept_within(proposal, fit.priors, fit.points)


def _half_window(rows: int, statistics: int) -> float:
    """Return half a window's width, in sds.

    Few statistics can afford narrow ones, which show finer shapes.
    """
    return 0.6 * (max(rows, 1) / 4000) ** -0.2 * min(statistics / 20, 1) ** 0.4


def _whole_steps(rows: float) -> int:
    return settings.ROUND_MULTIPLE * math.ceil(rows / settings.ROUND_MULTIPLE)
