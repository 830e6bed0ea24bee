"""Finding the cells of one grid in another, by their coordinates."""

from typing import Any

import numpy as np

from eigenaxis.climate.axes.grid import Grid
from eigenaxis.climate.axes.places import unit_vectors
from eigenaxis.errors import InputError
from eigenaxis.runtime.arrays import Array
from eigenaxis.runtime.wording import listed

# Degrees by which two grids may differ and still be the same. Files round Gaussian latitudes differently.
SAME_DEGREES = 2e-3


def aligned_index(wanted: Grid, given: Grid, place: str, whose: str) -> tuple[dict[str, Any], list[str], Array | None]:
    """How to take the cells of `wanted` from `given`, which may be larger, reordered and named otherwise.

    Returns positions along the given dimensions, the order of those that remain and, where that is not yet
    the wanted order, the number that each wanted cell then has.
    """
    scattered = () if wanted.is_rectilinear or _same_points(wanted, given) else wanted.horizontal
    if scattered and (given.latitude is None or given.longitude is None):
        raise InputError(f"{place} has no latitude and longitude to match with those of {whose}. Add them.")
    index: dict[str, Any] = {}
    for dim in (dim for dim in wanted.dims if dim not in scattered):
        name, other = _counterparts(wanted, given, dim)
        dims = given.dims_of(other) if other in given.coordinates else (other,)
        matched = len(dims) == 1 and dims[0] in given.dims and dims[0] not in index
        if matched and name in wanted.coordinates and other in given.coordinates:
            index[dims[0]] = _positions(wanted, name, given, other, place, whose)
        elif matched and given.sizes[dims[0]] == wanted.sizes[dim]:
            index[dims[0]] = np.arange(wanted.sizes[dim])
        else:
            raise InputError(
                f"{place} has nothing to match the {wanted.sizes[dim]} values of {dim!r} in {whose}. Regrid it."
            )
    order = [*index, *(given.horizontal if scattered else ())]
    index |= _single_layer(wanted, given, order, place, whose)
    return index, order, _scattered_cells(wanted, given, place, whose) if scattered else None


def _counterparts(wanted: Grid, given: Grid, dim: str) -> tuple[str, str]:
    """The names of the coordinates, or else the dimensions, by which `dim` is matched in the two grids."""
    for name, other in ((wanted.latitude, given.latitude), (wanted.longitude, given.longitude)):
        if name and other and wanted.is_rectilinear and wanted.dims_of(name) == (dim,):
            return name, other
    spare = [other for other in given.dims if other not in (*given.horizontal, *wanted.dims)]
    return dim, spare[0] if dim not in given.dims and len(spare) == 1 else dim


def _single_layer(wanted: Grid, given: Grid, matched: list[str], place: str, whose: str) -> dict[str, int]:
    """One position in each dimension that `wanted` lacks. A level must be the same; another member need not."""
    index = {dim: 0 for dim in given.dims if dim not in matched}
    for name, coordinate in given.coordinates.items():
        fixed = name in wanted.coordinates and not wanted.dims_of(name) and coordinate.dims in ((), (name,))
        # Models give the height of their near-surface fields as 1.5 m or as 2 m.
        if fixed and (coordinate.values.size > 1 or (given.is_vertical(name) and name != "height")):
            position = int(_positions(wanted, name, given, name, place, whose)[0])
            index |= dict.fromkeys(index.keys() & {name}, position)
    for dim in index:
        if given.sizes[dim] > 1 and not (dim in wanted.coordinates and dim in given.coordinates):
            raise InputError(f"{place} has the dimension {dim!r}, which {whose} lacks. Select one value of it first.")
    return index


def _same_points(wanted: Grid, given: Grid) -> bool:
    pairs = ((wanted.latitude, given.latitude), (wanted.longitude, given.longitude))
    return all(
        name
        and other
        and wanted.dims_of(name) == given.dims_of(other)
        and np.array_equal(wanted.coordinates[name].values, given.coordinates[other].values, equal_nan=True)
        for name, other in pairs
    )


def _positions(wanted: Grid, name: str, given: Grid, other: str, place: str, whose: str) -> Array:
    """Where each value of the wanted coordinate lies in the given one."""
    values, known = wanted.coordinates[name].values.ravel(), given.coordinates[other].values.ravel()
    if np.array_equal(values, known):
        return np.arange(len(values))
    if values.dtype.kind in "fiu" and known.dtype.kind in "fiu":
        angle = name in (wanted.latitude, wanted.longitude)
        targets = wanted.degrees(name).ravel() if angle else values.astype(float)
        points = given.degrees(other).ravel() if angle else known.astype(float)
        finest = np.diff(np.unique(targets)).min(initial=np.inf)
        slack = np.minimum(SAME_DEGREES if angle else 1e-6 * np.abs(targets), finest / 4)
        turns = (0, -360, 360) if name == wanted.longitude else (0,)
        points = np.concatenate([points + turn for turn in turns])
        order = np.argsort(points, kind="stable")
        nearest = order[np.searchsorted(points[order], targets - slack).clip(max=len(order) - 1)]
        found, positions = np.abs(points[nearest] - targets) <= slack, nearest % len(known)
    else:
        lookup = {str(value): position for position, value in enumerate(known)}
        positions = np.array([lookup.get(str(value), -1) for value in values])
        found = positions >= 0
    if not found.all():
        raise InputError(
            f"{place} lacks these values of {other!r}, which {whose} has: {listed(values[~found], 4)}. "
            "Regrid it, for example with `cdo remapbil` or xarray's interp_like."
        )
    return positions


def _scattered_cells(wanted: Grid, given: Grid, place: str, whose: str) -> Array:
    """Cells of a grid that is not rectilinear, each matched to the given point at its position."""
    from scipy.spatial import KDTree

    targets, known = (np.nan_to_num(unit_vectors(*grid.points)) for grid in (wanted, given))
    axes = [given.dims.index(dim) for dim in given.horizontal]
    known = np.moveaxis(known, axes, range(len(axes))).reshape(-1, 3)
    distances, nearest = KDTree(known, balanced_tree=False).query(targets)
    if absent := np.count_nonzero(distances > np.radians(SAME_DEGREES)):
        raise InputError(
            f"{place} lacks {absent:,} of the cells that {whose} has. Regrid it, for example with `cdo remapbil`."
        )
    others = tuple(dim for dim in wanted.dims if dim not in wanted.horizontal)
    sizes = [wanted.sizes[dim] for dim in others]
    layers = np.arange(np.prod(sizes, dtype=int)).reshape(sizes)
    return np.broadcast_to(wanted.spread(others, layers) * len(known) + nearest, wanted.shape).ravel()
