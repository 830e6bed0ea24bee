import os
import shutil
from pathlib import Path

import pytest
from hypothesis import settings

from eigenaxis.runtime import threads

settings.register_profile("quick", max_examples=25, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")
os.environ.setdefault("MPLBACKEND", "Agg")
# Triton reads this when it is first imported.
os.environ.setdefault("TRITON_INTERPRET", "0" if shutil.which("nvidia-smi") else "1")


def pytest_configure(config):
    # Each parallel worker has one core, where BLAS's spinning threads would double the time.
    if getattr(config.option, "numprocesses", None):
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
        os.environ.setdefault("OMP_NUM_THREADS", "1")


@pytest.fixture(autouse=True)
def two_pool_threads():
    """The engine's own pool is tested however many threads BLAS has."""
    token = threads._requested.set(2)
    yield
    threads._requested.reset(token)


@pytest.fixture(scope="session")
def data():
    """The folder of public reference data. Tests that need it skip where EIGENAXIS_DATA is not set."""
    folder = os.environ.get("EIGENAXIS_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("EIGENAXIS_DATA does not name the reference data")
    return Path(folder)


@pytest.fixture
def cli():
    """Run the command in this process, check its exit status, and return all that it printed."""
    from typer.testing import CliRunner

    from eigenaxis.cli.main import app

    def run(*arguments, status=0, input=None):
        result = CliRunner().invoke(app, [str(argument) for argument in arguments], input=input, catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result.output

    return run
