"""The compared models' stored predictions and plays, as tables."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from bayesweep.data.trials import Trials
from bayesweep.estimates.notes import Code, Note
from bayesweep.inference.checks.plays import PlayChecks
from bayesweep.inference.context import AnalysisContext
from bayesweep.simulators.trialwise.predicting.result import GIVEN, SUMMARIES, Flag, Predictions
from bayesweep.simulators.trialwise.predicting.scores import Score
from bayesweep.store.predictions import PredictingModel

TRIAL_COLUMNS = ["observed", "trial", "quantity", "given", *SUMMARIES, "note"]
FLAG_NOTES = {
    Flag.NONE: (),
    Flag.UNRESOLVED: (Note.reason(Code.TRIAL_UNRESOLVED),),
    Flag.MISSHAPEN: (Note.reason(Code.NOT_BY_COPY),),
    Flag.UNLEARNED: (Note.remark(Code.UNLEARNED),),
}


class StoredPredictions:
    """The predictions of the compared trialwise models. They are under the study's own priors."""

    def __init__(self, context: AnalysisContext) -> None:
        self._request = request = context.request
        self.people = [each.name for each in request.observed]
        own = (each for n, each in request.selected_trialwise.items() if not request.reweighting(n))
        self.models = {each.name: PredictingModel.of(each) for each in own}

    def of(self, model: str, people: Sequence[str] = ()) -> Iterator[tuple[str, Predictions]]:
        """Yield a model's predictions for these people, or everyone, as far as they have any."""
        for name in people or self.people:
            if found := self.models[model].read(name):
                yield name, found

    def of_person(self, name: str) -> dict[str, Predictions]:
        """Return one participant's predictions, by model."""
        found = {model: each for model in self.models for _, each in self.of(model, [name])}
        return {model: each for model, each in found.items() if each.quantities}

    @cached_property
    def held_out(self) -> pd.DataFrame:
        """Each model's log predictive score of each participant's held-out trials."""
        rows = []
        for model, stored in self.models.items():
            if stored.tables and stored.table(next(iter(stored.tables))).held_out is not None:
                rows += [self._held_out_row(model, name) for name in self.people]
        columns = ["observed", "model", "trials", "log_score", "low", "high", "notes"]
        return pd.DataFrame(rows, columns=columns)

    @cached_property
    def held_out_totals(self) -> pd.DataFrame:
        """Each model's score summed over everyone, the best first."""
        rows = []
        for model, own in self.held_out.groupby("model", sort=False):
            known, rest = own[own.log_score.notna()], own[own.log_score.isna()]
            total, error = known.log_score.sum(), np.linalg.norm(known.high - known.log_score)
            ends = total - error + rest.low.sum(), total + error + rest.high.sum()
            rows.append((model, own.trials.sum(), np.nan if len(rest) else total, *ends))
        table = pd.DataFrame(rows, columns=["model", "trials", "log_score", "low", "high"])
        return table.sort_values("low", ascending=False, kind="stable")

    @cached_property
    def checks(self) -> pd.DataFrame:
        """The real statistics among those of each model's plays, by participant and by group."""
        checks = PlayChecks({each.name: each.group for each in self._request.observed})
        for model in (name for name, each in self.models.items() if each.summary):
            for name, found in self.of(model):
                checks.add(model, name, found.statistics, found.summarised)
        return checks.table()

    def missed_stretches(self) -> list[tuple[str, int, int]]:
        """Return each model that plays, with how many stretches of trials it misses and has."""
        counts = []
        for model in (name for name, each in self.models.items() if each.task):
            every = (s for _, f in self.of(model) for own in f.stretches.values() for s in own)
            if is_missed := [not low <= real <= high for *_, real, low, high in every]:
                counts.append((model, sum(is_missed), len(is_missed)))
        return counts

    def _held_out_row(self, model: str, name: str) -> tuple[Any, ...]:
        if not (found := self.models[model].read(name)) or not found.quantities:
            why = Note.reason(Code.NO_PREDICTIONS, model=model, observed=name)
            return name, model, 0, np.nan, -np.inf, np.inf, (why,)
        *score, weak = Score(*found.held_out) if found.held_out else Score(0, 0.0, 0.0, 0.0)  # type: ignore[arg-type]
        why = Note.reason(Code.HELD_OUT_SURPRISE, model=model, trial=weak)
        return name, model, *score, (why,) if weak else ()


def trial_numbers(trials: Trials) -> dict[str, np.ndarray]:
    """Return the columns that say which trial a row is of: its number, and those that order it."""
    found = {"trial": np.arange(1, len(trials.table) + 1)}
    for name in trials.order:
        is_taken = name in TRIAL_COLUMNS and trials.order != ("trial",)
        found[f"{name}_" if is_taken else name] = trials.table[name].to_numpy()
    return found


def trial_table(name: str, trials: Trials, found: Predictions) -> pd.DataFrame:
    """Return a row for each trial, quantity and `given`, with its `Flag` under `note`."""
    count, length = len(found.quantities), len(trials.table)
    trial, quantity, given = np.indices((length, count, len(GIVEN))).reshape(3, -1)
    columns: dict[str, Any] = {"observed": name}
    columns |= {key: values[trial] for key, values in trial_numbers(trials).items()}
    columns["quantity"] = np.array(found.names, object)[quantity]
    columns["given"] = np.array(GIVEN, object)[given]
    columns |= zip(SUMMARIES, found.values[quantity, given, trial].T, strict=True)
    return pd.DataFrame(columns | {"note": found.flags[quantity, given, trial]})


def play_table(by: str, name: str, trials: Trials, found: Predictions) -> pd.DataFrame:
    """Return a participant's design once for each play, with what the model and its task did."""
    played, length = found.plays(), len(trials.table)
    play, trial = np.divmod(np.arange(len(played)), length)
    own = {n: values.to_numpy()[trial] for n, values in trials.table.items()}
    own |= {n: values.to_numpy() for n, values in played.items()}
    first = {by: name, "play": play + 1}
    return pd.DataFrame(first | {f"{n}_" if n in first else n: each for n, each in own.items()})
