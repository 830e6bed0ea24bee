"""Each figure draws the right numbers."""

from itertools import combinations

import numpy as np
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

import eigenaxis as ea
from eigenaxis.report.style import new_axes

rng = np.random.default_rng(0)
GROUPS = np.repeat(["_a", "$b$", "c"], 20)
X = rng.standard_normal((60, 2)) @ rng.standard_normal((2, 6)) + 0.3 * rng.standard_normal((60, 6))
COLUMNS = {f"$x_{{{column}$": X[:, column] for column in range(6)}
FIGURES = ["scree", "spectrum", "scores", "biplot", "correlation_circle", "loadings", "outliers", "ellipsoid"]


@pytest.fixture(scope="module")
def fit():
    return ea.table.pca({"name": [f"a long name {row}" for row in range(60)], **COLUMNS, "group": GROUPS})


@pytest.mark.parametrize("name", FIGURES)
def test_figures_take_and_return_axes_and_no_names_overlap(fit, name):
    ax = new_axes()
    assert getattr(fit.plot, name)(ax=ax) is ax
    FigureCanvasAgg(ax.figure).draw()  # The columns' names would fail here if they were read as mathematics.
    boxes = [text.get_window_extent() for text in ax.texts if text.get_visible()]
    assert bool(boxes) == (name not in ("scree", "spectrum", "loadings"))
    assert not any(one.overlaps(other) for one, other in combinations(boxes, 2))


def test_scree(fit):
    ax, shares = fit.plot.scree(ax=new_axes()), 100 * np.linalg.eigvalsh(np.corrcoef(X.T))[::-1] / 6
    np.testing.assert_allclose([bar.get_height() for bar in ax.patches], shares)
    edge, cumulative = ax.lines
    assert shares[2] < edge.get_ydata()[0] < shares[1]
    np.testing.assert_allclose(cumulative.get_ydata(), np.cumsum(shares))


def test_noise_lies_under_a_curve_of_unit_area():
    ax = ea.pca(rng.standard_normal((400, 100))).plot.spectrum(ax=new_axes())
    x, density = ax.lines[0].get_data()
    assert np.trapezoid(density, x) == pytest.approx(1, abs=0.01)
    assert (x[0], x[-1]) == pytest.approx((0.25, 2.25), rel=0.05)


def test_scores_by_group(fit):
    ax = fit.plot.scores(1, 3, ax=new_axes())
    assert ax.get_ylabel() == f"PC3 ({fit.variance_ratio[2]:.1%})"
    assert [text.get_text() for text in ax.get_legend().texts] == [r"\$b\$", "_a", "c"]
    members = fit.scores[GROUPS == "c"][:, [0, 2]]
    np.testing.assert_allclose(ax.collections[2].get_offsets(), members)
    radii = np.sqrt(-2 * np.log(0.05) * np.linalg.eigvalsh(np.cov(members.T)))
    np.testing.assert_allclose([ax.patches[2].height / 2, ax.patches[2].width / 2], radii)


def test_correlation_circle(fit):
    arrows = fit.plot.correlation_circle(ax=new_axes()).collections[0]
    np.testing.assert_allclose(np.sort(arrows.U), np.sort(np.corrcoef(fit.scores[:, 0], X.T)[0, 1:]))


def test_ellipsoid(fit):
    ax = fit.plot.ellipsoid([2, 5], color=False, ax=new_axes())
    np.testing.assert_allclose(ax.collections[0].get_offsets(), X[:, [1, 4]])
    assert ax.patches[0].width / 2 == pytest.approx(
        np.sqrt(-2 * np.log(0.05) * np.linalg.eigvalsh(np.cov(X.T[[1, 4]]))[1])
    )
    assert len(fit.plot.ellipsoid(ax=Figure().add_subplot(projection="3d")).lines) == 3


def test_impossible_figures_say_why(fit):
    with pytest.raises(ea.InputError, match=r"Component 7 .* has 6"):
        fit.plot.scores(1, 7)
    with pytest.raises(ea.InputError, match="no variable 'grup'"):
        fit.plot.scores(color="grup")


def test_the_notebook_table():
    html = ea.table.pca({**COLUMNS, "<b>": GROUPS}, 2)._repr_html_()
    assert f"<td>{np.linalg.eigvalsh(np.corrcoef(X.T))[-1]:.4g}</td>" in html
    assert "&lt;b&gt;" in html
