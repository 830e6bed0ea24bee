"""eigenaxis demo"""

from pathlib import Path
from typing import Any

from eigenaxis.cli import options
from eigenaxis.cli.running import run


def command(output: options.Output = Path("eigenaxis-demo"), report: options.Report = True) -> None:
    """Analyse the wine table that scikit-learn ships, and write a report."""

    def analyse() -> Any:
        import polars as pl
        from sklearn.datasets import load_wine

        from eigenaxis import table

        wine = load_wine()
        frame = pl.DataFrame(wine.data, schema=list(wine.feature_names), orient="row")
        return table.pca(frame.with_columns(cultivar=pl.Series(wine.target_names[wine.target])))

    run(analyse, [], output, report=report)
