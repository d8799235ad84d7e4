"""The populations that a study asks for, checked against its models and participants."""

import math
import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from bayesweep.errors import suggest
from bayesweep.plan.model import ModelPlan
from bayesweep.study.limits import MAX_HYPERPARAMETERS
from bayesweep.study.population import Population, Predictor, score_of
from bayesweep.study.priors import DIRICHLET
from bayesweep.study.problems import Key, Problem, under
from bayesweep.study.schema import PopulationSpec, StudySpec

if TYPE_CHECKING:
    from bayesweep.data.participants import Participant

People = Mapping[str, "Participant"]  # by name

FEWEST_PEOPLE = 3  # from whom to learn a spread, and one more for each effect on a parameter
OPT_OUT = "Or say `population: false` inside this model"


def predictors_named(spec: StudySpec) -> list[str]:
    """Return the columns that any `population` names as predictors."""
    given = [spec.population, *(model.population for model in spec.models.values())]
    settings = (each for each in given if isinstance(each, PopulationSpec))
    return list(dict.fromkeys(name for each in settings for name in each.predictor_names))


def plan_populations(
    spec: StudySpec, classes: Mapping[str, ModelPlan], people: People
) -> dict[str, Population]:
    """Return the population of each model that is to have one. `classes` are the trialwise ones."""
    asked = [
        name
        for name, model in spec.models.items()
        if (spec.population if model.population is None else model.population)
    ]
    for name in asked:
        if name not in classes:
            raise Problem(
                f"needs a class under @bayesweep.trialwise, and {name!r} is none. {OPT_OUT}",
                *_key_of(spec, name),
            )
        with under(*_key_of(spec, name)):
            _check_priors(classes[name])
        if isinstance(own := spec.models[name].population, PopulationSpec):
            with under("models", name, "population"):
                _check_parameters(own, [classes[name]])
    if asked and isinstance(spec.population, PopulationSpec):
        with under("population"):
            _check_parameters(spec.population, [classes[name] for name in asked])
    populations, predictors = {}, dict[str, Predictor]()
    for name in asked:
        with under(*_key_of(spec, name)):
            settings = _merged(spec.population, spec.models[name].population)
            for column in (each for each in settings.predictor_names if each not in predictors):
                with under("predictors"):
                    predictors[column] = _predictor(column, people)
            populations[name] = _population(settings, classes[name], [*people], predictors)
            _check_size(populations[name])
    return populations


def _key_of(spec: StudySpec, model: str) -> Key:
    return ("models", model, "population") if spec.models[model].population else ("population",)


def _merged(*given: Any) -> PopulationSpec:
    """Return the study's settings, with those that the model gives in their place."""
    settings = (each for each in given if isinstance(each, PopulationSpec))
    keys = {key: getattr(each, key) for each in settings for key in each.model_fields_set}
    return PopulationSpec.model_construct(**keys)


def _check_priors(model: ModelPlan) -> None:
    """Refuse what has no normal score of its own."""
    for name, axis in model.points.axes.items():
        kind, advice = "is on a grid", "Give it a prior or one value"
        if axis.worded:
            kind, advice = "is a choice of words", "Make a model of each word"
        if len(axis.values) > 1:
            raise Problem(
                f"{name!r} of {model.name!r} {kind}, which has no median or spread. {advice}. "
                + OPT_OUT
            )
    if model.priors.constraint:
        raise Problem(
            f"{model.name!r} has a `constraint`, but in a population each parameter varies by "
            f"itself. Build it into the model, as in late = early + gap. {OPT_OUT}"
        )
    for column in (each for each in model.priors if not model.priors.is_alone(each)):
        prior, named = model.priors[column], model.priors.with_ancestors([column]) - {column}
        if named and named <= {*model.personal} and prior.kind != DIRICHLET and not prior.discrete:
            continue  # each person's score is then a place within their own prior
        raise Problem(
            f"the prior of {column!r} in {model.name!r} depends on other values, but in a "
            "population each parameter varies by itself. Give independent priors, and combine "
            f"them in the model. {OPT_OUT}"
        )


def _check_parameters(settings: PopulationSpec, models: Collection[ModelPlan]) -> None:
    """Refuse a parameter for which none of these models has a prior."""
    known = dict.fromkeys(name for m in models for name in (*m.priors.written, *m.priors))
    chosen = settings.predictors if isinstance(settings.predictors, dict) else ()
    named = {"predictors": chosen, "shared": settings.shared, "median": settings.median}
    for key, names in named.items():
        for name in (name for name in names if name not in known):
            raise Problem(f"{name!r} is no parameter with a prior. {suggest(name, known)}", key)


def _population(
    settings: PopulationSpec,
    model: ModelPlan,
    people: list[str],
    predictors: Mapping[str, Predictor],
) -> Population:
    priors = model.priors

    def columns(names: Iterable[str]) -> list[str]:
        named = {*names}
        return [each for each in sorted(priors) if {each, priors.parameter_of(each)} & named]

    shared, centres = columns(settings.shared), {}
    for column in (c for c in [*shared, *columns(settings.median)] if not priors[c].is_fixed):
        raise Problem(
            f"each participant has their own prior of {column!r}, so it can be neither `shared` "
            "nor have a fixed `median`"
        )
    for name, value in settings.median.items():
        for column in columns([name]):
            centres[column] = score_of(priors[column], value)
            if not math.isfinite(centres[column]):
                raise Problem(f"must lie inside its prior, {priors[column]}", "median", name)
            if column in shared:
                raise Problem(f"is also shared. Give {name!r} as a constant", "median", name)
    chosen = settings.predictors
    if not isinstance(chosen, dict):
        chosen = {column: chosen for column in priors if column not in shared}
    for column in sorted({*columns(name for name in chosen if chosen[name])} & {*shared}):
        raise Problem(f"{column!r} is shared, so it has one value for everyone", "predictors")
    predicted = {
        name: own
        for name in sorted(predictors)
        if (own := columns(parameter for parameter in chosen if name in chosen[parameter]))
    }
    return Population(
        people,
        sorted(priors),
        shared,
        dict(sorted(centres.items())),
        {name: predictors[name] for name in predicted},
        predicted,
        settings.spread.document(),
        settings.effect_sd,
    )


