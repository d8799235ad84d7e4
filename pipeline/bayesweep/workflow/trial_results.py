"""Predictions and plays as users get them, one participant at a time."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from bayesweep.errors import InputError, suggest
from bayesweep.inference.adaptive_fits import trialwise_fits
from bayesweep.inference.findings import Findings
from bayesweep.inference.predictions import FLAG_NOTES, TRIAL_COLUMNS, play_table, trial_table
from bayesweep.report.notes import word, word_all
from bayesweep.simulators.trialwise.predicting.result import SUMMARIES, Predictions

ALONE = "from the fit of this participant alone, as the population has no posterior"


def trial_frames(findings: Findings, model: str, people: Sequence[str]) -> Iterator[pd.DataFrame]:
    """Yield the table of trials of these people, or of everyone. One without any has a note."""
    stored = findings.predictions.models[_checked(findings, model)]
    said = [ALONE] if stored.population and not stored.population_id else []
    notes = ["; ".join(filter(None, [word_all(FLAG_NOTES[f]), *said])) for f in sorted(FLAG_NOTES)]
    for name, found in _each(findings, model, people, "trials"):
        if isinstance(found, str):
            yield pd.DataFrame({"observed": [name], "note": [found]}, columns=TRIAL_COLUMNS).astype(
                dict.fromkeys(["trial", *SUMMARIES], float)
            )
        else:
            table = trial_table(name, stored.table(name), found)
            yield table.assign(note=np.array(notes, object)[table.note])


def play_frames(findings: Findings, model: str, people: Sequence[str]) -> Iterator[pd.DataFrame]:
    """Yield the plays of these people, or of everyone. Raise InputError if someone has none."""
    stored = findings.predictions.models[_checked(findings, model)]
    if not stored.task:
        raise InputError(
            f"{model} cannot play alone. Give it a `task`, or `task: fixed` if nothing that "
            "follows depends on its responses, and run again"
        )
    by = findings.request.by
    for name, found in _each(findings, model, people, "plays"):
        if isinstance(found, str):
            raise InputError(f"{found}. Name another participant, or `exclude` this one")
        yield play_table(by[0] if len(by) == 1 else "observed", name, stored.table(name), found)


def frames_of_all(findings: Findings, table: str) -> Iterator[pd.DataFrame]:
    """Yield every model's "trials" or "plays", under its name."""
    models = findings.request.selected_trialwise
    if not models:
        raise InputError(f"only trialwise models have {table}, and this run has none")
    players = [name for name, each in models.items() if each.task]
    for model in players if players and table == "plays" else models:
        for frame in (play_frames if table == "plays" else trial_frames)(findings, model, ()):
            named = frame.rename(columns={"model": "model_"})
            named.insert(0, "model", model)
            yield named


def _checked(findings: Findings, model: str) -> str:
    compared = findings.request.selected_trialwise
    if model not in compared:
        raise InputError(f"no compared trialwise model is {model!r}. {suggest(model, compared)}")
    if model not in findings.predictions.models:
        raise InputError(
            f"the predictions of {model} are under the study's own priors. For other priors, put "
            "them in the study and run it"
        )
    return model


def _each(
    findings: Findings, model: str, people: Sequence[str], part: str
) -> Iterator[tuple[str, Predictions | str]]:
    """Yield each participant's predictions, or why they lack this part. Raise if all lack it."""
    stored, lacking = findings.predictions.models[model], []
    for name in (people := people or findings.predictions.people):
        found = stored.read(name) if stored.tables else None
        if found and (len(found.played) if part == "plays" else found.quantities):
            yield name, found
            continue
        why = findings.context.once(trialwise_fits)[name][model].result.evidence.reason
        said = "`bayesweep run` has not made them yet"
        if found:
            said = found.failures[part].rstrip()
        elif why:
            said = word(why.with_values(model=model, observed=name))
        lacking.append(f"{model} has no {part} for {name!r}: {said}")
        if len(lacking) == len(people):
            raise InputError(lacking[0])
        yield name, lacking[-1]
