"""Starts explorations until two independent ones find the same posterior, and pools them.

One run's weights cannot show a mode that it has lost. A second run that finds it can.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from bayesweep.adaptive.trialwise import settings
from bayesweep.adaptive.trialwise.exploration import Exploration, log_excess
from bayesweep.adaptive.trialwise.moves import Visited
from bayesweep.study.proposal import Proposal


@dataclass(frozen=True)
class Explored:
    """All that a fit's explorations found."""

    sample: Visited  # of the posterior. Its visits are weights, and sum to 1
    copies: int  # the most that any had
    rows: int  # whose likelihood they found
    agree: bool

    def to_stored(self) -> dict[str, Any]:
        """Return it as arrays and plain values."""
        return self.sample.to_stored() | {name: getattr(self, name) for name in _PLAIN}

    @classmethod
    def from_stored(cls, stored: dict[str, Any]) -> Self:
        """Return what `to_stored` gave."""
        return cls(Visited.from_stored(stored), *(stored[name] for name in _PLAIN))


_PLAIN = ("copies", "rows", "agree")  # these are stored


def next_explorations(
    ended: Sequence[Exploration], dimensions: int, is_exact: bool, least_copies: int
) -> list[Exploration]:
    """Return the explorations to begin: two at first, and a larger one while they disagree."""
    copies = 1 if is_exact else max(least_copies, settings.FEWEST_COPIES)
    if not ended:
        return [Exploration(settings.CHAINS * (dimensions + 2), copies)] * 2
    # Twice the chains of all so far make three times the work.
    is_affordable = 3 * sum(each.rows for each in ended) <= settings.MOST_EXPLORED
    is_affordable &= 3 * sum(each.total_copies for each in ended) <= settings.MOST_TOTAL_COPIES
    if not is_affordable or _agree(ended):
        return []
    return [Exploration(2 * sum(each.size for each in ended), copies)]


def pooled(ended: Sequence[Exploration]) -> Explored:
    """Return the explorations as one. Each counts by its chains, and by the mass that it found."""
    evidences = np.array([_log_evidence(each) for each in ended])
    shares = np.exp(evidences - evidences.max()) * [each.size for each in ended]
    samples = (_sample(each) for each in ended)
    parts = [
        replace(s, visits=s.visits * k) for s, k in zip(samples, shares / shares.sum(), strict=True)
    ]
    sample = Visited.joined(parts)
    copies, rows = max(each.copies for each in ended), sum(each.rows for each in ended)
    # With nothing to vary they can differ only by luck, and the rounds judge that.
    has_one_place = not _mixture(ended[0]).dimensions and _mixture(ended[0]).points == 1
    return Explored(sample[sample.visits > 0], copies, rows, has_one_place or _agree(ended))


def _agree(ended: Sequence[Exploration]) -> bool:
    """Return whether the latest exploration and the earlier ones found the same posterior."""
    *earlier, latest = ended
    evidences = [_log_evidence(each) for each in ended]
    new = (
        math.exp(own - max(evidences)) * _new_share(each, others, max(evidences))
        for each, own in zip(ended, evidences, strict=True)
        for others in [earlier if each is latest else [latest]]
    )
    most = max(
        settings.MOST_NEW, 2 * settings.UNCOVERED_ROWS / settings.aimed_effective(latest.copies)
    )
    return not latest.is_capped and all(share <= most for share in new)


def _new_share(
    exploration: Exploration, others: Sequence[Exploration], log_evidence: float
) -> float:
    """Return the share of an exploration's weight that lies where the others would seldom draw."""
    own = _sample(exploration)
    densities = np.array([-_mixture(each).log_ratio(own.scores, own.point) for each in others])
    logs = exploration.power * own.log_likelihood - densities.max(axis=0)
    logs -= (
        own.noise / exploration.copies / 2
    )  # by which a particle's estimate was lucky, on average
    return float(own.visits @ (logs > log_evidence + math.log(settings.NEW_WEIGHT)))


def _log_evidence(exploration: Exploration) -> float:
    """Return about the evidence of the modes that an exploration has found."""
    own = _sample(exploration)
    log_ratio = _mixture(exploration).log_ratio(own.scores, own.point)
    return log_excess(own, exploration.power, log_ratio, own.visits)[1]


def _sample(exploration: Exploration) -> Visited:
    assert exploration.sample is not None
    return exploration.sample


def _mixture(exploration: Exploration) -> Proposal:
    assert exploration.mixture is not None
    return exploration.mixture
