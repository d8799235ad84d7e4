"""Parts of the parameters' space, each small enough for its own regressions."""

import numpy as np
from scipy.special import chdtri

from bayesweep.adaptive.mixture import WIDE_SCALE
from bayesweep.adaptive.surrogate_likelihood import settings
from bayesweep.study.proposal import Proposal, squared_distances


def regions_of(proposal: Proposal, scores: np.ndarray, rows: int, inputs: int) -> np.ndarray:
    """Return the region of each of these scores, of which the first `rows` are simulated.

    There is a region for each of the proposal's components, and two shells around them all.
    Those with too few rows join a neighbour.
    """
    if len(proposal.shares) < 2 or not proposal.dimensions:
        return np.zeros(len(scores), int)
    means, factors = proposal.means[:-1], proposal.factors[:-1]  # the last one covers the others
    distances = squared_distances(scores, means, factors)
    sizes = np.log(np.diagonal(factors, axis1=1, axis2=2)).sum(axis=1)
    closeness = (2 * np.log(proposal.shares[:-1]) - sizes)[:, None] - distances / 2
    reach = distances.min(axis=0) / chdtri(proposal.dimensions, settings.OUTSIDE_CORE)
    shell = len(means)
    nearest = closeness.argmax(axis=0)
    fewest = max(settings.FEWEST_REGION_ROWS, settings.REGION_ROWS_PER_INPUT * inputs)
    whole = np.log(np.diagonal(proposal.factors[-1]) / WIDE_SCALE).sum()
    log_volume = whole - np.average(sizes, weights=proposal.shares[:-1])
    is_intricate = log_volume > np.log(settings.NON_NORMAL_VOLUME)
    group = np.arange(shell)
    apart = squared_distances(means, means, factors)
    apart = np.minimum(apart, apart.T)
    while len(groups := np.unique(group)) > 1:
        own = group[nearest[:rows]]
        counts = np.bincount(own[reach[:rows] <= 1], minlength=shell)[groups]
        if counts.min() >= fewest * (1 if is_intricate else settings.SPLIT_ROW_FACTOR):
            break
        # By their farthest components, since a broad one may touch several modes.
        least = group == groups[counts.argmin()]
        others = np.unique(group[~least])
        group[least] = min(others, key=lambda other: apart[least][:, group == other].max())
    region = np.where(reach <= 1, group[nearest], shell + (reach > settings.SHELL_REACH))
    fewest_in_shell = settings.SHELL_ROW_SHARE * fewest
    if min(np.sum(region[:rows] == each) for each in (shell, shell + 1)) < fewest_in_shell:
        region = region.clip(max=shell)
    if min(np.sum(region[:rows] == shell), np.sum(region[:rows] < shell)) < fewest_in_shell:
        region = group[nearest]
    return region
