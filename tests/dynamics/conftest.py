import pytest

from tests.dynamics.molecules import helix, ions


@pytest.fixture(scope="session")
def protein():
    """A tumbling helix among calcium ions."""
    return (helix() + ions(3, 30)).tumbling()


@pytest.fixture
def files(protein, tmp_path):
    return protein.write(tmp_path / "top.psf"), protein.write(tmp_path / "run.dcd")
