#pragma once

#include <algorithm>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "app/json.hpp"
#include "app/progress.hpp"
#include "deck/problem.hpp"
#include "io/checkpoint.hpp"
#include "io/grid_snapshot.hpp"
#include "io/labelled.hpp"

namespace driftback {

using AnySnapshot = std::variant<std::monostate, Snapshot, GridSnapshot>;

struct StageResult {
    Json summary;                         // its object there
    std::optional<Labelled> series = {};  // on the first rank
    /// More files of the run's folder, by their names there. `files_of` must know them.
    std::map<std::string, std::variant<std::string, Labelled>> files = {};
};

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
    /// Whether it reads an array, if that is there.
    virtual bool uses(const std::string& array) const { return std::ranges::contains(needs(), array); }
    /// The arrays that it leaves. The first holds its particles, or is empty.
    virtual std::vector<std::string> leaves() const = 0;

    /// What a reader of its results must know, as far as that is known before it runs.
    virtual std::vector<std::string> notes() const { return {}; }

    virtual void begin(State& state) = 0;
    /// In place of `begin`: goes on from a cursor that any number of ranks gave.
    virtual void resume(const State& state, const Json& cursor) = 0;
    virtual Json cursor() const = 0;

    virtual bool done() const = 0;
    /// Whether it has gone back to its start, so that the snapshots that are there may be of another attempt.
    virtual bool started_over() const { return false; }
    /// Works for about `seconds`, or until the next snapshot or a request to stop.
    virtual void advance(State& state, double seconds, Progress& progress) = 0;
    /// The snapshot that is due where the stage now stands, if any.
    virtual AnySnapshot snapshot(State& state) const = 0;
    virtual StageResult finish(State& state) = 0;
};

/// The stages that the deck has, in order. `finished` will hold the summaries of those that are over. The
/// arguments must outlive them.
std::vector<std::unique_ptr<Stage>> make_stages(const Communicator& comm, const Problem& problem,
                                                const Json& finished);

}  // namespace driftback
