"""Evidence as plain text."""

import io
import textwrap

import rich.table
from rich import box
from rich.console import Console
from rich.padding import Padding

from bayesweep.inference.findings import Findings
from bayesweep.report import check_text, factor_text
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
_RULED = box.Box("    \n    \n -- \n" + "    \n" * 5, ascii=True)  # one rule, under the headings


def evidence_text(findings: Findings, checks: bool = False) -> str:
    """The factors and the fit, or what there is to say of a study that has neither.

    `checks` adds those that take longer: recovery, sensitivity and posteriors.
    """
    warnings = cautions(findings) + check_text.misfits(findings)
    blocks = [[line for each in warnings for line in _wrapped(each, "Caution: ")]]
    if len(findings.factors):
        blocks += _factors(findings)
    elif len(findings.likelihoods):
        blocks.append(_wrapped("No Bayes factors: no two models give an observed statistic."))
        blocks += _table(likelihood_table(findings, MAX_ROWS), "`run.compare().likelihoods`")
    else:
        blocks += _overview(findings)
    if fits := check_text.fit_lines(findings):
        blocks.append(_section(f"Fit: {check_text.FIT_GUIDE}", fits))
        blocks += _checks(findings) if checks else []
    return "\n\n".join("\n".join(block) for block in blocks if block)


def _factors(findings: Findings) -> list[list[str]]:
    table = factor_table(findings, MAX_ROWS)
    guide = "A factor above 1 favours the first model. Brackets hold 95% Monte Carlo intervals."
    if len(table.headings) > 1:
        guide += " A tail factor compares the chances of a value at least as extreme."
    if findings.factors.statistic.nunique() > 1:
        guide += " Do not multiply the factors of different statistics."
    blocks = [_wrapped(guide), *_table(table, "bayes_factors.csv (`compare` writes it to --out)")]
    if len(findings.overall):
        blocks.append(
            ["Over all observed datasets (natural logs; above 0 favours the first model):"]
        )
        blocks += _table(overall_table(findings, MAX_ROWS), "`run.compare().overall`")
    blocks += map(_wrapped, factor_text.disagreements(findings))
    heading = factor_text.probability_heading(findings)
    return [*blocks, _section(heading, factor_text.probability_lines(findings))]


def _checks(findings: Findings) -> list[list[str]]:
    posteriors = findings.checks.posteriors
    whose = f" to {posteriors.observed[0]}" if posteriors.observed.nunique() > 1 else ""
    heading = f"Parameters of the nearest datasets{whose}, as medians and central 95%:"
    recovery = findings.checks.recovery
    return [
        _wrapped(check_text.recovery_sentence(recovery) if recovery else ""),
        _wrapped(check_text.sensitivity_sentence(findings)),
        _section(heading, check_text.posterior_lines(findings)),
    ]


def _section(heading: str, items: list[str]) -> list[str]:
    lines = [line for item in items for line in _wrapped(item, "- ")]
    return _wrapped(heading) + lines if lines else []


def _table(table: Table, whole: str) -> list[list[str]]:
    drawn = rich.table.Table(box=_RULED, show_edge=False, padding=0)
    drawn.add_column(table.subject, overflow="fold")  # cut short, two names could look alike
    for heading in table.headings:
        drawn.add_column(f"  {heading}", justify="right", no_wrap=True)
        drawn.add_column(no_wrap=True)
    for title, rows in table.groups.items():
        drawn.add_row(_one_line(title))
        for name, cells in rows:
            texts = (text for cell in cells for text in (cell.value, _after(cell)))
            drawn.add_row(Padding.indent(_one_line(name), 2), *texts)
    text = io.StringIO()
    plain = {"markup": False, "emoji": False, "color_system": None, "force_jupyter": False}
    Console(file=text, width=WIDTH, height=MAX_ROWS, **plain).print(drawn)  # type: ignore[arg-type]
    lines = [line.rstrip() for line in text.getvalue().splitlines()]
    if table.left_out:
        lines += _wrapped(f"... and {counted(table.left_out, 'more row')}: see {whole}.")
    notes = [line for note, k in table.footnotes.items() for line in _wrapped(note, f"({k}) ")]
    return [lines, notes]


def _after(cell: Cell) -> str:
    return f"{cell.interval} ({cell.footnote})".lstrip() if cell.footnote else cell.interval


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
