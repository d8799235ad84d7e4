"""From one track's rows to its next round, and at last to its fitted likelihood."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import logsumexp, softmax

from bayesweep.adaptive.mixture import fit_proposal
from bayesweep.adaptive.surrogate_likelihood.columns import Column, column_of, without_determined
from bayesweep.adaptive.surrogate_likelihood.likelihood import NOTHING, Chain, Known, fit_chain
from bayesweep.adaptive.surrogate_likelihood.link import FEWEST_HITS
from bayesweep.adaptive.surrogate_likelihood.regions import regions_of
from bayesweep.adaptive.trialwise.schedule import SOFTENING, pooled_log_weights
from bayesweep.estimates.weights import temper
from bayesweep.study.goal import Goal
from bayesweep.study.joint_prior import JointPrior
from bayesweep.study.points import Points
from bayesweep.study.proposal import Proposal
from bayesweep.study.rounds import Round, Rows, kept_within, region_of, values_at

STEP = 250  # a round's rows are a multiple of this
# Weights are tempered until they are worth this share of the smallest round. The proposal has
# settled when they need no lower power than the second number.
FITTED_SHARE, SETTLED_POWER = 0.15, 0.7
PILOT_GROWTH = 0.15  # of the rows so far, so that a search that never settles ends in few rounds
GROWTH = 0.6  # the same, once it has settled
STEERING_ROWS, STEERING_ROUNDS = 10_000, 5  # the latest, which are enough for a proposal
# Each refit has a random half of the rows, the statistics in another order, and windows so many
# times as wide, so that their spread shows the errors of all three.
WIDTHS = (1.0, 0.6, 1.6, 0.7, 1.4, 0.8, 1.25, 1.1)
CHECKED_REFITS = 3  # for noise that is none, which shows in some orders only
MOST_ROWS = 20_000  # of one region in one refit, which bounds time and memory
FEWEST_PLACES, MOST_PLACES = 10_000, 40_000  # at which the fitted likelihood is integrated
FITTED_PLACES = 300  # the effective ones that their proposal is fitted to
NEGLIGIBLE = 0.002  # a region with a smaller share of the posterior is fitted only once
MOST_UNREACHED = 4  # statistics that are set aside, one by one, to bound the evidence
MOST_WORDS = 20  # of one parameter, that each get an input


@dataclass(frozen=True)
class Simulated:
    """A track whose rows are all finished, with what it takes to read them."""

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
    def all_columns(self) -> list[Column]:
        named = zip(self.goal.values.items(), self.statistics.T, strict=True)
        return [
            column_of(n, each, value, self.goal.resolutions.get(n)) for (n, value), each in named
        ]

    @cached_property
    def columns(self) -> tuple[list[Column], str]:
        """Those that add evidence, and the name of one that contradicts the others."""
        gaps = np.isnan([each.values for each in self.all_columns]).any(axis=0)
        return without_determined(self.all_columns, np.flatnonzero(~gaps & ~self.failed))

    @property
    def rounds_so_far(self) -> list[Round]:
        """The last is cut to the rows that it has."""
        *earlier, last = self.rounds
        return [*earlier, replace(last, rows=len(self.point) - sum(each.rows for each in earlier))]

    def known(self, scores: np.ndarray, point: np.ndarray) -> Known:
        """A statistic may be plainer in a parameter's value than in its normal score."""
        optional = []
        for values in values_at(self.priors, self.points, scores, point).values():
            if values.dtype.kind in "iuf":
                optional += list(values.reshape(len(point), -1).T)
            else:
                optional += [values == word for word in dict.fromkeys(values.tolist())][:MOST_WORDS]
        held = np.array(optional, float).reshape(-1, len(point)).clip(-1e100, 1e100)
        return Known(np.ascontiguousarray(scores.T), held)

    def regions(self, proposal: Proposal, scores: np.ndarray, rows: int) -> np.ndarray:
        return regions_of(proposal, scores, rows, proposal.dimensions + len(self.columns[0]))


def first_round(dimensions: int, points: int, statistics: int) -> Round:
    rows = _whole_steps(300 + 50 * dimensions + 10 * statistics + 8 * (points - 1))
    return Round(rows, Proposal.prior(dimensions, points), 1, True)


def next_round(track: Simulated) -> Round:
    """Pilot rounds are small. Once the proposal has settled, they grow quickly."""
    proposal, power = _steered(track)
    is_pilot = power < SETTLED_POWER
    rows = len(track.point) * (PILOT_GROWTH if is_pilot or track.rounds[-1].is_pilot else GROWTH)
    return Round(max(_whole_steps(rows), track.rounds[0].rows), proposal, 1, is_pilot)


def fit_likelihood(track: Simulated) -> tuple[dict[str, np.ndarray], dict[str, Any]]:
    """The likelihood of each refit at fresh draws, and what may speak against trusting it."""
    proposal, unreached = track.rounds[-1].proposal, list[str]()
    while True:  # single fits first, to learn which values the rows reach, and where to draw
        first, notes = _refitted(track, proposal, 1, unreached)
        if proposal.dimensions or proposal.points > 1:
            weights = temper(first["log_ratio"] + first["likelihood"][0], FITTED_PLACES)[1]
            better = _proposal(track, first["scores"], first["point"], weights)
        else:
            better = proposal
        rare = [name for name, hits in notes["log_hits"].items() if hits < math.log(FEWEST_HITS)]
        if not rare or len(unreached) == MOST_UNREACHED:
            return _refitted(track, better, len(WIDTHS), unreached)
        unreached.append(min(rare, key=notes["log_hits"].get))


