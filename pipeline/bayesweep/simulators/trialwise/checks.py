"""Takes a model through every trial of one participant, to see whether the two suit each other."""

from collections import Counter
from dataclasses import dataclass, replace

import numpy as np

from bayesweep.simulators.stray_randomness import position_of
from bayesweep.simulators.trialwise.coding import Responses, check_inputs, check_outcomes
from bayesweep.simulators.trialwise.filtering import Chances
from bayesweep.simulators.trialwise.gaps import check_gaps
from bayesweep.simulators.trialwise.integration import Alternatives
from bayesweep.simulators.trialwise.likelihood_estimator import LikelihoodEstimator
from bayesweep.simulators.trialwise.measure import find_measures
from bayesweep.simulators.trialwise.nearness import Nearness, unresampled
from bayesweep.simulators.trialwise.normalisation import EXCESS, Total, coded_among
from bayesweep.simulators.trialwise.observed_values import ObservedValues, as_code
from bayesweep.simulators.trialwise.particles import Particles, Varying, chosen

_RESPONDING_ROWS = 128
# Trials at which the likelihood is totalled, by whether that takes an integral and by how thorough.
_TOTALLED = {(False, False): 2, (False, True): 16, (True, False): 1, (True, True): 6}
_RARE_SHARE, _MOST_RARE = 0.1, 8
_LEAST_UNMATCHED = 0.1  # a chance that a hundred responses would not all miss
_LEVEL = 0.1  # in log likelihood: how far a density may be from its chances of whole numbers


@dataclass(frozen=True)
class CheckFindings:
    """What is left to judge with the other models in view, and what the rounds need to know."""

    is_exact: bool
    least_copies: int
    distances: np.ndarray  # by trial, see nearness.py
    # For each response without a resolution, whether each trial has a probability or a density.
    # A density that is level enough to serve as the probability of whole numbers is left out.
    is_mass: dict[str, np.ndarray]
    point_masses: frozenset[tuple[str, float]]  # responses and values, among continuous ones
    can_be_absent: bool  # the model itself sometimes gives no response


def check_trials(
    estimator: LikelihoodEstimator,
    observed: ObservedValues,
    rng: np.random.Generator,
    varying: Varying,
    rows: int,
    is_thorough: bool = False,
) -> CheckFindings:
    """Raise ModelMistake where the model's evidence for this participant would be wrong.

    The rows should be a few hundred draws from the prior.
    """
    model, sequence = estimator.model, estimator.sequence
    estimator.prepare(varying, rows)
    check_gaps(model, varying, rows)
    check_inputs(model, observed)
    if callable(estimator.task):
        check_outcomes(sequence, estimator.task, rng)
    responses = None
    if "respond" in model.methods:
        few = min(rows, _RESPONDING_ROWS)
        responses = Responses(model, rng, chosen(varying, slice(few)), few)
        responses.check_codes(observed)
    if model.likelihood:
        return _Likelihood(estimator, observed, responses, is_thorough).check_trials(
            rng, varying, rows
        )
    assert responses is not None
    sequence.check_matchable(responses.pooled)
    masses = {
        n: np.ones(sequence.length, bool) for n in sequence.responses if n not in sequence.widths
    }
    return CheckFindings(
        False,
        estimator.least_copies,
        responses.distances(),
        masses,
        responses.point_masses(),
        responses.can_be_absent,
    )


