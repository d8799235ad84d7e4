import numpy as np
import pytest
from matplotlib import colormaps

from bayesweep import InputError, plots
from bayesweep.inference.sweeps.grid import Sweep, varied_axes
from bayesweep.report.drawing import line_style, svg_address
from bayesweep.report.sweep_figure import sweep_figure
from bayesweep.study.points import Points

GRID = "<script>far()</script>"


def drawn(value, table=None, keep=None, **grids):
    points = Points.crossing(table or {}, grids)
    at = {name: axis.array()[axis.codes] for name, axis in points.axes.items()}
    kept = np.ones(len(points), bool) if keep is None else keep(**at)
    mean = np.asarray(value(**at), float)[kept]
    sweep = Sweep(varied_axes(points.selected(kept)), np.full(len(mean), 2), mean, 0.5 + 0 * mean)
    figure, caption = sweep_figure(sweep, "y")
    assert svg_address(figure)
    return figure, caption


def test_densities_show_each_models_curve_and_the_observed_value(awkward_run):
    evidence = awkward_run.compare({"x": 0.25})
    figure = plots.densities(evidence)
    *curves, observed = figure.axes[0].lines
    assert list(observed.get_xdata()) == [0.25, 0.25]
    for model, line in zip(awkward_run.models, curves, strict=True):
        assert np.array_equal(line.get_ydata(), evidence.curves[model, "x"].y)
    assert plots.densities(evidence, "count")._repr_png_().startswith(b"\x89PNG")


def test_factors_are_drawn_where_they_lie(awkward_run):
    evidence = awkward_run.compare(models=awkward_run.models[:2], statistics="x")
    (axes,) = plots.factors(evidence).axes
    (marks,) = (line for line in axes.lines if line.get_marker() == "o")
    expected = evidence.bayes_factors.query("estimator == 'density'").bayes_factor.max()
    assert axes.get_xscale() == "log" and list(marks.get_xdata()) == [expected]
    assert axes.get_title(loc="center").startswith("_near")


def test_a_sweep_shows_the_grids_means(awkward_run):
    (image,) = plots.sweep(awkward_run, GRID, "x").axes[0].images
    expected = awkward_run.grid(GRID).x.transpose("rule", "mean").to_numpy()
    assert np.asarray(image.get_array()) == pytest.approx(expected)
    curve = plots.sweep(awkward_run, GRID, "curve").axes[0].lines[0].get_ydata()
    assert curve == pytest.approx(expected[:, 0].mean() + np.arange(4))


def test_what_cannot_be_drawn_is_explained(awkward_run):
    with pytest.raises(InputError, match="Did you mean 'count'"):
        plots.sweep(awkward_run, GRID, "cuont")
    with pytest.raises(InputError, match=r"no parameter of .* varies"):
        plots.sweep(awkward_run, awkward_run.models[0], "x")
    with pytest.raises(InputError, match="Did you mean 'count'"):
        plots.densities(awkward_run.compare(), "cuont")
    with pytest.raises(InputError, match="two models"):
        plots.factors(awkward_run.compare(models="fragile"))


def test_one_axis_is_a_line_in_order_on_its_own_scale():
    (axes,) = drawn(lambda a, fixed: 2 * a, a=[100, 1, 10, 1000], fixed=[5])[0].axes
    assert axes.get_xscale() == "log"
    assert axes.lines[0].get_xydata().tolist() == [[1, 2], [10, 20], [100, 200], [1000, 2000]]


def test_points_that_where_drops_are_holes():
    figure, _ = drawn(lambda a, b: 10 * a + b, keep=lambda a, b: a <= b, a=[1, 2], b=[2, 1])
    assert figure.axes[0].images[0].get_array().tolist() == [[11, None], [12, 22]]


def test_further_axes_are_facets_and_then_averaged():
    five, many = [1, 2, 3, 4, 5], list(range(13))
    axes = {"a": many, "b": many, "c": many, "d": "xy"}
    figure, caption = drawn(lambda a, b, c, d: 2 * (a + b - 12) + c + 100 * (d == "y"), **axes)
    maps = {axes.get_title("left"): axes.images[0].get_array() for axes in figure.axes[:-1]}
    assert {title: values.mean() for title, values in maps.items()} == {"d = x": 6, "d = y": 106}
    assert caption == "Averaged over c."
    assert len(drawn(lambda a, b, c: a, a=five, b=five, c=five)[0].axes) == 5 + 1


def test_a_scattered_table_is_dots():
    a, b, c = np.random.default_rng(0).random((3, 50)).tolist()
    (dots,) = drawn(lambda a, b: a + b, {"a": a, "b": b})[0].axes[0].collections
    total = np.asarray(dots.get_offsets()).sum(axis=1)
    expected = colormaps["viridis"]((total - total.min()) / np.ptp(total))
    assert dots.get_facecolors() == pytest.approx(expected, abs=0.01)
    assert len(drawn(lambda a, b, c: a, {"a": a, "b": b, "c": c})[0].axes) == 3


def test_models_look_different():
    assert len({str(line_style(position)) for position in range(36)}) == 36
