"""Takes a population through its steps, until its evidence is precise.

Each step integrates over the hyperparameters with the rows so far. It then judges those rows at
some of its draws, the probes, and aims each person's next round at their posterior there.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Protocol

import numpy as np

from bayesweep.adaptive.population import people as work
from bayesweep.adaptive.population import settings
from bayesweep.adaptive.population.integration import (
    Sample,
    conditioned,
    integrate,
    mixture_of,
    subspace_without,
)
from bayesweep.adaptive.population.people import Assessment, Draws, Person, Source
from bayesweep.adaptive.population.precision import Precision
from bayesweep.adaptive.population.result import EFFECT_SCALES, PopulationResult, Refusal
from bayesweep.adaptive.population.reweighting import Edges
from bayesweep.adaptive.trialwise.agreement import Explored, next_explorations, pooled
from bayesweep.adaptive.trialwise.exploration import Exploration
from bayesweep.adaptive.trialwise.settings import MOST_UNDERFLOWING
from bayesweep.estimates.intervals import Z
from bayesweep.estimates.weights import Weights
from bayesweep.study.population import Population
from bayesweep.study.proposal import Proposal
from bayesweep.study.rounds import Round
from bayesweep.study.streams import entropy


class Host(Protocol):
    """What a population's fit needs of the run."""

    sources: list[Source]  # by person
    copies: list[int]  # that each person's one-by-one fit ended with
    is_biased: bool  # some filter's estimate is
    edges: Edges

    def compute(self, calls: Sequence[Callable[[], Any]]) -> list[Any]:
        """Return what each call gives, from the workers."""

    def add_rounds(self, rounds: Mapping[int, tuple[int, Round]]) -> list[list[int]] | int:
        """Give some people their round of this number, and finish any that is pending.

        Returns the size of each person's rounds, or else the first person who has failed rows.
        """

    def save(self, values: dict[str, Any]) -> None:
        """Store how far the fit has got."""

    def is_endless(self) -> np.ndarray:
        """Return whether each prior has no end, by side and parameter."""


@dataclass
class _State:
    """A fit between two steps. Its fields are stored."""

    scales: np.ndarray
    widths: list[float]
    shares: list[list[float]]  # by person and round, also for a round that is planned
    copies: list[int]
    proposals: list[dict[str, Any]]  # for the model, and then for it without each effect
    planned: list[tuple[int, dict[str, Any]]]  # each a person, and their last round
    least_width: float
    step: int = 0
    is_last: bool = False  # the rows seem enough, so the next samples are the large ones

    @property
    def rounds(self) -> dict[int, tuple[int, Round]]:
        """Each planned round and its number, by person."""
        return {k: (len(self.shares[k]) - 1, Round.from_json(own)) for k, own in self.planned}


