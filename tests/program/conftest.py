import pytest
from program import ENVIRONMENT, Program


@pytest.fixture(autouse=True, scope="session")
def _own_temporary_folder(tmp_path_factory):
    """An mpirun that ends removes a folder that another worker's may be about to use."""
    ENVIRONMENT["TMPDIR"] = str(tmp_path_factory.mktemp("mpi"))


@pytest.fixture
def driftback(tmp_path):
    program = Program(tmp_path)
    yield program
    program.kill_jobs()
