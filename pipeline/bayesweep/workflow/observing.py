"""A study's observed datasets, for which raw data needs an example from a simulator."""

import filecmp
import sys
import warnings
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from threading import Timer
from typing import TYPE_CHECKING, Any

import numpy as np

from bayesweep.data.observed import Observed
from bayesweep.data.raw_form import RawForm
from bayesweep.errors import InputError
from bayesweep.execution.briefing import job_of
from bayesweep.simulators.plan import Plan
from bayesweep.simulators.sandbox.runner import packed, raw_form
from bayesweep.store.folder import RunFolder
from bayesweep.store.record import new_record
from bayesweep.study.problems import under

if TYPE_CHECKING:
    from bayesweep.execution.executor import Executor

EXAMPLE_ATTEMPTS = 6  # a simulator that fails half of the time then gives one 98 times in 100
SILENT_SECONDS = 10.0  # a longer wait for the example is explained


def observed_of(
    plan: Plan, executor: "Executor | None" = None
) -> tuple[list[Observed], RawForm | None]:
    """With `data`, this simulates one dataset, since `summary` must get real data in its form.

    The form matters: `std` divides by n for an array and by n - 1 for a DataFrame's column.
    With an `executor` its workers simulate the dataset, since a simulator may run nowhere else.
    """
    if plan.summary is None or not plan.spec.data:
        return plan.observed, None
    from bayesweep.workflow.real_data import from_files, from_participants  # these need pandas

    notice = Timer(SILENT_SECONDS, sys.stderr.write, ["Simulating a dataset to see its form.\n"])
    notice.start()
    try:
        form, match = _example(plan, executor), plan.spec.match
    finally:
        notice.cancel()
    with plan.summary.code.loaded() as summary, plan.study.origin.locating():
        if plan.cohort is None:
            return list(from_files(plan.data, summary, form, match)), form
        return list(from_participants(plan.cohort, summary, form, match, plan.has_designs)), form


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


def observed_meanwhile(plan: Plan, folder: RunFolder) -> list[Observed]:
    """What the run has from its `data`, to serve while a job waits, unless an input has changed."""
    _check_data(plan)
    if (record := folder.record) is None:
        return []
    if any(record["study"].get(k) != plan.document.get(k) for k in ("data", "summary", "match")):
        return []
    for name, source in plan.inputs.copies.items():
        if not (kept := folder.path / name).is_file():
            return []
        if isinstance(source, Path) and not filecmp.cmp(kept, source, shallow=False):
            return []
        if isinstance(source, bytes) and kept.read_bytes() != source:
            return []
    return [Observed(**each) for each in record["observed"]]


class _Absent(KeyError):
    pass


class _Asked(dict[str, Any]):
    def __missing__(self, key: object) -> Any:
        if not isinstance(key, str):
            raise KeyError(key)
        if (name := next((n for n in self if n.casefold() == key.casefold()), None)) is None:
            raise _Absent(key)
        return self[name]


def _example(plan: Plan, executor: "Executor | None") -> RawForm:
    """A failed row is the run's to report, so each attempt has another model, point and seed."""
    models, errors = list(plan.models.values()), []
    for attempt in range(EXAMPLE_ATTEMPTS):
        model, seed = models[attempt % len(models)], plan.spec.seed + attempt
        point = np.arange(len(model.points)) == attempt * len(model.points) // EXAMPLE_ATTEMPTS
        record = new_record(plan, replace(model, points=model.points.selected(point)), 1)
        job = job_of(plan, model.name, record, folder=executor.folder if executor else None)
        job = replace(job, seed=seed, sampler=replace(job.sampler, seed=seed))
        ask = partial(raw_form, packed({model.name: job}))
        found = executor.call(ask, "the example dataset") if executor else ask()
        if isinstance(found, RawForm):
            return found
        errors.append(f"{model.name!r} failed: {found}")
    raise InputError(f"a simulated dataset is needed to see its data's form, but {errors[0]}")
