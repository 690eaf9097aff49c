import pytest
from program import Program


@pytest.fixture
def driftback(tmp_path):
    program = Program(tmp_path)
    yield program
    program.kill_jobs()
