"""Parts of the parameters' space, each small enough for its own regressions."""

import numpy as np
from scipy.special import chdtri

from bayesweep.adaptive.mixture import WIDE_SCALE
from bayesweep.study.proposal import Proposal, squared_distances

# The core holds all but this share of a normal component, and a shell reaches 3 times as far.
OUTSIDE_CORE, SHELL = 2e-4, 9.0
# Rows that a part of the core needs, in all and for each input. Shells hold little, and need less.
FEWEST_ROWS, ROWS_PER_INPUT, SHELL_SHARE = 800, 50, 0.2
# Splitting costs precision. So parts need this many times the rows, unless the posterior is so
# unlike a normal that one around it has this many times the volume of a component.
PLAIN_FACTOR, INTRICATE = 6, 5.0


def regions_of(proposal: Proposal, scores: np.ndarray, rows: int, inputs: int) -> np.ndarray:
    """A number for each of these scores, of which the first `rows` are those of real rows.

    There is a region for each of the proposal's components, and two shells around them all.
    Those with too few rows join a neighbour.
    """
    if len(proposal.shares) < 2 or not proposal.dimensions:
        return np.zeros(len(scores), int)
    means, factors = proposal.means[:-1], proposal.factors[:-1]  # the last one covers the others
    distances = squared_distances(scores, means, factors)
    sizes = np.log(np.diagonal(factors, axis1=1, axis2=2)).sum(axis=1)
    closeness = (2 * np.log(proposal.shares[:-1]) - sizes)[:, None] - distances / 2
    reach, shell = distances.min(axis=0) / chdtri(proposal.dimensions, OUTSIDE_CORE), len(means)
    nearest, fewest = closeness.argmax(axis=0), max(FEWEST_ROWS, ROWS_PER_INPUT * inputs)
    whole = np.log(np.diagonal(proposal.factors[-1]) / WIDE_SCALE).sum()
    is_intricate = whole - np.average(sizes, weights=proposal.shares[:-1]) > np.log(INTRICATE)
    group = np.arange(shell)
    apart = squared_distances(means, means, factors)
    apart = np.minimum(apart, apart.T)
    while len(groups := np.unique(group)) > 1:
        own = group[nearest[:rows]]
        counts = np.bincount(own[reach[:rows] <= 1], minlength=shell)[groups]
        if counts.min() >= fewest * (1 if is_intricate else PLAIN_FACTOR):
            break
        # By their farthest components, since a broad one may touch several modes.
        least = group == groups[counts.argmin()]
        others = np.unique(group[~least])
        group[least] = min(others, key=lambda other: apart[least][:, group == other].max())
    region = np.where(reach <= 1, group[nearest], shell + (reach > SHELL))
    if min(np.sum(region[:rows] == each) for each in (shell, shell + 1)) < SHELL_SHARE * fewest:
        region = region.clip(max=shell)
    if min(np.sum(region[:rows] == shell), np.sum(region[:rows] < shell)) < SHELL_SHARE * fewest:
        region = group[nearest]
    return region
