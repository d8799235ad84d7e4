"""A study's observed datasets, for which raw data needs an example from a simulator."""

import sys
import warnings
from contextlib import suppress
from dataclasses import replace
from functools import partial
from threading import Timer
from typing import TYPE_CHECKING, Any

import numpy as np

from bayesweep.data.observed import Observed
from bayesweep.data.raw_form import RawForm
from bayesweep.errors import InputError
from bayesweep.plan.records import new_record
from bayesweep.plan.study import Plan
from bayesweep.plan.worker_specs import prior_spec
from bayesweep.simulators.sandbox.runner import packed, raw_form
from bayesweep.store.folder import RunFolder
from bayesweep.store.trials import data_notes, note_data
from bayesweep.study.problems import under
from bayesweep.waiting import waiting

if TYPE_CHECKING:
    from bayesweep.workflow.session import Session

EXAMPLE_ATTEMPTS = 6  # a simulator that fails half of the time then gives one 98 times in 100
SILENT_SECONDS = 10.0  # a longer wait for the example is explained


def observe(session: "Session") -> tuple[list[Observed], RawForm | None]:
    """Return a run's observed datasets, and the form in which `summary` got any raw data."""
    plan = session.plan
    form = kept_form(plan, session.folder)
    if not form and session.run.source.is_remote:  # a simulator may run nowhere but on its workers
        _check_data(plan)  # before anyone waits in a queue
        form = simulated_form(plan, session)
    with waiting("Summarising the observed data"):
        form = form or simulated_form(plan)
        return observed_of(plan, form), form


def observed_of(plan: Plan, form: RawForm | None) -> list[Observed]:
    """Return the observed datasets. `summary` gets raw data in the `form` of simulated data.

    That matters: `std` divides by n for an array and by n - 1 for a DataFrame's column. While the
    form is unknown, the data are only checked.
    """
    if not plan.summarises_data:
        _check_summary(plan)
        return plan.observed
    if form is None:
        _check_data(plan)
        return []
    from bayesweep.workflow.real_data import from_files, from_participants  # these need pandas

    assert plan.summary is not None
    with plan.summary.code.loaded() as summary, plan.study.origin.locating():
        if plan.participants is None:
            return list(from_files(plan.data, summary, form, plan.spec.match))
        people, on_designs = plan.participants, plan.has_designs
        return list(from_participants(people, summary, form, plan.spec.match, on_designs))


def kept_form(plan: Plan, folder: RunFolder) -> RawForm | None:
    """Return the form of simulated data that the folder has recorded, if it still holds."""
    notes = data_notes(folder) if plan.summarises_data else {}
    is_current = "form" in notes and notes["form_of"] == _form_id(plan)
    return RawForm.from_json(notes["form"]) if is_current else None


def keep_form(plan: Plan, folder: RunFolder, form: RawForm) -> None:
    """Record the form of simulated data, so that other data can be summarised without a run."""
    note_data(folder, form=form.to_json(), form_of=_form_id(plan))


def _form_id(plan: Plan) -> str:
    """Return a digest of all that decides the form."""
    model = next(iter(plan.models.values()))
    people = plan.participants
    roles = people and [people.spec.responses, people.spec.outcomes]
    return f"{new_record(plan, model, 1).rows_id(model.name)} {roles}"


def _check_summary(plan: Plan) -> None:
    """Refuse a `summary` that is only for the models' plays, if it fails on someone's trials."""
    if plan.summary is None or not plan.tables:
        return
    from bayesweep.data.summarising import statistics_of
    from bayesweep.simulators.designs import Design, Responses

    with plan.summary.code.loaded() as summary, plan.study.origin.locating(), under("data"):
        for name, trials in plan.tables.items():
            data = Responses(Design(trials), trials.table).frame()
            statistics_of(repr(name), data, summary, data)


def _check_data(plan: Plan) -> None:
    """Refuse, without simulating, the tables that would be refused in any form."""
    if plan.summary is None or not plan.data:
        return
    from bayesweep.data.real_table import read_real
    from bayesweep.data.tables import HeaderInDoubt, read_columns

    with plan.summary.code.loaded() as summary:
        for position, path in enumerate(plan.data):
            with plan.study.origin.locating(), under("data", position), suppress(HeaderInDoubt):
                table = read_real(path, RawForm("dict", {}), plan.spec.match)[0]
                # Only a name that `summary` asks for in vain says anything without the true form.
                try:
                    with warnings.catch_warnings(action="ignore"):
                        summary(_Asked({name: table[name].to_numpy(copy=True) for name in table}))
                except _Absent as absent:
                    read_columns(path, required=absent.args)
                except Exception:
                    continue


class _Absent(KeyError):
    """A column that `summary` asked for, and the table lacks."""


class _Asked(dict[str, Any]):
    """A table's columns, which are found by their names in any case."""

    def __missing__(self, key: object) -> Any:
        if not isinstance(key, str):
            raise KeyError(key)
        if (name := next((n for n in self if n.casefold() == key.casefold()), None)) is None:
            raise _Absent(key)
        return self[name]


def simulated_form(plan: Plan, session: "Session | None" = None) -> RawForm | None:
    """Return the form of a simulated dataset, made here or by the `session`'s workers."""
    if not plan.summarises_data:
        return None
    notice = Timer(SILENT_SECONDS, sys.stderr.write, ["Simulating a dataset to see its form.\n"])
    notice.start()
    try:
        return _example(plan, session)
    finally:
        notice.cancel()


def _example(plan: Plan, session: "Session | None") -> RawForm:
    """Simulate one dataset. After a failure, which the run will report, try another model."""
    models, errors = list(plan.models.values()), []
    calls = sum(-(-m.draws * len(m.points) // (m.simulator.block or 1)) for m in models)
    for attempt in range(EXAMPLE_ATTEMPTS):
        model, seed = models[attempt % len(models)], plan.spec.seed + attempt
        point = np.arange(len(model.points)) == attempt * len(model.points) // EXAMPLE_ATTEMPTS
        record = new_record(plan, replace(model, points=model.points.selected(point)), 1)
        spec = prior_spec(plan, model.name, record)
        if session:
            staged = prior_spec(plan, model.name, record, folder=session.staged)
            spec = replace(staged, designs=spec.designs)
        spec = replace(spec, seed=seed, sampler=replace(spec.sampler, seed=seed))
        ask = partial(raw_form, packed({model.name: spec}))
        found = session.executor.call(ask, "the example dataset", calls) if session else ask()
        if isinstance(found, RawForm):
            return found
        errors.append(f"{model.name!r} failed: {found}")
    raise InputError(f"a simulated dataset is needed to see its data's form, but {errors[0]}")
