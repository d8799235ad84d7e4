"""The factors, as figures and tables."""

from bayesweep.inference.comparison import Weighs
from bayesweep.report.factor_figure import COLUMNS, drawable, factor_figure, pairs_to_draw
from bayesweep.report.factor_tables import cautions, factor_table, likelihood_table
from bayesweep.report.subject import Context, Picture, Subject

TITLE = "Evidence"
MAX_ROWS = 2500  # of a table; enough for 10 models and 50 statistics


def context(subject: Subject) -> Context | None:
    """Return the figures and tables of the factors, or of the likelihoods if there are none."""
    findings, factors = subject.findings, subject.findings.factors
    source = "log_evidence" if len(findings.log_evidence) else "likelihoods"
    table = likelihood_table(findings, MAX_ROWS if factors.empty or source == "log_evidence" else 0)
    shared = {"likelihoods": table, "source": source, "cautions": cautions(findings), "table": None}
    if factors.empty:
        return shared if len(table) else None
    pairs, drawn = pairs_to_draw(factors), drawable(factors)
    pictures = [
        Picture.of(factor_figure(drawn, pairs[k : k + COLUMNS], findings), "Factors on a log axis")
        for k in range(0, len(pairs), COLUMNS)
    ]
    return shared | {
        "pictures": pictures,
        "some_pairs": 2 * len(pairs) < len(factors[["model", "against"]].drop_duplicates()),
        "some_rows": len(drawn) < len(factors),
        "several": factors.observed.nunique() > 1,
        "tails": bool((factors.weighs == Weighs.TAIL).any()),
        "table": factor_table(findings, MAX_ROWS),
    }
