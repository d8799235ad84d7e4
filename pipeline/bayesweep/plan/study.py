"""A study checked against its files and code: all that a run needs to know of it."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

from bayesweep import posix
from bayesweep.data.observed import Observed, observed_from_values, read_observed
from bayesweep.data.trials import Trials
from bayesweep.errors import suggest
from bayesweep.plan.code.commands import find_command
from bayesweep.plan.code.functions import Function, Functions
from bayesweep.plan.code.r_functions import RFunctions, is_in_r
from bayesweep.plan.code.signature import check_signature, check_words, labels_among, takes_size_of
from bayesweep.plan.imported import plan_imports
from bayesweep.plan.inputs import InputFile, Inputs
from bayesweep.plan.joint_rounds import check_constraint, rows_in_rounds
from bayesweep.plan.model import ModelPlan, points_of, read_point_table
from bayesweep.plan.participants import EarlierRun, Participants
from bayesweep.plan.population import plan_populations, predictors_named
from bayesweep.plan.table_copies import TableCopies
from bayesweep.plan.trialwise import (
    TrialwisePlan,
    columns_named,
    count_unanswered,
    plan_trialwise,
)
from bayesweep.study.command import CommandSpec
from bayesweep.study.definition import Definition
from bayesweep.study.limits import MAX_ROWS
from bayesweep.study.parameters import Constant, File, as_document, joint_prior
from bayesweep.study.points import TRIALS
from bayesweep.study.population import Population
from bayesweep.study.problems import Key, Problem, under
from bayesweep.study.sampler import is_scalar, words_of
from bayesweep.study.schema import StudySpec
from bayesweep.study.truncation import check_prior

MOST_UNREADABLE = 3  # columns to warn of; a lab program's table may have dozens
PLAYED_BLOCK = 4096  # datasets, of which each participant's design gets a part


class Plan:
    """A study's models, data and panels, found and checked. Making it writes nothing."""

    def __init__(
        self, study: Definition, earlier: EarlierRun | None = None, is_for_playing: bool = False
    ) -> None:
        """A plan that `is_for_playing` needs no responses in its tables, and has no populations."""
        posix.require()
        self.study, self._is_for_playing = study, is_for_playing
        self.spec: StudySpec = study.spec
        self.inputs = Inputs(study)
        self._functions, self._in_r = Functions(self.inputs), RFunctions(self.inputs)
        # The study as its run folder keeps it, with every path inside that folder.
        self.document: dict[str, Any] = as_document(study.document)
        with study.origin.locating():
            self.summary = self._summary()
            models = [
                self._model(name) for name, spec in self.spec.models.items() if spec.simulator
            ]
            classes = [each for each in models if each.simulator.is_trialwise]
            named = [name for each in classes for name in columns_named(each)]
            named += predictors_named(self.spec)
            self.participants = self._participants(named, earlier or EarlierRun())
            self.trialwise = {each.name: self._trialwise(each) for each in classes}
            self.populations = {} if is_for_playing else self._populations()
            # Those with rows from the prior. A trialwise model has them only if it can play alone,
            # and `draws` or another simulator asks for them.
            self.models = {
                each.name: self._from_prior(each)
                for each in models
                if each.name not in self.trialwise or self._plays_from_prior(each)
            }
            is_weighed = self.participants and (self.trialwise or self.has_designs)
            self._unanswered = list(count_unanswered(self.participants)) if is_weighed else []  # type: ignore[arg-type]
            tables_of = self._imported_files()
            self._check_sources(list(tables_of))
            self._check_match()
            if self.participants and self.participants.spec.held_out and not self.trialwise:
                raise Problem(
                    "needs a trialwise model, to predict those trials", "data", "held_out"
                )
            self.joint_rows = rows_in_rounds(self.spec, self.models, bool(self.trialwise))
            for each in self.models.values():
                _ = each.code  # refuses functions that cannot travel together
            self.observed = self._observed()
            tables = self.spec.data if isinstance(self.spec.data, list) else []
            self.data = [self._file(("data", k)).path for k in range(len(tables))]
            self.panels = [
                self._function(("report", "panels", position))
                for position in range(len(self.spec.report.panels))
            ]
            if self.participants:  # after the other files, whose whole copies keep their places
                self._keep_tables(self.participants)
            # Last, since it may read a large table.
            self.imported = plan_imports(self.spec, tables_of, (earlier or EarlierRun()).surveys)

    @property
    def draws(self) -> dict[str, int]:
        """Each simulator's draws from its prior, as the study gives them."""
        return {name: model.draws for name, model in self.models.items()}

    @property
    def summarises_data(self) -> bool:
        """Whether the observed statistics come from `summary`, applied to real data."""
        return bool(self.summary and self.spec.data and self.models)

    @property
    def has_designs(self) -> bool:
        """Whether the simulators run on the participants' designs."""
        return any(model.points.has_designs for model in self.models.values())

    @cached_property
    def tables(self) -> dict[str, Trials]:
        """Each participant's trials for the predictions and plays of the trialwise models."""
        if not (self.trialwise and (people := self.participants)):
            return {}
        columns = [*people.tables.named, *(people.design_columns if self.summary else ())]
        with self.study.origin.locating(), under("data"):
            return {each.name: each.table_with(columns) for each in people}

    @property
    def cautions(self) -> list[str]:
        """What the user should know about their tables."""
        return self._cautions(self.participants.unreadable) if self.participants else []

    @property
    def logged_cautions(self) -> list[str]:
        """The cautions for a run's log, which must quote no cell of a column that nothing uses."""
        if self.participants is None:
            return []
        why = "which cannot be read. `bayesweep check` says why"
        names = self.participants.faults
        return self._cautions([f"simulators do not get the column {n!r}, {why}" for n in names])

    def _cautions(self, unreadable: Sequence[str]) -> list[str]:
        assert self.participants is not None
        gaps = [*self.participants.tables.cautions, *self._unanswered]
        return [*dict.fromkeys(gaps), *(unreadable[:MOST_UNREADABLE] if self.has_designs else ())]

    def lacking(self, observed: Sequence[Observed]) -> list[str]:
        """Return cautions about what imported tables lack, or what is left out of them."""
        every = (said for n, each in self.imported.items() for said in each.cautions(n, observed))
        return list(dict.fromkeys(every))

    @property
    def resolutions(self) -> dict[str, float]:
        """The resolution of each response that has one, for trialwise models."""
        if self.participants is None or isinstance(self.spec.data, list):
            return {}
        specs = self.spec.statistics
        spellings = zip(self.participants.spec.responses, self.spec.data.responses, strict=True)
        found = {name: specs.get(name) or specs.get(as_typed) for name, as_typed in spellings}
        return {name: each.resolution for name, each in found.items() if each and each.resolution}

    def _participants(self, named: list[str], earlier: EarlierRun) -> Participants | None:
        if isinstance(spec := self.spec.data, list):
            return None
        self.table_copies = TableCopies(self.inputs, spec)
        sources = replace(self.table_copies.sources, may_lack_responses=self._is_for_playing)
        with under("data"):
            return Participants(spec, sources, self.spec.match + named, earlier)

    def _populations(self) -> dict[str, Population]:
        classes = {name: each.model for name, each in self.trialwise.items()}
        return plan_populations(self.spec, classes, {p.name: p for p in self.participants or ()})

    def _keep_tables(self, participants: Participants) -> None:
        """Plan copies of only the tables' used columns, as a run folder may be published."""
        named = [
            *participants.tables.named,
            *(participants.limiting_columns if self.trialwise else ()),
        ]
        used: list[str] | None = named
        if self.has_designs:
            used = [*named, *participants.design_columns]
        elif self.summary:
            used = None  # `summary` gets every column, and may use any
        self.document["data"] |= self.table_copies.keep(participants.tables, used)

    def _design_keys(self, model: ModelPlan) -> list[str]:
        takes = TRIALS in model.simulator.signature.parameters and TRIALS not in model.passed
        if not self.participants or not (takes or model.simulator.is_trialwise):
            return []
        if not self.participants.spec.responses:
            raise Problem(f"is required, since {model.name!r} takes `trials`", "data", "responses")
        with under("data"):
            return self.participants.keys_for(model.name)

    def _imported_files(self) -> dict[str, InputFile]:
        """Return each imported model's table. Hashing takes seconds, so models share one."""
        files: dict[str, InputFile] = {}
        by_text: dict[tuple[str, bool], InputFile] = {}
        for name, spec in self.spec.models.items():
            if spec.imported:
                key = ("models", name, "imported", "file")
                text = spec.imported.file, self.study.origin.is_overridden(key)
                files[name] = by_text[text] = by_text.get(text) or self._file(key)
                self._section(key)["file"] = files[name].kept_as
        return files

    def _check_sources(self, imported: list[str]) -> None:
        if imported and (self.spec.data or self.summary) and (self.has_designs or not self.models):
            raise Problem(
                f"needs simulators, but {imported[0]!r} is imported and has only statistics. "
                "Give the real ones under `observed` instead",
                "data" if self.spec.data else "summary",
            )
        if self.spec.data and self.models and not self.summary:
            raise Problem("needs a `summary` function to turn it into statistics", "data")
        if self.summary and not (self.models or any(t.model.task for t in self.trialwise.values())):
            raise Problem("needs a model that can play alone: give one a `task`", "summary")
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
            if not is_in_r(given := section[key[-1]], self.inputs.home):
                found = self._functions.find(given, key)
            elif key[-1] == "simulator":
                found = self._in_r.find(given, key)
            else:
                raise Problem("must be in Python. Only a simulator may be in R")
        section[key[-1]] = found.reference
        return found

    def _simulator(self, model: str) -> Function:
        key = ("models", model, "simulator")
        if not isinstance(given := self.spec.models[model].simulator, CommandSpec):
            return self._function(key)
        with under(*key):
            found, self._section(key)["simulator"] = find_command(given, self.inputs, key)
        return found

    def _section(self, key: Key) -> Any:
        section: Any = self.document
        for part in key[:-1]:
            section = section[part]
        return section

    def _summary(self) -> Function | None:
        if self.spec.data and self.spec.observed is not None:
            raise Problem("stands in place of `observed`: give only one of them", "data")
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
        if self.participants and not self.summarises_data:
            return self.participants.unsummarised
        if isinstance(given, str):
            path = self._file(("observed",)).path
            with under("observed"):
                return read_observed(path, self.spec.match)
        with under("observed"):
            return [observed_from_values(given, self.spec.match)] if given else []

    def _model(self, name: str) -> ModelPlan:
        """Return a model as its own keys describe it."""
        spec, key = self.spec.models[name], ("models", name)
        functions, given = [self._simulator(name)], spec.parameters
        if spec.task and not functions[0].is_trialwise:
            raise Problem("is only for a class under @bayesweep.trialwise", *key, "task")
        if spec.task not in (None, "fixed"):
            functions.append(self._function((*key, "task")))
        files = {
            parameter: self._file((*key, "parameters", parameter, "file"))
            for parameter, each in given.items()
            if isinstance(each, File)
        }
        table_file = self._file((*key, "table")) if spec.table is not None else None
        constants = {n: each.value for n, each in given.items() if isinstance(each, Constant)}
        priors = joint_prior(given, spec.constraint)
        with under(*key):
            arguments = list(functions[0].signature.parameters)[1:] + self.spec.match
            table = read_point_table(table_file, arguments, given) if table_file else {}
            points = points_of(spec, table, constants)
            if not functions[0].is_trialwise or {*priors.axes} <= {*points.axes}:
                check_prior(priors, points)  # any other is checked for each participant
            check_words(functions[0], words_of(constants, points))
        task, names = self.document["models"][name].get("task") or "", frozenset([*given, *table])
        return ModelPlan(
            name, tuple(functions), constants, files, priors, points, spec.timeout, task, names
        )

    def _plays_from_prior(self, model: ModelPlan) -> bool:
        draws = self.spec.models[model.name].draws or self.spec.draws
        is_asked = draws or len(self.trialwise) < len(self.spec.models)
        if (plays := bool(model.task and self.summary and is_asked)) and model.personal:
            raise Problem(
                f"names the participant's {model.personal[0]}, so the model has no one prior to "
                "give `draws` from. Leave `draws` out: its plays are still checked by `summary`",
                *("models", model.name, "parameters"),
            )
        return plays

    def _from_prior(self, model: ModelPlan) -> ModelPlan:
        """Return the model with what it needs to give datasets, and their statistics."""
        (simulator, *task), name = model.functions, model.name
        listed = self.spec.models[name].parameters.keys()
        designs = self._design_keys(model)
        passed, takes_size = model.passed | ({TRIALS} if designs else set()), False
        with under("models", name):
            if simulator.is_trialwise:
                simulator = replace(simulator, block=PLAYED_BLOCK)
            else:
                columns = passed - listed - labels_among(simulator, model.points, passed, listed)
                passed = check_signature(simulator, listed, columns, self.spec.match)
                varies = bool(model.priors or model.points.axes)
                takes_size = takes_size_of(simulator, passed, varies)
            points = model.points.times(TRIALS, designs) if designs else model.points
        return replace(
            model,
            functions=(simulator, *filter(None, [self.summary]), *task),
            points=points,
            passed=passed,
            takes_size=takes_size,
            draws=self._draws(name, len(points), bool(model.priors or designs)),
        )

    def _trialwise(self, model: ModelPlan) -> TrialwisePlan:
        if self.spec.match:
            raise Problem("does not apply to trialwise models, which read the table", "match")
        if not model.personal:
            check_constraint(model)
        rows = self.spec.models[model.name].adaptive or self.spec.adaptive
        return plan_trialwise(model, rows, self.participants)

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
