"""A run folder at one moment, and the comparisons that can be asked of it."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from os import PathLike
from typing import TYPE_CHECKING, Any

from bayesweep.data.observed import Observed, observed_from, with_names_of, without
from bayesweep.errors import InputError, suggest
from bayesweep.store.adaptive import JointModel, TrialwiseModel, read_adaptive
from bayesweep.store.folder import RunFolder
from bayesweep.store.manifest import read_points, read_records
from bayesweep.store.simulations import Simulations
from bayesweep.study.command import CommandSpec
from bayesweep.study.joint_prior import JointPrior
from bayesweep.study.parameters import Constant, joint_prior, parse_priors
from bayesweep.study.points import TRIALS, Points
from bayesweep.study.priors import Prior
from bayesweep.study.schema import StudySpec
from bayesweep.waiting import waiting
from bayesweep.workflow.rounding import rounded

if TYPE_CHECKING:
    from bayesweep.inference.findings import Findings
    from bayesweep.inference.request import ComparisonRequest
    from bayesweep.inference.sweeps.sample import SweepSample


class StoredRun:
    """The store, fits and study of a run folder, opened for reading."""

    def __init__(self, path: str | PathLike[str], model: str | None = None) -> None:
        """Open the folder. Raise InputError if a `model` is named that the run lacks."""
        self.folder = RunFolder.existing(path)
        self.store = Simulations.open(self.folder.store)
        self.adaptive = read_adaptive(self.folder)
        self.trialwise = TrialwiseModel.among(self.adaptive)
        if model is not None and model not in self.models:
            raise InputError(f"the run has no model {model!r}. {suggest(model, self.models)}")

    @property
    def models(self) -> list[str]:
        """The names of the models that have rows from the prior or fits to trials."""
        return list({**self.store.models, **self.trialwise})

    def points(self, model: str) -> Points:
        """Return the grid points of a model's rows from the prior."""
        if model not in self.store.models:
            raise InputError(f"{model} has only adaptive rows: see its posteriors instead")
        return read_points(self.folder, model)

    def sample(self, model: str) -> "SweepSample":
        """Return a sample of a model's rows from the prior."""
        from bayesweep.inference.sweeps.sample import SweepSample

        self.points(model)  # refuses a model without such rows
        record, is_sobol = read_records(self.folder)[model], self.spec.sampling == "sobol"
        return SweepSample(self.store, model, record, self.priors[model], is_sobol)

    @cached_property
    def spec(self) -> StudySpec:
        """The study as it was run."""
        return StudySpec.model_validate(self.folder.manifest["study"])

    @cached_property
    def priors(self) -> dict[str, JointPrior]:
        """Each model's prior, as it was run."""
        specs = self.spec.models.items()
        return {model: joint_prior(spec.parameters, spec.constraint) for model, spec in specs}

    @cached_property
    def imported(self) -> dict[str, list[str]]:
        """The parameters of each imported model."""
        specs = self.spec.models.items()
        return {model: spec.imported.parameters for model, spec in specs if spec.imported}

    @waiting("Weighing the evidence")
    def findings(self, **asked: Any) -> "Findings":
        """Weigh the evidence for the comparison that `request` makes of these arguments."""
        from bayesweep.inference.context import AnalysisContext
        from bayesweep.inference.findings import find

        return find(AnalysisContext.of(self.store, self.request(**asked)))

    def observed(self, given: Any = None) -> list[Observed]:
        """Return the study's observed datasets, or the `given` ones, in the store's spelling."""
        if given is None:
            observed = [Observed(**each) for each in self.folder.manifest["observed"]]
        else:
            observed = self._with_designs(given)
        return with_names_of(self.store.layout.statistics, observed)

    @cached_property
    def design_keys(self) -> set[str]:
        """The keys of the participants' designs on which every model was simulated."""
        points = [read_points(self.folder, model) for model in self.store.models]
        keys = [set(each.axes[TRIALS].values) for each in points if each.has_designs]
        return set.intersection(*keys) if keys else set()

    def _with_designs(self, given: Any) -> list[Observed]:
        """Return the given statistics as datasets, which must name their design among several."""
        keys, match = self.design_keys, self.spec.match
        if not keys:
            return observed_from(given, match)
        try:
            return observed_from(given, [*match, TRIALS])
        except InputError as error:
            if len(keys) == 1:
                return observed_from(given, match)
            raise InputError(
                f"{error}\nThis run's simulations depend on each participant's design. Give their "
                "trials with --data, or a column `trials` like that of `run.observed`."
            ) from None

    def request(
        self,
        observed: Any = None,
        models: Sequence[str] | None = None,
        statistics: Sequence[str] | None = None,
        priors: Mapping[str, Any] | None = None,
        joint: bool | Sequence[str] | None = None,
        data: Any = None,
        exclude: Any = (),
    ) -> "ComparisonRequest":
        """Return a comparison's request, from the arguments of `Run.compare` and the study."""
        from bayesweep.inference.request import ComparisonRequest

        models = [models] if isinstance(models, str) else models
        simulated, new_priors = self.priors, self._new_priors(priors or {}, models)
        datasets, adaptive = self._asked(observed, data, exclude)
        request = ComparisonRequest(
            observed=datasets,
            trialwise=adaptive,
            joint_rounds=JointModel.among(self.adaptive),
            specs=self.spec.statistics,
            priors=simulated,
            new_priors=new_priors,
            points={m: self._any_points(m) for m in new_priors if m in self.models},
            weights={model: spec.weight for model, spec in self.spec.models.items()},
            imported=self.imported,
            description=self.spec.description or "",
            cautions=list(self._cautions(models or self.models)),
            has_other_data=data is not None,
            by=() if isinstance(self.spec.data, list) else self.spec.data.by,
            models=models,
            statistics=[statistics] if isinstance(statistics, str) else statistics,
            sobol_points={
                model: read_points(self.folder, model)
                for model, priors in simulated.items()
                if priors and self.spec.sampling == "sobol" and model in self.store.models
            },
        )
        default = self.spec.joint or bool(request.joint_rounds)
        return request.with_joint(joint, default, self.store.models)

    def _cautions(self, models: Sequence[str]) -> Iterator[str]:
        """Yield which models' results rest on unfinished rounds, rounded values or mixed code."""
        joint = (each for name, each in JointModel.among(self.adaptive).items() if name in models)
        if unfinished := [
            each.name
            for each in joint
            if not all(status.has_ended(each.rows) for _, status in each.statuses())
        ]:
            yield f"unfinished run: the adaptive rounds of {', '.join(unfinished)} have not ended"
        for name in (name for name in models if name in self.store.models):
            if isinstance(
                command := getattr(self.spec.models.get(name), "simulator", ""), CommandSpec
            ):
                yield from rounded(self.store, name, [self.folder.path / w for w in command.words])
        records = [*read_records(self.folder).items()]
        records += [(name, each.record) for name, each in self.trialwise.items()]
        recoded = [name for name, own in records if name in models and own.has_earlier_rows]
        if recoded:
            yield (
                f"some rows of {', '.join(dict.fromkeys(recoded))} are from earlier code, and were "
                "kept by --accept-code-change"
            )

    def _any_points(self, model: str) -> Points:
        """Return the grid points of a model's fits to trials, or else of its prior rows."""
        return (
            self.trialwise[model].record.points if model in self.trialwise else self.points(model)
        )

    def _new_priors(
        self, given: Mapping[str, Any], models: Sequence[str] | None
    ) -> dict[str, dict[str, Prior]]:
        """Return the other priors by model. `*` is each compared model that draws the parameter."""
        new = parse_priors(given)
        drawn = {model: list(prior.written) for model, prior in self.priors.items()} | self.imported
        compared = {model: own for model, own in drawn.items() if not models or model in models}
        for parameter, prior in ({} if "*" in self.priors else new.pop("*", {})).items():
            if not (having := [model for model, own in compared.items() if parameter in own]):
                advice = suggest(parameter, {n: None for own in compared.values() for n in own})
                raise InputError(
                    f"prior: no compared model draws {parameter!r} from a prior. {advice}"
                )
            for model in having:
                new.setdefault(model, {}).setdefault(parameter, prior)
        return new

    def _asked(
        self, observed: Any, data: Any, exclude: Any
    ) -> tuple[list[Observed], dict[str, TrialwiseModel]]:
        """Return the datasets to compare, and the models that have fits to their trials."""
        if observed is not None and data is not None:
            raise InputError("give either observed statistics or raw data, not both")
        if observed is not None and not self.store.models:
            raise InputError("this run's models weigh trials, and give no statistics to compare")
        if data is None:
            datasets = without(exclude, self.observed(observed))
            # A driver that is adopting new participants may not yet have listed their fits.
            has_fits = all(o.name in m.keys for m in self.trialwise.values() for o in datasets)
            return datasets, self.trialwise if observed is None and has_fits else {}
        from bayesweep.workflow.other_data import other_datasets

        found, adaptive = other_datasets(
            self.folder, self.spec, self.design_keys, self.trialwise, data, exclude
        )
        return with_names_of(self.store.layout.statistics, found), adaptive

    def whole_parameters(self, model: str) -> set[str]:
        """Return a model's parameters that take only whole numbers."""
        axes = read_points(self.folder, model).axes
        whole = {name for name, axis in axes.items() if axis.array().dtype.kind == "i"}
        for name, each in self.spec.models[model].parameters.items():
            is_small_integer = (
                isinstance(each, Constant) and type(each.value) is int and abs(each.value) < 2**63
            )
            if is_small_integer:
                whole.add(name)
        return whole | {name for name, prior in self.priors[model].items() if prior.discrete}
