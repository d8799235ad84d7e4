"""What each model gave, for a study that has no factors to show."""

import math

from bayesweep.data.elements import array_groups
from bayesweep.inference.findings import Findings
from bayesweep.inference.overview import Extent, Overview
from bayesweep.inference.prior_rows import PriorRows
from bayesweep.report.notes import word
from bayesweep.report.text import small_percent
from bayesweep.wording import counted, number

MAX_STATISTICS = 12  # of one model, so that a few models fit a screen


def overview_lines(findings: Findings) -> list[tuple[str, list[str]]]:
    """Return a sentence on each model's rows, and a line for each of its statistics."""
    return [
        (_rows(each), _statistics(each, findings))
        if each.extents
        else (_why_none(each.prior_rows), [])
        for each in findings.overviews.values()
    ]


def _rows(overview: Overview) -> str:
    prior_rows, failed = overview.prior_rows, overview.totals.failed_rows
    said = f"{prior_rows.model}: {counted(overview.totals.datasets, 'dataset')}"
    if (points := prior_rows.simulations.models[prior_rows.model].points) > 1:
        said += f" over {points:,} points"
    if prior_rows.rows < prior_rows.planned_rows:
        planned = prior_rows.planned_rows
        said += f", from the first {prior_rows.rows:,} of an unfinished {planned:,} rows"
    if failed:
        said += f"; {counted(failed, 'more row')} failed"
    return f"{said}."


def _why_none(prior_rows: PriorRows) -> str:
    if prior_rows.obstacle:
        return f"{word(prior_rows.obstacle)}."
    if not prior_rows.has_named_statistics:
        return f"{prior_rows.model}: no datasets; {counted(prior_rows.rows, 'row')} failed."
    if not prior_rows.statistics:
        return f"{prior_rows.model} gives none of the chosen statistics."
    return f"{prior_rows.model} has no draw within its new prior."


def _statistics(overview: Overview, findings: Findings) -> list[str]:
    extents, lines = list(overview.extents.values()), []
    groups = (
        list(array_groups(list(overview.extents)).items()) if overview.totals.has_datasets else []
    )
    for name, positions in groups[:MAX_STATISTICS]:
        own = [extents[position] for position in positions]
        said = _single(own[0]) if name in overview.extents else _array(own)
        lines.append(f"{findings.label(name)}: {said}.")
    if others := len(groups[MAX_STATISTICS:]):
        lines.append(f"And {counted(others, 'more statistic')}.")
    return lines


def _single(extent: Extent) -> str:
    said = _range([extent])
    if extent.low < extent.high:
        said += f", median about {number(extent.median)}"
    if 0 < extent.not_finite < 1:
        said += f"; undefined or infinite in {small_percent(extent.not_finite)}"
    return said


def _array(extents: list[Extent]) -> str:
    return f"{counted(len(extents), 'element')}, {_range(extents)}"


def _range(extents: list[Extent]) -> str:
    if not (finite := [each for each in extents if not math.isnan(each.low)]):
        return "no finite value"
    low, high = min(each.low for each in finite), max(each.high for each in finite)
    if low == high:
        return f"only {number(low, 6)}"
    # A large offset must not hide the range.
    digits = min(max(2 + math.ceil(math.log10(max(-low, high) / min(high - low, 1e308))), 4), 15)
    return f"{number(low, digits)} to {number(high, digits)}"
