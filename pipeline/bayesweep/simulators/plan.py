"""A study checked against its files and code: all that a run needs to know of it."""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from bayesweep.data.observed import Observed, observed_from_values, read_observed
from bayesweep.errors import suggest
from bayesweep.simulators.code.portable import Code
from bayesweep.simulators.cohort import Cohort, Earlier, files_matching
from bayesweep.simulators.functions import Function, Functions, together
from bayesweep.simulators.inputs import InputFile, Inputs
from bayesweep.simulators.signature import check_signature, check_words, takes_size_of
from bayesweep.study.definition import Definition
from bayesweep.study.limits import MAX_ROWS
from bayesweep.study.parameters import Constant, File, Grid
from bayesweep.study.plain import plain
from bayesweep.study.points import TRIALS, Points
from bayesweep.study.priors import Prior
from bayesweep.study.problems import Key, Problem, is_number, under
from bayesweep.study.sampler import is_scalar, words_of
from bayesweep.study.schema import ModelSpec, StudySpec
from bayesweep.study.where import evaluate_where

MOST_UNREADABLE = 3  # columns to warn of; a lab program's table may have dozens


@dataclass(frozen=True)
class ModelPlan:
    name: str
    simulator: Function
    code: Code  # the simulator, and then the summary if there is one
    constants: Mapping[str, Any]
    files: Mapping[str, InputFile]
    priors: Mapping[str, Prior]
    points: Points
    draws: int
    timeout: float | None
    passed: frozenset[str]  # to the simulator; a parameter that only serves `match` is not
    takes_size: bool


