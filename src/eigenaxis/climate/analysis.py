"""EOFs of gridded fields."""

from collections.abc import Sequence
from dataclasses import replace
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np

from eigenaxis.api.fit import Fit
from eigenaxis.api.series import DEFAULT_MODES, Series, series_pca
from eigenaxis.climate.anomalies.narration import narrate
from eigenaxis.climate.anomalies.preparation import Extent, Prepared, Recipe, prepare
from eigenaxis.climate.anomalies.sampling import sample
from eigenaxis.climate.axes.periods import Season, season_months
from eigenaxis.climate.axes.places import Place
from eigenaxis.climate.inputs.areas import cell_areas
from eigenaxis.climate.inputs.cf import field_names
from eigenaxis.climate.inputs.holding import Room
from eigenaxis.climate.inputs.opening import Opened, opened
from eigenaxis.climate.inputs.subsets import inside_region, level_indices, region_index
from eigenaxis.climate.inputs.variables import BYTES_PER_CELL, Variable, gather, too_many_cells
from eigenaxis.climate.results.fit import EofFit
from eigenaxis.climate.results.modes import anchored_signs
from eigenaxis.climate.results.north import effective_sizes
from eigenaxis.errors import InputError
from eigenaxis.matrices.affine import COLUMNS
from eigenaxis.matrices.inputs import Size
from eigenaxis.methods.interpretation import ratio
from eigenaxis.runtime.arrays import Array
from eigenaxis.runtime.memory import available_memory, parse_size

FAINT = 0.01


def eof(
    source: Any,
    n_components: Any = None,
    *,
    variable: str | Sequence[str] | None = None,
    time: str | None = None,
    level: Any = None,
    region: Any = None,
    period: Any = None,
    season: Any = None,
    season_mean: bool = True,
    keep_seasonal: bool = False,
    detrend: bool = False,
    base: Any = None,
    scale: bool = False,
    weights: Any = "area",
    fill_value: float | None = None,
    max_missing: float = 0.5,
    sign: Any = None,
    rotate: str | tuple[str, int] | None = None,
    memory: Size = None,
    scheduler: Any = None,
    **options: Any,
) -> EofFit:
    """EOFs of NetCDF files, Zarr stores or xarray objects. By default, ten of the anomalies, weighted by area.

    Parameters
    ----------
    source : a path, a pattern such as "sst_*.nc", a DataArray or a Dataset, or a list of these.
    n_components : a count, a share of variance in (0, 1), or "auto".
    variable : the variable to analyse. Several, or several DataArrays, are combined with equal total variance.
    time : the name of the time axis, where the metadata does not tell.
    level : a level or several, or values by dimension such as {"plev": 500, "member": 1}.
    region : {"lat": (20, 80), "lon": (-80, 40)} or "lat=20:80,lon=-80:40". Longitudes run from west to east.
    period : the first and last year, month or day, such as (1950, 2010) or "1950-03:2010-02".
    season : months such as "DJF". Each whole season is averaged, unless `season_mean` is False.
    keep_seasonal : leave the seasonal cycle in.
    detrend : remove each cell's linear trend.
    base : the period for the climatology, over which the indices then average zero.
    scale : give each cell unit variance before weighting.
    weights : "area", "coslat", "none", or cell areas as a DataArray or a variable's name.
    fill_value : a stored value that marks gaps, though the metadata does not say so.
    max_missing : a cell that lacks more than this share of its steps is masked, not filled.
    sign : a point or region, written as `region` is, in which every mode is made positive.
    rotate : also rotate the modes into `rotated`, by "varimax" or "promax". ("varimax", 5) rotates the first five.
    memory, scheduler, options : as for `eigenaxis.pca`, with its `solver`, `tol`, `seed` and `device`.
    """
    if unknown := set(options) - {"solver", "tol", "seed", "device"}:
        raise TypeError(f"eof() got an unexpected keyword argument {min(unknown)!r}")
    if not (isinstance(max_missing, int | Real) and 0 <= max_missing < 1):
        raise InputError(f"max_missing is {max_missing!r}. Give a share from 0 up to, but not including, 1.")
    box = None if region is None else Place.parse(region, "region")
    positive = None if sign is None else Place.parse(sign, "sign")
    months = None if season is None else Season(season_months(season), bool(season_mean))
    recipe = Recipe(not keep_seasonal, bool(detrend), base, bool(scale), float(max_missing))
    dated = any(option is not None for option in (period, season, base))
    remedy = "" if dated else None if keep_seasonal else _UNDATED
    with opened(source) as inputs:
        found = [gather(inputs, name, time, fill_value, remedy) for name in field_names(inputs, variable, time)]
        variables, extents, origins = zip(*_narrow(inputs, found, level, box, weights), strict=True)
        room = Room(parse_size(memory), scheduler is not None, len(variables))
        prepared = prepare(sample(variables, period, months), extents, recipe, room)
    anchor = None if positive is None else prepared.fields[0].columns_near(positive)
    (steps, cells), fitted = prepared.matrix.shape, prepared.design.size
    fit = series_pca(
        prepared.matrix,
        max(1, min(DEFAULT_MODES, cells, steps - fitted)) if n_components is None else n_components,
        Series(fitted, artefact=prepared.matrix.parts[0].terms.mostly_explain),
        scale=scale,
        column_weights=prepared.weights,
        missing="impute" if prepared.gaps else "error",
        memory=memory,
        scheduler=scheduler,
        **options,
    )
    settings = {
        "variable": [field.name for field in prepared.fields],
        "time": time,
        "level": None if level is None else str(level),
        "region": box and str(box),
        "period": None if period is None else str(period),
        "season": months and list(months.months),
        "season_mean": bool(season_mean),
        "keep_seasonal": bool(keep_seasonal),
        "detrend": recipe.detrend,
        "base": None if base is None else str(base),
        "weights": [origin or "none" for origin in origins],
        "fill_value": None if fill_value is None else float(fill_value),
        "max_missing": recipe.max_missing,
        "sign": positive and str(positive),
        "rotate": rotate,
    }
    subject = Path(inputs[0].label).name + f" and {len(inputs) - 1:,} more" * (len(inputs) > 1)
    result = _interpret(replace(fit, settings=fit.settings | settings), prepared, anchor, months, subject)
    if rotate:
        result.rotation = result.rotated_by(*(rotate if isinstance(rotate, tuple) else [rotate])).rotation
    return result


