"""What a worker can be asked to do, with a class for each request, and what it replies."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields, replace
from time import time
from typing import Any, ClassVar

import numpy as np

from bayesweep.data.trials import Trials
from bayesweep.simulators.row_batch import Failure
from bayesweep.simulators.worker_spec import WorkerSpec
from bayesweep.study.proposal import Region
from bayesweep.study.rounds import Round
from bayesweep.study.sampler import Sampler, Segment
from bayesweep.study.streams import entropy


@dataclass(frozen=True)
class Request:
    """Something to do with one model."""

    model: str
    # When the run first gave out work. A file that is younger may be a simulator's output.
    began: float = field(default_factory=time, kw_only=True)


@dataclass(frozen=True)
class RoundRows:
    """Rows of an adaptive round, with their parameters and a seed of their own.

    They are numbered within their round, and make up whole calls of the simulator.
    """

    seed: int
    start: int
    stop: int
    varying: dict[str, np.ndarray]

    def part(self, start: int, stop: int) -> "RoundRows":
        """Return the rows from `start` up to `stop`."""
        rows = slice(start - self.start, stop - self.start)
        return RoundRows(self.seed, start, stop, {n: v[rows] for n, v in self.varying.items()})

    def applied_to(self, spec: WorkerSpec) -> WorkerSpec:
        """Return a spec that simulates these rows, in place of draws from the prior."""
        own = {each.name: getattr(spec.sampler, each.name) for each in fields(Sampler)}
        own |= {"segments": [Segment(0, 0, 1, 0, self.stop)], "round_rows": self}
        return replace(spec, seed=self.seed, sampler=_RoundSampler(**own))


@dataclass(frozen=True)
class _RoundSampler(Sampler):
    round_rows: RoundRows

    def parameters_at(self, start: int, stop: int) -> tuple[np.ndarray, dict[str, np.ndarray]]:
        """Return the rows' grid points, and the parameters that they came with."""
        return np.zeros(stop - start, int), self.round_rows.part(start, stop).varying


@dataclass(frozen=True)
class SimulateRows(Request):
    """Simulate consecutive rows. The worker returns them as `RowBatch`es."""

    start: int  # the first row of a call; all the rows lie in one segment
    stop: int
    names: tuple[str, ...] = ()  # the statistics that the model is known to give
    seconds: float = math.inf  # after which to return the rows made so far
    # Calls that killed their process, by first row. They fail without being made again.
    doomed: Mapping[int, Failure] = field(default_factory=dict)
    form_only: bool = False  # asks for the form of the first row's raw data, in place of rows
    probe: bool = False  # asks for every test of its randomness, of which these are two:
    reseeded: bool = False  # the same parameters, with other random streams
    reimported: bool = False  # by a new import of the user's modules
    round_rows: RoundRows | None = None  # in an adaptive round


@dataclass(frozen=True)
class FitRequest(Request):
    """A step of one model's adaptive fit to one observed dataset. It gets one `Reply`."""

    key: str  # of the observed dataset


@dataclass(frozen=True)
class SimulateRound(FitRequest):
    """Simulate some rows of an ordinary simulator's round. The reply holds `RowBatch`es."""

    rows: RoundRows
    names: tuple[str, ...]  # of the model's statistics
    whole_round: range  # its rows, as the fit numbers them


@dataclass(frozen=True)
class Compute(FitRequest):
    """Do arithmetic of our own, which needs no sandbox but would hold up the driver."""

    work: Callable[[], Any]


class FitProposal(Compute):
    """Choose a fit's next round."""


class FitLikelihood(Compute):
    """Fit the surrogate likelihood to all of an ordinary simulator's rounds."""


