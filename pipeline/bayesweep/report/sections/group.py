"""Several observed datasets: the group result, their sum, and each one's own evidence."""

from bayesweep.report import group_text
from bayesweep.report.factor_tables import overall_table, title_of
from bayesweep.report.factor_text import prior_odds
from bayesweep.report.participant_figure import participant_figure
from bayesweep.report.sections.factors import MAX_ROWS
from bayesweep.report.subject import Context, Picture, Subject

TITLE = "The group"
MAX_STATISTICS = 6  # that get a figure and a table of the participants


def context(subject: Subject) -> Context | None:
    """Return the group's tables and figures, or None without several datasets."""
    findings = subject.findings
    if findings.group.empty:
        return None
    leaders, participants = group_text.leaders(findings), []
    noun = group_text.noun(findings)
    for row in leaders[:MAX_STATISTICS]:
        shares = group_text.by_participant(findings, row)
        figure = participant_figure(shares, title_of(row, findings), noun)
        table = group_text.participant_table(findings, row, MAX_ROWS)
        participants.append((Picture.of(figure, "Each dataset's model probabilities"), table))
    return {
        "noun": noun,
        "prior_odds": prior_odds(findings),
        "apart": group_text.unfitted(findings, MAX_ROWS)
        + group_text.sole_deciders(findings, MAX_ROWS),
        "sameness": group_text.sameness(findings),
        "guide": group_text.GUIDE,
        "tables": [
            group_text.group_table(findings, rows, MAX_ROWS)
            for _, rows in findings.group.groupby(findings.group.estimator != leaders[0].estimator)
        ],
        "overall": overall_table(findings, findings.overall, MAX_ROWS),
        "participants": participants,
        "left_out": len(leaders[MAX_STATISTICS:]),
    }
