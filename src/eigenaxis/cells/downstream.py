"""Neighbours, Leiden clusters and embeddings of the scores, by calling scanpy."""

import warnings
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from eigenaxis.cells.dataset import missing
from eigenaxis.cells.genes import texts
from eigenaxis.errors import InputError
from eigenaxis.runtime.arrays import Array
from eigenaxis.runtime.extras import require
from eigenaxis.runtime.options import check_choice, check_number, names_in
from eigenaxis.runtime.progress import track
from eigenaxis.runtime.threads import thread_count

EMBEDDINGS = ("umap", "tsne", "diffmap")
FEWEST_CELLS = 10
MOST_CLASSES = 200


@dataclass(frozen=True)
class Downstream:
    cluster: bool
    embed: tuple[str, ...]
    n_neighbors: int
    resolution: float

    @classmethod
    def of(cls, cluster: bool, embed: str | Iterable[str] | None, n_neighbors: int, resolution: float) -> "Downstream":
        """Checked before the fit, so that a typing error or a missing extra costs no time."""
        names = tuple(dict.fromkeys(name.lower().replace("-", "") for name in names_in(embed or None)))
        for name in names:
            check_choice("embed", name, EMBEDDINGS)
        check_number("n_neighbors", n_neighbors, 2, 1000, whole=True)
        check_number("resolution", resolution, 1e-6, 1e3)
        for module in ("scanpy",) * bool(cluster or names) + ("igraph",) * bool(cluster):
            require(module, "cluster")
        return cls(bool(cluster), names, n_neighbors, resolution)

    def run(self, scores: Array, seed: int) -> Any:
        """An AnnData without genes that holds scanpy's results."""
        cells, count = scores.shape
        if cells < FEWEST_CELLS or not scores.any():
            raise InputError(
                f"Clusters and embeddings need {FEWEST_CELLS} cells and a component, but there are {cells:,} cells "
                f"and {count} components. Leave them out, or ask for a number of components."
            )
        scanpy = require("scanpy", "cluster")
        adata = scanpy.AnnData(shape=(cells, 0), obsm={"X_pca": np.array(scores, np.float32)})
        steps = {
            "neighbors": (scanpy.pp.neighbors, {"n_neighbors": min(self.n_neighbors, cells - 1), "use_rep": "X_pca"}),
            "leiden": (
                scanpy.tl.leiden,
                {"resolution": self.resolution, "flavor": "igraph", "n_iterations": 2, "directed": False},
            ),
            "umap": (scanpy.tl.umap, {}),
            "tsne": (scanpy.tl.tsne, {"use_rep": "X_pca", "perplexity": min(30, (cells - 1) / 3)}),
            "diffmap": (scanpy.tl.diffmap, {"n_comps": min(15, cells - 2)}),
        }
        names = ["neighbors"] * (self.cluster or self.embed != ("tsne",)) + ["leiden"] * self.cluster + [*self.embed]
        with warnings.catch_warnings(), threadpool_limits(thread_count(), "openmp"):
            warnings.simplefilter("ignore", FutureWarning)
            for name in track(names, "Neighbours, clusters and embeddings", len(names)):
                step, options = steps[name]
                step(adata, random_state=seed, **options)
        return adata


def agreement(clusters: Array, annotations: Mapping[str, Array]) -> dict[str, dict[str, float]]:
    """The adjusted Rand index and normalised mutual information of the clusters with each annotation that is text."""
    from sklearn.metrics import adjusted_rand_score, normalized_mutual_info_score

    found = {}
    for name, column in annotations.items():
        if column.dtype == object:
            known = ~missing(column)
            classes, codes = np.unique(texts(column[known]).astype(str), return_inverse=True)
            if 2 <= len(classes) <= min(MOST_CLASSES, len(codes) // 2):
                found[name] = {
                    "adjusted_rand_index": float(adjusted_rand_score(codes, clusters[known])),
                    "normalized_mutual_information": float(normalized_mutual_info_score(codes, clusters[known])),
                }
    return found
