"""What is asked of a run's simulations."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from bayesweep.data.elements import array_lengths, arrays_around, spec_of
from bayesweep.data.observed import Observed, check_given
from bayesweep.errors import InputError, suggest
from bayesweep.store.adaptive import JointModel, TrialwiseModel
from bayesweep.store.layout import ModelLayout
from bayesweep.study.joint_prior import JointPrior
from bayesweep.study.points import Points
from bayesweep.study.priors import Prior
from bayesweep.study.reweighting import Reweighting
from bayesweep.study.schema import StatisticSpec

Priors = Mapping[str, Mapping[str, Prior]]  # by model, then by parameter


@dataclass(frozen=True)
class ComparisonRequest:
    """The observed datasets, models, statistics and priors that are to be compared."""

    observed: Sequence[Observed] = ()
    specs: Mapping[str, StatisticSpec] = field(default_factory=dict)
    priors: Priors = field(default_factory=dict)  # as simulated
    new_priors: Priors = field(default_factory=dict)  # to reweight the draws to
    models: Sequence[str] | None = None  # None selects all
    statistics: Sequence[str] | None = None  # an array's name selects all its elements
    joint: bool | Sequence[str] = False  # whether to weigh statistics together, or which
    sobol_points: Mapping[str, Points] = field(default_factory=dict)  # which share their draws
    trialwise: Mapping[str, TrialwiseModel] = field(default_factory=dict)  # fitted to `observed`
    joint_rounds: Mapping[str, JointModel] = field(default_factory=dict)  # of other simulators
    points: Mapping[str, Points] = field(default_factory=dict)  # of the models with new priors
    weights: Mapping[str, float] = field(default_factory=dict)  # of the models; 1 if not given
    imported: Mapping[str, Sequence[str]] = field(default_factory=dict)  # with their parameters
    description: str = ""  # the study's, to show above the results
    cautions: Sequence[str] = ()  # that hold for the whole run
    has_other_data: bool = False  # than the study's own
    by: Sequence[str] = ()  # the columns that name a participant

    def reweighting(self, model: str) -> Reweighting | None:
        """Return the change from a model's simulated prior to its new one, if it has one."""
        return Reweighting.of(self.priors.get(model, {}), self.new_priors.get(model, {}))

    def prior_of(self, model: str) -> JointPrior:
        """Return the prior that a model's results are under."""
        simulated = JointPrior.of(self.priors.get(model, {}))
        return simulated.with_priors(self.new_priors.get(model, {}))

    def weight_of(self, model: str) -> float:
        """Return a model's prior weight."""
        return self.weights.get(model, 1.0)

    @property
    def selected_trialwise(self) -> dict[str, TrialwiseModel]:
        """The trialwise models to compare: none if the chosen statistics name no response."""
        names = self.trialwise if self.models is None else self.models
        models = {name: self.trialwise[name] for name in names if name in self.trialwise}
        return models if self.statistics is None or self._responses & {*self.statistics} else {}

    @property
    def _responses(self) -> set[str]:
        return {name for each in self.trialwise.values() for name in each.responses}

    def spec(self, statistic: str) -> StatisticSpec:
        """Return the study's settings for a statistic."""
        return spec_of(statistic, self.specs)

    def selected_models(self, layouts: Mapping[str, ModelLayout]) -> list[str]:
        """Return the chosen models that have prior rows, and refuse unknown names."""
        if self.models is None:
            return list(layouts)
        if not self.models:
            raise InputError("models: name at least one")
        for name in self.models:
            _check_model(name, [*layouts, *self.trialwise], "models")
        return [name for name in dict.fromkeys(self.models) if name in layouts]

    def selected_statistics(self, layouts: Mapping[str, ModelLayout]) -> list[str]:
        """Return the chosen statistics, with an array as its elements. Refuse unknown names."""
        given = _statistics_of([layouts[model] for model in self.selected_models(layouts)])
        if self.statistics is None or not (given or self.trialwise):
            return given
        if not self.statistics:
            raise InputError("statistics: name at least one")
        selected = []
        for name in self.statistics:
            found = [each for each in given if name in (each, *arrays_around(each))]
            if not found and name not in self._responses:
                raise InputError(
                    f"statistics: no compared model gives {name!r}. {suggest(name, given)}"
                )
            selected += found
        return list(dict.fromkeys(selected))

    def with_joint(
        self,
        asked: bool | Sequence[str] | None,
        default: bool | Sequence[str],
        layouts: Mapping[str, ModelLayout],
    ) -> "ComparisonRequest":
        """Return this request with the statistics to weigh together.

        The study's `default` list quietly loses what is not selected. One asked for may not.
        """
        if asked is None or isinstance(asked, bool):
            return replace(self, joint=default if asked is None else asked)
        names = [asked] if isinstance(asked, str) else asked
        if not (isinstance(names, Sequence) and names and all(isinstance(n, str) for n in names)):
            raise InputError(f"joint: must be true, false or a list of statistics, not {asked!r}")
        selected = self.selected_statistics(layouts)
        known = dict.fromkeys([*selected, *array_lengths(selected)])
        for name in names:
            if known and name not in known:
                raise InputError(
                    f"joint: {name!r} is no compared statistic. {suggest(name, known)}"
                )
        return replace(self, joint=names)

    def joint_statistics(self, layouts: Mapping[str, ModelLayout]) -> list[str] | None:
        """Return those listed under `joint`, or None for all that the models share."""
        if isinstance(self.joint, bool):
            return None
        selected, listed = self.selected_statistics(layouts), set(self.joint)
        return [name for name in selected if {name, *arrays_around(name)} & listed]

    def check(self, layouts: Mapping[str, ModelLayout]) -> None:
        """Refuse a request that these models cannot answer."""
        self.selected_statistics(layouts)
        self._check_observed(layouts)
        for model, priors in self.new_priors.items():
            _check_model(model, [*layouts, *self.trialwise], "prior")
            if model in self.imported:
                raise InputError(
                    f"prior: {model} is imported, so the prior behind its draws is unknown. "
                    "They cannot be reweighted, but a `where` under `imported` can narrow them."
                )
            if model in self.trialwise and self.trialwise[model].constants:
                raise InputError(
                    f"prior: each participant has their own prior under {model}, so its rows "
                    "cannot be reweighted. Put the new prior in the study, and run that."
                )
            simulated = JointPrior.of(self.priors.get(model, {})).written
            for parameter in priors:
                if parameter not in simulated:
                    raise InputError(
                        f"prior: {model} draws no parameter {parameter!r} from a prior. "
                        + suggest(parameter, simulated)
                    )
            if reweighting := self.reweighting(model):
                reweighting.check(model, self.points.get(model, Points()))

    def _check_observed(self, layouts: Mapping[str, ModelLayout]) -> None:
        given = dict.fromkeys(_statistics_of(list(layouts.values())))
        all_named = all(layout.statistics for layout in layouts.values())
        parameters = dict.fromkeys(name for each in layouts.values() for name in each.parameters)
        for dataset in self.observed:
            for name, value in dataset.values.items():
                if all_named and name not in given:  # else a pending model may yet give it
                    check_given(name, list(given), "observed")
                if not math.isfinite(value):
                    raise InputError(f"observed.{name}: must be a finite number, not {value}")
            for name in dataset.design:
                if name not in parameters:
                    raise InputError(
                        f"match: no model varies a parameter {name!r}. {suggest(name, parameters)}"
                    )


def label_of(statistic: str, specs: Mapping[str, StatisticSpec]) -> str:
    """Return a statistic's label, or its name. An array's element borrows the array's label."""
    if (own := specs.get(statistic)) and own.label:
        return own.label
    for name in arrays_around(statistic):
        if (array := specs.get(name)) and array.label:
            return f"{array.label} {statistic.removeprefix(name)}"
    return statistic


def _statistics_of(layouts: list[ModelLayout]) -> list[str]:
    return list(dict.fromkeys(name for layout in layouts for name in layout.statistics))


def _check_model(name: str, known: list[str], key: str) -> None:
    if name not in known:
        raise InputError(f"{key}: the run has no model {name!r}. {suggest(name, known)}")
