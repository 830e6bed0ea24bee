"""The folder of files that a run writes."""

import json
from pathlib import Path
from typing import Any

import numpy as np

from eigenaxis.api.fit import Fit
from eigenaxis.api.projection import Projection
from eigenaxis.api.tabular import write_table
from eigenaxis.errors import InputError
from eigenaxis.runtime.files import staging


def write_run(result: Any, folder: Path, report: bool, suffix: str) -> list[Path]:
    """Write the files of a fit or a projection, and remove those of an earlier run that would now mislead."""
    projected = isinstance(result, Projection)
    if projected and (folder / "model.npz").exists():
        raise InputError(f"{folder} holds a fit, whose scores would be replaced. Choose another folder with -o.")
    summary, earlier = result.summary(), earlier_files(folder)
    folder.mkdir(parents=True, exist_ok=True)
    with staging(folder) as scratch:
        (_write_projection if projected else _write_fit)(result, scratch, suffix)
        result.write_formats(scratch)
        if report:
            from eigenaxis.report.compose import fit_page, projection_page

            page = projection_page(result) if projected else fit_page(result)
            (scratch / "report.html").write_text(page, encoding="utf-8")
        names = sorted({"summary.json", *(file.name for file in scratch.iterdir())})
        text = json.dumps(plain(summary | {"files": names}), indent=1, ensure_ascii=False, allow_nan=False)
        (scratch / "summary.json").write_text(text + "\n", encoding="utf-8")
    for file in earlier:
        if file.name not in names:
            file.unlink(missing_ok=True)
    return [folder / name for name in names]


def _write_fit(fit: Fit, folder: Path, suffix: str) -> None:
    if fit.score_array is not None:
        write_table(folder / f"scores{suffix}", fit.row_noun, fit.row_labels, fit.component_names, fit.score_array)
    write_table(folder / f"loadings{suffix}", fit.column_noun, fit.column_labels, fit.component_names, fit.loadings)
    fit.save(folder / "model.npz", scores=False)


def _write_projection(projection: Projection, folder: Path, suffix: str) -> None:
    fit, labels, scores = projection.fit, projection.row_labels, projection.scores
    write_table(folder / f"scores{suffix}", fit.row_noun, labels, fit.component_names[: scores.shape[1]], scores)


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
