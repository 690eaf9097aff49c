#pragma once

#include <optional>
#include <vector>

#include "app/run_folder.hpp"
#include "core/stopwatch.hpp"
#include "deck/problem.hpp"
#include "io/checkpoint.hpp"

namespace driftback {

struct Restored {
    Manifest manifest;
    State state;
};

/// A run's series of checkpoints: when one is due, which to resume from, and which to remove. Collective.
class Checkpoints {
public:
    /// `walltime` is the job's limit in seconds since `job` started, if it has one.
    Checkpoints(const Communicator& comm, RunFolder& folder, const Problem& problem, const Stopwatch& job,
                std::optional<double> walltime);

    /// The newest sound one, if there are any. `accept` sees its manifest before the arrays are read.
    std::optional<Restored> restore(const std::function<void(const Manifest&)>& accept);

    /// How long a stage may work before asking again.
    double interval() const;
    bool due() const;
    /// Writes the next one, and only then removes old ones. Returns its name.
    Path write(Manifest manifest, const State& state);

private:
    void schedule_stop(double write_seconds) const;

    const Communicator& comm_;
    RunFolder& folder_;
    CheckpointSettings settings_;
    const Stopwatch& job_;
    std::optional<double> walltime_;
    Stopwatch since_last_;
    std::vector<Count> damaged_;
};

}  // namespace driftback
