"""adaptive.json: the models that are fitted in adaptive rounds, and where each fit is stored.

A fit is the rounds of one model for one observed dataset.
"""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np

from bayesweep.data.trials import Trials
from bayesweep.errors import RunError
from bayesweep.shared_files import read_shared
from bayesweep.simulators.designs import trials_at
from bayesweep.store.adaptive_state import AdaptiveState, AdaptiveStatus, DamagedState
from bayesweep.store.files import write_if_changed
from bayesweep.store.fit_files import FitFiles
from bayesweep.store.folder import RunFolder
from bayesweep.store.identity import BLOCK_KEY, ModelRecord, digest
from bayesweep.store.manifest import entry_of, record_of, remove_results
from bayesweep.store.trials import trials_file
from bayesweep.study.goal import Goal
from bayesweep.study.joint_prior import JointPrior
from bayesweep.study.points import Points
from bayesweep.study.population import Population
from bayesweep.study.proposal import Region
from bayesweep.study.rounds import region_of, values_at


@dataclass(frozen=True)
class AdaptiveModel:
    """A model that has a fit for each observed dataset."""

    name: str
    folder: Path  # of the fits' files
    record: ModelRecord
    priors: JointPrior
    rows: int  # for each fit
    keys: dict[str, str]  # a digest of each observed dataset, by name. Equal ones share a fit

    @classmethod
    def among(cls, models: Mapping[str, "AdaptiveModel"]) -> dict[str, Self]:
        """Return those of the models that are of this class."""
        return {name: each for name, each in models.items() if isinstance(each, cls)}

    @property
    def fit_id(self) -> str:
        """The start of its fits' file names."""
        raise NotImplementedError

    def points(self, key: str) -> Points:
        """Return the grid points among which a fit draws."""
        return self.record.points

    def priors_of(self, key: str) -> JointPrior:
        """Return the prior of a fit."""
        return self.priors

    def statistics(self, key: str) -> list[str]:
        """Return the names of the statistics that a fit's rows hold."""
        return []

    def to_json(self) -> dict[str, Any]:
        """Return its entry in adaptive.json, but for its record."""
        return self.priors.to_json() | {"rows": self.rows, "keys": self.keys}

    def name_of(self, key: str) -> str:
        """Return a fit's name for a message, such as: habit for 'ann'."""
        return f"{self.name} for {next(n for n, own in self.keys.items() if own == key)!r}"

    def region(self, key: str) -> Region | None:
        """Return where a fit may draw under the model's constraint. None is everywhere."""
        return region_of(self.priors_of(key), self.points(key))

    @cached_property
    def files(self) -> FitFiles:
        """Its fits' files, loose and packed."""
        return FitFiles(self.folder, digest(self.name))

    def path(self, key: str) -> Path:
        """Return the file that holds a fit, which may be a pack of many. It may not exist yet."""
        return self.files.path(self._file_name(key))

    def paths(self) -> list[Path]:
        """Return all its files, also of fits that the study no longer has but may come back to."""
        return self.files.paths()

    def stored_statuses(self) -> Iterator[AdaptiveStatus]:
        """Yield the status of each fit in those files."""
        return map(self.files.status, self.files.names())

    @property
    def has_rows(self) -> bool:
        """Whether any of its files holds a finished row."""
        return any(status.done for status in self.stored_statuses())

    def empty_state(self, key: str) -> AdaptiveState:
        """Return a fit without rounds. Saving it overrides any that is stored."""
        path = self.folder / self._file_name(key)
        return AdaptiveState(path, len(self.priors), len(self.statistics(key)))

    def state(self, key: str) -> AdaptiveState:
        """Read a fit, which is empty if it has no file. Raise DamagedState."""
        if (found := self.files.read(name := self._file_name(key))) is None:
            return self.empty_state(key)
        state = AdaptiveState.read(*found, len(self.priors), len(self.statistics(key)))
        state.path = self.folder / name
        return state

    def status(self, key: str) -> AdaptiveStatus:
        """Read how far a fit has got."""
        return self.files.status(self._file_name(key))

    def _file_name(self, key: str) -> str:
        return f"{self.fit_id}-{key}.npz"

    def is_whole(self, key: str) -> bool:
        """Return whether a fit's file is undamaged, or not yet written."""
        try:
            self.state(key)
        except DamagedState:
            return False
        return True

    @property
    def distinct_keys(self) -> list[str]:
        """The key of each fit."""
        return list(dict.fromkeys(self.keys.values()))

    def statuses(self) -> Iterator[tuple[str, AdaptiveStatus]]:
        """Yield each fit's status, after the name of the first observed dataset that has it."""
        first = {key: observed for observed, key in reversed(self.keys.items())}
        return ((first[key], self.status(key)) for key in self.distinct_keys)

    def counts(self) -> np.ndarray:
        """Return the pending, done and failed rows of all its fits."""
        return np.sum([status.counts(self.rows) for _, status in self.statuses()], axis=0)

    def parameters(self, key: str, state: AdaptiveState, rows: Any) -> dict[str, np.ndarray]:
        """Return the parameters that vary, at some rows of a fit that are not pending."""
        scores, point = state.arrays["scores"][rows], state.arrays["point"][rows]
        return self.priors.flat(values_at(self.priors_of(key), self.points(key), scores, point))


