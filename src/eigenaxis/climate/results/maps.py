"""Drawing one value a cell. Land that the data masks gives the only coastline, so nothing is downloaded."""

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, MaxNLocator

from eigenaxis.climate.axes.grid import Grid
from eigenaxis.climate.axes.places import eastward_order, unit_vectors
from eigenaxis.report.style import BLUE, DIVERGING, short_text
from eigenaxis.runtime.arrays import Array

# No figure shows more points along a side than this.
MOST_POINTS = 480
MASKED = "#D0D0D0"


def draw_map(ax: Axes, grid: Grid, values: Array, label: str, limit: float | None = None) -> str:
    """Draw values over all the grid's cells on a scale that is white at zero. Returns which layer is shown."""
    grid, values, layer = _strongest_layer(grid, values.reshape(grid.shape))
    geographic = bool(grid.dims_of(grid.latitude) and grid.dims_of(grid.longitude))
    if geographic:
        x, y, values = _rectilinear(grid, values) if grid.is_rectilinear else _resampled(grid, values)
        _geographic_axes(ax, y)
    else:
        *upward, x = (_positions(grid, dim) for dim in grid.dims)
        ax.set_xlabel(short_text(grid.dims[-1]))
        if not upward:
            ax.plot(x, values, color=BLUE)
            ax.set_ylabel(label)
            return layer
        (y,) = upward
        ax.set_ylabel(short_text(grid.dims[0]))
    rows, columns = (slice(None, None, -(-size // MOST_POINTS)) for size in values.shape)
    limit = limit or float(np.abs(np.nan_to_num(values)).max()) or 1.0
    colors = colormaps[DIVERGING].with_extremes(bad=MASKED)
    mesh = ax.pcolormesh(
        _edges(x[columns]), _edges(y[rows]), values[rows, columns], cmap=colors, vmin=-limit, vmax=limit
    )
    ax.figure.colorbar(mesh, ax=ax, label=label, location="bottom", shrink=0.6, aspect=35)
    return layer


def _strongest_layer(grid: Grid, values: Array) -> tuple[Grid, Array, str]:
    """The two dimensions to draw, at the level or member where the values are largest."""
    shown = [*grid.horizontal, *(dim for dim in reversed(grid.dims) if dim not in grid.horizontal)]
    shown = shown[: 2 if grid.is_rectilinear else len(grid.horizontal)]
    strength = np.abs(np.nan_to_num(values)).sum(axis=tuple(grid.dims.index(dim) for dim in shown))
    others = [dim for dim in grid.dims if dim not in shown]
    index = dict(zip(others, map(int, np.unravel_index(strength.argmax(), strength.shape)), strict=True))
    names = [
        f"{dim} {grid.coordinates[dim].values[at] if dim in grid.coordinates else at}" for dim, at in index.items()
    ]
    return grid.take(index), values[tuple(index.get(dim, slice(None)) for dim in grid.dims)], ", ".join(names)


def _positions(grid: Grid, dim: str) -> Array:
    coordinate = grid.coordinates.get(dim)
    return coordinate.values if coordinate and coordinate.values.dtype.kind in "fiu" else np.arange(grid.sizes[dim])


def _edges(centres: Array) -> Array:
    if len(centres) == 1:
        return centres + np.array([-0.5, 0.5])
    padded = np.pad(centres.astype(np.float64), 1, mode="reflect", reflect_type="odd")
    return (padded[1:] + padded[:-1]) / 2


def _rectilinear(grid: Grid, values: Array) -> tuple[Array, Array, Array]:
    latitudes = grid.degrees(grid.latitude).ravel()
    columns, longitudes = eastward_order(grid.degrees(grid.longitude).ravel())
    rows = np.argsort(latitudes)
    values = values if grid.dims[:1] == grid.dims_of(grid.latitude) else values.T
    return longitudes, latitudes[rows], values[np.ix_(rows, columns)]


def _resampled(grid: Grid, values: Array) -> tuple[Array, Array, Array]:
    """A regular raster that takes each pixel from the nearest cell. Folded grids cannot be drawn as they are."""
    from scipy.spatial import KDTree

    latitudes, longitudes = (np.broadcast_to(angles, grid.shape).ravel() for angles in grid.points)
    known = np.flatnonzero(np.isfinite(latitudes + longitudes))
    known = known[:: -(-len(known) // 200_000)]
    tree = KDTree(unit_vectors(latitudes[known], longitudes[known]), balanced_tree=False, compact_nodes=False)
    reach = np.quantile(tree.query(tree.data[:: -(-tree.n // 2000)], min(5, tree.n + 1))[0][:, -1], 0.9, method="lower")
    _, meridians = eastward_order(np.unique(np.round(longitudes[known], 1) % 360))
    x = np.linspace(meridians[0], meridians[-1], 280)
    y = np.linspace(latitudes[known].min(), latitudes[known].max(), 160)
    nearest = tree.query(unit_vectors(y[:, None], x), distance_upper_bound=0.75 * reach)[1]
    return x, y, np.append(values.ravel()[known], np.nan)[nearest]


def _geographic_axes(ax: Axes, latitudes: Array) -> None:
    def degrees(angle: float, directions: str) -> str:
        return f"{abs(angle):.4g}°" + ("" if angle % 180 == 0 else directions[int(angle < 0)])

    for axis in (ax.xaxis, ax.yaxis):
        axis.set_major_locator(MaxNLocator(6, steps=[1, 1.5, 2, 3, 6, 10]))
    ax.xaxis.set_major_formatter(FuncFormatter(lambda angle, _: degrees((angle + 180) % 360 - 180, "EW")))
    ax.yaxis.set_major_formatter(FuncFormatter(lambda angle, _: degrees(angle, "NS")))
    ax.grid(color="black", alpha=0.15, linewidth=0.5)
    ax.set_axisbelow(False)
