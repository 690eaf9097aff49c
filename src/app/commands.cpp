#include "app/commands.hpp"

#include <fmt/core.h>

#include "app/notes.hpp"
#include "app/progress.hpp"
#include "app/resources.hpp"
#include "app/stage.hpp"
#include "app/version.hpp"
#include "core/backend.hpp"
#include "core/errors.hpp"
#include "io/export.hpp"
#include "io/library.hpp"
#include "io/snapshot.hpp"
#include "io/text.hpp"
#include "parallel/runtime.hpp"

namespace driftback {
namespace {

/// As comments, so that the whole output is a deck.
std::string needs_of(const Problem& problem, int ranks) {
    const MemoryNeed memory = memory_per_rank(problem, ranks, host_threads());
    const DiskNeed disk = disk_need(problem);
    std::string text = fmt::format("\n# memory: {} for each of {} ({} for its particles)\n",
                                   format_bytes(memory.ensemble + memory.other), counted(ranks, "rank"),
                                   format_bytes(memory.ensemble));
    text += fmt::format("# disk: {} at its peak ({} of snapshots and summary, {} of checkpoints)\n",
                        format_bytes(disk.snapshots + disk.checkpoints), format_bytes(disk.snapshots),
                        format_bytes(disk.checkpoints));
    const auto particles = static_cast<double>(problem.particles);
    if (problem.forward)
        text += fmt::format("# work: {:.3g} particle-steps forward\n", particles * problem.forward->steps);
    if (problem.reverse) {
        text += fmt::format("# work: {:.3g} particle-steps back, each with a score of {}\n",
                            particles * problem.reverse->stepping.steps,
                            counted(problem.data.law.modes(), "mode"));
    }
    return text;
}

}  // namespace

std::string check_command(const DeckArguments& arguments, std::optional<int> ranks) {
    const Communicator comm = Communicator::world();
    Deck deck;
    Problem problem;
    comm.together([&] {
        deck = Deck::load(arguments.path, arguments.overrides);
        problem = read_problem(deck);
    });
    if (!ranks) require_memory(comm, deck, problem);  // with --ranks the job is for another machine
    for (const std::string& note : file_notes(problem)) say(note);
    for (const auto& stage : make_stages(comm, problem)) {
        for (const std::string& note : stage->notes()) say(note);
    }
    return deck.to_toml() + needs_of(problem, ranks.value_or(comm.size()));
}

std::string export_command(const Path& snapshot, const Path& table, Count rows) {
    Communicator::world().on_root([&] {
        if (std::filesystem::exists(table))
            throw InputError(table.string() + " exists already; remove it or choose another name");
        say(fmt::format("wrote {} to {}", counted(export_csv(snapshot, table, rows), "row"), table.string()));
    });
    return "";
}

std::string info_command() {
    return fmt::format(
        "driftback {}\ncommit    {}\nback end  {}, {}\nKokkos    {}\nMPI       {}\nHDF5      {}\nPETSc     "
        "{}\n",
        program_version, program_commit, backend_name(), counted(host_threads(), "thread"), kokkos_version(),
        mpi_version(), hdf5_version(), petsc_version());
}

}  // namespace driftback
