"""What each model predicts for each statistic."""

from bayesweep.data.elements import array_groups
from bayesweep.report.curve_figure import curves_by_model_figure
from bayesweep.report.density_figure import density_figure, undefined_text
from bayesweep.report.subject import Context, Picture, Subject

TITLE = "What the models predict"
# Drawing is most of a report's time, and `plots` draws any other.
MAX_FIGURES, MAX_CURVES = 60, 12


def context(subject: Subject) -> Context | None:
    """Return a figure of each statistic's distributions, the observed statistics first."""
    findings, observed = subject.findings, subject.findings.observed_values
    names = list(dict.fromkeys(name for _, name in findings.curves))
    plain = [name for name in array_groups(names) if name in names]
    wanted = [name for name in names if name in observed] + [n for n in plain if n not in observed]
    pictures = [
        (
            Picture.of(density_figure(findings, [name]), subject.label(name)),
            undefined_text(findings, name),
        )
        for name in wanted[:MAX_FIGURES]
    ]
    # A model with a grid has its curves among the sweeps.
    models = [name for name, layout in subject.store.models.items() if layout.points == 1]
    given = [name for model in models for name in subject.store.models[model].statistics]
    arrays = [name for name in array_groups(list(dict.fromkeys(given))) if name not in given]
    for name in arrays[:MAX_CURVES]:
        figure = curves_by_model_figure(subject.store, models, name, subject.label(name), observed)
        caption = "Mean and one standard deviation either way."
        pictures.append((Picture.of(figure, subject.label(name)), caption))
    left_out = len(wanted[MAX_FIGURES:]) + len(arrays[MAX_CURVES:])
    return {"pictures": pictures, "left_out": left_out} if pictures else None