_UNDATED = (
    ", name the right axis with --time, or give --keep-seasonal (keep_seasonal=True in Python) "
    "if the steps have no seasonal cycle to remove"
)


def _narrow(
    inputs: Sequence[Opened], variables: Sequence[Variable], level: Any, region: Place | None, weights: Any
) -> list[tuple[Variable, Extent, str]]:
    """Each variable on its levels and region, with its cells' areas and where those came from."""
    narrowed = []
    for variable, index in zip(variables, level_indices(variables, level), strict=True):
        # Areas come first, since those of the cells at a region's edge depend on their neighbours.
        areas, origin = cell_areas(inputs, variable.origin, variable.name, variable.grid, weights)
        index |= {} if region is None else region_index(variable, region)
        for axis, dim in enumerate(variable.grid.dims):
            areas = areas.take(index[dim], axis) if dim in index and areas.shape[axis] > 1 else areas
        variable = variable.take_cells(index)
        grid = variable.grid
        if grid.size > 10**6 and grid.size * BYTES_PER_CELL > available_memory():
            raise too_many_cells(variable.place, grid.size)
        inside = np.True_ if region is None else inside_region(grid, region)
        extent = Extent(*(np.broadcast_to(values, grid.shape).ravel() for values in (inside, areas)))
        narrowed.append((variable.squeezed(), extent, origin))
    return narrowed


def _interpret(fit: Fit, prepared: Prepared, anchor: Array | None, season: Season | None, subject: str) -> EofFit:
    model, scores, times = fit.model, np.asarray(fit.score_array), prepared.times
    regression = _regression(fit, scores, prepared.norms > 0)
    signs = anchored_signs(regression, prepared.weights, anchor).astype(model.dtype)
    scores = scores * signs
    # The engine's norms include what was filled in, but it has none for a cell of weight zero.
    weighted = prepared.weights > 0
    norms = np.where(weighted, ratio(model.column_norms * model.scale, prepared.weights), prepared.norms)
    return EofFit.extending(
        fit,
        model=replace(model, axes=model.axes * signs),
        score_array=scores,
        row_labels=times.labels,
        changes=prepared.changes + fit.changes,
        fields=prepared.fields,
        design=prepared.design,
        season=season,
        step=None if times.calendar is None else times.step,
        stamping=times.stamping,
        preparation=narrate(prepared, season, fit.settings),
        regression_array=regression * signs * (prepared.norms > 0)[:, None],
        cell_deviations=norms / np.sqrt(len(times) - 1),
        index_origin=scores[prepared.base].mean(axis=0, dtype=np.float64) * (not prepared.base.all()),
        effective_size=effective_sizes(scores, times),
        anchor=anchor,
        times=times,
        report_subject=subject,
    )


def _regression(fit: Fit, scores: Array, varying: Array) -> Array:
    """Each cell's covariance with each index."""
    model, matrix = fit.model, fit.matrix
    assert matrix is not None
    # The loadings hold it already, but not in a cell whose weighted values are lost in the rounding of the others'.
    faint = (model.column_norms < FAINT * model.column_norms.mean()) & varying
    if not model.n_components or (model.accuracy.solver == "gram" and not faint.any()):
        return (model.axes * model.deviations * model.units[:, None]).astype(model.dtype)
    indices = ratio(scores, model.deviations * (len(scores) - 1))
    product = matrix.times(COLUMNS, replace(model.affine, scale=None), indices, "Regression")
    return (product if model.affine.unit is None else product / model.affine.unit[:, None]).astype(model.dtype)
