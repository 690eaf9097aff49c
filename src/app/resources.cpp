#include "app/resources.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <fstream>
#include <limits>

#include "app/audit.hpp"
#include "app/grid_score.hpp"
#include "app/progress.hpp"
#include "core/backend.hpp"
#include "io/snapshot.hpp"
#include "io/text.hpp"
#include "learn/path_tasks.hpp"
#include "metrics/wasserstein.hpp"
#include "step_control/step_search.hpp"

namespace driftback {
namespace {

namespace fs = std::filesystem;

double number_in(const Path& file, const std::string& label = "") {
    std::ifstream stream(file);
    for (std::string word; !label.empty() && stream >> word && word != label;) {
    }
    double number = 0;
    return stream >> number ? number : std::numeric_limits<double>::infinity();
}

/// What the system can give without swapping, within the limits of this job's control groups.
double available_memory() {
    double bytes = 1024 * number_in("/proc/meminfo", "MemAvailable:");
    std::ifstream groups("/proc/self/cgroup");
    for (std::string line; std::getline(groups, line);) {
        const bool unified = line.starts_with("0::");
        if (!unified && !line.contains(":memory:")) continue;
        for (Path group = line.substr(line.find(":/") + 2);; group = group.parent_path()) {
            bytes = std::min(bytes, unified ? number_in("/sys/fs/cgroup/" + group.string() + "/memory.max")
                                            : number_in("/sys/fs/cgroup/memory/" + group.string() +
                                                        "/memory.limit_in_bytes"));
            if (group.empty()) break;
        }
    }
    return bytes;
}

double bytes_of(const Mixture& law) {
    return 8.0 * static_cast<double>(law.weights.size() + law.means.values.size() +
                                     law.variances.values.size() + law.axes.values.size());
}

double cells_of(const Problem& problem) {
    return problem.grid ? static_cast<double>(problem.grid->most_cells()) : 0;
}

/// The solver's vectors and matrices are shared among the ranks. To serve particles, each holds the whole
/// density too.
double grid_bytes(const Problem& problem, int ranks) {
    const bool whole = problem.forward || problem.reverse;
    const double per_cell = (400 + 150.0 * problem.dimension()) / ranks + (whole ? 100 : 0);
    return per_cell * cells_of(problem) + score_table_bytes(problem) * (1 + 2.0 / ranks);
}

/// Simulated paths, the parts of a gradient, and the second ensemble of an audit along training.
double learning_bytes(const Problem& problem, int ranks) {
    if (!problem.train) return 0;
    const ScoreTraining& learning = problem.train->learning;
    const auto parameters = static_cast<double>(learning.network.mlp.size());
    const double audited = problem.train->audit_steps.empty() ? 0 : ensemble_bytes(problem) / ranks;
    return audited + (problem.train->from_paths ? std::min(3e8, 3.4e7 * problem.dimension()) : 0) +
           100 * parameters + std::min(1e9, 8 * parameters * learning.training.batch / micro_batch);
}

/// The paths that [cnp] learns from, and those that stand for p_t in [bound].
double path_bytes(const Problem& problem) {
    const double d = problem.dimension();
    double numbers = 0;
    if (problem.cnp && std::holds_alternative<PathObservation>(problem.cnp->tasks))
        numbers = 1.125 * path_times * d * static_cast<double>(path_count(problem.dimension()));
    if (problem.bound && problem.bound->why_not.empty() &&
        Noising::needs_paths(problem.sde, problem.linear)) {
        const double times = problem.bound->times + problem.reverse->stepping.snapshots;
        numbers = std::max(numbers,
                           d * (times * static_cast<double>(problem.bound->samples) + 3.0 * reference_paths));
    }
    return 8 * numbers;
}

/// Every rank holds the ends of a pilot's two runs. The formulas of Platen's scheme grow with the pairs of
/// Brownian motions of which one moves the other's noise, and a pilot holds them twice.
double stepping_bytes(const Problem& problem, const Stepping& stepping) {
    const double width = problem.dimension() + static_cast<double>(stepping.observables.names.size());
    const double ends =
        stepping.pilot == 0
            ? 0
            : 8 * static_cast<double>(most_pilot_particles(problem, stepping)) * (5 * width + 6);
    const Method method = stepping.scheme.method;
    if (method != Method::weak2 && method != Method::splitting && method != Method::implicit) return ends;
    return ends + 7000 * static_cast<double>(moving_pairs(problem.sde));
}

double measure_bytes(const Problem& problem) {
    if (!problem.measure) return 0;
    const double numbers = static_cast<double>(problem.particles) * problem.dimension();
    const bool solves = problem.dimension() > 1 && problem.dimension() < unresolvable_dimension;
    const auto points = static_cast<double>(std::min(problem.measure->points, problem.particles));
    if (solves && points > most_exact_points) return 3e8;
    return std::max(std::min(2e8, 2e7 + 50 * numbers), solves ? 8e3 * points : 0);
}

}  // namespace

double score_table_bytes(const Problem& problem) {
    if (!problem.uses_grid_score()) return 0;
    return 4.0 * problem.dimension() * static_cast<double>(problem.grid->box.cells()) *
           most_score_slices(problem.grid->box);
}

double ensemble_bytes(const Problem& problem) {
    const double encoded =
        problem.encode ? 8.0 * static_cast<double>(problem.encode->points) * (2 * problem.dimension() + 3)
                       : 0;
    const double generated = problem.wgan
                                 ? static_cast<double>(problem.particles) *
                                       static_cast<double>(problem.dimension() * size_of(problem.precision))
                                 : 0;
    if (!problem.forward && !problem.reverse) return encoded + generated;
    std::size_t gathered = problem.forward ? problem.forward->observables.accumulators.size() +
                                                 problem.forward->compensated.size()
                                           : 0;
    if (const auto& reverse = problem.reverse) {
        const int kept = reverse->chain && reverse->chain->remembers() ? problem.dimension() : 0;
        gathered = std::max(gathered, reverse->stepping.observables.accumulators.size() +
                                          reverse->stepping.compensated.size() + kept);
    }
    const std::size_t numbers =
        problem.dimension() + gathered + problem.sde.nonnegative.size() + (problem.domain.absorbs() ? 2 : 0);
    return encoded + generated +
           static_cast<double>(problem.particles) * static_cast<double>(numbers * size_of(problem.precision));
}

Count most_pilot_particles(const Problem& problem, const Stepping& stepping) {
    const int quantities = 2 * problem.dimension() + static_cast<int>(stepping.observables.names.size()) + 2;
    return std::min(stepping.pilot.value_or(problem.particles), largest_pilot(problem.particles, quantities));
}

MemoryNeed memory_per_rank(const Problem& problem, int ranks, int threads) {
    const double share = static_cast<double>(owned_ids(problem.particles, 0, ranks).count) /
                         static_cast<double>(problem.particles);
    const double matrix = 8.0 * problem.dimension() * problem.dimension();
    const double libraries = 7e7;
    const double stepping =
        std::max(problem.forward ? stepping_bytes(problem, *problem.forward) : 0,
                 problem.reverse ? stepping_bytes(problem, problem.reverse->stepping) : 0);
    return {ensemble_bytes(problem) * share,
            libraries + 5 * bytes_of(problem.data.law) + (16 + 3 * threads) * matrix +
                std::max(stepping, measure_bytes(problem)) + path_bytes(problem) +
                grid_bytes(problem, ranks) + learning_bytes(problem, ranks)};
}

DiskNeed disk_need(const Problem& problem) {
    const double headers = 2e4;
    const int files = (problem.forward ? problem.forward->snapshots : 0) +
                      (problem.reverse ? problem.reverse->stepping.snapshots : 0) +
                      (problem.wgan ? problem.wgan->snapshots : 0);
    const double snapshot =
        static_cast<double>(problem.output_particles) *
        static_cast<double>(problem.dimension() *
                                size_of(stored_type(problem.precision, problem.data.units)) +
                            (problem.domain.absorbs() ? 8 : 0));
    const double matrices = 60.0 * problem.dimension() * problem.dimension();  // as text, in the summary
    const int grids = problem.grid ? problem.grid->snapshots * (problem.grid->backward ? 2 : 1) : 0;
    return {
        files * (snapshot + headers) +
            8.0 * static_cast<double>(problem.data_sample() * problem.dimension()) +
            grids * (8 * cells_of(problem) + headers) + matrices,
        static_cast<double>(problem.checkpoint.keep + 1) * (ensemble_bytes(problem) + 16 * cells_of(problem) +
                                                            score_table_bytes(problem) + headers + matrices)};
}

void require_memory(const Communicator& comm, const Deck& deck, const Problem& problem) {
    const MemoryNeed need = memory_per_rank(problem, comm.size(), host_threads());
    const std::optional<Count> gpu = free_gpu_memory();
    const int ranks_here = comm.node().size();
    comm.together([&] {
        const auto require = [&](double bytes, double available, const char* where) {
            if (bytes <= available) return;
            if (grid_bytes(problem, comm.size()) > need.ensemble) {
                deck.fail(
                    "fokker_planck.cells",
                    fmt::format(
                        "need {} of memory on this {}, which has {} available. Use fewer cells, or more {}s",
                        format_bytes(bytes), where, format_bytes(available), where));
            }
            deck.fail(
                "particles",
                fmt::format("= {} needs {} of memory on this {}, which has {} available. Use fewer "
                            "particles, precision = \"float32\", or more {}s",
                            problem.particles, format_bytes(bytes), where, format_bytes(available), where));
        };
        // Beside the particles lie their sums by bundle, the rows of kernels, and the panels of the moments.
        if (gpu) require(1.04 * need.ensemble + 2e9, static_cast<double>(*gpu), "GPU");
        require(ranks_here * ((gpu ? 0 : need.ensemble) + need.other), available_memory(), "node");
    });
}

void require_disk(const RunFolder& folder, const Deck& deck, const Problem& problem) {
    Path existing = fs::absolute(folder.path());
    std::error_code error;
    while (!fs::exists(existing, error) && existing.has_relative_path()) existing = existing.parent_path();
    auto available = static_cast<double>(fs::space(existing, error).available);
    if (error) return;
    for (const Path& file : folder.files()) available += static_cast<double>(fs::file_size(file));

    const DiskNeed need = disk_need(problem);
    if (need.snapshots > available && problem.grid && !problem.forward && !problem.reverse) {
        deck.fail(
            "fokker_planck.cells",
            fmt::format("make {} of output, but the disk of {} has {} free. Use fewer cells or snapshots",
                        format_bytes(need.snapshots), folder.path().string(), format_bytes(available)));
    }
    if (need.snapshots > available) {
        deck.fail(
            "output.particles",
            fmt::format(
                "= {} makes {} of output, but the disk of {} has {} free. Lower output.particles, or write "
                "fewer snapshots",
                problem.output_particles, format_bytes(need.snapshots), folder.path().string(),
                format_bytes(available)));
    }
    if (need.snapshots + need.checkpoints > available) {
        say(fmt::format("warning: checkpoints can take {}, but after the snapshots the disk has only {} free",
                        format_bytes(need.checkpoints), format_bytes(available - need.snapshots)));
    }
}

}  // namespace driftback
