"""The paper's behavioural figures."""

import textwrap
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from bayesweep.experiments.aliens import task
from bayesweep.experiments.aliens.curves import Behaviour

HUMAN_COLOUR = "#222222"
MODEL_COLOURS = ["#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9"]  # Okabe and Ito
_WIDTH = 9.0
_CHANCE = 1 / task.ACTIONS

# A title, the level of chance, and the statistics with their labels.
_BARS: list[tuple[str, float, dict[str, str]]] = [
    (
        "After a switch",
        _CHANCE,
        {"switch_accuracy": "Correct", "perseveration": "Persever-\nation"},
    ),
    ("Reactivation", 0, {"reactivation_slope": "Weighted\nslope"}),
    (
        "Better one chosen",
        0.5,
        {"context_preference": "Context", "stimulus_preference": "Stimulus"},
    ),
    (
        "Novel context",
        0,
        {"novel_no_task_set": "No\ntask-set", "novel_high_minus_low": "High\nminus low"},
    ),
    (
        "Effect on accuracy",
        0,
        {"action_value_effect": "Action\nvalue", "task_set_value_effect": "Task-set\nvalue"},
    ),
]


class _Curve(NamedTuple):
    title: str
    phase: str
    column: str
    label: str
    last: int | None = None


_CURVES = [
    _Curve("Learning", "learning", "showing", "Showing of a stimulus"),
    _Curve("By action value", "learning", "action_value", "Action value"),
    _Curve("By task-set value", "learning", "task_set_value", "Task-set value"),
    _Curve("Hidden contexts", "hidden", "trial", "Trial in block", last=task.STIMULI),
]


class Bars(NamedTuple):
    """One dataset's statistics, and for each the range of others like it."""

    values: Mapping[str, float]
    ranges: Mapping[str, np.ndarray]


def bars(groups: Mapping[str, Bars], colours: Mapping[str, str], note: str) -> Figure:
    """Draw each group's statistics as bars, with a line for each one's range."""
    figure = _figure(3.0, colours, note)
    widths = [len(statistics) + 0.3 for _, _, statistics in _BARS]
    row = figure.subplots(1, len(_BARS), width_ratios=widths)
    step = 0.84 / len(groups)
    for axes, (title, chance, statistics) in zip(row, _BARS, strict=True):
        for position, (label, (values, ranges)) in enumerate(groups.items()):
            places = np.arange(len(statistics)) - 0.42 + (position + 0.5) * step
            heights = [values.get(name, np.nan) for name in statistics]
            low, high = np.transpose([ranges.get(name, [np.nan] * 2) for name in statistics])
            axes.bar(places, heights, step, color=colours[label])
            axes.vlines(places, low, high, color=HUMAN_COLOUR, linewidth=0.8)
        axes.set_xticks(range(len(statistics)), list(statistics.values()))
        axes.set_xlim(-0.55, len(statistics) - 0.45)
        _finish(axes, title, chance)
        if not any(name in each.values for each in groups.values() for name in statistics):
            _say_absent(axes)
    return figure


def curves(groups: Mapping[str, Behaviour], colours: Mapping[str, str], note: str = "") -> Figure:
    """Draw accuracy with its standard error over participants, and the novel context's choices."""
    novel = {label: each.novel for label, each in groups.items() if each.novel is not None}
    figure = _figure(5.0 if novel else 2.9, colours, note)
    grid = figure.add_gridspec(1 + bool(novel), 1)
    row: Any = grid[0].subgridspec(1, len(_CURVES)).subplots(sharey=True)
    for axes, curve in zip(row, _CURVES, strict=True):
        _accuracy(axes, groups, colours, curve)
    row[0].set_ylabel("Accuracy", fontsize=9)
    if novel:
        lower = grid[1].subgridspec(1, max(len(novel), 3))
        for position, (label, shares) in enumerate(novel.items()):
            _heatmap(figure.add_subplot(lower[position]), shares, label)
    return figure


def message(text: str) -> Figure:
    """Draw a figure that holds only a sentence."""
    figure = Figure(figsize=(_WIDTH, 0.6))
    figure.text(0.01, 0.5, _literal(text, 130), va="center", fontsize=9)
    return figure


def _figure(height: float, colours: Mapping[str, str], note: str) -> Figure:
    figure = Figure(figsize=(_WIDTH, height + 0.3 * bool(note)), layout="constrained")
    handles = [Patch(color=colour) for colour in colours.values()]
    # Matplotlib would drop a label that starts with an underscore.
    labels = [f" {_literal(label, 30)}" for label in colours]
    style: dict[str, Any] = {"ncols": min(len(labels), 5), "frameon": False, "fontsize": 9}
    figure.legend(handles, labels, loc="outside lower center", **style)
    if note:
        figure.suptitle(_literal(note, 130), x=0.005, ha="left", fontsize=9)
    return figure


def _accuracy(
    axes: Axes, groups: Mapping[str, Behaviour], colours: Mapping[str, str], curve: _Curve
) -> None:
    for label, behaviour in groups.items():
        found = behaviour.accuracy(curve.phase, curve.column).loc[: curve.last]
        if len(found):
            mean, error, colour = found["accuracy"], found["se"], colours[label]
            axes.plot(found.index, mean, color=colour, marker="o", markersize=2.5)
            axes.fill_between(found.index, mean - error, mean + error, fc=colour, alpha=0.2)
    if not axes.lines:
        _say_absent(axes)
    axes.set_xlabel(curve.label, fontsize=9)
    axes.locator_params(axis="x", nbins=5, integer=True)
    _finish(axes, curve.title, _CHANCE)


def _heatmap(axes: Axes, shares: np.ndarray, label: str) -> None:
    edges = [np.arange(count + 1) - 0.5 for count in shares.shape]
    axes.pcolormesh(*edges, shares.T, cmap="PuOr", vmin=0, vmax=2 * _CHANCE)
    for (stimulus, action), share in np.ndenumerate(shares):
        contexts = np.flatnonzero(task.CORRECT_ACTION[:, stimulus] == action)
        task_sets = " ".join(f"TS{task.CONTEXTS - context}" for context in contexts) or "none"
        text = f"{'–' if np.isnan(share) else f'{share:.2f}'}\n{task_sets}"
        ink = "white" if abs(share - _CHANCE) > 0.2 else "black"
        axes.text(
            stimulus, action, text, ha="center", va="center", fontsize=7, color=ink, in_layout=False
        )
    axes.set(xticks=range(task.STIMULI), yticks=range(task.ACTIONS))
    axes.set_xlabel("Stimulus", fontsize=9)
    axes.set_ylabel("Action", fontsize=9)
    _finish(axes, _literal(f"Novel context: {label}", 42), None)


def _finish(axes: Axes, title: str, chance: float | None) -> None:
    if chance is not None:
        axes.axhline(chance, color="#666666", linestyle=":", linewidth=1)
        axes.locator_params(axis="y", nbins=5)
    axes.set_title(title, fontsize=9.5, loc="left", y=1.0)
    axes.tick_params(labelsize=8)
    axes.spines[["top", "right"]].set_visible(False)


def _say_absent(axes: Axes) -> None:
    axes.text(0.5, 0.7, "No such trials", ha="center", fontsize=9, transform=axes.transAxes)


def _literal(text: str, width: int) -> str:
    """Return text wrapped, and escaped so that it is never taken for mathematics."""
    printable = "".join(each if each.isprintable() else " " for each in text)
    return textwrap.fill(printable, width, max_lines=3).replace("$", r"\$")
