#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "app/json.hpp"
#include "app/progress.hpp"
#include "deck/problem.hpp"
#include "io/checkpoint.hpp"

namespace driftback {

/// One section of the deck at work. All that it holds is the named arrays of the State and its cursor, so it
/// can be saved and restored between any two calls. It never writes. Every call is collective.
///
/// `begin`, `advance` and `finish` may throw the error of a requested stop, on all ranks together; they must
/// then leave things so that the same call can be made again.
class Stage {
public:
    virtual ~Stage() = default;

    virtual std::string name() const = 0;
    /// The arrays that earlier stages must leave. The rest are freed before it begins.
    virtual std::vector<std::string> needs() const = 0;
    /// The array of positions that it works on and leaves.
    virtual std::string leaves() const = 0;

    /// What a reader of its results must know, as far as that is known before it runs.
    virtual std::vector<std::string> notes() const { return {}; }

    virtual void begin(State& state) = 0;
    /// In place of `begin`: goes on from a cursor that any number of ranks gave.
    virtual void resume(const Json& cursor) = 0;
    virtual Json cursor() const = 0;

    virtual bool done() const = 0;
    /// Works for about `seconds`, or until the next snapshot or a request to stop.
    virtual void advance(State& state, double seconds, Progress& progress) = 0;
    /// The snapshot that is due where the stage now stands, if any.
    virtual std::optional<Snapshot> snapshot(const State& state) const = 0;
    /// Its object in the summary.
    virtual Json finish(const State& state) = 0;
};

/// The stages that the deck has, in order. `comm` and `problem` must outlive them.
std::vector<std::unique_ptr<Stage>> make_stages(const Communicator& comm, const Problem& problem);

}  // namespace driftback
