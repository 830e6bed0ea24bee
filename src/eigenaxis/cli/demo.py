"""eigenaxis demo"""

from importlib.util import find_spec
from pathlib import Path
from typing import Any

import eigenaxis
from eigenaxis.cli import options
from eigenaxis.cli.running import run

_MEASUREMENTS = (
    "alcohol", "malic acid", "ash", "alkalinity of ash", "magnesium", "total phenols", "flavanoids",
    "other phenols", "proanthocyanins", "colour intensity", "hue", "OD280/OD315", "proline",
)  # fmt: skip


def command(output: options.Output = Path("eigenaxis-demo"), report: options.Report = True) -> None:
    """Analyse the wine table that scikit-learn ships, and write a report."""

    def analyse() -> Any:
        import numpy as np

        # Importing scikit-learn to load it would take longer than all the rest.
        folder = Path(find_spec("sklearn").origin).parent  # type: ignore[union-attr, arg-type]
        *columns, cultivar = np.loadtxt(folder / "datasets/data/wine_data.csv", delimiter=",", skiprows=1).T
        cultivars = [f"cultivar {number + 1:g}" for number in cultivar]
        return eigenaxis.table.pca(dict(zip(_MEASUREMENTS, columns, strict=True)) | {"cultivar": cultivars})

    run(analyse, [], output, report=report)
