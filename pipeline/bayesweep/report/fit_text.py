"""What to say of a study with one model, which is a fit and no comparison."""

import math

from bayesweep.inference.findings import Findings
from bayesweep.report.factor_tables import LOG_DIGITS, Cell, ResultTable
from bayesweep.report.text import estimate, percent
from bayesweep.wording import counted, number


def is_one_model(findings: Findings) -> bool:
    """Return whether just one model was weighed against something observed."""
    return len({model for each in findings.comparisons for model in each.by_model}) == 1


def headline(findings: Findings) -> str:
    """Name the one model, with its log evidence if it has one."""
    evidence, count = findings.log_evidence, len(findings.request.observed)
    model = next(model for each in findings.comparisons for model in each.by_model)
    said = f"{model} was fitted" + (f" to {counted(count, 'dataset')}" if count > 1 else "")
    if evidence.empty or len(evidence) != count:
        return f"{said}."
    known, rest = (evidence[evidence.log_evidence.notna() == each] for each in (True, False))
    total = known.log_evidence.sum()
    low = total - math.hypot(*(known.log_evidence - known.low).fillna(0)) + rest.low.sum()
    high = total + math.hypot(*(known.high - known.log_evidence).fillna(0)) + rest.high.sum()
    value = estimate(math.nan if len(rest) else total, low, high, -math.inf, LOG_DIGITS)
    summed = ", summed over them," if count > 1 else ""
    return f"{said}. Its log evidence{summed} is {' '.join(value).strip()}."


def parameter_table(findings: Findings, most: int) -> tuple[ResultTable, str]:
    """Return a table of the one model's parameters, and how to read it."""
    rows = findings.checks.posteriors.table.dropna(subset="mean")
    groups, several = list(rows.groupby("parameter", sort=False)), rows.observed.nunique() > 1
    headings = ["Middle", "Least", "Greatest"] if several else ["Posterior"]
    table = ResultTable("parameter", headings, left_out=len(groups[most:]))
    for name, own in groups[:most]:
        row = own.iloc[0]
        if several:
            cells = [Cell(number(each)) for each in own["mean"].quantile([0.5, 0, 1])]
        elif math.isnan(row["median"]):
            cells = [Cell(percent(row["mean"]))]
        else:
            cells = [Cell(*estimate(row["median"], row.low, row.high))]
        table.add("", name, *cells)
    if several:
        return table, "These are of the datasets' posterior means. posteriors.csv has each one's."
    return table, "Each parameter has its median and central 95%."
