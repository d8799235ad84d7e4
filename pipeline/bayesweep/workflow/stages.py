"""The stages of a run. Each does whatever of its work the folder lacks, and so also resumes it."""

from collections.abc import Mapping
from functools import partial
from typing import TYPE_CHECKING, Any, Protocol

from bayesweep.plan.adaptive_models import joint_models, trialwise_models, unchecked_participants
from bayesweep.plan.diff import Diff
from bayesweep.plan.until import draws_limit
from bayesweep.plan.worker_specs import trialwise_spec
from bayesweep.store.adaptive import TrialwiseModel
from bayesweep.store.predictions import PredictingModel
from bayesweep.waiting import waiting
from bayesweep.workflow.session import Session
from bayesweep.workflow.stored_run import StoredRun

if TYPE_CHECKING:  # simulating does not wait for SciPy, nor a finished run for Dask's scheduler
    from bayesweep.execution.pool import Pool
    from bayesweep.inference.context import AnalysisContext


class Stage(Protocol):
    """A part of a run that adds rows to its folder."""

    def check(self, diff: Diff) -> None:
        """Raise InputError at faults that only workers can find. The folder is not yet changed."""

    def run(self) -> None:
        """Add the missing rows, and with `--until` go on until they are enough."""


def stages_of(session: Session) -> list[Stage]:
    """Return the study's stages, in order."""
    stages: list[Stage] = []
    if session.plan.trialwise:
        workers = TrialwiseWorkers(session)
        stages += [TrialwiseStage(session, workers), PopulationStage(session, workers)]
        stages.append(PredictionStage(session, workers))
    stages.append(PriorStage(session))
    return [*stages, JointStage(session)] if session.plan.joint_rows else stages


@waiting("Reading the rows")
def analysis_context(session: Session) -> "AnalysisContext":
    """Return the stored rows as they now stand, with the study's own request for a comparison."""
    from bayesweep.inference.context import AnalysisContext

    scheduler = session.executor.batch_scheduler() or session.options.client
    request = StoredRun(session.folder.given).request()
    return AnalysisContext.of(session.workspace.store, request, scheduler)


class TrialwiseWorkers:
    """The workers of all the trialwise stages, which load each model only once."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._pool: Pool[Any] | None = None

    def pool(self, tasks: int) -> "Pool[Any]":
        """Return the pool. If no worker has started, `tasks` says how many do."""
        if self._pool is None:
            plan, executor = self._session.plan, self._session.executor
            specs = {n: trialwise_spec(plan, n, self._session.staged) for n in plan.trialwise}
            self._pool = executor.enter_context(executor.pool(specs, tasks))
        return self._pool

    def close(self) -> None:
        """End the models' sandboxes, if any began."""
        if self._pool:
            self._pool.close()


class TrialwiseStage:
    """Fits each trialwise model to each participant's trials."""

    def __init__(self, session: Session, workers: TrialwiseWorkers) -> None:
        self._session, self._workers = session, workers
        self._check_results: Mapping[tuple[str, str], Any] = {}

    def check(self, diff: Diff) -> None:
        """Check the models on each participant who is new to them, or to their present code."""
        from bayesweep.adaptive.driver import TASKS_PER_FIT
        from bayesweep.plan.model_checks import check_models

        session = self._session
        models = trialwise_models(session.plan, diff)
        if names := unchecked_participants(diff, models):
            # The workers start now, so they must be enough for the others' unfinished fits too.
            tasks = TASKS_PER_FIT * sum(
                name in names or bool(session.run.until) or not m.status(key).has_ended(m.rows)
                for m in models.values()
                for name, key in m.keys.items()
            )
            ask = partial(session.executor.replies, self._workers.pool(tasks), tasks)
            with waiting("Checking the models against the trials"):
                self._check_results = check_models(session.plan, ask, names)

    def run(self) -> None:
        """Take every unfinished fit through its rounds."""
        from bayesweep.adaptive.driver import AdaptiveDriver
        from bayesweep.adaptive.trialwise.method import TrialwiseRounds
        from bayesweep.plan.model_checks import explained

        session, until = self._session, self._session.run.until
        method = TrialwiseRounds(
            self._check_results, until, partial(explained, session.plan), session.say
        )
        driver = AdaptiveDriver(method, session.executor, session.workspace.adaptive)
        if driver.tasks:
            driver.run(self._workers.pool(driver.tasks))
        if until and method.is_capped:
            session.say(
                f"Some factors of all the trials are not yet within {until.ratio:g}, and the cap "
                "on rows is reached. Raise it with --draws."
            )
        elif until:
            session.say(
                f"The factors of all the trials are within {until.ratio:g}, or beyond more rows' "
                "help."
            )


