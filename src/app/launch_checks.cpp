#include "app/launch_checks.hpp"

#include <fmt/format.h>

#include <cstdlib>

#include "app/progress.hpp"
#include "core/backend.hpp"
#include "core/errors.hpp"
#include "parallel/runtime.hpp"

namespace driftback {
namespace {

int number_in_environment(const char* name) {
    const char* text = std::getenv(name);
    return text != nullptr ? static_cast<int>(std::strtol(text, nullptr, 10)) : 0;
}

/// A job that was given no GPU by mistake would spend its allocation at a small share of the speed.
void require_gpu(const Problem& problem) {
    if (!lacks_gpu() || !(problem.forward || problem.reverse || problem.encode)) return;
    if (number_in_environment("DRIFTBACK_ALLOW_NO_GPU") == 1)
        return say("warning: there is no GPU, so the host runs the kernels, slowly");
    throw RunError(fmt::format(
        "this driftback needs a GPU, and its back end is {}. Ask for one, or use a build for CPUs. With "
        "DRIFTBACK_ALLOW_NO_GPU=1 it runs here, slowly",
        backend_name()));
}

/// A launcher that does not fit the MPI starts copies that know nothing of each other. That may also be
/// meant, as when each task of a job runs a deck of its own.
void warn_of_lone_tasks(const Communicator& comm) {
    for (const char* name : {"OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS"}) {
        const int tasks = number_in_environment(name);
        if (tasks == 0) continue;
        if (comm.size() == 1 && tasks > 1) {
            say(
                fmt::format("warning: the launcher started {} tasks, but MPI sees this one alone. To make "
                            "them one run, use the mpirun "
                            "of {}, or give srun --mpi=pmix for Open MPI or --mpi=pmi2 for MPICH",
                            tasks, mpi_version()));
        }
        return;
    }
}

}  // namespace

void check_launch(const Communicator& comm, const Problem& problem) {
    comm.together([&] { require_gpu(problem); });
    warn_of_lone_tasks(comm);
}

}  // namespace driftback
