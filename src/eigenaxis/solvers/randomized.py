"""Randomized subspace iteration (Halko, Martinsson and Tropp, 2011), run until the residuals meet the tolerance."""

import numpy as np

from eigenaxis.errors import ConvergenceError
from eigenaxis.runtime.arrays import column_norms
from eigenaxis.solvers.eigenpairs import Eigenpairs, Tolerance, estimate_rest_squares, solver_rounding
from eigenaxis.solvers.krylov import Operator
from eigenaxis.solvers.lapack import whole_spectrum
from eigenaxis.solvers.orthogonal import orthonormalize

STEPS_PER_WIDTH = 12
DOUBLINGS = 5


def randomized(operator: Operator, count: int, tolerance: Tolerance, rng: np.random.Generator) -> Eigenpairs:
    """The `count` largest eigenpairs of a positive semidefinite operator.

    Pair j converges like (λ_width / λ_j) to the number of steps, so a flat spectrum calls for a wider sketch.
    """
    width = count + max(10, count // 2)
    sketch = np.empty((operator.size, 0))
    probes = None
    for _ in range(DOUBLINGS + 1):
        if width >= operator.size:
            return whole_spectrum(operator.apply(np.eye(operator.size)), operator.rounding, count)
        sketch = np.hstack([sketch, rng.standard_normal((operator.size, width - sketch.shape[1]))])
        for step in range(STEPS_PER_WIDTH):
            basis = orthonormalize(sketch)
            image = operator.apply(basis)
            probes = probes or (basis, image)
            values, mix = np.linalg.eigh(basis.T @ image)
            values, mix = values[::-1], np.ascontiguousarray(mix[:, ::-1])
            vectors, sketch = basis @ mix[:, : count + 1], image @ mix
            outside = sketch[:, : count + 1]
            residuals = column_norms(outside - basis @ (basis.T @ outside))
            following = float(values[count] + residuals[count])
            rounding = operator.rounding + solver_rounding(values[0])
            if step and tolerance.met(values[:count], residuals[:count], following, rounding / 2).all():
                following = min(following, values[count - 1])
                pairs = Eigenpairs(values[:count], vectors[:, :count], residuals[:count], following, rounding)
                pairs.rest_squares = estimate_rest_squares(pairs.vectors, *probes, operator.trace - pairs.values.sum())
                return pairs
        width *= 2
    raise ConvergenceError("The spectrum is too flat for the randomized solver. Use solver='krylov' or 'auto'.")
