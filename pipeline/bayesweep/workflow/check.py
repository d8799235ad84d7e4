"""What `bayesweep check` finds, in words."""

import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path
from textwrap import indent

from bayesweep.data.observed import check_named_statistics
from bayesweep.errors import InputError
from bayesweep.execution.briefing import job_of
from bayesweep.simulators.plan import Plan
from bayesweep.simulators.sandbox.rehearsal import Rehearsal, rehearse
from bayesweep.simulators.signature import SEEMINGLY_FALSE
from bayesweep.store.space import bytes_per_adaptive_row, bytes_per_row
from bayesweep.study.definition import Definition
from bayesweep.study.sampler import words_of
from bayesweep.wording import counted, duration, size
from bayesweep.workflow.observing import observed_of, simulated_form

SHOWN_STATISTICS = 12  # about a line or two


def check_study(study: Definition) -> Iterator[str]:
    """Lines as they become known. Ends with an InputError if anything must be mended."""
    plan = Plan(study)
    seconds = 0.0
    if plan.trialwise:  # first, since a model's mistakes would also spoil its example dataset
        from bayesweep.workflow.check_trialwise import check_trialwise

        seconds = yield from check_trialwise(plan)
    observed = observed_of(plan, simulated_form(plan))
    yield from (f"warning: {each}" for each in plan.cautions)
    yield from (f"warning: {caution}" for each in observed for caution in each.cautions)
    yield from (f"warning: {each}" for each in plan.lacking(observed))
    for name, table in plan.imported.items():
        yield f"{name}: {counted(table.rows, 'dataset')} to import from {table.file.path.name}"
        yield f"  {_statistics(table.statistics)}"
    rehearsals: dict[str, Rehearsal] = {}
    for name, model in plan.models.items():
        rehearsal = rehearsals[name] = rehearse(job_of(plan, name))
        planned = counted(model.draws * len(model.points), "dataset")
        yield f"{name}: {planned}, {rehearsal.rows:,} tried"
        if rows := plan.joint_rows.get(name):
            yield f"  and {counted(rows, 'adaptive row')} for each observed dataset"
            seconds += rows * len(observed) * (rehearsal.seconds_per_row or 0)
        worded = {} if model.code.program else words_of(model.constants, model.points)
        for parameter, words in worded.items():
            for word in (each for each in words if str(each).lower() in SEEMINGLY_FALSE):
                rehearsal.warnings.append(
                    f"{parameter} arrives as the word {word!r}, which Python takes as true. "
                    "For a truth value write false, and for nothing, null"
                )
        yield from (indent(line, "  ") for line in _findings(rehearsal))

    faults = [
        f"{name}: {fault}" for name, rehearsal in rehearsals.items() for fault in rehearsal.faults
    ]
    if all(rehearsal.statistics for rehearsal in rehearsals.values()):
        named = [e.statistics for models in (rehearsals, plan.imported) for e in models.values()]
        given = list(dict.fromkeys(name for names in named for name in names))
        try:
            with study.origin.locating():
                check_named_statistics(plan.spec, observed, given)
        except InputError as error:
            faults.append(str(error))
        yield from _estimates(plan, rehearsals, seconds, len(observed))
    if faults:
        raise InputError("\n".join(faults))
    warnings = [
        plan.cautions,
        plan.lacking(observed),
        *(each.warnings for each in rehearsals.values()),
    ]
    is_warned = any(warnings) or any(each.cautions for each in observed)
    verdict = "No mistakes found, but see the warnings" if is_warned else "No mistakes found"
    yield f"{verdict}. {counted(len(observed), 'observed dataset')}."


def _statistics(names: Sequence[str]) -> str:
    more = f" and {len(names) - SHOWN_STATISTICS:,} more" * (len(names) > SHOWN_STATISTICS)
    return f"statistics: {', '.join(names[:SHOWN_STATISTICS])}{more}"


def _findings(rehearsal: Rehearsal) -> Iterator[str]:
    if rehearsal.statistics:
        yield _statistics(rehearsal.statistics)
    if rehearsal.seconds_per_row is not None:
        seconds = rehearsal.seconds_per_row
        yield (
            f"{seconds:.3g} s a dataset" if seconds >= 0.1 else f"{seconds * 1000:.2g} ms a dataset"
        )
    yield from (f"warning: {each}" for each in rehearsal.warnings)


def _estimates(
    plan: Plan, rehearsals: dict[str, Rehearsal], seconds: float, datasets: int
) -> Iterator[str]:
    from dask.system import CPU_COUNT

    from bayesweep.workflow.steering import adaptive_rows

    needed = float(sum(each.stored_bytes for each in plan.imported.values()))
    needed += sum(f.path.stat().st_size for f in {each.file for each in plan.imported.values()})
    for name, model in plan.models.items():
        rows, block = model.draws * len(model.points), model.simulator.block or 1
        seconds += -(-rows // block) * block * (rehearsals[name].seconds_per_row or 0)
        statistics, adaptive = len(rehearsals[name].statistics), plan.joint_rows.get(name, 0)
        needed += rows * bytes_per_row(model, statistics)
        needed += adaptive * datasets * bytes_per_adaptive_row(len(model.priors), statistics)
    for name, rows in adaptive_rows(plan).items():
        needed += rows * datasets * bytes_per_adaptive_row(len(plan.trialwise[name].model.priors))
    free = shutil.disk_usage(Path.cwd()).free
    yield (
        f"Time: about {duration(seconds)} of CPU, so {duration(seconds / CPU_COUNT)} on this "
        f"machine's {counted(CPU_COUNT, 'core')}, plus a few seconds to start and finish."
    )
    yield f"Disk: up to about {size(max(needed, 1e5))}; {size(free)} are free here."
