"""Raw data that a run was not made for, put through its `summary` without simulating."""

from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

from bayesweep.data.constants import constants_of
from bayesweep.data.observed import Observed, listed, names_of, without
from bayesweep.data.patterns import Sources, cells_by_end, files_matching, named_ends, path_columns
from bayesweep.data.people import Unlisted
from bayesweep.data.raw_form import RawForm
from bayesweep.data.summarising import Summary
from bayesweep.errors import InputError
from bayesweep.plan.code.functions import Functions
from bayesweep.plan.inputs import Inputs
from bayesweep.plan.participants import EarlierRun, Participants
from bayesweep.plan.run_inputs import earlier_designs
from bayesweep.store.adaptive import TrialwiseModel
from bayesweep.store.folder import RunFolder
from bayesweep.store.trials import data_notes
from bayesweep.study.definition import Definition
from bayesweep.study.problems import under
from bayesweep.study.schema import DataSpec, StudySpec
from bayesweep.workflow.real_data import from_files, from_participants


def other_datasets(
    folder: RunFolder,
    spec: StudySpec,
    designs: Collection[str],
    adaptive: Mapping[str, TrialwiseModel],
    data: Any,
    exclude: Any,
) -> tuple[list[Observed], dict[str, TrialwiseModel]]:
    """Return the observed datasets in other raw data, and the models that have fits to them.

    `data` is a table, a pattern or several, and is read as the study reads its own.
    """
    given = [data] if isinstance(data, str | PathLike) else data
    if not isinstance(given, list | tuple) or not given:
        raise InputError("data: give the path of a table, a pattern, or a list of them")
    with under("data"):
        matches = files_matching(texts := [*map(str, given)], Path())
    # The study's own pattern names the parts of a path that is given without one.
    ends = data_notes(folder).get("path_patterns", [])
    paths = [Path(each).expanduser() for each in matches]
    files = {p: c or cells_by_end(p, ends) for p, c in zip(paths, matches.values(), strict=True)}
    if isinstance(spec.data, list):
        with _summary(folder, spec) as (summary, form):
            return without(exclude, list(from_files(paths, summary, form, spec.match))), {}

    # The study's own exclusions name its own participants, and others may share those names.
    reading = spec.data.model_copy(update={"exclude": names_of(exclude)})
    named = [name for model in adaptive.values() for name in model.columns]
    people = folder.path / reading.people if reading.people else None
    columns = path_columns(named_ends(texts) or ends)
    sources = Sources(files, people, is_other=True, path_columns=columns)
    with under("data"):
        participants = _participants(reading, sources, spec.match + named, earlier_designs(folder))
        fitted = {name: _with_fits_of(participants, model) for name, model in adaptive.items()}
    unfitted = [n for m in fitted.values() for n, key in m.keys.items() if not m.path(key).exists()]
    if spec.summary is None or not folder.manifest["models"]:
        _refuse(unfitted, "adaptive rows for the trials of")
        return participants.unsummarised, fitted
    if designs:
        new = [name for name, own in participants.designs.items() if own.key not in designs]
        _refuse(new, "simulations on the design, with its missing responses, of")
    with _summary(folder, spec) as (summary, form):
        found = list(from_participants(participants, summary, form, spec.match, bool(designs)))
    return found, {} if unfitted else fitted


def _participants(
    spec: DataSpec, sources: Sources, named: list[str], earlier: EarlierRun
) -> Participants:
    """Read the participants, without the run's table of people if it lacks any of them."""
    try:
        return Participants(spec, sources, named, earlier)
    except Unlisted:
        sources = replace(sources, people=None)
    with suppress(InputError):
        return Participants(spec, sources, named, earlier)
    return Participants(spec.model_copy(update={"group": None}), sources, named, earlier)


def _with_fits_of(participants: Participants, model: TrialwiseModel) -> TrialwiseModel:
    """Return the model with these participants' fits in place of the study's."""
    named = next(iter(model.constants.values()), ())
    trials = {each.name: each.trials_for(model.columns) for each in participants}
    constants = {t.key: constants_of(t, named, name) for name, t in trials.items() if named}
    return replace(model, keys={name: t.key for name, t in trials.items()}, constants=constants)


def _refuse(names: list[str], lacking: str) -> None:
    """Raise InputError if there are any `names` for whom the run is `lacking` something."""
    if names:
        raise InputError(
            f"the run has no {lacking} {listed(dict.fromkeys(names))}. Add the table to the "
            "study's `data`, and run it again: only what is new is simulated."
        )


@contextmanager
def _summary(folder: RunFolder, spec: StudySpec) -> Iterator[tuple[Summary, RawForm]]:
    """Yield the run's own `summary`, loaded, and the form in which it takes raw data."""
    if spec.summary is None or "form" not in (notes := data_notes(folder)):
        raise InputError(
            f"{folder.given} does not know how to summarise raw data. Run its study with `data` "
            "and a `summary` first; rows that it already has are not simulated again."
        )
    with under("summary"):
        code = Functions(Inputs(Definition.read(folder.path))).find(spec.summary, ("summary",)).code
    with code.loaded() as summary:
        yield summary, RawForm.from_json(notes["form"])
