"""How near a model can come to each real response, with any parameters that its prior allows."""

import re
from collections.abc import Callable
from typing import Any

import numpy as np

from bayesweep.simulators.trialwise.checks import settings
from bayesweep.simulators.trialwise.columns import shown
from bayesweep.simulators.trialwise.filtering import Chances
from bayesweep.simulators.trialwise.likelihood_estimator import LikelihoodEstimator
from bayesweep.simulators.trialwise.likelihoods import Likelihoods
from bayesweep.simulators.trialwise.observed_values import ObservedValues
from bayesweep.simulators.trialwise.particles import Particles, Varying
from bayesweep.simulators.trialwise.trial_sequence import TrialSequence

NEAR, UNLIKELY, FAR, IMPOSSIBLE = range(4)
_UNDERFLOW = -800.0  # stands for the log of a chance that a float could not hold
is_usual_code = re.compile(r"-?99+|-[19]").fullmatch  # for a missing value

# From normal scores and shares of the grid to the parameters that they allow, and their number.
Draw = Callable[[np.ndarray, np.ndarray], tuple[Varying, np.ndarray]]


def unreached(sequence: TrialSequence, distances: np.ndarray) -> list[int]:
    """Return the trials that are so far from the models that no factor would mean much.

    One outlier is data. A share of all trials is another unit, and an outlier that repeats a code.
    """
    scored = np.flatnonzero(sequence.scored)
    for least, share in (IMPOSSIBLE, 0), (UNLIKELY, 0.5), (FAR, 0.1):
        trials = scored[distances[scored] >= least]
        if len(trials) > max(share * len(scored), least != IMPOSSIBLE and len(scored) > 1):
            return trials.tolist()
    far = scored[distances[scored] >= FAR].tolist()
    for name in sequence.responses:
        cells = sequence.cells[name]
        for value in dict.fromkeys(cells[trial] for trial in far):
            same = [trial for trial in scored.tolist() if cells[trial] == value]
            if same and {*same} <= {*far} and (len(same) > 1 or is_usual_code(shown(value))):
                return same
    # An unscored response may be one that no model gives, but a code would still be learned from.
    unscored = np.flatnonzero(sequence.answered & ~sequence.scored & (distances >= FAR)).tolist()
    cells_of = {t: [sequence.cells[name][t] for name in sequence.given[t]] for t in unscored}
    return [trial for trial in unscored if any(map(is_usual_code, map(shown, cells_of[trial])))]


class Nearness:
    """The best likelihood that any row has given each trial."""

    def __init__(self, estimator: LikelihoodEstimator, observed: ObservedValues) -> None:
        self.estimator, sequence = estimator, estimator.sequence
        ranges = {name: _range_of(sequence, observed, name) for name in sequence.responses}
        self._log_ranges = np.log([np.prod([ranges[n] for n in given]) for given in sequence.given])
        # A probability is near if it is large, however small the table's units are.
        self._log_ranges -= np.log([sequence.volume(trial) for trial in range(sequence.length)])
        self._best = np.full(sequence.length, np.nan)

    def add(self, chances: Chances, is_mass: Any = False) -> np.ndarray:
        """Take in some rows, and return their logs. `is_mass` marks trials with a probability."""
        logs = np.where(
            (chances.shares == 0) & chances.underflows[:, None], _UNDERFLOW, chances.logs
        )
        logs += np.where(is_mass, np.maximum(self._log_ranges, 0), self._log_ranges)[:, None]
        self._best = np.fmax(self._best, np.fmax.reduce(logs, axis=1))
        return logs

    @property
    def distances(self) -> np.ndarray:
        """For each trial, NEAR, UNLIKELY, FAR or IMPOSSIBLE."""
        found = (self._best[:, None] < settings.NEARNESS_LOG_LIMITS).sum(axis=1).astype(np.int8)
        return np.where(self._best == -np.inf, np.int8(IMPOSSIBLE), found)

    def search(
        self, rng: np.random.Generator, draw: Draw, dimensions: int, trials: list[int]
    ) -> bool:
        """Look for parameters that come near these trials. Return False if more time might help.

        A few hundred draws from a vague prior may all be far from data that the model suits well.
        """
        from scipy.optimize import differential_evolution

        sequence = self.estimator.sequence

        def cost(points: np.ndarray) -> np.ndarray:
            varying, is_allowed = draw(points[1:].T, points[0])
            found = np.full(len(is_allowed), np.inf)
            if rows := int(is_allowed.sum()):
                logs = self.add(run_unresampled(self.estimator, rng, varying, rows))[trials]
                logs = np.nan_to_num(logs.clip(max=0), nan=_UNDERFLOW, neginf=2 * _UNDERFLOW)
                found[is_allowed] = np.log1p(-logs).mean(axis=0)
            return found

        def is_reached(intermediate_result: object) -> bool:
            return not {*trials} & {*unreached(sequence, self.distances)}

        widths = settings.SEARCH_START_SDS[:, None, None]
        scores = rng.normal(0, 1, (len(widths), settings.SEARCH_POPULATION, dimensions)) * widths
        shares = rng.random(scores.shape[:2])
        widest = settings.SEARCH_WIDEST_SCORE
        points = np.dstack([shares, scores.clip(-widest, widest)])
        costs = np.concatenate([cost(each.T) for each in points])
        if is_reached(None):
            return True
        result = differential_evolution(
            cost,
            [(0, 1), *[(-widest, widest)] * dimensions],
            init=points.reshape(len(costs), -1)[np.argsort(costs)[: settings.SEARCH_POPULATION]],
            maxiter=settings.SEARCH_GENERATIONS,
            callback=is_reached,
            rng=rng,
            polish=False,
            updating="deferred",
            vectorized=True,
        )
        return result.nit < settings.SEARCH_GENERATIONS


def run_unresampled(
    estimator: LikelihoodEstimator,
    rng: np.random.Generator,
    varying: Varying,
    rows: int,
    before_response: Callable[[Particles, int, Chances], None] | None = None,
) -> Chances:
    """Take one copy of each row through all the trials, and return what its `likelihood` gave."""
    copies, sequence = Particles(estimator.model, rng, varying, rows, 1), estimator.sequence
    likelihoods = Likelihoods(copies, estimator.measures)
    chances, trial = Chances.blank(sequence.length, rows), 0
    with np.errstate(all="ignore"), chances.noting_underflow(lambda: trial):
        for trial in range(sequence.length):
            copies.see(trial)
            if sequence.answered[trial]:
                if before_response:
                    before_response(copies, trial, chances)
                chances.shares[trial], chances.log_scale[trial] = likelihoods.at(trial)
            copies.learn(trial)
    return chances


def _range_of(sequence: TrialSequence, observed: ObservedValues, name: str) -> float:
    """Return how widely a participant's responses spread, or how many codes there are."""
    own, table = sequence.real(name), observed.distinct(name)
    if not own or name in sequence.words:
        return max(len(table), 1)
    low, middle, high = np.quantile(own, [0.1, 0.5, 0.9])
    spread = max(high - low, abs(middle) / 10, sequence.widths.get(name, sequence.is_whole(name)))
    if len(own) < settings.FEWEST_FOR_OWN_RANGE or not spread:
        spread = max(spread, table[-1] - table[0])
    return float(spread) or 1.0
