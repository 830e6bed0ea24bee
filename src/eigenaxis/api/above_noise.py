"""What stands behind a fit's `significance`. Every summary calls it, so it imports little."""

from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from eigenaxis.api.fitted_data import fitted_matrix, row_noise, weighted_map
from eigenaxis.matrices.affine import Affine
from eigenaxis.matrices.matrix import Matrix
from eigenaxis.significance.evidence import Evidence
from eigenaxis.significance.result import Significance, assess

if TYPE_CHECKING:
    from eigenaxis.api.fit import Fit

# A fit whose components one of these chose goes on using it.
TESTS_WITHOUT_DATA = ("tracy-widom", "gavish-donoho")


def significance(fit: "Fit", method: str | None, alpha: float) -> Significance:
    def data() -> tuple[Matrix, Affine]:
        matrix = fitted_matrix(fit, "Parallel analysis")
        return matrix, weighted_map(fit, matrix)

    asked = fit.settings.get("n_components")
    method = method or (asked if isinstance(asked, str) and asked in TESTS_WITHOUT_DATA else fit.noise_method or "auto")
    with np.errstate(all="ignore"):
        evidence = Evidence.of_model(fit.model, data, fit.weight_histogram, partial(row_noise, fit))
        return assess(evidence, fit.total_variance, method, alpha)
