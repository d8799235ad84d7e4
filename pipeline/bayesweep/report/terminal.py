"""Evidence as plain text."""

import io
import textwrap

import rich.table
from rich import box
from rich.console import Console
from rich.padding import Padding

from bayesweep.inference.findings import Findings
from bayesweep.inference.tables import leading
from bayesweep.report import check_text, factor_text, group_text
from bayesweep.report.factor_tables import (
    Cell,
    Table,
    cautions,
    factor_table,
    likelihood_table,
    overall_table,
)
from bayesweep.report.overview_text import overview_lines
from bayesweep.report.text import printable
from bayesweep.wording import counted

WIDTH = 88  # fixed, so that a log reads like the screen
MAX_ROWS = 60  # of one table; the files have the rest
FEW_DATASETS = 5  # more are summarised, so that the text does not grow with them
SHORT = 20  # rows of a table in that summary
ACROSS = 4  # models whose probabilities fit side by side
_TITLE = "~"  # keeps a line for a title, which runs across the columns
_RULED = box.Box("    \n    \n -- \n" + "    \n" * 5, ascii=True)  # one rule, under the headings


def evidence_text(findings: Findings, checks: bool = False) -> str:
    """The factors and the fit, or what there is to say of a study that has neither.

    `checks` adds those that take longer: recovery, sensitivity and posteriors.
    """
    is_many = len(findings.question.observed) > FEW_DATASETS
    warnings = cautions(findings)
    if is_many and len(warnings) > FEW_DATASETS:
        warnings[FEW_DATASETS:] = ["there are more such notes in bayes_factors.csv"]
    warnings += check_text.misfits(findings)
    blocks = [[line for each in warnings for line in _wrapped(each, "Caution: ")]]
    if len(findings.group):
        blocks = [*_group(findings, is_many), *blocks]
        blocks += [] if is_many else _factors(findings)
    elif len(findings.factors):
        blocks += _factors(findings)
    elif len(findings.likelihoods) or len(findings.log_evidence):
        whole = "log_evidence.csv" if len(findings.log_evidence) else "`run.compare().likelihoods`"
        blocks.append(_wrapped("No Bayes factors: no two models give an observed statistic."))
        blocks += _table(
            likelihood_table(findings, SHORT if is_many else MAX_ROWS), whole, not is_many
        )
    else:
        blocks += _overview(findings)
    if fits := check_text.fit_lines(findings):
        blocks.append(_section(f"Fit: {check_text.FIT_GUIDE}", fits))
        blocks += _checks(findings) if checks else []
    if checks and (fits or findings.question.selected_adaptive):
        blocks.append(_posteriors(findings))
    return "\n\n".join("\n".join(block) for block in blocks if block)


def _group(findings: Findings, is_many: bool) -> list[list[str]]:
    """Of many datasets, only the leading estimator's results, and no footnotes on the sums."""
    group, overall, most = findings.group, findings.overall, MAX_ROWS
    if is_many:
        group, overall, most = leading(group), leading(overall), SHORT
    blocks = [
        _wrapped(" ".join([group_text.headline(findings), *group_text.sameness(findings)])),
        *_table(group_text.group_table(findings, group, most), "group.csv", is_tight=True),
        _wrapped(group_text.GUIDE),
        _wrapped(
            f"Over all {group_text.noun(findings)}s, if one model produced them all independently "
            "(natural logs; above 0 favours the first model; > marks a bound):"
        ),
        *_table(overall_table(findings, overall, most), "`run.compare().overall`", not is_many),
    ]
    if is_many:
        row = group_text.leaders(findings)[0]
        table = group_text.participant_table(findings, row, FEW_DATASETS, ACROSS)
        blocks.append(_wrapped(f"The leading models' probabilities, where {row.model} does worst:"))
        blocks += _table(table, "the report, and bayes_factors.csv", is_tight=True)
        blocks += map(_wrapped, factor_text.disagreements(findings))
    return [*blocks, *(_wrapped(each, "Caution: ") for each in group_text.sole_deciders(findings))]


