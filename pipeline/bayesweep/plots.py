"""The report's figures, as Matplotlib figures to show in a notebook, edit or save."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from bayesweep.data.elements import array_groups
from bayesweep.errors import InputError, suggest
from bayesweep.inference.checks.plays import of_everyone
from bayesweep.inference.request import label_of
from bayesweep.report.check_figures import recovery_figure
from bayesweep.report.density_figure import density_figure
from bayesweep.report.drawing import house_style, literal
from bayesweep.report.factor_figure import drawable, factor_figure, pairs_to_draw
from bayesweep.report.population_figure import effects_figure, people_figure
from bayesweep.report.posterior_figures import (
    MAX_POSTERIORS,
    pair_figure,
    paired,
    posterior_figure,
)
from bayesweep.report.predictive_figure import predictive_figure
from bayesweep.report.sweep_views import SweepView
from bayesweep.report.trial_figures import play_figure, prediction_figure, series_of, state_figure
from bayesweep.workflow.comparing import Evidence, findings_of, observed_named, population_of
from bayesweep.workflow.stored_run import StoredRun
from bayesweep.workflow.sweeps import columns_of, varied_sample

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from bayesweep.data.trials import Trials
    from bayesweep.simulators.trialwise.predicting.result import Predictions
    from bayesweep.workflow.results import Run

__all__ = [
    "best_fit",
    "densities",
    "effects",
    "factors",
    "influence",
    "pairs",
    "plays",
    "population",
    "posteriors",
    "predictions",
    "recovery",
    "states",
    "sweep",
]

_MAX_DENSITIES = 60  # twenty rows of three
_MAX_INFLUENCED = 40  # elements of an array, each of which takes an emulator


def densities(evidence: "Evidence", statistics: str | Sequence[str] | None = None) -> "Figure":
    """Draw each model's distribution of the statistics, with the observed values marked.

    By default these are the observed statistics or, if nothing was observed, all but arrays.
    """
    findings = findings_of(evidence)
    known = list(dict.fromkeys(name for _, name in evidence.curves))
    if not known:
        raise InputError("there are no usable datasets to draw")
    if statistics is None:
        plain = [name for name in array_groups(known) if name in known]
        statistics = [name for name in known if name in findings.observed_values] or plain or known
    names = [statistics] if isinstance(statistics, str) else list(statistics)
    for name in names:
        if name not in known:
            raise InputError(f"no compared model gives {name!r}. {suggest(name, known)}")
    if not 1 <= len(names) <= _MAX_DENSITIES:
        raise InputError(f"statistics: name from 1 to {_MAX_DENSITIES}, not {len(names):,}")
    return density_figure(findings, names)


def factors(evidence: "Evidence") -> "Figure":
    """Draw the factors and their 95% intervals, in a panel for each pair of models.

    To choose the pairs or the statistics, give `models` or `statistics` to `Run.compare`.
    """
    findings = findings_of(evidence)
    if (table := findings.factors).empty:
        raise InputError("there are no factors to draw: they need two models and observed values")
    return factor_figure(drawable(table), pairs_to_draw(table), findings)


def posteriors(evidence: "Evidence", observed: str | None = None) -> "Figure":
    """Draw each parameter's posterior over its prior, by default for the first dataset.

    To choose the models, give `models` to `Run.compare`.
    """
    findings = findings_of(evidence)
    found = findings.checks.posteriors
    if found.table.empty:
        raise InputError("posteriors need observed values, a parameter that varies, and datasets")
    name = observed_named(findings, found.table.observed[0] if observed is None else observed)
    if not (drawn := found.of_all_models(name)):
        raise InputError(f"there are no posteriors for {name!r}")
    if (count := sum(len(each.parameters) for each in drawn.values())) > 4 * MAX_POSTERIORS:
        raise InputError(f"{count:,} parameters are too many to draw: compare fewer models")
    return posterior_figure(drawn)


def pairs(evidence: "Evidence", model: str, observed: str | None = None) -> "Figure":
    """Draw the posterior of each pair among a model's first six numeric parameters."""
    found = findings_of(evidence).checks.posteriors.of_all_models(_or_first(evidence, observed))
    if model not in (drawn := {name: each for name, each in found.items() if paired(each)}):
        raise InputError(f"{model!r} has no posterior of two numbers. {suggest(model, drawn)}")
    return pair_figure(model, drawn[model])


