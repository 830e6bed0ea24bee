import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from eigenaxis.errors import InputError
from eigenaxis.matrices import sparse_kernels
from eigenaxis.matrices.affine import ROWS, Affine
from eigenaxis.matrices.sparse import SparseMatrix
from eigenaxis.matrices.sparse_input import sparse_matrix


@given(st.lists(st.lists(st.integers(-1, 9), max_size=4), max_size=5), st.sampled_from([None, False, True]))
def test_inspection_equals_a_plain_one(lines, descending):
    lines = [line if descending is None else sorted(line, reverse=descending) for line in lines]
    indices = np.array([index for line in lines for index in line], np.int32)
    outside, repeated = any(not 0 <= i < 9 for i in indices), any(len(set(line)) < len(line) for line in lines)
    expected = sparse_kernels.OUTSIDE if outside else sparse_kernels.REPEATED if repeated else sparse_kernels.CLEAN
    assert sparse_kernels.inspect(np.cumsum([0, *map(len, lines)]), indices, 9) == expected


@pytest.mark.parametrize("rows", [1, 200])
@pytest.mark.parametrize("columns", [1, 4, 7, 16, 21])
def test_products_in_panels_of_every_width(rows, columns):
    rng = np.random.default_rng(0)
    X, mean, thin = sparse.random_array((rows, 40), density=0.2, rng=rng), rng.random(40), rng.random((40, columns))
    block, A = SparseMatrix(X.tocsr()).block(ROWS, slice(0, rows)), X.toarray() - mean
    affine = Affine(X.dtype, shift=mean)
    np.testing.assert_allclose(block.times(affine, thin), A @ thin)
    np.testing.assert_allclose(block.transpose_times(affine, A @ thin), A.T @ A @ thin)
    np.testing.assert_allclose(block.normal(affine, thin), A.T @ A @ thin)


@pytest.mark.parametrize("layout", [sparse.csr_array, sparse.csc_matrix])
def test_a_tiny_matrix_is_summed_and_checked_as_a_large_one(layout):
    X = layout((np.array([100, 100, 7], np.int8), [1, 1, 0], [0, 2, 2, 3]), shape=(3, 3))
    expected = np.array([[0, 200, 0], [0, 0, 0], [7, 0, 0]])
    for given_as in (X, X.tocoo()):
        for held in (sparse_matrix(given_as).array, SparseMatrix(given_as).source.toarray()):
            assert np.array_equal(held, expected if X.format == "csr" else expected.T)
    assert X.nnz == 3
    X.indices[0] = 3
    for build in (sparse_matrix, SparseMatrix):
        with pytest.raises(InputError, match="point outside"):
            build(X)
