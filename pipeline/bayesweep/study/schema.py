"""The shape of a study file."""

import re
from collections.abc import Callable
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    PlainValidator,
    WithJsonSchema,
    WrapValidator,
    model_validator,
)

from bayesweep.study.command import SIMULATOR_FORMS, CommandSpec, parse_command
from bayesweep.study.limits import MAX_ADAPTIVE, MAX_MODELS, MAX_PARAMETERS, MAX_ROWS
from bayesweep.study.parameters import Parameter, parse_parameter
from bayesweep.study.population import DEFAULT_EFFECT_SD, DEFAULT_SPREAD
from bayesweep.study.priors import Prior, parse_prior
from bayesweep.study.problems import Problem, count_up_to, finite, is_number, under, whole

Code = str | Callable[..., Any]

_SECONDS = {"ms": 0.001, "s": 1, "sec": 1, "m": 60, "min": 60, "h": 3600, "d": 86400}


def _checked(validator: Callable[[Any], Any], **json_schema: Any) -> tuple[Any, Any]:
    return PlainValidator(validator), WithJsonSchema(json_schema)


def _count(limit: int) -> tuple[Any, Any]:
    return _checked(lambda n: count_up_to(limit, n), type="integer", minimum=1, maximum=limit)


def _seed(value: Any) -> int:
    if whole(value) < 0:
        raise Problem(f"must not be negative, and is {value}")
    return int(value)


def _task(value: Any) -> Code:
    return value if value == "fixed" else _code(value)


def _positive(value: Any) -> float:
    if finite(value) <= 0:
        raise Problem(f"must be above 0, not {value}")
    return float(value)


def _duration(value: Any) -> float:
    if is_number(value):
        return _positive(value)
    if match := re.fullmatch(r"(\d+):(\d\d):(\d\d)", str(value)):
        return _positive(3600 * int(match[1]) + 60 * int(match[2]) + int(match[3]))
    match = re.fullmatch(r"(\d+\.?\d*) ?([a-z]+)", str(value))
    if not match or match[2] not in _SECONDS:
        raise Problem(f"must be a time such as 90s, 15m, 2h or 02:00:00, not {value!r}")
    return _positive(float(match[1]) * _SECONDS[match[2]])


def _code(value: Any) -> Code:
    if callable(value) or (isinstance(value, str) and re.fullmatch(r".+:[^\W\d][\w.]*", value)):
        return value
    raise Problem(f"must look like models.py:function or package.module:function, not {value!r}")


def _simulator(value: Any) -> Code | CommandSpec:
    return parse_command(value) if isinstance(value, dict) else _code(value)


def _observed(value: Any) -> str | dict[str, Any]:
    if isinstance(value, str | dict):
        return value
    raise Problem("must be values like {total: 10}, or the path of a table")


def _joint(value: Any) -> bool | list[str]:
    if isinstance(value, bool):
        return value
    if isinstance(value, list) and value and all(isinstance(each, str) for each in value):
        return value
    raise Problem(f"must be true, or a list of statistics, not {value!r}")


def _names(value: Any) -> list[str]:
    """Return a list of names, of which one may stand without brackets."""
    names = value if isinstance(value, list) else [value]
    if not all(isinstance(each, str) and each for each in names):
        raise Problem(f"must be a name or a list of names, not {value!r:.80}")
    return names


def _labels(value: Any) -> list[str]:
    labels = value if isinstance(value, list) else [value]
    return _names([str(each) if is_number(each) else each for each in labels])


def _codes(value: Any) -> list[str | float]:
    codes = value if isinstance(value, list) else [value]
    if not all(isinstance(each, str) or is_number(each) for each in codes):
        raise Problem(f"must be numbers or quoted words, as in [-1, 'none'], not {value!r:.80}")
    return codes


def _missing(value: Any) -> list[str | float] | dict[str, list[str | float]]:
    if not isinstance(value, dict):
        return _codes(value)
    by_column = {}
    for name, codes in value.items():
        with under(name):
            by_column[str(name)] = _codes(codes)
    return by_column


