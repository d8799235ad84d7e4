"""The report's panels. Their docstrings are its titles and captions.

Every run imports this module to check its study, so each panel imports what it needs when called.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

    from bayesweep import Run
    from bayesweep.experiments.aliens.examples import Example


def example_draws(run: Run) -> pd.DataFrame:
    """Example datasets: the draws kept, and their medians.

    As in the paper, a draw is kept if its statistics all lie within a range around the human
    values. They are accuracy and perseveration after a switch, reactivation, both preferences and
    both effects of value, as far as they were observed and the model gives them. The search covers
    a model's first 250,000 draws.
    """
    import pandas as pd

    from bayesweep.experiments.aliens.examples import TOLERANCE, examples

    columns = {}
    for each in examples(run):
        tolerance = TOLERANCE[each.simulator]
        columns[each.model] = {
            "Range": f"{1 - tolerance:.0%} to {1 + tolerance:.0%}",
            "Statistics used": str(len(each.statistics)),
            "Draws searched": f"{each.searched:,}",
            "Draws kept": f"{each.kept:,}" if each.kept else "none, so no example",
            **{
                f"Median {name}": value if isinstance(value, str) else f"{value:.3g}"
                for name, value in each.medians.items()
            },
        }
    rows = list(dict.fromkeys(name for column in columns.values() for name in column))
    return pd.DataFrame(columns, index=rows).fillna("").rename_axis(" ")


def example_statistics(run: Run) -> Figure:
    """Example datasets beside the human values.

    Each model's bars are one new dataset, simulated at those medians with the study's seed. Thin
    lines span the middle 90% of 128 datasets there, and dotted lines mark chance or zero. The bars
    illustrate, and are neither a fit nor evidence: the draws were chosen for resembling people.
    """
    from bayesweep.experiments.aliens import figures
    from bayesweep.experiments.aliens.examples import examples, human_values

    found, human = examples(run), human_values(run)
    if human.empty:
        return figures.message("The study has no observed values, so there are no examples.")
    people = "People" if len(run.observed) == 1 else f"People ({human.name})"
    groups = {people: figures.Bars(human.to_dict(), {})} | {
        _label(each): figures.Bars(each.dataset().statistics, each.ranges())
        for each in found
        if each.kept
    }
    colours = {people: figures.HUMAN_COLOUR} | _colours(run, found)
    return figures.bars(groups, colours, _without_example(found))


def example_behaviour(run: Run) -> Figure:
    """Behaviour in the example datasets.

    Above: accuracy, with a band of one standard error over agents. No stimulus is repeated in the
    first four hidden trials, so only a reactivated task-set can raise accuracy there. Below: the
    share of each action in the novel context, with the task-sets in which it is correct; TS3 is
    the most valuable. People are not shown: a run holds their statistics, not their trials.
    """
    from bayesweep.experiments.aliens import figures
    from bayesweep.experiments.aliens.examples import examples

    found = examples(run)
    groups = {_label(each): each.behaviour() for each in found if each.kept}
    if not groups:
        return figures.message("No draw of any model was kept, so there are no examples.")
    return figures.curves(groups, _colours(run, found), _without_example(found))


def _label(example: Example) -> str:
    return f"{example.model} ({example.kept:,} draw{'' if example.kept == 1 else 's'})"


def _colours(run: Run, found: list[Example]) -> dict[str, str]:
    """Return each example's colour, by its model's place in the run as elsewhere in the report."""
    from bayesweep.experiments.aliens.figures import MODEL_COLOURS

    places = {_label(each): run.models.index(each.model) for each in found if each.kept}
    return {label: MODEL_COLOURS[place % len(MODEL_COLOURS)] for label, place in places.items()}


def _without_example(found: list[Example]) -> str:
    names = ", ".join(each.model for each in found if not each.kept)
    return names and f"No example for {names}: no draw was within range of the human values."
