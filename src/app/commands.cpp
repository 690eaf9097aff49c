#include "app/commands.hpp"

#include <fmt/format.h>

#include "app/ensemble_plan.hpp"
#include "app/grid_score.hpp"
#include "app/notes.hpp"
#include "app/progress.hpp"
#include "app/resources.hpp"
#include "app/resume_rules.hpp"
#include "app/stage.hpp"
#include "app/version.hpp"
#include "core/backend.hpp"
#include "core/errors.hpp"
#include "dynamics/schemes.hpp"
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
    const auto work = [&](const Stepping& stepping) {
        const auto particles = static_cast<double>(problem.particles);
        return stepping.steps
                   ? fmt::format("{:.3g} particle-steps", particles * *stepping.steps)
                   : fmt::format("{:.3g} particles times the steps that a pilot will choose,", particles);
    };
    const auto pilot = [&](const char* stage, const Stepping& stepping) {
        if (stepping.pilot == 0) return;
        text += fmt::format("# work: a {} pilot of at most {} for each of its runs; {}\n", stage,
                            counted(most_pilot_particles(problem, stepping), "particle"),
                            stepping.pilot
                                ? "they take about seven times the stage's steps or more"
                                : "in all about a sixth of the stage's work, or a fraction of a second");
    };
    if (problem.grid)
        text += fmt::format("# work: a grid of {}{} cells, and others for its errors\n",
                            problem.grid->cells_given ? "" : "up to ", problem.grid->box.cells());
    if (problem.uses_grid_score()) {
        text += fmt::format("# score table: up to {} times, {} on every rank\n",
                            most_score_slices(problem.grid->box), format_bytes(score_table_bytes(problem)));
    }
    if (problem.forward) {
        text += fmt::format("# work: {} forward, by {}\n", work(*problem.forward),
                            scheme_of(problem.forward->scheme.method).name);
        if (std::isfinite(weak_order(forward_plan(problem).family.dynamics).expected))
            pilot("forward", *problem.forward);
    }
    const auto training = [&](const char* stage, const Training& settings) {
        text += fmt::format("# work: {} of {} samples for [{}]\n", counted(settings.optimiser.steps, "step"),
                            settings.batch, stage);
    };
    if (problem.train) training("train", problem.train->learning.training);
    if (problem.wgan && !problem.wgan->saved) training("wgan", problem.wgan->learning.training);
    if (problem.cnp && !problem.cnp->saved) training("cnp", problem.cnp->training);
    if (problem.encode) {
        text += fmt::format(
            "# work: {:.3g} particle-steps of the flow and its divergence\n",
            static_cast<double>(problem.encode->points * (std::ssize(problem.encode->times) - 1)));
    }
    if (problem.reverse) {
        text += fmt::format("# work: {} back{}\n", work(problem.reverse->stepping),
                            problem.score->kind == ScoreKind::exact
                                ? ", each with a score of " + counted(problem.data.law.modes(), "mode")
                                : "");
        pilot("reverse", problem.reverse->stepping);
    }
    return text;
}

}  // namespace

std::pair<Deck, Problem> load_problem(const Communicator& comm, const DeckArguments& arguments,
                                      const Path& resumed) {
    std::pair<Deck, Problem> both;
    comm.together([&] {
        warn_if_changed(arguments.path);
        both.first = Deck::load(arguments.path, arguments.overrides);
        if (!resumed.empty()) keep_settled_defaults(both.first, resumed);
        both.second = read_problem(both.first);
    });
    return both;
}

std::string check_command(const DeckArguments& arguments, std::optional<int> ranks) {
    const Communicator comm = Communicator::world();
    const auto [deck, problem] = load_problem(comm, arguments);
    if (!ranks) require_memory(comm, deck, problem);  // with --ranks the job is for another machine
    for (const std::string& note : file_notes(problem)) say(note);
    const Json none;
    for (const auto& stage : make_stages(comm, problem, none)) {
        for (const std::string& note : stage->notes()) say(note);
    }
    return deck.to_toml() + needs_of(problem, ranks.value_or(comm.size()));
}

std::string export_command(const Path& snapshot, const Path& table, Count rows) {
    Communicator::world().on_root([&] {
        require_new_file(table);
        say(fmt::format("wrote {} to {}", export_csv(snapshot, table, rows), table.string()));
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
