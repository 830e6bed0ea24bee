"""The folder of files that a run writes."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from eigenaxis.api.fit import Fit
from eigenaxis.api.projection import Projection
from eigenaxis.api.tabular import write_table
from eigenaxis.errors import InputError
from eigenaxis.runtime.files import staging


def write_fit(fit: Fit, folder: Path, report: bool, parquet: bool) -> list[Path]:
    written: list[Path] = []
    with _run_folder(folder, fit.summary(), written) as scratch:
        names, suffix = fit.component_names, ".parquet" if parquet else ".csv"
        if fit.score_array is not None:
            write_table(scratch / f"scores{suffix}", fit.row_noun, fit.row_labels, names, fit.score_array)
        write_table(scratch / f"loadings{suffix}", fit.column_noun, fit.column_labels, names, fit.loadings)
        fit.save(scratch / "model.npz", scores=False)
        fit.write_formats(scratch)
        if report:
            from eigenaxis.report.compose import fit_page

            (scratch / "report.html").write_text(fit_page(fit), encoding="utf-8")
    return written


def write_projection(projection: Projection, folder: Path, report: bool, parquet: bool) -> list[Path]:
    if (folder / "model.npz").exists():
        raise InputError(f"{folder} holds a fit, whose scores would be replaced. Choose another folder with -o.")
    written: list[Path] = []
    with _run_folder(folder, projection.summary(), written) as scratch:
        fit, name = projection.fit, "scores.parquet" if parquet else "scores.csv"
        names = fit.component_names[: projection.scores.shape[1]]
        write_table(scratch / name, fit.row_noun, projection.row_labels, names, projection.scores)
        projection.write_formats(scratch)
        if report:
            from eigenaxis.report.compose import projection_page

            (scratch / "report.html").write_text(projection_page(projection), encoding="utf-8")
    return written


@contextmanager
def _run_folder(folder: Path, summary: dict[str, Any], written: list[Path]) -> Iterator[Path]:
    """Stage a run's files, add summary.json, and remove an earlier run's files that would now mislead."""
    earlier = earlier_files(folder)
    folder.mkdir(parents=True, exist_ok=True)
    with staging(folder) as scratch:
        yield scratch
        names = sorted({"summary.json", *(file.name for file in scratch.iterdir())})
        text = json.dumps(plain(summary | {"files": names}), indent=1, ensure_ascii=False, allow_nan=False)
        (scratch / "summary.json").write_text(text + "\n", encoding="utf-8")
    written += [folder / name for name in names]
    for file in earlier:
        if file.name not in names:
            file.unlink(missing_ok=True)


def earlier_files(folder: Path) -> list[Path]:
    """The files in `folder` that its summary.json says an earlier run wrote."""
    try:
        summary = json.loads((folder / "summary.json").read_text(encoding="utf-8"))
        names = summary["files"] if "eigenaxis" in summary else []
        return [file for file in folder.iterdir() if file.name in names and file.is_file()]
    except (OSError, ValueError, LookupError, TypeError):
        return []


def plain(value: Any) -> Any:
    """`value` in JSON's own types. NaN and infinity, which JSON lacks, become null."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, dict):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if isinstance(value, float):
        return value if np.isfinite(value) else None
    return value if value is None or isinstance(value, int | str) else str(value)