class _Likelihood:
    def __init__(
        self,
        estimator: LikelihoodEstimator,
        observed: ObservedValues,
        responses: Responses | None,
        is_thorough: bool,
    ) -> None:
        self.estimator, self.sequence, self.observed = estimator, estimator.sequence, observed
        self.responses, self.is_thorough = responses, is_thorough
        self.can_be_absent = bool(responses and responses.can_be_absent)

    def check_trials(self, rng: np.random.Generator, varying: Varying, rows: int) -> CheckFindings:
        estimator, sequence = self.estimator, self.sequence
        found = find_measures(estimator.model, self.observed, varying, rows)
        binned = estimator.measures.by_response if estimator.measures else {}
        self.measures = replace(found, by_response={**found.by_response, **binned})
        self.totalled = self._chosen_trials(rng)
        self.unmatched = set(self.responses.unmatched() if self.responses else ())
        # By response and row, the log of the chances of whole numbers over their densities.
        self.curvature = {name: np.zeros(rows) for name in self._densities_of_whole_numbers()}
        self.kept: list[tuple[Total, np.ndarray]] = []
        start = position_of(rng)
        chances = unresampled(estimator, rng, varying, rows, self._before_response)
        is_exact = position_of(rng) == start
        fits = estimator.summed(chances, log_floor=-700)["log_likelihood"]
        if all(each.is_discrete for each in self.measures.by_response.values()):
            # On any trial, the real response alone may show an excess.
            has_lasted = np.logical_and.accumulate(chances.shares > 0)
            highest = np.where(has_lasted, chances.logs, 0).max(axis=1)
            if highest.max() > np.log1p(EXCESS) and highest.argmax() not in self.totalled:
                self.totalled, self.unmatched = {int(highest.argmax())}, set()
                unresampled(estimator, rng, varying, rows, self._before_response)
        for total, is_alive in self.kept:
            self.can_be_absent |= total.check(is_alive)
        is_mass = {
            name: np.array(
                [each.is_discrete or cell in each.atoms for cell in sequence.cells[name]]
            )
            for name, each in self.measures.by_response.items()
            if name not in sequence.widths
        }
        for trial, name in (each for each in self.measures.fillers if each[1] in is_mass):
            is_mass[name][trial] = True
        nearness = Nearness(estimator, self.observed)
        nearness.add(chances, np.any([*is_mass.values()], axis=0))
        for name, each in self.curvature.items():
            if abs(each[fits.argmax()]) < _LEVEL:
                del is_mass[name]
        atoms = {(n, at) for n, each in self.measures.by_response.items() for at in each.atoms}
        atoms |= {(name, sequence.cells[name][trial]) for trial, name in self.measures.fillers}
        return CheckFindings(
            is_exact, 1, nearness.distances, is_mass, frozenset(atoms), self.can_be_absent
        )

    def _before_response(self, copies: Particles, trial: int, chances: Chances) -> None:
        is_doubted = False
        if trial in self.unmatched and len(self.kept) < len(self.totalled) + _MOST_RARE:
            own = Alternatives(copies, trial, self.measures.calling).chance({})
            is_doubted = own.mean() * self.sequence.volume(trial) > _LEAST_UNMATCHED
        if trial in self.totalled or is_doubted:
            # For later, since a value that is no chance at all has a plainer message.
            total = Total(copies.twin(), trial, self.observed, self.measures)
            is_alive = np.asarray((chances.shares[:trial] > 0).all(axis=0))
            self.kept.append((total, is_alive))
        for name in (name for name in self.curvature if name in self.sequence.given[trial]):
            asked, value = (
                Alternatives(copies, trial, self.measures.calling),
                self.sequence.cells[name][trial],
            )
            low, own, high = (asked.chance({name: value + by}) for by in (-0.5, 0, 0.5))
            self.curvature[name] += np.where(own > 0, np.log((low + 4 * own + high) / (6 * own)), 0)

    def _densities_of_whole_numbers(self) -> list[str]:
        return [
            name
            for name, each in self.measures.by_response.items()
            if not each.is_discrete and not each.atoms and name not in self.sequence.widths
            if isinstance(each.values[0], int) and np.gcd.reduce(np.diff(each.values)) <= 1
        ]

    def _chosen_trials(self, rng: np.random.Generator) -> set[int]:
        """Return trials of different designs, and the first with each rare or extreme response."""
        sequence, measures = self.sequence, self.measures.by_response
        trials = rng.permutation(np.flatnonzero(sequence.answered)).tolist()
        designs = {repr(self.observed.condition(trial)): trial for trial in trials}
        coded = coded_among(measures, self.observed)
        integrates = len(coded) < len(measures)
        count = _TOTALLED[integrates, self.is_thorough]
        found = [*dict.fromkeys([*designs.values(), *trials])][:count]
        for name in (name for name in measures if sequence.real(name)):
            real, cells = sequence.real(name), sequence.cells[name]
            if name in coded:
                counts = Counter(map(as_code, self.observed.seen(name).tolist()))
                rare = [each for each in {*real} if counts[each] < _RARE_SHARE * counts.total()]
                found += map(cells.index, sorted(rare, key=lambda v: (counts[v], v))[:_MOST_RARE])
            else:
                ends = {min(real), max(real)} & {measures[name].values[end] for end in (0, -1)}
                found += map(cells.index, ends)
        absent = (t for t in trials if not sequence.given[t])
        return {*found, next(absent, found[0])}
