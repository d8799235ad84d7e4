"""Each observed dataset's probability of each model."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from bayesweep.report.drawing import house_style, literal, new_figure, remove_frame

MAX_NAMED = 60  # datasets whose names fit across a page


@house_style()
def participant_figure(shares: pd.DataFrame, title: str, noun: str) -> Figure:
    """Draw a heat map with a column for each dataset, which is a row of `shares`."""
    models = [literal(name, 24, 1) for name in shares]
    names = [literal(name, 14, 1) for name in shares.index] if len(shares) <= MAX_NAMED else []
    width = 1.6 + 0.07 * max(map(len, models)) + np.clip(0.17 * len(shares), 2, 8)
    height = 0.9 + 0.26 * len(models) + 0.06 * max(map(len, names), default=0)
    figure = new_figure(width, height)
    axes = figure.subplots()
    image = axes.imshow(shares.T, "Blues", vmin=0, vmax=1, aspect="auto", interpolation="nearest")
    axes.set_yticks(range(len(models)), models)
    axes.set_xticks(range(len(names)), names, rotation=90, size=7)
    axes.set(title=literal(title, 60, 1), xlabel=f"{len(shares):,} {noun}s")
    remove_frame(axes)
    figure.colorbar(image, ticks=[0, 0.5, 1], label="Probability", aspect=3 + len(models))
    return figure
