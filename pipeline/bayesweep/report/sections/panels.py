"""The study's own figures and tables."""

from bayesweep.report.subject import Context, Subject

TITLE = "The study's own panels"


def context(subject: Subject) -> Context | None:
    """Return the study's panels, or None if it has none."""
    return {"panels": subject.panels} if subject.panels else None