@dataclass(frozen=True)
class TrialRequest(FitRequest):
    """Run a trialwise model on one participant's trials."""

    # Hashed into seeds, so another spelling would change every number.
    STREAM: ClassVar[str]
    start: int = field(default=0, kw_only=True)  # tells apart the requests of one kind

    @property
    def trials_key(self) -> str:
        """The key of the trials. After a dot, a key may also say whose they are."""
        return self.key.partition(".")[0]

    def rng(self, seed: int, use: str) -> np.random.Generator:
        """Return this request's random stream, which does not depend on who else is studied."""
        parts = (self.model, self.key, self.STREAM, self.start, use)
        return np.random.Generator(np.random.PCG64DXSM(entropy(seed, *parts)))


@dataclass(frozen=True)
class CheckClass(TrialRequest):
    """Look for the mistakes in a model's class that do not depend on the table's values."""

    STREAM = "vet class"
    others: tuple[str, ...]  # the keys of some more participants


@dataclass(frozen=True)
class CheckTrials(TrialRequest):
    """Check that the model suits this participant's trials."""

    STREAM = "vet"
    limiting: dict[str, np.ndarray]  # the columns that say which responses were on offer


class CheckTrialsThoroughly(CheckTrials):
    """Make the slower checks as well."""

    STREAM = "vet thoroughly"


@dataclass(frozen=True)
class SearchPrior(TrialRequest):
    """Search the prior for parameters that come near the responses on some trials."""

    STREAM = "search"
    trials: list[int]


@dataclass(frozen=True)
class Explore(TrialRequest):
    """Take exploration number `start` of the posterior further.

    `work` is called with three things: a function from a step's number to its random stream, the
    region of the model's constraint, and a function that gives log likelihoods and their noise.
    """

    STREAM = "explore"
    work: Callable[..., Any]


@dataclass(frozen=True)
class EstimateLikelihood(TrialRequest):
    """Find the likelihood at the block of adaptive rows that begins at `start`."""

    STREAM = "weigh"
    round: Round
    round_start: int

    @property
    def rows(self) -> int:
        """The number of rows in the block."""
        return min(self.round.block, self.round_start + self.round.rows - self.start)

    def draw(self, seed: int, region: Region | None) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return each row's normal scores, its grid point, and the log of prior over proposal."""
        return self.round.proposal.draw(self.rng(seed, "parameters"), self.rows, region)


class EstimateInPopulation(EstimateLikelihood):
    """Find the likelihood at a block of a person's rows within their population."""

    STREAM = "population"

    def draw_unclipped(self, seed: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return what `draw` does, with the scores as drawn, which a wide population may reach."""
        proposal = self.round.proposal
        scores, point = proposal.draw_unclipped(self.rng(seed, "parameters"), self.rows)
        return scores, point, proposal.log_ratio(scores, point)


@dataclass(frozen=True)
class Predict(TrialRequest):
    """Predict every trial from draws of the posterior, and play alone if there is a task."""

    STREAM = "predict"
    scores: np.ndarray
    point: np.ndarray
    effective: float  # the independent draws that those are worth
    copies: int  # that a row needed
    table: Trials  # with all the columns that the study uses
    is_joint: bool = False  # the draws are those within a population


@dataclass(frozen=True)
class PlaySession(TrialRequest):
    """Play this participant's design, as simulated participant number `start`."""

    STREAM = "play"
    scores: np.ndarray | None = None  # of their parameters. Without, those come from the prior


@dataclass(frozen=True)
class Reply:
    """What a worker found for a `FitRequest`, or why it failed."""

    model: str
    found: Any = None
    failure: Failure | None = None
    seconds: float = 0.0
    user_seconds: float = 0.0  # of those, in the model's own methods
    is_noisy: bool = False  # the model's likelihood drew random numbers
    is_biased: bool = False  # and its estimate has a bias that falls with the copies
    cpu: str = ""
    software: dict[str, str] = field(default_factory=dict)  # the versions that made it
    files: dict[str, str] = field(default_factory=dict)  # that the code has read, with digests
    # Of a failure: the participant's trial, or the values of a row that is to blame.
    trial: int | None = None
    cells: dict[str, Any] | None = None