class Plan:
    def __init__(self, study: Definition, earlier: Earlier | None = None) -> None:
        self.study = study
        self.spec: StudySpec = study.spec
        self.inputs = Inputs(study)
        self._functions = Functions(self.inputs)
        # The study as its run folder keeps it, with every path inside that folder.
        self.document: dict[str, Any] = plain(study.document)
        with study.origin.locating():
            self.summary = self._summary()
            self.cohort = self._cohort(earlier or Earlier())
            self.models = {name: self._model(name) for name in self.spec.models}
            self._check_match()
            self.observed = self._observed()
            self._check_designs()
            tables = self.spec.data if isinstance(self.spec.data, list) else []
            self.data = [self._file(("data", k)).path for k in range(len(tables))]
            self.panels = [
                self._function(("report", "panels", position))
                for position in range(len(self.spec.report.panels))
            ]

    @property
    def summarises_data(self) -> bool:
        return bool(self.summary and self.spec.data)

    @property
    def has_designs(self) -> bool:
        return any(model.points.has_designs for model in self.models.values())

    @property
    def cautions(self) -> list[str]:
        return self.cohort.unreadable[:MOST_UNREADABLE] if self.cohort and self.has_designs else []

    def _cohort(self, earlier: Earlier) -> Cohort | None:
        if isinstance(spec := self.spec.data, list):
            return None
        key = ("data", "file")
        is_typed_here = self.study.origin.is_overridden(key)
        with under(*key):
            texts = files_matching(spec.file, *[Path.cwd()] * is_typed_here, self.study.base)
            files = [self.inputs.file(text, key, with_folder=True) for text in texts]
        self.document["data"]["file"] = [each.kept_as for each in files]
        with under("data"):
            return Cohort(spec, [each.path for each in files], self.spec.match, earlier)

    def _design_keys(self, model: str, simulator: Function, given: Collection[str]) -> list[str]:
        if not self.cohort or TRIALS in given or TRIALS not in simulator.signature.parameters:
            return []
        if not self.cohort.spec.responses:
            raise Problem(f"is required, since {model!r} takes `trials`", "data", "responses")
        with under("data"):
            return self.cohort.keys_for(model)

    def _check_designs(self) -> None:
        for name, model in self.models.items() if self.has_designs else ():
            if not model.points.has_designs:
                raise Problem(
                    "needs an argument `trials`, as the other simulators have: `summary` must "
                    "get every model's data in one form",
                    *("models", name, "simulator"),
                )

    def _file(self, key: Key) -> InputFile:
        section = self._section(key)
        with under(*key):
            found = self.inputs.file(section[key[-1]], key)
        section[key[-1]] = found.kept_as
        return found

    def _function(self, key: Key) -> Function:
        section = self._section(key)
        with under(*key):
            found = self._functions.find(section[key[-1]], key)
        section[key[-1]] = found.reference
        return found

    def _section(self, key: Key) -> Any:
        section: Any = self.document
        for part in key[:-1]:
            section = section[part]
        return section

    def _summary(self) -> Function | None:
        if self.spec.data and self.spec.observed is not None:
            raise Problem("stands in place of `observed`: give only one of them", "data")
        if self.spec.data and self.spec.summary is None:
            raise Problem("needs a `summary` function to turn it into statistics", "data")
        if self.spec.summary is None:
            return None
        summary = self._function(("summary",))
        try:
            summary.signature.bind(None)
        except TypeError:
            raise Problem("must take one argument: a dataset", "summary") from None
        return summary

    def _observed(self) -> list[Observed]:
        given = self.spec.observed
        if isinstance(given, str):
            path = self._file(("observed",)).path
            with under("observed"):
                return read_observed(path, self.spec.match)
        with under("observed"):
            return [observed_from_values(given, self.spec.match)] if given else []

    def _model(self, name: str) -> ModelPlan:
        spec, key = self.spec.models[name], ("models", name)
        simulator = self._function((*key, "simulator"))
        given = spec.parameters
        files = {
            parameter: self._file((*key, "parameters", parameter, "file"))
            for parameter, each in given.items()
            if isinstance(each, File)
        }
        table_file = self._file((*key, "table")) if spec.table is not None else None
        constants = {n: each.value for n, each in given.items() if isinstance(each, Constant)}
        priors = {n: each for n, each in given.items() if isinstance(each, Prior)}
        with under(*key):
            arguments = list(simulator.signature.parameters)[1:] + self.spec.match
            table = _read_points(table_file, arguments, given) if table_file else {}
        designs = self._design_keys(name, simulator, [*given, *table])
        with under(*key):
            points = _points(spec, table, constants, designs)
            columns = [*table, *[TRIALS] * bool(designs)]
            passed = check_signature(simulator, given.keys(), columns, self.spec.match)
            varies = bool(priors) or len(points.axes) > bool(designs)
            takes_size = takes_size_of(simulator, passed, varies)
            check_words(simulator, words_of(constants, points))
        with under(*key, "simulator"):
            code = together(simulator, self.summary)
        draws = self._draws(name, len(points), bool(priors or designs))
        return ModelPlan(
            name,
            simulator,
            code,
            constants,
            files,
            priors,
            points,
            draws,
            spec.timeout,
            passed,
            takes_size,
        )

    def _draws(self, name: str, points: int, has_priors: bool) -> int:
        own = self.spec.models[name].draws
        draws = own or self.spec.draws
        if draws is None and (has_priors or points == 1):
            raise Problem(f"is required: how many datasets should {name!r} give?", "draws")
        if (draws or 1) * points > MAX_ROWS:
            raise Problem(
                f"{draws:,} draws of {points:,} points are past the limit of {MAX_ROWS:,} rows",
                *(("models", name, "draws") if own else ("draws",)),
            )
        return draws or 1

    def _check_match(self) -> None:
        for position, name in enumerate(self.spec.match):
            for model in self.models.values():
                discrete = [n for n, prior in model.priors.items() if prior.discrete]
                fixed = [n for n, value in model.constants.items() if is_scalar(value)]
                known = [*model.points.axes, *fixed, *discrete]
                if name not in known:
                    raise Problem(
                        f"model {model.name!r} has no grid, table or constant parameter "
                        f"{name!r}. {suggest(name, known)}",
                        "match",
                        position,
                    )


def _read_points(
    file: InputFile, arguments: list[str], given: Collection[str]
) -> dict[str, list[Any]]:
    from bayesweep.data.tables import read_table

    with under("table"):
        table = read_table(file.path, optional=arguments)
        if table.empty:
            raise Problem(f"{file.path} has no rows")
        for name, column in table.items():
            if name in given:
                raise Problem(f"{name!r} is a column of {file.path} and also under `parameters`")
            if column.isna().any():
                raise Problem(f"{file.path}, line {column.isna().idxmax()}: {name!r} is empty")
    return {str(name): column.tolist() for name, column in table.items()}


def _points(
    spec: ModelSpec, table: dict[str, list[Any]], constants: dict[str, Any], designs: list[str]
) -> Points:
    grids = {name: each.values for name, each in spec.parameters.items() if isinstance(each, Grid)}
    with under("parameters"):
        points = Points.crossing(table, grids | ({TRIALS: designs} if designs else {}))
    if spec.where is None:
        return points
    columns = {
        name: np.array(value, float if is_number(value) else object)
        for name, value in constants.items()
        if is_scalar(value)
    }
    for name, axis in points.axes.items():
        if name in spec.where:  # spares memory in a grid of many axes
            columns[name] = np.array(axis.values, object if axis.worded else float)[axis.codes]
        else:
            columns[name] = np.array(math.nan)
    with under("where"):
        keep = np.broadcast_to(evaluate_where(spec.where, columns), len(points))
        if not keep.any():
            raise Problem("keeps no grid point")
    return points.selected(keep)