def _factors(findings: Findings) -> list[list[str]]:
    table = factor_table(findings, MAX_ROWS)
    guide = "A factor above 1 favours the first model. Brackets hold 95% Monte Carlo intervals."
    if len(table.headings) > 1:
        guide += " A tail factor compares the chances of a value at least as extreme."
    if findings.factors.statistic.nunique() > 1:
        guide += " Do not multiply the factors of different statistics."
    blocks = [_wrapped(guide), *_table(table, "bayes_factors.csv (`compare` writes it to --out)")]
    blocks += map(_wrapped, factor_text.disagreements(findings))
    heading = factor_text.probability_heading(findings)
    return [*blocks, _section(heading, factor_text.probability_lines(findings))]


def _checks(findings: Findings) -> list[list[str]]:
    recovery = findings.checks.recovery
    return [
        _wrapped(check_text.recovery_sentence(recovery) if recovery else ""),
        _wrapped(check_text.sensitivity_sentence(findings)),
    ]


def _posteriors(findings: Findings) -> list[str]:
    table, are_near = findings.checks.posteriors.table, not findings.question.selected_adaptive
    whose = f" for “{table.observed[0]}”" if table.observed.nunique() > 1 else ""
    heading = (
        f"Parameters{' of the nearest datasets' * are_near}{whose}, as medians and central 95%:"
    )
    return _section(heading, check_text.posterior_lines(findings))


def _section(heading: str, items: list[str]) -> list[str]:
    lines = [line for item in items for line in _wrapped(item, "- ")]
    return _wrapped(heading) + lines if lines else []


def _table(
    table: Table, whole: str, with_notes: bool = True, is_tight: bool = False
) -> list[list[str]]:
    """`is_tight` saves room by setting the headings over the intervals."""
    drawn = rich.table.Table(box=_RULED, show_edge=False, padding=0)
    drawn.add_column(table.subject, overflow="fold")  # cut short, two names could look alike
    for heading in table.headings:
        if is_tight:
            drawn.add_column(no_wrap=True)
            drawn.add_column(_one_line(heading), overflow="fold", min_width=12)
        else:
            drawn.add_column(f"  {heading}", justify="right", no_wrap=True)
            drawn.add_column(no_wrap=True)
    for rows in table.groups.values():
        drawn.add_row(_TITLE)
        for name, cells in rows:
            texts = (text for cell in cells for text in (cell.value, _after(cell, with_notes)))
            drawn.add_row(Padding.indent(_one_line(name), 2), *texts)
    text = io.StringIO()
    plain = {"markup": False, "emoji": False, "color_system": None, "force_jupyter": False}
    Console(file=text, width=WIDTH, height=MAX_ROWS, **plain).print(drawn)  # type: ignore[arg-type]
    titles, lines = map(_wrapped, table.groups), []
    for line in map(str.rstrip, text.getvalue().splitlines()):
        lines += next(titles) if line == _TITLE else [line]
    if table.left_out:
        lines += _wrapped(f"... and {counted(table.left_out, 'more row')}: see {whole}.")
    notes = [line for note, k in table.footnotes.items() for line in _wrapped(note, f"({k}) ")]
    return [lines, notes] if with_notes else [lines]


def _after(cell: Cell, with_notes: bool) -> str:
    mark = f" ({cell.footnote})" if cell.footnote and with_notes else ""
    return f"{cell.interval}{mark}".lstrip()


def _overview(findings: Findings) -> list[list[str]]:
    is_observed = bool(findings.question.observed)
    reason = "no dataset gives an observed statistic" if is_observed else "nothing was observed"
    models = [_section(*each) or _wrapped(each[0]) for each in overview_lines(findings)]
    advice = f"No Bayes factors, as {reason}. `bayesweep export` writes every dataset to a table."
    return [*models, _wrapped(advice)]


def _one_line(text: str) -> str:
    return " ".join(printable(text).split())


def _wrapped(text: str, lead: str = "") -> list[str]:
    indent = " " * len(lead)
    return textwrap.wrap(
        _one_line(text),
        WIDTH,
        initial_indent=lead,
        subsequent_indent=indent,
        break_on_hyphens=False,
    )
