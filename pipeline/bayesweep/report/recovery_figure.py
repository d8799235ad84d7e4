"""The figure of what `bayesweep recover` found."""

from matplotlib.figure import Figure

from bayesweep.inference.checks.recovered import Recovered
from bayesweep.report.check_figures import draw_confusion
from bayesweep.report.drawing import COLOURS, FAINT, figure_of_panels, house_style, literal
from bayesweep.report.posterior_figures import MAX_POSTERIORS


@house_style()
def recovered_figure(recovered: Recovered) -> Figure:
    """Draw the confusion matrix, and each parameter's estimates against its true values."""
    numeric = recovered.parameters.dropna(subset="low")
    groups = list(numeric.groupby(["model", "parameter"], sort=False))[:MAX_POSTERIORS]
    figure, (matrix, *panels) = figure_of_panels(1 + len(groups), 4, (2.8, 2.5))
    shares = recovered.confusion.div(recovered.models.simulated.value_counts(), axis=0)
    draw_confusion(matrix, shares.loc[recovered.confusion.index], "Had the most evidence")
    for axes, ((model, name), rows) in zip(panels, groups, strict=True):
        axes.vlines(rows.true, rows.low, rows.high, color=FAINT)
        axes.plot(rows.true, rows["mean"], "o", ms=3, color=COLOURS[0])
        axes.axline((rows.true.mean(),) * 2, slope=1, color="#aaaaaa", lw=0.8)
        axes.set(title=literal(f"{model}: {name}", 30, 1), xlabel="True", ylabel="Posterior mean")
    return figure
