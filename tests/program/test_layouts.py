"""The same bits on any number of ranks and threads."""

import itertools
import os

import pytest
from program import RING, results


@pytest.mark.parametrize("precision", ["float32", "float64"])
@pytest.mark.parametrize("particles", [1, 1_000_003])
def test_positions_digests_and_moments(driftback, particles, precision):
    overrides = [f"particles={particles}", f"precision={precision}", "forward.steps=7", "reverse.steps=21"]
    overrides += ["forward.snapshots=1", "reverse.snapshots=2", "measure="]
    seen = set()
    for ranks, threads in itertools.product([1, 2, 3, 5], [1, 2]):
        summary = driftback.run(RING, *overrides, "--overwrite", ranks=ranks, threads=threads)
        files = {name: hash(data) for name, data in driftback.contents().items() if name.endswith(".h5")}
        assert len(files) == 6
        seen.add(str((results(summary), sorted(files.items()))))
    assert len(seen) == 1


def test_measures(driftback):
    overrides = [
        "particles=5003",
        "reverse.steps=50",
        "measure.points=200",
        "measure.repeats=2",
        "--overwrite",
    ]
    alone = results(driftback.run(RING, *overrides))
    assert results(driftback.run(RING, *overrides, ranks=2, threads=2)) == alone
    assert results(driftback.run(RING, *overrides, ranks=5)) == alone


def test_a_particle_depends_on_the_seed_and_not_on_the_ensemble(driftback):
    def first_hundred(*overrides):
        driftback.run(RING, "measure=", "forward=", "reverse.snapshots=1", *overrides, "--overwrite")
        return driftback.positions("out/reverse/0000.h5")[:100]

    few = first_hundred("particles=100")
    assert (first_hundred("particles=1000") == few).all()
    assert (first_hundred("particles=100", "seed=2") != few).all()


def test_a_lone_process_shares_no_temporary_folder_with_others(driftback):
    if "Open MPI v4" not in driftback("info").stdout:
        pytest.skip("only Open MPI 4 gives all lone processes one folder")
    scratch = driftback.folder / "scratch"
    scratch.mkdir()
    os.utime(scratch, (0, 0))
    driftback.run(RING, "particles=100", "measure=", env={"TMPDIR": str(scratch)})
    assert scratch.stat().st_mtime == 0


def test_32_ranks_over_tcp(driftback):
    overrides = ["particles=7001", "reverse.steps=50", "forward.steps=50", "measure=", "--overwrite"]
    tcp = {"OMPI_MCA_pml": "ob1", "OMPI_MCA_btl": "self,tcp", "OMPI_MCA_btl_tcp_if_include": "lo"}
    assert results(driftback.run(RING, *overrides, ranks=32, env=tcp)) == results(
        driftback.run(RING, *overrides)
    )