def _predictors(value: Any) -> list[str] | dict[str, list[str]]:
    if not isinstance(value, dict):
        return _names(value)
    by_parameter = {}
    for name, columns in value.items():
        with under(name):
            by_parameter[str(name)] = _names(columns)
    return by_parameter


def _spread(value: Any) -> Prior:
    prior = parse_prior(value)
    if not prior.is_fixed or prior.discrete or prior.distribution().support()[0] < 0:
        raise Problem(
            "must be a continuous prior without negative values, as in "
            "{prior: normal, mean: 0, sd: 1, low: 0}"
        )
    return prior


_CODES = {"type": ["array", "string", "number"], "items": {"type": ["string", "number"]}}
_NAMES = {"type": "array", "items": {"type": "string"}}
Seed = Annotated[int, *_checked(_seed, type="integer", minimum=0)]
Draws = Annotated[int, *_count(MAX_ROWS)]
Adaptive = Annotated[int, *_count(MAX_ADAPTIVE)]
TaskField = Annotated[Code, *_checked(_task, type="string", pattern="^fixed$|.+:.+")]
Positive = Annotated[float, *_checked(_positive, type="number", exclusiveMinimum=0)]
Duration = Annotated[float, *_checked(_duration, type=["number", "string"])]
CodeField = Annotated[Code, *_checked(_code, type="string", pattern=".+:.+")]
SimulatorField = Annotated[Code | CommandSpec, *_checked(_simulator, anyOf=SIMULATOR_FORMS)]
ParameterField = Annotated[Parameter, *_checked(parse_parameter, title="parameter")]
ObservedField = Annotated[str | dict[str, Any], *_checked(_observed, type=["string", "object"])]
JointField = Annotated[bool | list[str], *_checked(_joint, anyOf=[{"type": "boolean"}, _NAMES])]
Names = Annotated[list[str], *_checked(_names, anyOf=[{"type": "string"}, _NAMES])]
Labels = Annotated[list[str], *_checked(_labels, type=["array", "string", "number"])]
Columns = Annotated[
    list[str],
    *_checked(
        lambda value: [] if value is None else _names(value),
        anyOf=[{"type": ["string", "null"]}, _NAMES],
    ),
]
Missing = Annotated[
    list[str | float] | dict[str, list[str | float]],
    *_checked(_missing, anyOf=[_CODES, {"type": "object", "additionalProperties": _CODES}]),
]
_ANY_NAMES = {"anyOf": [{"type": "string"}, _NAMES]}
Predictors = Annotated[
    list[str] | dict[str, list[str]],
    *_checked(
        _predictors, anyOf=[_ANY_NAMES, {"type": "object", "additionalProperties": _ANY_NAMES}]
    ),
]
Finite = Annotated[float, *_checked(finite, type="number")]
Spread = Annotated[Prior, *_checked(_spread, type="object")]
Name = Annotated[str, Field(min_length=1, max_length=200, pattern=r"^[^\x00-\x1f]+$")]


class Section(BaseModel):
    """A part of a study file, which allows no unknown key."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, strict=True, use_attribute_docstrings=True
    )


class StatisticSpec(Section):
    """The settings of one statistic."""

    label: str | None = None
    """The statistic's name in the report."""
    tail: Literal["upper", "lower"] | None = None
    """The side on which values count as more extreme, for a tail factor."""
    resolution: Positive | None = None
    """The precision of the observed value: the likelihood is that of a window this wide."""


class ImportSpec(Section):
    """A table of prior draws that were made elsewhere."""

    file: str
    """A CSV or Parquet table with a row for each draw of the prior."""
    where: Annotated[str, Field(min_length=1)] | None = None
    """A comparison of columns that keeps this model's rows, such as model == 'bott'."""
    parameters: Names = []
    """The columns that hold parameters. The other numeric columns are statistics."""


