#include "app/checkpoints.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "app/progress.hpp"
#include "app/resources.hpp"
#include "core/errors.hpp"
#include "core/interrupt.hpp"
#include "io/text.hpp"

namespace driftback {
namespace {

/// Cautious rates in bytes a second, for the time before a checkpoint has been timed.
constexpr double node_rate = 1e8;
constexpr double file_system_rate = 2e9;

}  // namespace

Checkpoints::Checkpoints(const Communicator& comm, RunFolder& folder, const Problem& problem,
                         const Stopwatch& job, std::optional<double> walltime)
    : comm_(comm), folder_(folder), settings_(problem.checkpoint), job_(job), walltime_(walltime) {
    const double bytes = ensemble_bytes(problem);
    const double node_share = comm.reduced(1.0 * comm.node().size() / comm.size(), MPI_MAX);
    schedule_stop(std::max(bytes * node_share / node_rate, bytes / file_system_rate));
}

void Checkpoints::schedule_stop(double write_seconds) const {
    if (!walltime_) return;
    const double margin = std::min(*walltime_ / 2, 10 + 2 * write_seconds);
    request_stop_in(*walltime_ - margin - job_.seconds());
}

std::optional<Restored> Checkpoints::restore(const std::function<void(const Manifest&)>& accept) {
    // One that the user has put back is not in the run's list, so all are tried.
    std::vector<Count> all;
    bool any_own = false;
    comm_.on_root([&] {
        all = numbers_in(folder_.path() / "checkpoint");
        any_own =
            std::ranges::any_of(all, [&](Count number) { return folder_.lists(folder_.checkpoint(number)); });
    });
    comm_.broadcast(all);
    for (auto number = all.rbegin(); number != all.rend(); ++number) {
        const Path path = folder_.checkpoint(*number);
        try {
            Manifest manifest = read_checkpoint_manifest(comm_, path);
            accept(manifest);
            State state = read_checkpoint_state(comm_, path, manifest);
            say("resuming from " + path.string());
            return Restored{std::move(manifest), std::move(state)};
        } catch (const DamagedCheckpoint& damage) {
            say(fmt::format("passing over {}, which is damaged: {}", path.string(), damage.what()));
            damaged_.push_back(*number);
        }
    }
    if (!comm_.any(any_own)) {
        say(folder_.path().string() + " has no checkpoint, so the run starts from the beginning");
        return std::nullopt;
    }
    throw InputError(
        fmt::format("every checkpoint in {} is damaged, and nothing was changed. Restore one, move them "
                    "away to resume from the start, or pass --overwrite",
                    folder_.checkpoint(0).parent_path().string()));
}

double Checkpoints::interval() const {
    constexpr double longest = 0.5;
    return settings_.every > 0 ? std::min(settings_.every, longest) : longest;
}

bool Checkpoints::due() const {
    return settings_.every > 0 && comm_.any(since_last_.seconds() >= settings_.every);
}

Path Checkpoints::write(Manifest manifest, const State& state) {
    const Stopwatch watch;
    Count number = 0;
    comm_.on_root([&] { number = folder_.next_checkpoint(); });
    Path path = folder_.checkpoint(comm_.reduced(number, MPI_MAX));
    folder_.write(comm_, path, [&] { write_checkpoint(comm_, path, std::move(manifest), state); });
    const double seconds = watch.seconds();
    std::error_code ignored;
    say(fmt::format(
        "wrote {}: {} in {:.3f} s", path.string(),
        format_bytes(comm_.is_root() ? static_cast<double>(std::filesystem::file_size(path, ignored)) : 0),
        seconds));
    comm_.on_root([&] {
        for (const Count damaged : damaged_) folder_.remove(folder_.checkpoint(damaged));
        folder_.keep_checkpoints(settings_.keep);
    });
    damaged_.clear();
    if (!state.empty()) schedule_stop(watch.seconds());
    since_last_ = {};
    return path;
}

}  // namespace driftback