@dataclass(frozen=True)
class TrialwiseModel(AdaptiveModel):
    """A trialwise model. Each fit is to one participant's trials, and its rows are likelihoods."""

    resolutions: Mapping[str, float]
    responses: list[str]
    columns: list[str]  # that its code names
    task: str
    is_automatic: bool = False  # each fit goes on until it is done, and `rows` is only the least
    population: Population | None = None
    constants: dict[str, dict[str, Any]] = field(default_factory=dict)  # in its priors, by key
    # By participant, the key of their trials with all the columns that the study uses.
    tables: dict[str, str] = field(default_factory=dict)
    summary: str = ""  # the identity of the code that summarises its plays

    @cached_property
    def fit_id(self) -> str:
        """The start of its fits' file names."""
        return self.record.fit_id(self.name, True, self.resolutions)

    @cached_property
    def code_id(self) -> str:
        """The identity of the code behind its checks, predictions and plays."""
        return self.record.code_id(self.task)

    def priors_of(self, key: str) -> JointPrior:
        """Return the prior of a fit, with the participant's constants in it."""
        return self.priors.for_participant(self.constants.get(key, {}))

    def table(self, participant: str) -> Trials:
        """Read a participant's trials, with all the columns that the run has of them."""
        return self.trials(self.tables.get(participant, self.keys[participant].partition(".")[0]))

    def trials(self, key: str) -> Trials:
        """Read the trials of a fit."""
        return trials_at(trials_file(self.folder.parent, key))

    def to_json(self) -> dict[str, Any]:
        """Return its entry in adaptive.json, but for its record."""
        own: dict[str, Any] = {"resolutions": self.resolutions, "responses": self.responses}
        own |= {"columns": self.columns, "task": self.task, "automatic": self.is_automatic}
        own |= {"constants": self.constants, "tables": self.tables, "summary": self.summary}
        if self.population:
            own["population"] = self.population.to_json()
        return super().to_json() | own


@dataclass(frozen=True)
class JointModel(AdaptiveModel):
    """An ordinary simulator. Each fit is to several statistics, and its rows are datasets."""

    goals: dict[str, Goal]  # by key

    @cached_property
    def fit_id(self) -> str:
        """The start of its fits' file names. A goal's key holds the grid points that it meets."""
        return self.record.fit_id(self.name, False, {})

    @property
    def unit(self) -> int:
        """The rows that one call of the simulator makes."""
        return self.record.meaning[BLOCK_KEY.format(self.name)] or 1

    def points(self, key: str) -> Points:
        """Return the grid points that have the observed dataset's design."""
        return self.goals[key].points_among(self.record.points)

    def statistics(self, key: str) -> list[str]:
        """Return the names of the statistics that are weighed together."""
        return list(self.goals[key].values)

    def to_json(self) -> dict[str, Any]:
        """Return its entry in adaptive.json, but for its record."""
        return super().to_json() | {"goals": {k: g.to_json() for k, g in self.goals.items()}}


def read_adaptive(folder: RunFolder) -> dict[str, AdaptiveModel]:
    """Return the models that adaptive.json lists."""
    if not folder.adaptive_file.is_file():
        return {}
    try:
        entries = json.loads(read_shared(folder.adaptive_file))
        return {name: _model_of(folder, name, entry) for name, entry in entries.items()}
    except (ValueError, KeyError, TypeError) as error:
        raise RunError(
            f"{folder.adaptive_file} is damaged ({error}). Restore it from a copy, or start again "
            "with another --out."
        ) from error


def write_adaptive(folder: RunFolder, models: Mapping[str, AdaptiveModel]) -> None:
    """Write adaptive.json. If that changes it, the run's results are removed first."""
    entries = {n: entry_of(folder, each.record) | each.to_json() for n, each in models.items()}
    content, file = json.dumps(entries, indent=1).encode(), folder.adaptive_file
    if content != (file.read_bytes() if file.is_file() else b"{}"):
        remove_results(folder)
        folder.rounds.mkdir(exist_ok=True)
        write_if_changed(file, content)


def _model_of(folder: RunFolder, name: str, entry: dict[str, Any]) -> AdaptiveModel:
    record, priors = record_of(folder, entry), JointPrior.from_json(entry)
    common = name, folder.rounds, record, priors, entry["rows"], entry["keys"]
    if "goals" in entry:
        return JointModel(*common, {k: Goal.from_json(g) for k, g in entry["goals"].items()})
    own = entry["resolutions"], entry["responses"], entry["columns"], entry.get("task", "")
    population = Population.from_json(entry["population"]) if "population" in entry else None
    later = {name: entry[name] for name in ("constants", "tables", "summary") if name in entry}
    return TrialwiseModel(*common, *own, entry.get("automatic", False), population, **later)
