#include "parallel/runtime.hpp"

#include <dlfcn.h>
#include <fmt/format.h>
#include <omp.h>
#include <sched.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <vector>

#include "parallel/communicator.hpp"
#include "parallel/petsc.hpp"

namespace driftback {
namespace {

bool has_launcher() {
    return std::ranges::any_of(std::array{"PMIX_RANK", "PMI_RANK", "SLURM_STEP_ID"},
                               [](const char* name) { return std::getenv(name) != nullptr; });
}

/// The user's environment wins over each of these.
void set_environment_defaults() {
    // Without mpirun, do not start a daemon that only dynamic processes need.
    setenv("OMPI_MCA_ess_singleton_isolated", "1", 0);
    // Lone processes all get the same session folder, and one that ends removes it under one that starts.
    if (!has_launcher()) {
        setenv("OMPI_MCA_orte_create_session_dirs", "0", 0);
        // Nor do they need a network or a map of the machine's devices, and looking for those takes 0.2 s.
        setenv("OMPI_MCA_pml", "ob1", 0);
        setenv("OMPI_MCA_btl", "self", 0);
        setenv("HWLOC_PLUGINS_PATH", "/dev/null", 0);
        setenv("HWLOC_COMPONENTS", "-linuxio,-pci,-x86", 0);
    }
    // We use no shared file pointers. The other ways to keep them make files beside each of ours.
    setenv("OMPI_MCA_sharedfp", "sm", 0);
}

/// 1 for each processor that this rank may use.
std::vector<Count> allowed_processors() {
    std::vector<Count> allowed(CPU_SETSIZE);
    cpu_set_t mask;
    CPU_ZERO(&mask);
    sched_getaffinity(0, sizeof mask, &mask);
    for (int cpu = 0; cpu < CPU_SETSIZE; ++cpu) allowed[cpu] = CPU_ISSET(cpu, &mask) ? 1 : 0;
    // With OMP_PROC_BIND this thread is already pinned, and the rank's mask survives only as OpenMP's places.
    for (int place = 0; place < omp_get_num_places(); ++place) {
        std::vector<int> cpus(omp_get_place_num_procs(place));
        omp_get_place_proc_ids(place, cpus.data());
        for (const int cpu : cpus) allowed[cpu % CPU_SETSIZE] = 1;
    }
    return allowed;
}

/// Each processor is shared evenly among the ranks that may use it.
int fair_threads(const Communicator& node) {
    const std::vector<Count> allowed = allowed_processors();
    std::vector<Count> users = allowed;
    node.reduce(std::span(users), MPI_SUM);
    double share = 0;
    for (std::size_t cpu = 0; cpu < allowed.size(); ++cpu) {
        if (allowed[cpu] != 0) share += 1.0 / static_cast<double>(users[cpu]);
    }
    return std::max(1, static_cast<int>(share + 1e-6));
}

/// A threaded BLAS would fight our threads for the cores, and its sums would depend on their number.
void keep_blas_to_one_thread() {
    for (const char* name : {"openblas_set_num_threads", "MKL_Set_Num_Threads"}) {
        if (void* function = dlsym(RTLD_DEFAULT, name)) reinterpret_cast<void (*)(int)>(function)(1);
    }
}

}  // namespace

Runtime::Runtime() {
    set_environment_defaults();
    int provided = 0;
    MPI_Init_thread(nullptr, nullptr, MPI_THREAD_FUNNELED, &provided);
    keep_blas_to_one_thread();

    const Communicator node = Communicator::world().node();
    const int threads = fair_threads(node);
    backend_.emplace(std::getenv("OMP_NUM_THREADS") != nullptr ? 0 : threads, node.rank());

    // PETSc keeps these pointers.
    static std::array<const char*, 4> arguments = {"driftback", "-skip_petscrc", "-no_signal_handler",
                                                   nullptr};
    static int count = 3;
    static char** pointer = const_cast<char**>(arguments.data());
    petsc_check(PetscInitialize(&count, &pointer, nullptr, nullptr));
    petsc_check(PetscPushErrorHandler(PetscReturnErrorHandler, nullptr));
}

Runtime::~Runtime() {
    static_cast<void>(PetscFinalize());
    backend_.reset();
    MPI_Finalize();
}

std::string mpi_version() {
    std::array<char, MPI_MAX_LIBRARY_VERSION_STRING> text{};
    int length = 0;
    MPI_Get_library_version(text.data(), &length);
    const std::string version = text.data();
    return version.substr(0, version.find_first_of(",\n"));
}

std::string petsc_version() {
    return fmt::format("{}.{}.{}", PETSC_VERSION_MAJOR, PETSC_VERSION_MINOR, PETSC_VERSION_SUBMINOR);
}

}  // namespace driftback
