"""What the fitted trialwise models predict and record, and how they fare when they play alone."""

from bayesweep.inference.checks.plays import of_everyone
from bayesweep.report import trial_text
from bayesweep.report.subject import Context, Picture, Subject
from bayesweep.report.trial_figures import play_figure, prediction_figure, series_of, state_figure

TITLE = "Trial by trial"
MAX_ROWS = 300  # of a table; a longer one is for the CSV file


def context(subject: Subject) -> Context | None:
    """Return the first participant's figures, and everyone's checks and held-out scores."""
    stored = subject.findings.predictions
    everyone = ((name, stored.of_person(name)) for name in stored.people)
    name, by_model = next((each for each in everyone if each[1]), ("", {}))
    if not by_model:
        return None
    trials, has_states = (
        stored.models[next(iter(by_model))].table(name),
        series_of(by_model, "see", "learn"),
    )
    return {
        "observed": name,
        "several": len(stored.people) > 1,
        "within": [model for model in by_model if stored.models[model].population_id],
        "predictions": Picture.of(prediction_figure(trials, by_model), "Predictions by trial"),
        "states": has_states and Picture.of(state_figure(trials, by_model), "States by trial"),
        "played": stored.missed_stretches(),
        "checks": _checks(subject),
        "held_out": trial_text.held_out_table(stored.held_out_totals, MAX_ROWS),
        "held_out_guide": trial_text.HELD_OUT_GUIDE,
    }


def _checks(subject: Subject) -> Context | None:
    if (checks := subject.findings.predictions.checks).empty:
        return None
    labels = {name: subject.label(name) for name in checks.statistic.unique()}
    single = checks[~checks.joint]
    return {
        "guide": trial_text.PLAY_GUIDE,
        "lines": trial_text.play_lines(subject.findings),
        "picture": Picture.of(play_figure(of_everyone(checks), labels), "Statistics of the plays"),
        "rows": list(single.head(MAX_ROWS).itertuples()),
        "left_out": len(single[MAX_ROWS:]),
    }
