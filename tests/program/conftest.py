import json

import numpy as np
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


@pytest.fixture
def compare(driftback):
    """Takes arrays, or the text of a deck, in place of the two files."""

    def saved(side, given):
        if isinstance(given, np.ndarray):
            np.save(driftback.folder / f"{side}.npy", given)
            return f"{side}.npy"
        return driftback.write(f"{side}.toml", given) if "\n" in given else given

    def run(a, b, *options, **more):
        return json.loads(
            driftback("compare", saved("a", a), saved("b", b), *options, "--json", **more).stdout
        )

    return run
