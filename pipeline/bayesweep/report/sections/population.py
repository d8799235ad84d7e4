"""The participants as a population: the evidence, its parameters, its people and its effects."""

from bayesweep.report import population_text
from bayesweep.report.population_figure import effects_figure, people_figure
from bayesweep.report.sections.factors import MAX_ROWS
from bayesweep.report.subject import Context, Picture, Subject

TITLE = "The population"
MAX_MODELS = 3  # that get figures, the best first


def context(subject: Subject) -> Context | None:
    """Return the populations' tables and figures, or None if the study has none."""
    findings = subject.findings
    if not (populations := findings.populations).by_model:
        return None
    ranked = populations.evidence.sort_values("log_evidence", ascending=False, kind="stable").model
    drawn = [name for name in ranked if name in populations.with_posterior][:MAX_MODELS]
    posteriors, pictures = findings.posteriors, []
    for name in drawn:
        fitted = populations.by_model[name]
        people = people_figure(fitted, posteriors[posteriors.model == name])
        effects = fitted.population.effects and effects_figure(populations, name)
        pictures.append(
            (
                name,
                Picture.of(people, f"The people within the population of {name}"),
                Picture.of(effects, f"The effects in {name}") if effects else None,
            )
        )
    return {
        "which": population_text.WHICH_TO_READ if len(findings.group) else "",
        "guide": population_text.GUIDE,
        "evidence": population_text.evidence_table(populations, MAX_ROWS),
        "parameters": population_text.parameter_table(populations.table, MAX_ROWS),
        "effects": population_text.effect_table(populations.table, populations, MAX_ROWS),
        "pictures": pictures,
    }