def _check_size(population: Population) -> None:
    """Refuse too few people, too many hyperparameters, and predictors that repeat each other."""
    count, fewest = len(population.people), 2 if population.shared else FEWEST_PEOPLE
    for parameter in population.parameters:
        names = [name for name, own in population.predicted.items() if parameter in own]
        design = np.hstack(
            [np.ones((count, 1)), *(population.predictors[n].columns for n in names)]
        )
        if names:
            fewest = max(fewest, FEWEST_PEOPLE + design.shape[1] - 1)
        if count >= fewest and np.linalg.matrix_rank(design, 1e-6) < design.shape[1]:
            raise Problem(
                f"one of {', '.join(names)} follows from the others, so their effects cannot be "
                "told apart. Leave one out",
                "predictors",
            )
    if count < fewest:
        raise Problem(
            f"needs at least {fewest} participants, and the study has {count}. `by` under `data` "
            "names the column that tells them apart"
        )
    if population.dimensions > MAX_HYPERPARAMETERS:
        raise Problem(
            f"has {population.dimensions} centres, spreads and effects, past the limit of "
            f"{MAX_HYPERPARAMETERS}. Give `predictors` for chosen parameters, as in {{rate: [age]}}"
        )


def _predictor(column: str, people: People) -> Predictor:
    """Return a column as a predictor: groups if it has words or two values, or else a number."""
    from bayesweep.data.names import loosely

    headers = dict.fromkeys(
        n for p in people.values() for sheet, _ in p.parts for n in sheet.columns
    )
    if column not in headers:
        raise Problem(
            f"there is no column {column!r}. {suggest(column, headers):.200} If it is in a table "
            "of participants, name that under `data` as `people`"
        )
    values = {name: _value(person, column) for name, person in people.items()}
    words = {name: value for name, value in values.items() if isinstance(value, str)}
    for name in (name for name in values if words and name not in words):
        other, word = next(iter(words.items()))
        raise Problem(f"{column!r} is {values[name]:g} for {name!r}, but {word!r} for {other!r}")
    sizes = Counter(values.values())
    levels = sorted(sizes)
    if len(levels) == 1:
        raise Problem(f"{column!r} is {_label(levels[0])!r} for everyone, so it predicts nothing")
    if not words and len(levels) > 2:
        _check_codes(column, values)
        return Predictor([*values.values()])
    spellings: dict[str, str] = {}
    for word in (each for each in levels if words and len(each) > 2):
        if (first := spellings.setdefault(loosely(word), word)) != word:
            raise Problem(
                f"{column!r} has both {first!r} and {word!r}. If that is one group, spell it "
                "alike. If not, rename one"
            )
    for name in (name for name, value in values.items() if sizes[value] == 1):
        raise Problem(
            f"only {name!r} has {_label(values[name])!r} under {column!r}, and a group needs two "
            "people. Mend the cell, or list them under `exclude`"
        )
    return Predictor([levels.index(each) for each in values.values()], [*map(_label, levels)])


def _check_codes(column: str, values: Mapping[str, float]) -> None:
    """Refuse a usual code for a missing value, if it lies further off than the others range."""
    for name, value in values.items():
        if not re.fullmatch(r"-1|-?9+|-?8{3,}", _label(value)):
            continue
        low, high = (end(each for each in values.values() if each != value) for end in (min, max))
        if max(low - value, value - high) > high - low:
            raise Problem(
                f"{name!r} has {value:g} under {column!r}, where the others have {low:g} to "
                f"{high:g}. If that stands for no value, fill it in or list them under `exclude`. "
                f"If it is real, write it as {value:g}.001"
            )


def _value(person: "Participant", column: str) -> Any:
    """Return a person's one value in a column, which may stand on only some of their rows."""
    import pandas as pd

    from bayesweep.data.table_values import MISSING

    if column in (*person.spec.by, person.spec.group):
        cells = pd.Series(person.cells(column))
    elif column in person.faults:
        raise person.faults[column]
    else:
        cells = person.trials.table.get(column, pd.Series([math.nan]))
    given = cells[cells.notna() & ~cells.isin([*MISSING, math.inf, -math.inf])].drop_duplicates()
    if given.empty:
        raise Problem(
            f"{_place(person, column, 0)}: {person.name!r} has no {column!r}. Fill it in, "
            "or list them under `exclude`"
        )
    first, *others = map(_typed, given)
    if others:
        raise Problem(
            f"{_place(person, column, given.index[1])}: {column!r} changes from {_label(first)} to "
            f"{_label(others[0])} within {person.name!r}. A predictor has one value for each "
            "participant. Make a condition within people a parameter of the model"
        )
    return first


def _place(person: "Participant", column: str, trial: int) -> str:
    """Return the file and line of a cell, which may be in the table of people."""
    sheet, row = person.row_of(trial)
    return sheet.columns.get(column, sheet).place(row)


def _typed(cell: Any) -> str | float:
    if isinstance(cell, bool | np.bool_):
        return str(bool(cell)).lower()
    return cell if isinstance(cell, str) else float(cell)


def _label(value: str | float) -> str:
    return value if isinstance(value, str) else f"{value:.15g}"