def _refitted(
    track: Simulated, proposal: Proposal, refits: int, unreached: list[str]
) -> tuple[dict[str, np.ndarray], dict[str, Any]]:
    rng, rows, (weighed, broken) = np.random.default_rng(refits), len(track.point), track.columns
    columns = [each for each in weighed if each.name not in unreached]
    last = [each for name in unreached for each in weighed if each.name == name]
    varies = proposal.dimensions or proposal.points > 1
    count = min(max(2 * rows, FEWEST_PLACES), MOST_PLACES) if varies else 1
    scores, point, log_ratio = proposal.draw(rng, count, region_of(track.priors, track.points))
    every = np.concatenate([track.scores, scores]), np.concatenate([track.point, point])
    known, region = track.known(*every), track.regions(proposal, every[0], rows)
    likelihood = np.full((refits, rows + count), NOTHING, np.float32)
    (worked, rarest), parts = np.zeros((2, rows + count), np.float32), []

    def refit(number: int, places: np.ndarray) -> Chain:
        """The first is also asked for the real rows, and stands for any that is not made."""
        own, asked = places[places < rows], places[places >= rows] if number else places
        half = np.sort(rng.permutation(own)[: min(len(own) // 2, MOST_ROWS)])
        order = [columns[each] for each in rng.permutation(len(columns))] if number else columns
        is_checked = refits > 1 and number < CHECKED_REFITS
        reach = _reach(len(half), len(weighed)) * WIDTHS[number]
        chain = fit_chain(order, track.failed, known, half, asked, reach, 2, is_checked, last)
        likelihood[number:, asked] = chain.likelihood
        return chain

    for places in (np.flatnonzero(region == each) for each in np.unique(region)):
        parts.append((places, chain := refit(0, places)))
        worked[places] = chain.worked
        rarest[places] = np.min(
            [np.full(len(places), math.log(rows)), *chain.hits.values()], axis=0
        )
    weights = np.append(np.zeros(rows), softmax(log_ratio + likelihood[0, rows:]))
    hits, likeness = defaultdict[str, float](float), defaultdict[str, float](float)
    for places, first in parts:
        share = float(weights[places].sum())
        others = [refit(n, places).likeness for n in range(1, refits if share > NEGLIGIBLE else 0)]
        for name in first.hits:
            hits[name] += float(weights[places] @ first.hits[name])
            likeness[name] += share * max(each.get(name, 0.0) for each in [first.likeness, *others])
    drawn = [math.log(r.rows) - r.proposal.log_ratio(*every) for r in track.rounds_so_far]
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
        name for own, chain in parts if weights[own].sum() > 0.5 for name in chain.noiseless
    ]
    impossible = [each.name for each in track.all_columns if not each.is_possible]
    notes = {
        "kinds": {each.name: [each.kind, each.unit, each.is_between] for each in track.all_columns},
        "weighed": [each.name for each in weighed],
        "unreached": unreached,
        "impossible": impossible[0] if impossible else "",
        "broken": broken,
        "noiseless": noiseless[0] if noiseless else "",
        "log_hits": dict(hits),
        "likeness": dict(likeness),
    }
    return arrays, notes


def _steered(track: Simulated) -> tuple[Proposal, float]:
    """A proposal, and the power of the weights that it was fitted to."""
    rounds = track.rounds_so_far
    last = rounds[-1].proposal
    if not last.dimensions and last.points == 1:
        return last, 1.0
    recent = rounds[-STEERING_ROUNDS:]
    latest = slice(-min(sum(each.rows for each in recent), STEERING_ROWS), None)
    # The prior's own round stays, so that the outer shell has rows.
    rows = np.union1d(np.arange(rounds[0].rows), np.arange(len(track.point))[latest])
    scores, columns = track.scores[rows], track.columns[0]
    known, region = track.known(track.scores, track.point), track.regions(last, scores, len(rows))
    likelihood = np.full(len(track.point), -np.inf)
    for own in (rows[region == each] for each in np.unique(region)):
        reach = _reach(len(own), len(columns))
        likelihood[own] = fit_chain(columns, track.failed, known, own, own, reach, 1).likelihood
    likelihood[: len(likelihood) + latest.start] = -np.inf
    judged = Rows(track.scores, track.point, track.log_ratio, likelihood, np.zeros(len(likelihood)))
    judged = judged[-sum(each.rows for each in recent) :]
    softened = (1 - SOFTENING / math.sqrt(last.dimensions + 1)) * judged.log_likelihood
    logs = pooled_log_weights(recent, replace(judged, log_likelihood=softened))
    power, weights = temper(logs, FITTED_SHARE * max(track.rounds[0].rows, rounds[-1].rows / 4))
    return _proposal(track, judged.scores, judged.point, weights), power


def _proposal(
    track: Simulated, scores: np.ndarray, point: np.ndarray, weights: np.ndarray
) -> Proposal:
    proposal = fit_proposal(scores, point, weights, len(track.points), is_thorough=True)
    return kept_within(proposal, track.priors, track.points)


def _reach(rows: int, statistics: int) -> float:
    """Half a window, in sds. Few statistics can afford narrow ones, which show finer shapes."""
    return 0.6 * (max(rows, 1) / 4000) ** -0.2 * min(statistics / 20, 1) ** 0.4


def _whole_steps(rows: float) -> int:
    return STEP * math.ceil(rows / STEP)
