"""The parameters that fit."""

from bayesweep.inference.findings import Findings
from bayesweep.report.check_text import posterior_cautions
from bayesweep.report.posterior_figures import (
    MAX_POSTERIORS,
    pair_figure,
    paired,
    participants_figure,
    posterior_figure,
)
from bayesweep.report.subject import Context, Picture, Subject

TITLE = "Parameters"
MAX_ROWS = 300  # of the table; a longer one is for the CSV file
MAX_MODELS = 6  # with a figure of all the participants or of pairs, which may fill a screen


def context(subject: Subject) -> Context | None:
    """Return the posteriors, or None if there is nothing to show."""
    found = _posteriors(subject.findings)
    if not (found["picture"] or found["cautions"]):
        return None
    return found | {"several": len(subject.observed) > 1, "most_rows": MAX_ROWS}


def _posteriors(findings: Findings) -> Context:
    table = findings.checks.posteriors.table
    if (table := table[table["mean"].notna()]).empty:
        cautions = posterior_cautions(findings)
        return {"picture": None, "participants": [], "cautions": cautions, "is_approximate": False}
    drawn = findings.checks.posteriors.of_all_models(first := table.observed.iloc[0])
    weighed = table[table.model.isin(list(findings.request.selected_trialwise))]
    by_model = list(weighed.groupby("model", sort=False)) if table.observed.nunique() > 1 else []
    return {
        "observed": first,
        "is_approximate": any(each.is_approximate for each in drawn.values()),
        "picture": Picture.of(posterior_figure(drawn, MAX_POSTERIORS), "Posteriors"),
        "left_out": max(sum(len(each.parameters) for each in drawn.values()) - MAX_POSTERIORS, 0),
        "cautions": posterior_cautions(findings),
        "pairs": [
            Picture.of(pair_figure(model, drawn[model]), f"Pairs of {model}'s parameters")
            for model in [model for model in drawn if paired(drawn[model])][:MAX_MODELS]
        ],
        "participants": [
            (model, Picture.of(participants_figure(rows), f"Parameters of {model}"))
            for model, rows in by_model[:MAX_MODELS]
        ],
        "rows": list(table.itertuples()),
    }
