"""Takes a model through every trial of one participant, to see whether the two suit each other."""

from collections import Counter
from dataclasses import dataclass, replace

import numpy as np

from bayesweep.simulators.stray_randomness import position_of
from bayesweep.simulators.trialwise.checks import settings
from bayesweep.simulators.trialwise.checks.codes import (
    SimulatedResponses,
    check_inputs,
    check_outcomes,
)
from bayesweep.simulators.trialwise.checks.empty_cells import check_gaps
from bayesweep.simulators.trialwise.checks.nearness import Nearness, run_unresampled
from bayesweep.simulators.trialwise.checks.normalisation import TrialTotal, coded_among
from bayesweep.simulators.trialwise.filtering import Chances
from bayesweep.simulators.trialwise.integration import Alternatives
from bayesweep.simulators.trialwise.likelihood_estimator import LikelihoodEstimator
from bayesweep.simulators.trialwise.measure import find_measures
from bayesweep.simulators.trialwise.observed_values import ObservedValues, as_code
from bayesweep.simulators.trialwise.particles import Particles, Varying, chosen


@dataclass(frozen=True)
class CheckResult:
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
) -> CheckResult:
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
    if model.can_respond:
        few = min(rows, settings.RESPONDING_ROWS)
        responses = SimulatedResponses(model, rng, chosen(varying, slice(few)), few)
        responses.check_codes(observed)
    if model.likelihood:
        return _LikelihoodCheck(estimator, observed, responses, is_thorough).run(rng, varying, rows)
    assert responses is not None
    sequence.check_matchable(responses.pooled)
    masses = {
        n: np.ones(sequence.length, bool) for n in sequence.responses if n not in sequence.widths
    }
    return CheckResult(
        False,
        estimator.least_copies,
        responses.distances(),
        masses,
        responses.point_masses(),
        responses.can_be_absent,
    )


class _LikelihoodCheck:
    """The checks of a model that states its likelihood."""

    def __init__(
        self,
        estimator: LikelihoodEstimator,
        observed: ObservedValues,
        responses: SimulatedResponses | None,
        is_thorough: bool,
    ) -> None:
        self.estimator, self.sequence, self.observed = estimator, estimator.sequence, observed
        self.responses, self.is_thorough = responses, is_thorough
        self.can_be_absent = bool(responses and responses.can_be_absent)

    def run(self, rng: np.random.Generator, varying: Varying, rows: int) -> CheckResult:
        """Take the rows through all the trials, and total the likelihood at some of them."""
        estimator, sequence = self.estimator, self.sequence
        found = find_measures(estimator.model, self.observed, varying, rows)
        binned = estimator.measures.by_response if estimator.measures else {}
        self.measures = replace(found, by_response={**found.by_response, **binned})
        self.totalled = self._chosen_trials(rng)
        self.unmatched = set(self.responses.unmatched() if self.responses else ())
        # By response and row, the log of the chances of whole numbers over their densities.
        self.curvature = {name: np.zeros(rows) for name in self._densities_of_whole_numbers()}
        self.kept: list[tuple[TrialTotal, np.ndarray]] = []
        start = position_of(rng)
        chances = run_unresampled(estimator, rng, varying, rows, self._before_response)
        is_exact = position_of(rng) == start
        fits = estimator.summed(chances, log_floor=-700)["log_likelihood"]
        if all(each.is_discrete for each in self.measures.by_response.values()):
            # On any trial, the real response alone may show an excess.
            has_lasted = np.logical_and.accumulate(chances.shares > 0)
            highest = np.where(has_lasted, chances.logs, 0).max(axis=1)
            is_excess = highest.max() > np.log1p(settings.TOTAL_EXCESS)
            if is_excess and highest.argmax() not in self.totalled:
                self.totalled, self.unmatched = {int(highest.argmax())}, set()
                run_unresampled(estimator, rng, varying, rows, self._before_response)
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
            if abs(each[fits.argmax()]) < settings.LEVEL_DENSITY_TOLERANCE:
                del is_mass[name]
        atoms = {(n, at) for n, each in self.measures.by_response.items() for at in each.atoms}
        atoms |= {(name, sequence.cells[name][trial]) for trial, name in self.measures.fillers}
        return CheckResult(
            is_exact, 1, nearness.distances, is_mass, frozenset(atoms), self.can_be_absent
        )

    def _before_response(self, copies: Particles, trial: int, chances: Chances) -> None:
        """Keep the copies if this trial is to be totalled, and measure the curvature."""
        is_doubted = False
        has_room = len(self.kept) < len(self.totalled) + settings.MOST_RARE_CODES
        if trial in self.unmatched and has_room:
            own = Alternatives(copies, trial, self.measures.calling).chance({})
            is_doubted = own.mean() * self.sequence.volume(trial) > settings.UNMATCHED_CHANCE
        if trial in self.totalled or is_doubted:
            # For later, since a value that is no chance at all has a plainer message.
            total = TrialTotal(copies.twin(), trial, self.observed, self.measures)
            is_alive = np.asarray((chances.shares[:trial] > 0).all(axis=0))
            self.kept.append((total, is_alive))
        for name in (name for name in self.curvature if name in self.sequence.given[trial]):
            asked = Alternatives(copies, trial, self.measures.calling)
            value = self.sequence.cells[name][trial]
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
        count = settings.TOTALLED_TRIALS[integrates, self.is_thorough]
        found = [*dict.fromkeys([*designs.values(), *trials])][:count]
        for name in (name for name in measures if sequence.real(name)):
            real, cells = sequence.real(name), sequence.cells[name]
            if name in coded:
                counts = Counter(map(as_code, self.observed.seen(name).tolist()))
                limit = settings.RARE_CODE_SHARE * counts.total()
                rare = sorted((counts[each], each) for each in {*real} if counts[each] < limit)
                found += [cells.index(each) for _, each in rare[: settings.MOST_RARE_CODES]]
            else:
                ends = {min(real), max(real)} & {measures[name].values[end] for end in (0, -1)}
                found += map(cells.index, ends)
        absent = (t for t in trials if not sequence.given[t])
        return {*found, next(absent, found[0])}