class PopulationFit:
    """One model's population, on its way to a result."""

    def __init__(self, population: Population, host: Host, seed: int, model: str) -> None:
        self._population, self._host, self._stream = population, host, (seed, model, "population")
        self._subspaces = [np.eye(population.dimensions)]
        self._subspaces += [subspace_without(each.contrasts) for each in population.effects]
        self._first_width = settings.BANDWIDTH / len(population.people) ** 0.25

    def run(self, stored: dict[str, Any]) -> PopulationResult:
        """Go on from what `Host.save` was last given, which is empty at first."""
        state: _State | PopulationResult | None = _State(**stored) if stored else None
        while not isinstance(state, PopulationResult):
            sizes = self._host.add_rounds(state.rounds if state else {})
            if isinstance(sizes, int):
                return self._refused(Refusal.FAILED, sizes)
            # Rounds are missing only if a file was damaged. The others' are then used again.
            is_whole = state and [*map(len, sizes)] == [*map(len, state.shares)]
            state = self._step(state, sizes) if state and is_whole else self._start(sizes)
            if isinstance(state, _State):
                self._host.save(vars(state))
        return state

    def _start(self, sizes: list[list[int]]) -> "_State | PopulationResult":
        """Find the posterior roughly from the one-by-one fits, and aim the first rounds at it."""
        count = len(sizes)
        state = _State(
            scales=np.ones((count, 0)),
            widths=[1.0] * count,
            shares=[[]] * count,
            copies=[*self._host.copies],
            proposals=[],
            planned=[],
            least_width=self._first_width,
        )
        state.scales = np.array(self._map(work.scales, self._people(state)))
        people = self._people(state)
        explored = self._explored(people)
        if not explored.agree:
            return self._refused(Refusal.MODES)
        state.proposals = [
            mixture_of(explored.sample.scores, np.sqrt(explored.sample.visits)).to_json()
        ]
        samples = self._samples(state, people)
        state.shares = [[*map(float, each)] for each in sizes]
        is_exact = np.array(state.copies) == 1
        usual = np.where(is_exact, settings.USUAL_VARIANCE, settings.USUAL_NOISY_VARIANCE)
        rows = settings.MARGIN * count * usual / self._aimed_error(state) ** 2
        return self._planned(state, samples, np.where([*map(len, sizes)], 0, rows))

    def _step(self, state: _State, sizes: list[list[int]]) -> "_State | PopulationResult":
        """Integrate with the rows so far. Then plan more of them, or else give the result."""
        people = self._people(state)
        samples = self._samples(state, people)
        found = self._assessed(state, samples, people)
        if fault := self._fault(found, precision := Precision(found)):
            return fault
        lacking = self._lacking(state, people, sizes, precision)
        state.shares = [each.effective for each in found]
        if lacking.max() >= 1 and state.step < settings.MOST_STEPS:
            return self._planned(state, samples, lacking)
        if not state.is_last:
            return replace(state, planned=[], step=state.step + 1, is_last=True)
        return self._result(state, samples, found, precision)

    def _lacking(
        self, state: _State, people: Sequence[Person], sizes: list[list[int]], precision: Precision
    ) -> np.ndarray:
        """Return the rows that each person lacks, after halving the floor if it still matters."""
        aimed, pairs = self._aimed_error(state), zip(people, sizes, strict=True)
        counting = np.array([1 / np.sum(np.square(each.shares) / own) for each, own in pairs])
        allowed = aimed * settings.LAST_ALLOWANCE if state.is_last else aimed
        for_soundness, for_precision = precision.lacking(counting, allowed)
        is_sound = max(state.widths) <= state.least_width and not for_soundness.any()
        can_halve = state.least_width > self._first_width / 2**settings.MOST_HALVINGS
        if is_sound and can_halve and precision.floor_matters(aimed):
            state.least_width /= 2
        above_floor = counting * (np.array(state.widths) > state.least_width)
        so_far = np.array([sum(each) for each in sizes])
        cost = np.maximum(np.array(state.copies) / settings.COPIES_PER_ROW, 1)
        return np.maximum(
            np.minimum(np.maximum(for_soundness, above_floor), settings.MOST_ROWS / cost - so_far),
            np.minimum(for_precision, settings.AMPLE_ROWS / cost - so_far),
        )

    def _explored(self, people: Sequence[Person]) -> Explored:
        """Search the posterior of a few people's population, until two searches agree."""
        places = np.linspace(0, len(people) - 1, min(len(people), settings.EXPLORED_PEOPLE))
        few = [people[round(place)] for place in places]
        dimensions, ended = self._population.dimensions, list[Exploration]()
        while new := next_explorations(ended, dimensions, True, 1):
            calls = [
                partial(
                    work.explore, each, self._seed(number), dimensions, self._population.at, few
                )
                for number, each in enumerate(new, len(ended))
            ]
            ended += self._host.compute(calls)
        return pooled(ended)

    def _samples(self, state: _State, people: Sequence[Person]) -> list[Sample]:
        """Integrate over the hyperparameters, with all effects and then without each."""
        samples: list[Sample] = []
        rough = settings.SEARCH_ROWS_PER_SCORE * state.scales.size if state.step else 0
        most = None if state.is_last else max(rough, settings.SEARCH_ROWS)
        for number, subspace in enumerate(self._subspaces):
            if number < len(state.proposals):
                proposal = Proposal.from_json(state.proposals[number])
            else:
                moved = conditioned(samples[0], self._population.effects[number - 1].contrasts)
                proposal = mixture_of(moved @ subspace.T, samples[0].tempered[1])
            aimed = settings.AIMED_NULL_DRAWS if number else settings.AIMED_DRAWS
            rng = np.random.default_rng(self._seed(state.step, number))
            log_likelihood = partial(self._log_likelihood, people, most, subspace)
            samples.append(integrate(rng, log_likelihood, proposal, aimed if state.is_last else 0))
        state.proposals = [each.mixture().to_json() for each in samples]
        return samples

    def _log_likelihood(
        self, people: Sequence[Person], most: int | None, subspace: np.ndarray, scores: np.ndarray
    ) -> np.ndarray:
        function = partial(work.log_likelihoods, self._population.at(scores @ subspace), most)
        return np.sum(self._map(function, people), axis=0)

    def _probes(self, samples: Sequence[Sample], count: int = settings.PROBES) -> list[Draws]:
        return [
            self._population.at(sample.probes(settings.NULL_PROBES if number else count) @ subspace)
            for number, (sample, subspace) in enumerate(zip(samples, self._subspaces, strict=True))
        ]

    def _assessed(
        self, state: _State, samples: Sequence[Sample], people: Sequence[Person]
    ) -> list[Assessment]:
        probes, draws = self._probes(samples), 0
        if state.is_last:
            probes = self._probes(samples, settings.LAST_PROBES)
            room = settings.MOST_PEOPLES_DRAWS // (settings.LAST_PROBES * len(people))
            draws = min(max(room, 1), settings.MOST_PER_PROBE)
        function = partial(
            work.assess, probes, draws, int(self._seed("draws").generate_state(1)[0])
        )
        return self._map(function, [*enumerate(people)])

    def _planned(self, state: _State, samples: Sequence[Sample], lacking: np.ndarray) -> _State:
        """Return the state with a round for each person who lacks rows."""
        fewest = np.where(
            np.array(state.copies) == 1, settings.FEWEST_ROWS, settings.FEWEST_NOISY_ROWS
        )
        counts = np.where(lacking >= 1, np.maximum(lacking, fewest), 0).round().astype(int).tolist()
        function = partial(work.aim, self._probes(samples), state.least_width, self._host.is_biased)
        asked = [*zip(self._people(state), counts, state.copies, strict=True)]
        state = replace(state, planned=[], step=state.step + 1, is_last=False)
        for person, aimed in enumerate(self._map(function, asked)):
            state.widths[person], state.shares[person] = aimed.width, aimed.shares
            if new := aimed.round:
                usual = (
                    settings.USUAL_VARIANCE if new.copies == 1 else settings.USUAL_NOISY_VARIANCE
                )
                state.shares[person] = [*aimed.shares, new.rows / (1 + usual)]
                state.copies[person] = new.copies
                state.planned.append((person, new.to_json()))
        return state

    def _fault(self, found: Sequence[Assessment], precision: Precision) -> PopulationResult | None:
        """Return a refusal for a fault that more rows would not mend, if the rows show one."""
        if precision.effective.min() < settings.FEWEST_EFFECTIVE:
            return None
        if max(underflowing := [each.underflowing for each in found]) > MOST_UNDERFLOWING:
            return self._refused(Refusal.UNDERFLOW, int(np.argmax(underflowing)))
        clipped = np.array([each.clipped for each in found])
        if clipped.sum() > settings.MOST_CLIPPED:
            beyond = (clipped * self._host.is_endless()).sum(axis=(1, 2))
            if beyond.sum() > settings.MOST_CLIPPED:
                return self._refused(Refusal.CLIPPED, int(beyond.argmax()))
        return None

    def _result(
        self,
        state: _State,
        samples: Sequence[Sample],
        found: Sequence[Assessment],
        precision: Precision,
    ) -> PopulationResult:
        draws = np.array([each.weights.effective for each in samples])
        is_sound = (precision.roughness <= settings.MOST_ROUGHNESS) & (
            draws >= settings.FEWEST_DRAWS
        )
        if not is_sound[0] or precision.effective.min() < settings.FEWEST_EFFECTIVE:
            return self._refused(Refusal.HEAVY_TAIL, int(precision.effective.argmin()))
        most = settings.MOST_STEEP_WIDENING if precision.is_steep else settings.MOST_MARGIN
        if precision.widening > most or max(state.widths) > self._first_width:
            return self._refused(Refusal.NOT_SMOOTH)
        if precision.filter_margin > settings.MOST_MARGIN:
            return self._refused(Refusal.BIASED)
        logs = np.array([each.log_evidence for each in samples]) - precision.biases
        variances, margin = np.array([each.variance for each in samples]), precision.widening_margin
        error = Z * math.sqrt(variances[0] + precision.variance) + margin + precision.filter_margin
        scaled = logs[:, None] + [*map(self._with_other_effect_sds, samples, self._subspaces)]
        people = np.array([each.draws for each in found], np.float32)
        worth = min(people.shape[1], draws[0], settings.LAST_PROBES)
        return PopulationResult(
            float(logs[0]),
            error,
            scores=samples[0].scores,
            weights=samples[0].weights.values,
            log_factors=np.where(is_sound[1:, None], scaled[0] - scaled[1:], np.nan),
            factor_errors=margin
            + Z * np.sqrt(variances[0] + variances[1:] + precision.difference_variances),
            people=people,
            effective=np.minimum(precision.effective, worth),
        )

    def _with_other_effect_sds(self, sample: Sample, subspace: np.ndarray) -> list[float]:
        """Return how the log evidence changes with each of `EFFECT_SCALES`, or NaN if unknown."""
        effects, changes = sample.scores[:, subspace[:, self._population.is_effect].any(axis=1)], []
        for scale in EFFECT_SCALES:
            logs = np.sum(np.square(effects) * (1 - scale**-2) / 2 - math.log(scale), axis=1)
            other = Sample(sample.scores, sample.log_weights + logs)
            is_known = Weights.from_logs(other.log_weights).effective >= settings.FEWEST_DRAWS
            changes.append(other.log_evidence - sample.log_evidence if is_known else math.nan)
        return changes

    def _people(self, state: _State) -> list[Person]:
        shares = ([each / sum(own) for each in own] for own in state.shares)
        known = self._host.sources, self._population.design, state.scales, state.widths, shares
        return [Person(*each, self._host.edges) for each in zip(*known, strict=True)]

    def _map(self, function: Callable[[Any], list[Any]], items: Sequence[Any]) -> Any:
        """Call a function on the workers for some people at a time, and join what it returns."""
        step = max(math.ceil(len(items) / settings.MOST_TASKS), settings.FEWEST_PER_TASK)
        calls = [partial(function, items[at : at + step]) for at in range(0, len(items), step)]
        return [each for some in self._host.compute(calls) for each in some]

    def _aimed_error(self, state: _State) -> float:
        return settings.aimed_error(len(state.copies), round(np.median(state.copies)))

    def _seed(self, *parts: Any) -> np.random.SeedSequence:
        return np.random.SeedSequence(entropy(*self._stream, *parts))

    def _refused(self, refusal: Refusal, person: int | None = None) -> PopulationResult:
        name = "" if person is None else self._population.people[person]
        return PopulationResult(refusal=refusal, person=name)
