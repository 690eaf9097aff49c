#include <fmt/format.h>

#include <utility>

#include "app/commands.hpp"
#include "app/launch_checks.hpp"
#include "app/notes.hpp"
#include "app/pipeline.hpp"
#include "app/progress.hpp"
#include "app/report.hpp"
#include "app/resources.hpp"
#include "app/resume_rules.hpp"
#include "app/version.hpp"
#include "core/backend.hpp"
#include "core/errors.hpp"
#include "io/table.hpp"
#include "io/text.hpp"

namespace driftback {
namespace {

/// --overwrite must not take away the very file that the run reads.
void protect_inputs(const RunFolder& folder, const Deck& deck) {
    std::optional<std::vector<Path>> files;  // finding them reads a part of each
    for (const char* key : {"data.path", "score.path", "wgan.path", "encode.path", "reverse.prior.path",
                            "cnp.path", "cnp.context", "cnp.targets", "cnp.file"}) {
        if (!deck.has(key)) continue;
        if (!files) files = folder.files();
        const Path input = file_of_table(deck.text(key));
        for (const Path& file : *files) {
            if (std::filesystem::equivalent(file, input))
                deck.fail(key, "is a file that --overwrite would remove");
        }
    }
}

std::string size_of_run(const Deck& deck, const Problem& problem) {
    const auto in_space = [&](const std::string& what, const std::string& precision) {
        return fmt::format("{} in {}, {}", what, counted(problem.dimension(), "dimension"), precision);
    };
    if (problem.forward || problem.reverse || problem.wgan)
        return in_space(counted(problem.particles, "particle"), deck.text("precision"));
    if (problem.grid)
        return in_space(problem.grid->cells_given ? counted(problem.grid->box.cells(), "cell") : "a grid",
                        "float64");
    if (problem.encode) return in_space(counted(problem.encode->points, "point"), "float64");
    return problem.train ? "a score network" : "a neural process";
}

/// Claims the folder, after every check that needs no change to it. Returns whether its run is finished.
bool open_folder(RunFolder& folder, const RunArguments& arguments, const Deck& deck, const Problem& problem) {
    const Reuse reuse = arguments.reuse;
    folder.inspect(reuse, deck, arguments.deck.path);
    if (reuse == Reuse::overwrite) protect_inputs(folder, deck);
    if (reuse == Reuse::resume) require_same_problem(deck, folder);
    const auto finished = [&] { return reuse == Reuse::resume && folder.owns(folder.summary()); };
    if (finished() && !folder.was_abandoned()) return true;
    if (!finished()) require_disk(folder, deck, problem);
    folder.claim();
    folder.inspect(reuse, deck, arguments.deck.path);  // another job may have come and gone in between
    if (!finished()) return false;
    // The job was killed between writing its summary and tidying up.
    folder.keep_checkpoints(Deck::load(folder.deck()).flag("checkpoint.keep_last") ? 1 : 0);
    return true;
}

}  // namespace

std::string run_command(const RunArguments& arguments, const Stopwatch& job) {
    const Communicator comm = Communicator::world();
    RunFolder folder(arguments.out.empty()
                         ? RunFolder::default_path(arguments.deck.path, arguments.deck.overrides)
                         : Path(arguments.out));
    const auto [deck, problem] =
        load_problem(comm, arguments.deck, arguments.reuse == Reuse::resume ? folder.deck() : Path());
    check_launch(comm, problem);
    require_memory(comm, deck, problem);

    Checkpoints checkpoints(comm, folder, problem, job, arguments.walltime);
    bool finished = false;
    comm.on_root([&] { finished = open_folder(folder, arguments, deck, problem); });
    if (comm.any(finished)) return folder.path().string() + " is finished; there is nothing to do\n";

    std::optional<Restored> restored;
    if (arguments.reuse == Reuse::resume) {
        restored = checkpoints.restore([&](const Manifest& manifest) {
            require_same_problem(deck, manifest.run.deck, folder.path() / "checkpoint",
                                 stage_reached(manifest));
        });
    }
    const Provenance run{program_version, deck.to_toml(), problem.data.names, problem.data.units};
    std::optional<std::string> other_build;
    comm.on_root([&] { other_build = folder.start(arguments.reuse); });
    folder.write_text(comm, folder.deck(), [&](std::ostream& out) { out << run.deck; });

    if (other_build) say(*other_build);
    for (const std::string& note : file_notes(problem)) say(note);
    say(fmt::format("{}, on {} with {}", size_of_run(deck, problem), counted(comm.size(), "rank"),
                    counted(host_threads(), "thread")));

    Json summary = run_stages(comm, problem, run, folder, checkpoints, std::move(restored));
    if (other_build) summary["notes"] = {*other_build};
    folder.write_text(comm, folder.summary(), [&](std::ostream& out) {
        write_json(out, summary);
        out << '\n';
    });
    comm.on_root([&] { folder.keep_checkpoints(problem.checkpoint.keep_last ? 1 : 0); });
    return report_of(summary) + "Results are in " + folder.path().string() + "\n";
}

}  // namespace driftback