class PopulationSpec(Section):
    """How a model's parameters vary between the participants."""

    predictors: Predictors = []
    """Columns with one value for each participant, for all parameters or by parameter."""
    shared: Names = []
    """The parameters that have one value for everyone."""
    median: dict[str, Finite] = {}
    """The medians that are held fixed, by parameter."""
    spread: Spread = Field(default_factory=lambda: parse_prior(DEFAULT_SPREAD))
    """The prior of each parameter's sd between people, in normal scores."""
    effect_sd: Positive = DEFAULT_EFFECT_SD
    """The prior sd of each effect, in normal scores."""

    @property
    def predictor_names(self) -> list[str]:
        """The columns that predict any parameter."""
        given = self.predictors
        return given if isinstance(given, list) else [n for own in given.values() for n in own]


def _population(value: Any, otherwise: Callable[[Any], Any]) -> bool | PopulationSpec:
    if not isinstance(value, bool | dict):
        raise Problem("must be true, false, or keys such as {predictors: [group]}")
    return value if isinstance(value, bool) else PopulationSpec.model_validate(value)


PopulationField = Annotated[bool | PopulationSpec, WrapValidator(_population)]


class ModelSpec(Section):
    """One of the competing models."""

    simulator: SimulatorField | None = None
    """models.py:function, package.module:function, models.R:function, or {command: [...]}."""
    parameters: dict[Name, ParameterField] = Field(default={}, max_length=MAX_PARAMETERS)
    """For each argument of the simulator: a constant, a prior, a grid or a file."""
    draws: Draws | None = None
    """Overrides the study's draws."""
    adaptive: Adaptive | None = None
    """Overrides the study's adaptive."""
    task: TaskField | None = None
    """Lets a trialwise model play alone: a function or class that answers it, or fixed."""
    timeout: Duration | None = None
    """The longest that one dataset, or one block, may take."""
    where: str | None = None
    """A comparison of parameters that keeps some grid points, such as alpha <= beta."""
    table: str | None = None
    """A table of explicit points, with a column per parameter."""
    constraint: Annotated[str, Field(min_length=1)] | None = None
    """A comparison of parameters that truncates their priors, such as early < late."""
    weight: Positive = 1.0
    """How likely the model is beside the others, before the data."""
    imported: ImportSpec | None = None
    """Prior draws that were made elsewhere, in place of a simulator."""
    population: PopulationField | None = None
    """Overrides the study's population, or some of its keys."""

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if self.imported is None and self.simulator is None:
            raise Problem("is required, or `imported` in its place", "simulator")
        for key in ("simulator", "parameters", "where", "table", "constraint", "task", "adaptive"):
            if self.imported and getattr(self, key):
                advice = " Put it under `imported`" if key in ImportSpec.model_fields else ""
                raise Problem(
                    f"is not for an imported model, which has no simulator or prior.{advice}",
                    key,
                )
        return self


class ReportSpec(Section):
    """What a study adds to the report."""

    panels: list[CodeField] = []
    """Functions that each take the run and return a figure or a table."""


