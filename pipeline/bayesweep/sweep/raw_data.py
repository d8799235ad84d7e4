"""Real raw data, put through the very `summary` that simulated data goes through."""

import math
import traceback
import warnings
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from bayesweep.errors import InputError, RunError
from bayesweep.study.observed import Observed, observed_from_values
from bayesweep.study.plan import Plan
from bayesweep.study.problems import Problem, under
from bayesweep.sweep.briefing import job_of
from bayesweep.sweep.raw_form import Kind, RawForm
from bayesweep.sweep.runner import Runner, packed
from bayesweep.sweep.sandbox import Died
from bayesweep.sweep.statistics import flatten
from bayesweep.wording import counted

if TYPE_CHECKING:
    import pandas as pd

GLANCE_SECONDS = 5.0  # a slower simulator is waited for only if the result depends on its form
MOST_NAMED = 5

Values = dict[str, float]


def observed_of(plan: Plan) -> list[Observed]:
    if plan.summary is None or not plan.data:
        return plan.observed
    stems = [path.stem for path in plan.data]
    datasets, example = [], _Example(plan)
    with plan.summary.code.loaded() as summary:
        for position, path in enumerate(plan.data):
            name = path.stem if stems.count(path.stem) == 1 else f"{path.stem} ({position + 1})"
            with plan.study._origin.locating(), under("data", position):
                datasets.append(_summarised(path, name, summary, plan.spec.match, example))
    return datasets


class _Example:
    """The first model's first dataset."""

    def __init__(self, plan: Plan) -> None:
        self.model = next(iter(plan.models))
        self._job = job_of(plan, self.model)
        self.form: RawForm | None = None
        with suppress(Died, RunError):  # a faulty simulator is the run's to report
            self.form = self._simulate(GLANCE_SECONDS)

    def wait(self) -> None:
        try:
            self.form = self._simulate(self._job.timeout)
        except (Died, RunError) as error:
            raise Problem(
                f"row 0 of {self.model!r} was needed to see its data's form, and failed: {error}"
            ) from None

    def _simulate(self, timeout: float | None) -> RawForm:
        with closing(Runner(packed({self.model: self._job}), None)) as runner:
            return runner.raw_form(self.model, timeout)


def _summarised(
    path: Path, name: str, summary: Callable[..., Any], match: list[str], example: _Example
) -> Observed:
    """`summary` must see real data in the form that the simulators return.

    The form can matter: `std` divides by n for an array and by n - 1 for a DataFrame's column.
    """
    form = example.form
    table = _read(path, match, form)
    outcomes = _outcomes(summary, table, match)
    worked = [each for each in outcomes.values() if isinstance(each, dict)]
    measured = table.drop(columns=match, errors="ignore")
    is_misfit = isinstance(outcomes["array"], dict) and measured.shape[1] != 1
    is_plain = worked and not is_misfit and all(_agree(worked[0], each) for each in worked)
    used_words = list(_words_used(summary, table, match, worked[0])) if worked else []
    if form is None and is_plain and not used_words:
        values = worked[0]
    elif form is None:
        example.wait()
        return _summarised(path, name, summary, match, example)
    else:
        _check_form(path, measured, used_words, form)
        if isinstance(outcome := outcomes[form.kind], str):
            columns = ", ".join(table)
            raise Problem(f"`summary` fails on {path}, whose columns are {columns}:\n{outcome}")
        values = outcome
    cautions = list(_undefined(path, table, values))
    if form and form.rows != len(table) and not match:
        cautions.append(
            f"{path.name} has {counted(len(table), 'row')}, but the first dataset of "
            f"{example.model} has {form.rows:,}: the models should simulate as much as was observed"
        )
    # A column with one value throughout says which design the dataset had.
    constant = [each for each in match if each in table and table[each].nunique() == 1]
    design = {each: table[each].dropna().tolist()[0] for each in constant}
    return replace(observed_from_values(values | design, match, name), cautions=cautions)


def _read(path: Path, match: list[str], form: RawForm | None) -> "pd.DataFrame":
    from bayesweep.study.tables import read_table

    named = list(form.words) if form else []
    text = [name for name in named if form and form.words[name] and name not in match]
    try:
        return read_table(path, optional=[*match, *named], text=text)
    except InputError:
        if not named:
            raise
    # The fault may lie in a column that no simulator gives.
    return read_table(path, optional=[*match, *named], text=text, others=False)


def _outcomes(
    summary: Callable[..., Any], table: "pd.DataFrame", match: list[str]
) -> dict[Kind, Values | str]:
    measured = table.drop(columns=match, errors="ignore")
    forms: dict[Kind, Any] = {
        "table": table.reset_index(drop=True),
        "columns": {name: table[name].to_numpy(copy=True) for name in table},
        "matrix": measured.to_numpy(copy=True),
        "array": measured.iloc[:, -1:].to_numpy(copy=True).ravel(),
    }
    return {kind: _attempt(summary, data) for kind, data in forms.items()}


def _attempt(summary: Callable[..., Any], data: Any) -> Values | str:
    try:
        with warnings.catch_warnings(action="ignore"):  # most forms are tried only to be ruled out
            names, values = flatten(summary(data))
    except Exception as error:
        own = error.__traceback__ and error.__traceback__.tb_next
        return "".join(traceback.format_exception(type(error), error, own, limit=1, chain=False))
    return dict(zip(names, values.tolist(), strict=True))


def _agree(a: Values, b: Values | str) -> bool:
    if isinstance(b, str) or list(a) != list(b):
        return False
    return np.allclose(list(a.values()), list(b.values()), 1e-12, 0, equal_nan=True)


def _words_used(
    summary: Callable[..., Any], table: "pd.DataFrame", match: list[str], values: Values
) -> Iterator[str]:
    """The columns of words without which the result would be another."""
    for name in table.select_dtypes(exclude=["number", "bool"]):
        without = _outcomes(summary, table.drop(columns=name), match).values()
        if not any(_agree(values, each) for each in without):
            yield name


def _check_form(path: Path, measured: "pd.DataFrame", used_words: list[str], form: RawForm) -> None:
    if form.width not in (None, measured.shape[1]):
        raise Problem(
            f"the simulators return an array of {counted(form.width or 0, 'column')}, but {path} "
            f"has {', '.join(measured)}. Remove the others, or return a dict of named columns"
        )
    for name in (each for each in used_words if each in measured):
        simulated = form.words.get(name)
        spelling = {word.casefold(): word for word in simulated or ()}
        for line, word in measured[name].dropna().drop_duplicates().items():
            place = f"{path}, line {line}: {word[:60]!r} in column {name!r}"
            if not (simulated or form.has_words) and (form.width or name in form.words):
                raise Problem(
                    f"{place} is a word, but the simulators give numbers or truth values there. "
                    "Write numbers, or TRUE and FALSE"
                )
            if word not in (simulated or ()) and (known := spelling.get(word.casefold())):
                raise Problem(f"{place} is spelled {known!r} by the simulators. Spell them alike")


def _undefined(path: Path, table: "pd.DataFrame", values: Values) -> Iterator[str]:
    if not (names := [name for name, value in values.items() if math.isnan(value)]):
        return
    gaps = table.isna().any(axis=1)
    cause = f" (line {gaps.idxmax()} has an empty cell)" if gaps.any() else ""
    if len(names) == len(values):
        raise Problem(f"`summary` gives only NaN for {path}{cause}, so there is nothing to compare")
    listed = ", ".join(names[:MOST_NAMED]) + ", ..." * (len(names) > MOST_NAMED)
    yield f"{path.name} is compared without {listed}, for which `summary` gives NaN{cause}"
