"""Figures of a population: its people within it, and its effects."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator, NullLocator

from bayesweep.estimates.weights import Weights
from bayesweep.inference.population import EFFECT, FittedPopulation, Populations
from bayesweep.report.drawing import (
    FAINT,
    INK,
    add_legend,
    figure_of_panels,
    house_style,
    line_style,
    literal,
)
from bayesweep.report.population_text import effect_name

MOST_PANELS, MOST_EFFECTS, MOST_NAMED = 10, 18, 40
NEW_PEOPLE = 4000  # who are drawn to show the population's range


@house_style()
def people_figure(fitted: FittedPopulation, posteriors: pd.DataFrame) -> Figure:
    """Draw each person's parameters alone and within the population, over its central 95%.

    `posteriors` are the model's rows of the public table. People stand in order of their group.
    """
    population = fitted.population
    groups = next((each for each in population.predictors.values() if each.levels), None)
    group = np.array(groups.values if groups else np.zeros(len(population.people)), int)
    order = np.argsort(group, kind="stable")
    people, is_named = [population.people[k] for k in order], len(order) <= MOST_NAMED
    colours = [line_style(k)["color"] for k in group[order]]
    names, height = (
        population.parameters[:MOST_PANELS],
        0.7 + 0.12 * len(order) if is_named else 3.5,
    )
    figure, panels = figure_of_panels(len(names), 5, (2.1, height), (0.6, 0), sharey=True)
    places, size = np.arange(len(order)), 3 if is_named else 1.2
    for axes, name, (low, high) in zip(panels, names, _ranges(fitted), strict=False):
        rows = posteriors[posteriors.parameter == name].set_index("observed").loc[people]
        axes.axvspan(low, high, color=FAINT, alpha=0.6, lw=0)
        axes.hlines(places, rows.population_low, rows.population_high, colours, lw=size / 3)
        axes.plot(rows["mean"], places, "x", color="#777777", ms=size, mew=size / 4)
        axes.scatter(rows.population_mean, places, size**2, colours, lw=0, zorder=3)
        axes.set_title(literal(name, 24, 1))
        axes.xaxis.set_major_locator(MaxNLocator(3))
    named = people if is_named else []
    panels[0].set_yticks(range(len(named)), [literal(name, 14, 1) for name in named], size=7)
    panels[0].set_ylim(len(order) - 0.5, -0.5)
    labels = [*groups.levels] if groups else ["within the population"]
    dots = [
        Line2D([], [], marker="o", ms=3, color=line_style(k)["color"]) for k in range(len(labels))
    ]
    alone = Line2D([], [], marker="x", ms=3, ls="", color="#777777")
    figure.set_figwidth(max(figure.get_figwidth(), 4.5))  # for the legend
    add_legend(figure, [*dots, alone, Patch(color=FAINT)], [*labels, "alone", "95% of people"])
    return figure


def _ranges(fitted: FittedPopulation) -> list[np.ndarray]:
    """Return, by parameter, the central 95% of new people who are like those in the study."""
    rng, population, result = np.random.default_rng(0), fitted.population, fitted.result
    drawn = result.scores[Weights(result.weights).resample(NEW_PEOPLE, rng)]
    coefficients, spreads = population.at(drawn)
    means = np.einsum("rc,rcd->rd", rng.choice(population.design, NEW_PEOPLE), coefficients)
    scores, people = rng.normal(means, spreads).T, len(population.people)
    dealt = (np.resize(each, (people, -(-NEW_PEOPLE // people))) for each in scores)
    values = map(fitted.values, population.parameters, dealt)
    return [np.quantile(each, [0.025, 0.975]) for each in values]


@house_style()
def effects_figure(populations: Populations, model: str) -> Figure:
    """Draw a model's effects with their intervals, and their factors as `effect_sd` changes."""
    table, sensitivity = populations.table, populations.sensitivity
    rows = table[(table.model == model) & (table.quantity == "effect")].head(MOST_EFFECTS)
    height = max(0.6 + 0.28 * len(rows), 2.2)
    figure, (sizes, factors) = figure_of_panels(2, 2, (3.3, height), (1.9, 0))
    labels = []
    for place, row in enumerate(rows.itertuples()):
        look = line_style(place)
        sizes.plot([row.low, row.high], [place, place], **look)
        sizes.plot(row.mean, place, "o", color=look["color"], ms=4)
        own = sensitivity.merge(rows[EFFECT].iloc[[place]])
        factors.plot(own.effect_sd, own.log_bayes_factor, marker=".", ms=3, **look)
        labels.append(literal(f"{row.parameter}: {effect_name(row, populations)}", 34, 2))
    sizes.axvline(0, color=INK, lw=0.6)
    sizes.set_yticks(range(len(rows)), labels)
    sizes.set(ylim=(len(rows) - 0.5, -0.5), xlabel="sds of the parameter's prior", title="Effect")
    _mark_effect_sd(factors, populations.by_model[model].population.effect_sd)
    return figure


def _mark_effect_sd(axes: Axes, effect_sd: float) -> None:
    axes.axhline(0, color=INK, lw=0.6)
    axes.axvline(effect_sd, color=FAINT, zorder=0)
    axes.set(xscale="log", xlabel="effect_sd", title="Its log Bayes factor")
    axes.set_xticks(ticks := effect_sd * np.array([0.25, 0.5, 1, 2]), [f"{t:.3g}" for t in ticks])
    axes.xaxis.set_minor_locator(NullLocator())
