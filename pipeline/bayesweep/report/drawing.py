"""What all figures share. Nothing here touches pyplot, so no backend is chosen."""

import base64
import io
import textwrap
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import matplotlib.style
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from bayesweep.report.text import printable

Inches = tuple[float, float]  # across and up

# Okabe and Ito's colours less their yellow, then three of Paul Tol's.
COLOURS = ["#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9"]
COLOURS += ["#332288", "#882255", "#777777"]
DASHES = ["-", "--", "-.", (0, (1, 1))]
MARKERS = "os^Dv<>PX"
INK, FAINT = "#222222", "#dddddd"

_STYLE = {
    "font.size": 9,
    "axes.titlesize": 9.5,
    "axes.titlelocation": "left",
    "axes.titley": 1.0,  # a fixed place spares the search for one
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": "#666666",
    "axes.formatter.useoffset": False,
    "axes.formatter.limits": (-4, 6),
    "xtick.labelsize": 8,
    "ytick.labelsize": 8,
    "legend.fontsize": 8,
    "legend.frameon": False,
}


class Plot(Figure):
    """A figure that shows itself in a notebook, where pyplot may never have been imported."""

    def _repr_png_(self) -> bytes:
        return _saved(self, format="png", dpi=110)


@contextmanager
def house_style() -> Iterator[None]:
    """Apply the report's style within a block or a function, and then restore the user's."""
    with matplotlib.style.context(["default", _STYLE]):
        yield


def new_figure(width: float, height: float) -> Figure:
    """Return an empty figure of this size, in inches."""
    return Plot(figsize=(width, height), layout="constrained")


def line_style(position: int) -> dict[str, Any]:
    """Return the nth model's look. Dashes tell models apart where colour does not."""
    return {"color": COLOURS[position % len(COLOURS)], "linestyle": DASHES[position % len(DASHES)]}


def literal(text: object, width: int = 40, lines: int = 2) -> str:
    """Return a user's text as a label: wrapped, shortened in the middle, and never mathtext."""
    text = " ".join(printable(text).split())
    if len(text) > width * lines:
        half = width * lines // 2 - 2
        text = f"{text[:half]}…{text[-half:]}"
    return (textwrap.fill(text, width) if lines > 1 else text).replace("$", r"\$")


def add_legend(figure: Figure, handles: Sequence[Artist], labels: Sequence[str]) -> None:
    """Add a legend below the axes, in as many columns as fit, and grow the figure for it."""
    texts = [literal(label, 36, 1) for label in labels]
    width, height = figure.get_size_inches()
    needs = [0.5 + 0.062 * len(text) for text in texts]  # inches
    columns = len(texts) if sum(needs) < width else max(int(width / max(needs)), 1)
    figure.set_size_inches(width, height + 0.19 * -(-len(texts) // columns))
    legend = figure.legend(
        handles,
        ["label"] * len(texts),  # Matplotlib would drop one that starts with an underscore
        loc="outside lower center",
        ncols=columns,
        columnspacing=1.0,
        handletextpad=0.5,
    )
    for entry, text in zip(legend.get_texts(), texts, strict=True):
        entry.set_text(text)


def figure_of_panels(
    count: int, columns: int, each: Inches, margins: Inches = (0, 0), **sharing: Any
) -> tuple[Figure, list[Axes]]:
    """Return a figure and its panels, with at most `columns` to a row."""
    rows, columns = -(-count // columns), min(count, columns)
    figure = new_figure(margins[0] + each[0] * columns, margins[1] + each[1] * rows)
    axes = list(figure.subplots(rows, columns, squeeze=False, **sharing).flat)
    for unused in axes[count:]:
        unused.remove()
    return figure, axes[:count]


def figure_of_histograms(count: int) -> tuple[Figure, list[Axes]]:
    """Return a figure of small panels without a vertical axis, five to a row."""
    figure, panels = figure_of_panels(count, 5, (1.9, 1.4), (0, 0.1))
    figure.set_figwidth(max(figure.get_figwidth(), 3.2))  # for the legend
    for axes in panels:
        axes.set_yticks([])
        axes.spines.left.set_visible(False)
    return figure, panels


def remove_frame(axes: Axes) -> None:
    """Hide a heat map's spines and tick marks."""
    axes.spines[:].set_visible(False)
    axes.tick_params(length=0)


def svg_address(figure: Figure) -> str:
    """Return the figure as a data URL. An image cannot run scripts or restyle the page."""
    settings = {"svg.fonttype": "none", "svg.hashsalt": "bayesweep"}
    with house_style(), matplotlib.rc_context(settings), warnings.catch_warnings():  # type: ignore[arg-type]
        # The browser sets the text, with fonts for scripts that Matplotlib lacks.
        warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not")
        if isinstance(figure, Plot) and (layout := figure.get_layout_engine()):
            layout.execute(figure)
            figure.set_layout_engine(None)  # or saving would draw it twice
        content = _saved(
            figure,
            format="svg",
            dpi=150,
            metadata={"Date": None, "Creator": None},
            bbox_inches=None if isinstance(figure, Plot) else "tight",  # a panel's legend may jut
        )
    return f"data:image/svg+xml;base64,{base64.b64encode(content).decode()}"


def _saved(figure: Figure, **options: Any) -> bytes:
    content = io.BytesIO()
    figure.savefig(content, **options)
    return content.getvalue()
