"""A run from start to finish. To follow a row from study to report, begin at `carry_out`."""

from collections.abc import Callable
from os import PathLike
from typing import TYPE_CHECKING, Any

from bayesweep.store.manifest import remove_results
from bayesweep.study.definition import Study, definition_of
from bayesweep.waiting import waiting
from bayesweep.workflow.observing import keep_form, observe
from bayesweep.workflow.prepare import Options, PreparedRun, prepare
from bayesweep.workflow.results import Run
from bayesweep.workflow.session import Session, open_session
from bayesweep.workflow.stages import analysis_context, stages_of
from bayesweep.workflow.stored_run import StoredRun

if TYPE_CHECKING:  # simulating does not wait for SciPy
    from bayesweep.inference.findings import Findings
    from bayesweep.inference.sweeps.influence import SweptModel

MOST_CAUTIONS = 5  # said before simulating; the table of factors has them all


def run(
    study: Study | str | PathLike[str],
    out: str | PathLike[str] | None = None,
    *,
    draws: int | None = None,
    workers: int | None = None,
    cluster: str | PathLike[str] | None = None,
    client: Any = None,
    batch: int | None = None,
    until: float | None = None,
    retry_failed: bool = False,
    redo: bool = False,
    accept_code_change: bool = False,
    report: bool = True,
) -> Run:
    """Simulate what is missing, then write the evidence and the report.

    The options are those of `bayesweep run`; `client` is a Dask client of your own. Failed rows
    raise nothing: they are reported, and `Run.status` lists them.
    """
    options = Options(**{k: v for k, v in locals().items() if k not in ("study", "out")})
    prepared = prepare(definition_of(study), out, options)
    carry_out(prepared)
    return Run(prepared.folder.given)


def carry_out(
    prepared: PreparedRun, before_change: Callable[[], None] = lambda: None
) -> "tuple[Findings, list[SweptModel]]":
    """Check the study against its folder, add the missing rows, and publish what they say.

    `before_change` is called once the checks have passed, just before the folder first changes.
    """
    prepared.source.check()
    with open_session(prepared) as session:
        with session.executor:
            diff, stages = session.diff(), stages_of(session)
            session.observed, form = observe(session)
            session.check_adoptable(diff)
            _say_cautions(session)
            for stage in stages:
                stage.check(diff)

            session.reconcile(diff, before_change)  # until here, the folder is as it was
            if form:
                keep_form(session.plan, session.folder, form)
            for stage in stages:
                stage.run()
            findings = _analyse(session)
        return findings, _publish(session, findings)


def _say_cautions(session: Session) -> None:
    """Say the first few cautions about the study and its observed datasets."""
    plan, observed = session.plan, session.observed
    own = (caution for each in observed for caution in each.cautions)
    for caution in [*plan.logged_cautions, *own, *plan.lacking(observed)][:MOST_CAUTIONS]:
        session.say(f"Caution: {caution}.")


def _analyse(session: Session) -> "Findings":
    """Weigh the evidence and check it, while the workers are still there to help."""
    from bayesweep.inference.findings import find

    context = analysis_context(session)
    with waiting("Weighing the evidence"):
        findings = find(context)
    with waiting("Checking the factors"):
        findings.finish(thorough=session.options.report)
    return findings


@waiting("Writing the results")
def _publish(session: Session, findings: "Findings") -> "list[SweptModel]":
    """Write the tables, the Zarr stores of results, and the report. Return the sweeps' results."""
    from bayesweep.inference.dataset import evidence_arrays
    from bayesweep.store.adaptive import read_adaptive
    from bayesweep.store.adaptive_rows import write_adaptive_zarr
    from bayesweep.store.outputs import write_results
    from bayesweep.workflow.comparing import Evidence
    from bayesweep.workflow.sweeps import influence_table, published_influence

    folder = session.folder
    session.workspace.lock.check()
    if not folder.bayes_factors.exists():  # any report is of the run when unfinished
        remove_results(folder)
    evidence, stored = Evidence(findings), StoredRun(folder.given)
    sweeps = published_influence(stored)
    tables = {"bayes_factors": evidence.bayes_factors}
    for name, path in folder.optional_tables.items():
        table = influence_table(sweeps) if name == "influence" else getattr(evidence, name)
        if len(table):
            tables[name] = table
        else:
            path.unlink(missing_ok=True)
    write_results(folder, tables, *evidence_arrays(findings))
    if adaptive := read_adaptive(folder):
        write_adaptive_zarr(folder, adaptive)
    finished = Run(folder.given)
    status = finished.status()
    if status["failed"] or status["pending"]:
        session.say(f"Rows failed: {status['failed']:,}. Pending: {status['pending']:,}.")
    if session.options.report:
        from bayesweep.workflow.reporting import write_report

        write_report(stored, finished, findings, session.plan.panels, sweeps)
    return sweeps
