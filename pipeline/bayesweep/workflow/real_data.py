"""From a study's `data` to observed datasets, once the form of simulated data is known."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

import pandas as pd

from bayesweep.data.observed import Observed
from bayesweep.data.participants import Participant
from bayesweep.data.raw_form import RawForm
from bayesweep.data.real_table import Unreadable, read_real, typed
from bayesweep.data.sheets import Sheet
from bayesweep.data.summarising import (
    Summary,
    matched,
    observed_from_summary,
    statistics_of,
    summarised,
    undefined,
)
from bayesweep.data.tables import spelled_as
from bayesweep.plan.participants import Participants
from bayesweep.simulators.designs import Design, Responses
from bayesweep.study.points import TRIALS
from bayesweep.study.problems import under
from bayesweep.wording import counted


def from_files(
    paths: Sequence[Path], summary: Summary, form: RawForm, match: Sequence[str]
) -> Iterator[Observed]:
    """Yield the observed dataset that `summary` makes of each file."""
    stems = Counter(path.stem for path in paths)
    for position, path in enumerate(paths):
        name = path.stem if stems[path.stem] == 1 else f"{path.stem} ({position + 1})"
        with under("data", position):
            table, faults = read_real(path, form, match)
            observed = summarised(name, path.name, table, faults, summary, form, match)
        rows = max((each.size for each in form.named.values()), default=0)
        rows += sum(each.size for each in form.unnamed) // len(table.columns)
        if rows != len(table) and not match:
            observed.cautions.append(
                f"{path.name} has {counted(len(table), 'row')}, but the first simulated dataset "
                f"has {rows:,}: the models should simulate as much as was observed"
            )
        yield observed


def from_participants(
    participants: Participants,
    summary: Summary,
    form: RawForm,
    match: Sequence[str],
    on_designs: bool,
) -> Iterator[Observed]:
    """Yield the observed dataset that `summary` makes of each participant's trials."""
    spec = participants.spec

    @cache
    def in_form(sheet: Sheet) -> tuple[pd.DataFrame, dict[str, Unreadable]]:
        columns = spelled_as(str(sheet.path), sheet.columns, [], list(form.named))
        wanted = {*form.named, *spec.responses, *match}
        if not (on_designs or (form.unnamed and spec.responses)):
            wanted |= columns.keys() - {*spec.by, spec.group}
        return typed({n: c for n, c in columns.items() if n in wanted}, sheet.lines, form, match)

    for each in participants:
        source = f"{each.name!r} in {each.parts[0][0].path.name}"
        with under("data"):
            faults = {n: f for sheet, _ in each.parts for n, f in in_form(sheet)[1].items()}
            table = pd.concat([in_form(sheet)[0].iloc[rows] for sheet, rows in each.parts])
            table = table.iloc[each.order]
            if not on_designs:
                found = summarised(
                    each.name, source, table[each.scored], faults, summary, form, match
                )
            elif faults:
                raise next(iter(faults.values())).fault
            else:
                found = _on_design(participants, each, source, table, summary, form, match)
        yield replace(found, cautions=each.cautions + found.cautions, group=each.group)


def _on_design(
    participants: Participants,
    participant: Participant,
    source: str,
    table: pd.DataFrame,
    summary: Summary,
    form: RawForm,
    match: Sequence[str],
) -> Observed:
    """Summarise a participant's responses on their design, as a simulator's would be."""
    blinded = participants.designs[participant.name]
    data = Responses(Design(blinded), {name: table[name].to_numpy() for name in form.named}).frame()
    values = statistics_of(source, data, summary, data)
    design = matched(table, match) | {TRIALS: blinded.key}
    cautions = list(undefined(source, table[participant.scored], values))
    return observed_from_summary(participant.name, values, design, cautions)
