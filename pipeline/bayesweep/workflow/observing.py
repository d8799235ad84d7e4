"""Real raw data, put through the very `summary` that simulated data goes through."""

import filecmp
import math
import sys
import traceback
import warnings
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from threading import Timer
from typing import TYPE_CHECKING, Any

import numpy as np

from bayesweep.data.observed import Observed, listed, observed_from_values
from bayesweep.data.raw_form import RawForm
from bayesweep.data.statistics import flatten
from bayesweep.errors import InputError
from bayesweep.execution.briefing import job_of
from bayesweep.simulators.plan import Plan
from bayesweep.simulators.sandbox.runner import packed, raw_form
from bayesweep.store.folder import RunFolder
from bayesweep.store.record import new_record
from bayesweep.study.problems import Problem, under
from bayesweep.wording import counted

if TYPE_CHECKING:  # a study without `data` should not wait for pandas
    import pandas as pd

    from bayesweep.execution.executor import Executor

EXAMPLE_ATTEMPTS = 6  # a simulator that fails half of the time then gives one 98 times in 100
SILENT_SECONDS = 10.0  # a longer wait for the example is explained

Summary = Callable[..., Any]


def observed_of(plan: Plan, executor: "Executor | None" = None) -> list[Observed]:
    """With `data`, this simulates one dataset, since `summary` must get real data in its form.

    The form matters: `std` divides by n for an array and by n - 1 for a DataFrame's column.
    With an `executor` its workers simulate the dataset, since a simulator may run nowhere else.
    """
    if plan.summary is None or not plan.data:
        return plan.observed
    stems, datasets = Counter(path.stem for path in plan.data), []
    notice = Timer(SILENT_SECONDS, sys.stderr.write, ["Simulating a dataset to see its form.\n"])
    notice.start()
    try:
        model, form = _example(plan, executor)
    finally:
        notice.cancel()
    with plan.summary.code.loaded() as summary:
        for position, path in enumerate(plan.data):
            name = path.stem if stems[path.stem] == 1 else f"{path.stem} ({position + 1})"
            with plan.study.origin.locating(), under("data", position):
                datasets.append(_observed(path, name, summary, plan.spec.match, model, form))
    return datasets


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


def _example(plan: Plan, executor: "Executor | None") -> tuple[str, RawForm]:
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
            return model.name, found
        errors.append(f"{model.name!r} failed: {found}")
    raise InputError(f"a simulated dataset is needed to see its data's form, but {errors[0]}")


def _observed(
    path: Path, name: str, summary: Summary, match: list[str], model: str, form: RawForm
) -> Observed:
    from bayesweep.data.real_table import read_real

    table, faults = read_real(path, form, match)
    # A column with one value throughout says which design the dataset had.
    constant = [each for each in match if each in table and table[each].nunique() == 1]
    design = {each: table[each].dropna().tolist()[0] for each in constant}
    if form.unnamed:
        table = table.drop(columns=match, errors="ignore")
    try:
        values = _summarised(path, table, summary, form)
    except Problem as problem:
        if suspects := [faults[each].fault for each in [*form.named, *faults] if each in faults]:
            raise Problem(f"{problem}\nThe cause may be in {suspects[0]}") from None
        raise
    finally:
        for used in (each for each in faults.values() if each.was_used):
            raise used.fault from None
    cautions = [
        *_undefined(path, table, values),
        *_extra_columns(path, table, summary, form, values),
    ]
    for column, simulated in form.named.items():
        if column in faults:
            cautions.append(f"{column!r} is unreadable in {path.name}, so `summary` did without it")
        elif column in table and simulated.is_block:
            cautions.append(
                f"{column!r} of {path.name} fills the shape {simulated.shape} row by row"
            )
    rows = max((each.size for each in form.named.values()), default=0)
    rows += sum(each.size for each in form.unnamed) // len(table.columns)
    if rows != len(table) and not match:
        cautions.append(
            f"{path.name} has {counted(len(table), 'row')}, but the first dataset of "
            f"{model} has {rows:,}: the models should simulate as much as was observed"
        )
    lengths = dict(Counter(each.rpartition("[")[0] for each in values if each.endswith("]")))
    observed = observed_from_values(values | design, match, name)
    return replace(observed, cautions=cautions, lengths=lengths)


def _summarised(
    path: Path, table: "pd.DataFrame", summary: Summary, form: RawForm
) -> dict[str, float]:
    from bayesweep.data.real_table import in_form

    try:
        data = in_form(table, form)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    try:
        with warnings.catch_warnings(action="ignore"):  # what gives NaN gets a caution of its own
            names, values = flatten(summary(data))
    except Exception as error:
        own = error.__traceback__ and error.__traceback__.tb_next
        said = "".join(traceback.format_exception(type(error), error, own, limit=1, chain=False))
        raise Problem(
            f"`summary` fails on {path}, whose columns are {listed(table)}:\n{said.rstrip():.600}"
        ) from None
    return dict(zip(names, values.tolist(), strict=True))


def _extra_columns(
    path: Path, table: "pd.DataFrame", summary: Summary, form: RawForm, values: dict[str, float]
) -> Iterator[str]:
    """`summary` may well use them, but `dropna()` or a mean of all cells does so unawares."""
    if form.named and (extra := [name for name in table if name not in form.named]):
        with suppress(InputError):
            without = values | _summarised(path, table.drop(columns=extra), summary, form)
            pairs = np.array([(value, without[name]) for name, value in values.items()])
            if np.allclose(pairs[:, 0], pairs[:, 1], rtol=1e-9, atol=0, equal_nan=True):
                return
        yield f"`summary` depends on some of {path.name}'s unsimulated columns: {listed(extra)}"


def _undefined(path: Path, table: "pd.DataFrame", values: dict[str, float]) -> Iterator[str]:
    if not (names := [name for name, value in values.items() if math.isnan(value)]):
        return
    gaps = table.isna().any(axis=1)
    cause = f" (line {gaps.idxmax()} has an empty cell)" if gaps.any() else ""
    if len(names) == len(values):
        raise Problem(f"`summary` gives only NaN for {path}{cause}, so there is nothing to compare")
    yield f"{path.name} is compared without {listed(names)}, for which `summary` gives NaN{cause}"
