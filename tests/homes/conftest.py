import pytest


@pytest.fixture(autouse=True)
def small_sparse_data_stays_sparse(monkeypatch):
    monkeypatch.setattr("eigenaxis.matrices.sparse_input.DENSE_VALUES", 0)
