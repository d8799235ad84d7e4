"""What `bayesweep check` finds, in words."""

import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path
from textwrap import indent

from bayesweep.data.observed import check_named_statistics
from bayesweep.errors import InputError
from bayesweep.plan.code.signature import SEEMINGLY_FALSE
from bayesweep.plan.space import bytes_per_adaptive_row, bytes_per_row
from bayesweep.plan.study import Plan
from bayesweep.plan.worker_specs import prior_spec
from bayesweep.simulators.sandbox.dry_run import DryRun, dry_run
from bayesweep.study.definition import Definition
from bayesweep.study.sampler import words_of
from bayesweep.wording import counted, duration, size
from bayesweep.workflow.check_trialwise import check_trialwise
from bayesweep.workflow.observing import observed_of, simulated_form

SHOWN_STATISTICS = 12  # about a line or two


def check_study(study: Definition) -> Iterator[str]:
    """Yield lines as they become known. End with an InputError if anything must be mended."""
    plan = Plan(study)
    seconds, needed, is_least = 0.0, 0.0, False
    if plan.trialwise:  # first, since a model's mistakes would also spoil its example dataset
        seconds, needed, is_least = yield from check_trialwise(plan)
    observed = observed_of(plan, simulated_form(plan))
    yield from (f"warning: {each}" for each in plan.cautions)
    yield from (f"warning: {caution}" for each in observed for caution in each.cautions)
    yield from (f"warning: {each}" for each in plan.lacking(observed))
    for name, table in plan.imported.items():
        yield f"{name}: {counted(table.rows, 'dataset')} to import from {table.file.path.name}"
        yield f"  {_statistics(table.statistics)}"
    dry_runs: dict[str, DryRun] = {}
    for name, model in plan.models.items():
        tried = dry_runs[name] = dry_run(prior_spec(plan, name))
        planned = counted(model.draws * len(model.points), "dataset")
        yield f"{name}: {planned}, {tried.rows:,} tried"
        if rows := plan.joint_rows.get(name):
            yield f"  and {counted(rows, 'adaptive row')} for each observed dataset"
            seconds += rows * len(observed) * (tried.seconds_per_row or 0)
        words_by_name = {} if model.code.program else words_of(model.constants, model.points)
        for parameter, words in words_by_name.items():
            for word in (each for each in words if str(each).lower() in SEEMINGLY_FALSE):
                tried.warnings.append(
                    f"{parameter} arrives as the word {word!r}, which Python takes as true. "
                    "For a truth value write false, and for nothing, null"
                )
        yield from (indent(line, "  ") for line in _findings(tried))

    faults = [f"{name}: {fault}" for name, tried in dry_runs.items() for fault in tried.faults]
    if all(tried.statistics for tried in dry_runs.values()):
        named = [e.statistics for models in (dry_runs, plan.imported) for e in models.values()]
        given = list(dict.fromkeys(name for names in named for name in names))
        try:
            with study.origin.locating():
                check_named_statistics(plan.spec, observed, given)
        except InputError as error:
            faults.append(str(error))
        yield from _estimates(plan, dry_runs, len(observed), seconds, needed, is_least)
    if faults:
        raise InputError("\n".join(faults))
    warnings = [
        plan.cautions,
        plan.lacking(observed),
        *(each.warnings for each in dry_runs.values()),
    ]
    is_warned = any(warnings) or any(each.cautions for each in observed)
    verdict = "No mistakes found, but see the warnings" if is_warned else "No mistakes found"
    yield f"{verdict}. {counted(len(observed), 'observed dataset')}."


def _statistics(names: Sequence[str]) -> str:
    """Return a line that names the first few statistics."""
    more = f" and {len(names) - SHOWN_STATISTICS:,} more" if names[SHOWN_STATISTICS:] else ""
    return f"statistics: {', '.join(names[:SHOWN_STATISTICS])}{more}"


def _findings(tried: DryRun) -> Iterator[str]:
    """Yield a dry run's statistics, speed and warnings."""
    if tried.statistics:
        yield _statistics(tried.statistics)
    if tried.seconds_per_row is not None:
        seconds = tried.seconds_per_row
        yield (
            f"{seconds:.3g} s a dataset" if seconds >= 0.1 else f"{seconds * 1000:.2g} ms a dataset"
        )
    yield from (f"warning: {each}" for each in tried.warnings)


def _estimates(
    plan: Plan,
    dry_runs: dict[str, DryRun],
    datasets: int,
    seconds: float,
    needed: float,
    is_least: bool,
) -> Iterator[str]:
    """Yield the run's time and disk. The last three are of its adaptive rounds."""
    from dask.system import CPU_COUNT

    needed += sum(each.stored_bytes for each in plan.imported.values())
    needed += sum(f.path.stat().st_size for f in {each.file for each in plan.imported.values()})
    for name, model in plan.models.items():
        rows, block = model.draws * len(model.points), model.simulator.block or 1
        seconds += -(-rows // block) * block * (dry_runs[name].seconds_per_row or 0)
        statistics, adaptive = len(dry_runs[name].statistics), plan.joint_rows.get(name, 0)
        needed += rows * bytes_per_row(model, statistics)
        needed += adaptive * datasets * bytes_per_adaptive_row(len(model.priors), statistics)
    free = shutil.disk_usage(Path.cwd()).free
    yield (
        f"Time: {'at least' if is_least else 'about'} {duration(seconds)} of CPU, so "
        f"{duration(seconds / CPU_COUNT)} on this machine's {counted(CPU_COUNT, 'core')}, plus "
        "a few seconds to start and finish."
    )
    yield f"Disk: up to about {size(max(needed, 1e5))}; {size(free)} are free here."