class DataSpec(Section):
    """The participants' tables of trials, and the part that each column plays."""

    file: Names
    """A table, a list of tables, or a pattern such as people/*.csv. A {name} makes a column."""
    by: Columns = []
    """The column or columns that name each dataset. Without it, each file is one."""
    people: str | None = None
    """A table with a row for each participant, joined on the columns under `by`."""
    order: Names | None = None
    """The columns that sort each participant's trials. With [], the rows are right as they are."""
    missing: Missing = []
    """Codes for an empty cell, by column. A bare list is for the responses."""
    responses: Names = []
    """The columns of what the participant did, on which the models are judged."""
    outcomes: Names = []
    """The columns that follow from the response, and would give it away."""
    where: str | None = None
    """A comparison of columns that keeps some rows, such as phase != 'demo'."""
    scored: str | None = None
    """The rows that are weighed. Models still learn from the others."""
    held_out: str | None = None
    """The rows that are not fitted, but predicted and scored apart."""
    no_response: Literal["skip", "weigh"] | None = None
    """What a trial without a response means: nothing (skip), or a response of its own (weigh)."""
    exclude: Labels = []
    """The names of datasets to leave out."""
    group: str | None = None
    """A column with one value in each dataset, for a result in each group."""

    @model_validator(mode="after")
    def _one_part_each(self) -> Self:
        if not self.file:
            raise Problem("must name at least one table", "file")
        if self.people and not self.by:
            raise Problem("needs `by`, the column on which it is joined to the trials", "people")
        if self.missing and isinstance(self.missing, list) and not self.responses:
            raise Problem("needs `responses`, or a column's name, as in {rt: [-1]}", "missing")
        is_in_name = len(self.by) > 1 and self.group in self.by
        parts: dict[str, list[Any]] = {"by": self.by, "group": [] if is_in_name else [self.group]}
        parts |= {"responses": self.responses, "outcomes": self.outcomes}
        seen: dict[str, str] = {}
        for key, names in parts.items():
            for name in filter(None, names):
                if name in seen:
                    raise Problem(f"{name!r} is already under `{seen[name]}`", key)
                seen[name] = key
        return self

    def missing_in(self, column: str) -> list[str | float]:
        """Return the codes that stand for an empty cell in this column."""
        if isinstance(self.missing, dict):
            return self.missing.get(column, [])
        return self.missing if column in self.responses else []

    def renamed(self, spelled: Callable[[str], str]) -> Self:
        """Return this with each column's name spelled anew, but for those inside conditions."""
        lists = {key: getattr(self, key) for key in ("by", "order", "responses", "outcomes")}
        new: dict[str, Any] = {key: [*map(spelled, own)] for key, own in lists.items() if own}
        if self.group:
            new["group"] = spelled(self.group)
        if isinstance(self.missing, dict):
            new["missing"] = {spelled(name): codes for name, codes in self.missing.items()}
        return self.model_copy(update=new)


def _data(value: Any, otherwise: Callable[[Any], Any]) -> list[str] | DataSpec:
    """Check `data` in the form that it has. A plain union would report the faults of both."""
    if isinstance(value, list) and all(isinstance(each, str) for each in value):
        return value
    if not isinstance(value, dict):
        raise Problem("must be a list of tables, or keys such as {file: trials.csv, by: person}")
    return DataSpec.model_validate(value)


class StudySpec(Section):
    """A study: the models to simulate, and the data to compare them on."""

    description: str | None = None
    """A sentence that readers should see above the results, at the terminal and in the report."""
    seed: Seed = 0
    """Every random number follows from this."""
    draws: Draws | None = None
    """Datasets per grid point. A model without a grid has one point."""
    adaptive: Adaptive | None = None
    """Rows for each model and observed dataset, drawn in rounds near its posterior."""
    sampling: Literal["random", "sobol"] = "random"
    """How priors are drawn."""
    models: dict[Name, ModelSpec] = Field(min_length=1, max_length=MAX_MODELS)
    """The competing models, by name."""
    observed: ObservedField | None = None
    """The observed statistics, or the path of a table with a row per observed dataset."""
    statistics: dict[Name, StatisticSpec] = {}
    """Labels, tails and resolutions, by statistic."""
    summary: CodeField | None = None
    """A function that turns raw data, simulated or real, into statistics."""
    data: Annotated[list[str] | DataSpec, WrapValidator(_data)] = []
    """Raw data, in place of observed: participants' trials, or a table for each dataset."""
    match: list[str] = []
    """Parameters that an observed dataset shares with the datasets it is compared with."""
    joint: JointField = False
    """Also give the evidence in these statistics together; true means all."""
    population: PopulationField = False
    """Also fit each trialwise model to all the participants together, as a population."""
    report: ReportSpec = ReportSpec()