class PopulationStage:
    """Fits each trialwise model that has a population to all the participants together."""

    def __init__(self, session: Session, workers: TrialwiseWorkers) -> None:
        self._session, self._workers = session, workers

    def check(self, diff: Diff) -> None:
        """Check nothing. The plan has checked the population, and the first stage the models."""

    def run(self) -> None:
        """Take every unfinished population to its result."""
        session = self._session
        for name, population in session.plan.populations.items():
            from bayesweep.adaptive.population.host import PopulationHost
            from bayesweep.plan.model_checks import explained

            model = TrialwiseModel.among(session.workspace.adaptive)[name]
            pool = partial(self._workers.pool, len(population.people))
            PopulationHost(model, session.executor, pool, partial(explained, session.plan)).run()


class PredictionStage:
    """Finds what each trialwise model says of each trial, and lets it play from its posterior."""

    def __init__(self, session: Session, workers: TrialwiseWorkers) -> None:
        self._session, self._workers = session, workers

    def check(self, diff: Diff) -> None:
        """Check nothing. The first stage has checked the models and their tasks."""

    def run(self) -> None:
        """Make the predictions that are missing or outdated."""
        from bayesweep.adaptive.driver import AdaptiveDriver
        from bayesweep.adaptive.predictions import PredictionRounds
        from bayesweep.plan.model_checks import explained

        session = self._session
        fitted = TrialwiseModel.among(session.workspace.adaptive)
        models = {name: PredictingModel.of(each) for name, each in fitted.items()}
        method = PredictionRounds(models, partial(explained, session.plan), session.say)
        driver = AdaptiveDriver(method, session.executor, models)
        if driver.tasks:
            driver.run(self._workers.pool(driver.tasks), "Predicting each trial")
        self._workers.close()


class PriorStage:
    """Simulates each model at draws from its prior and at its grid's points, or imports it."""

    def __init__(self, session: Session) -> None:
        self._session = session

    def check(self, diff: Diff) -> None:
        """Check nothing. A simulator is tested along with its first rows."""

    def run(self) -> None:
        """Simulate the pending rows, and with `--until` double them while a factor is too wide."""
        session = self._session
        while True:
            session.executor.simulate(session.options.batch, session.check_statistics)
            session.check_statistics(session.workspace.statistics)
            if session.executor.pending_calls or not (draws := self._more_draws()):
                return
            session.draws = draws
            session.check_adoptable(diff := session.diff())
            session.reconcile(diff)

    def _more_draws(self) -> dict[str, int]:
        """Return the draws that `--until` asks for next, if any, and say why."""
        session, until, plan = self._session, self._session.run.until, self._session.plan
        if not until or len(plan.models) < 2:
            return {}
        from bayesweep.inference.findings import is_settled

        with waiting("Weighing the evidence so far"):
            is_precise = is_settled(analysis_context(session), until.ratio)
        if is_precise:
            session.say(
                f"Each statistic's factors are within {until.ratio:g}, decisive, "
                "or beyond the help of more draws."
            )
            return {}
        more = until.capped_draws(plan, {name: 2 * n for name, n in session.draws.items()})
        if any(more[name] > session.workspace.records[name].draws for name in more):
            session.say(
                f"Some factors are still too wide: going on to {max(more.values()):,} draws."
            )
            return more
        has_room = any(more[name] < draws_limit(plan, name) for name in more)
        session.say(
            f"Some factors are not yet within {until.ratio:g}, and the cap on draws is reached. "
            + ("Raise it with --draws." if has_room else "No run holds more.")
        )
        return {}


class JointStage:
    """Fits each ordinary simulator to each observed dataset's statistics, taken together."""

    def __init__(self, session: Session) -> None:
        self._session = session

    def check(self, diff: Diff) -> None:
        """Check nothing. The rows from the prior test the simulators, and name their statistics."""

    def run(self) -> None:
        """Aim the fits at the statistics that all models give, and take them through rounds."""
        from bayesweep.adaptive.driver import AdaptiveDriver
        from bayesweep.adaptive.surrogate_likelihood.method import JointRounds

        session = self._session
        workspace, executor = session.workspace, session.executor
        given = {name: workspace.statistics[name] for name in session.plan.models}
        is_ready = all(given.values())  # else some model's rows all failed
        models = joint_models(session.folder, session.plan, session.observed, given)
        workspace.list_adaptive({**models} if is_ready else {})
        driver = AdaptiveDriver(
            JointRounds(workspace, lambda: pool.threads), executor, workspace.adaptive
        )
        if driver.tasks:
            with executor.pool(executor.prior_specs(), driver.tasks) as pool:
                driver.run(pool)