def best_fit(evidence: "Evidence", observed: str | None = None) -> "Figure":
    """Draw the statistics that each model gives at its best parameters, and the observed."""
    findings, name = findings_of(evidence), _or_first(evidence, observed)
    if not (predicted := findings.checks.at_best_fit(name)):
        raise InputError(
            "a best fit needs a continuous parameter and at least 1,000 datasets, "
            "and is found for the first 100 observed datasets"
        )
    return predictive_figure(predicted, name, findings)


def _or_first(evidence: "Evidence", observed: str | None) -> str:
    findings = findings_of(evidence)
    first = next((each.name for each in findings.request.observed), None)
    return observed_named(findings, first if observed is None else observed)


def predictions(evidence: "Evidence", observed: str | None = None) -> "Figure":
    """Draw what trialwise models expect at each trial, over a participant's responses.

    By default it is for the first one. To choose the models, give `models` to `Run.compare`.
    """
    return prediction_figure(*_predicted(evidence, observed))


def states(evidence: "Evidence", observed: str | None = None) -> "Figure":
    """Draw what trialwise models recorded at each trial, by default for the first participant."""
    trials, by_model = _predicted(evidence, observed)
    if not series_of(by_model, "see", "learn"):
        raise InputError("no model records anything: return a dict from `see` or `learn`")
    return state_figure(trials, by_model)


def _predicted(
    evidence: "Evidence", observed: str | None
) -> "tuple[Trials, dict[str, Predictions]]":
    stored, name = findings_of(evidence).predictions, _or_first(evidence, observed)
    if not (by_model := stored.of_person(name)):
        raise InputError(
            "predictions need a trialwise model whose evidence is known, under the study's priors"
        )
    return stored.models[next(iter(by_model))].table(name), by_model


def plays(evidence: "Evidence", observed: str | None = None) -> "Figure":
    """Draw the real statistics among those of each model's plays, by default as everyone's mean."""
    findings, checks = findings_of(evidence), evidence.play_checks
    name = observed is not None and observed_named(findings, observed)
    if (rows := checks[checks.observed == name] if name else of_everyone(checks)).empty:
        raise InputError("there are no plays to check: they need a `task` and a `summary`")
    return play_figure(rows, {each: findings.label(each) for each in rows.statistic})


def population(evidence: "Evidence", model: str) -> "Figure":
    """Draw each participant's parameters within a model's population, and fitted alone."""
    fitted, table = population_of(findings_of(evidence), model), evidence.posteriors
    return people_figure(fitted, table[table.model == model])


def effects(evidence: "Evidence", model: str) -> "Figure":
    """Draw the effects in a model's population, and how their factors move with `effect_sd`."""
    findings = findings_of(evidence)
    if not population_of(findings, model).population.effects:
        raise InputError(f"the population of {model} has no `predictors`, and so no effects")
    return effects_figure(findings.populations, model)


def recovery(evidence: "Evidence") -> "Figure":
    """Draw a classifier's confusion matrix and calibration plot, on held-out datasets."""
    if (found := findings_of(evidence).checks.recovery) is None:
        raise InputError("recovery needs datasets of two models that share a statistic")
    return recovery_figure(found)


def influence(run: "Run", model: str, statistic: str) -> "Figure":
    """Draw a statistic's Sobol indices as bars, or an array's along its index."""
    stored = StoredRun(run.path, model)
    names = columns_of(stored, model, statistic)
    table = run.influence(model, names[:: -(-len(names) // _MAX_INFLUENCED)])
    if table.total.isna().all():
        raise InputError(f"{statistic!r} has no indices: {table.note[0]}")
    label = label_of(statistic, stored.spec.statistics)
    return SweepView(stored.sample(model), statistic, label).influence_figure(table)


def sweep(
    run: "Run",
    model: str,
    statistic: str,
    x: str | None = None,
    y: str | None = None,
    at: Mapping[str, Any] | None = None,
) -> "Figure":
    """Draw how a statistic changes with a model's parameters: as lines, maps or trajectories.

    `x` and `y` choose the parameters to draw it along, and `at` holds others at values.
    """
    stored, axes = StoredRun(run.path, model), tuple(dict.fromkeys(filter(None, [x, y])))
    columns_of(stored, model, statistic)  # refuses an unknown one
    label = label_of(statistic, stored.spec.statistics)
    view = SweepView(varied_sample(stored, model, at), statistic, label, axes, at or {})
    is_ranked = view.sample.has_draws and not (axes or at or view.is_array)
    figure, caption = view.figure(run.influence(model, statistic) if is_ranked else None)
    if caption:
        with house_style():
            figure.supxlabel(literal(caption, 60, 3), size=8)
    return figure
