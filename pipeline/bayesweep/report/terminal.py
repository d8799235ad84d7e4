"""Evidence as plain text."""

import textwrap

from rich.cells import cell_len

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
from bayesweep.report.text import Specs, printable
from bayesweep.wording import counted

WIDTH = 88
MAX_ROWS = 60  # of one table


def evidence_text(findings: Findings, specs: Specs, checks: bool = False) -> str:
    """The factors and the fit, or what there is to say of a study that has neither.

    `checks` adds those that take longer: recovery, sensitivity and posteriors.
    """
    warnings = cautions(findings) + check_text.misfits(findings, specs)
    blocks = [[line for each in warnings for line in _wrapped(each, "Caution: ")]]
    if len(findings.factors):
        blocks += _factors(findings, specs)
    elif len(findings.likelihoods):
        blocks.append(_wrapped("No Bayes factors: no two models give an observed statistic."))
        blocks += _table(likelihood_table(findings, specs, MAX_ROWS), "`run.compare().likelihoods`")
    else:
        blocks += _overview(findings, specs)
    if fits := check_text.fit_lines(findings, specs):
        blocks.append(_section(f"Fit: {check_text.FIT_GUIDE}", fits))
        blocks += _checks(findings) if checks else []
    return "\n\n".join("\n".join(block) for block in blocks if block)


def _factors(findings: Findings, specs: Specs) -> list[list[str]]:
    table = factor_table(findings, specs, MAX_ROWS)
    guide = "A factor above 1 favours the first model. Brackets hold 95% Monte Carlo intervals."
    if "Tail factor" in table.headings:
        guide += " A tail factor compares the chances of a value at least as extreme."
    if findings.factors.statistic.nunique() > 1:
        guide += " Do not multiply the factors of different statistics."
    blocks = [_wrapped(guide), *_table(table, "bayes_factors.csv (`compare` writes it to --out)")]
    if len(findings.overall):
        blocks.append(
            ["Over all observed datasets (natural logs; above 0 favours the first model):"]
        )
        blocks += _table(overall_table(findings, specs, MAX_ROWS), "`run.compare().overall`")
    blocks += map(_wrapped, factor_text.disagreements(findings, specs))
    heading = factor_text.probability_heading(findings)
    return [*blocks, _section(heading, factor_text.probability_lines(findings))]


def _checks(findings: Findings) -> list[list[str]]:
    posteriors = findings.checks.posteriors
    whose = f" to {posteriors.observed[0]}" if posteriors.observed.nunique() > 1 else ""
    heading = f"Parameters of the nearest datasets{whose}, as medians and central 95%:"
    return [
        _wrapped(
            check_text.recovery_sentence(findings.checks.recovery)
            if findings.checks.recovery
            else ""
        ),
        _wrapped(check_text.sensitivity_sentence(findings)),
        _section(heading, check_text.posterior_lines(findings)),
    ]


def _section(heading: str, items: list[str]) -> list[str]:
    lines = [line for item in items for line in _wrapped(item, "- ")]
    return _wrapped(heading) + lines if lines else []


def _table(table: Table, whole: str) -> list[list[str]]:
    rows = [row for group in table.groups.values() for row in group]
    columns = [
        _column(heading, [cells[k] for _, cells in rows])
        for k, heading in enumerate(table.headings)
    ]
    heading, *numbers = ("   ".join(parts) for parts in zip(*columns, strict=True))
    longest = max(cell_len(_one_line(name)) for name, _ in [*rows, (table.subject, [])])
    width = max(min(longest, WIDTH - len(heading) - 4), len(table.subject))
    lines = [*_row(table.subject, width, heading), "-" * (width + len(heading) + 4)]
    remaining = iter(numbers)
    for title, group in table.groups.items():
        lines += _wrapped(title)
        for name, _ in group:
            lines += _row(name, width, next(remaining))
    if table.left_out:
        lines += _wrapped(f"... and {counted(table.left_out, 'more row')}: see {whole}.")
    notes = [line for note, k in table.footnotes.items() for line in _wrapped(note, f"({k}) ")]
    return [lines, notes]


def _column(heading: str, cells: list[Cell]) -> list[str]:
    width = max(len(cell.value) for cell in cells)
    texts = [" ".join(filter(None, [c.value.rjust(width), c.interval, _mark(c)])) for c in cells]
    width = max(map(len, [heading, *texts]))
    return [text.ljust(width) for text in [heading, *texts]]


def _mark(cell: Cell) -> str:
    return f"({cell.footnote})" if cell.footnote else ""


def _row(name: str, width: int, numbers: str) -> list[str]:
    """A name too long for its column gets lines of its own: cut short, two could look alike."""
    room = width - cell_len(_one_line(name))
    if room < 0:
        return [*_wrapped(name, "  "), f"{'':{width + 4}}{numbers}".rstrip()]
    return [f"  {_one_line(name)}{' ' * room}  {numbers}".rstrip()]


def _overview(findings: Findings, specs: Specs) -> list[list[str]]:
    is_observed = bool(findings.question.observed)
    reason = "no dataset gives an observed statistic" if is_observed else "nothing was observed"
    models = [_section(*each) or _wrapped(each[0]) for each in overview_lines(findings, specs)]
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
