#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/field.hpp"
#include "io/files.hpp"
#include "model/units.hpp"
#include "parallel/communicator.hpp"

namespace driftback {

inline constexpr Count snapshot_format = 1;

/// What every file of a run says about the run.
struct Provenance {
    std::string version;
    std::string deck;
    std::vector<std::string> names;
    Units units;
};

struct Snapshot {
    std::string stage;
    int index;
    Count step;
    double time;
    const Field& position;
};

/// The precision in which positions are stored: the run's, unless the user's units need more.
Scalar stored_type(Scalar precision, const Units& units);

/// Writes the first `particles` positions in the user's units. Collective.
void write_snapshot(const Communicator& comm, const Path& path, const Provenance& run,
                    const Snapshot& snapshot, Count particles);

/// Reads the positions in a snapshot or a checkpoint on one rank. Every failure is an InputError.
class SnapshotReader {
public:
    explicit SnapshotReader(const Path& path);
    ~SnapshotReader();

    const std::vector<std::string>& names() const { return names_; }
    Count particles() const { return particles_; }
    Scalar type() const { return type_; }
    int dimension() const { return static_cast<int>(names_.size()); }
    const std::string& deck() const { return deck_; }
    /// In the user's units.
    Points read(IdRange rows) const;

private:
    struct Handles;

    Path path_;
    std::unique_ptr<Handles> handles_;
    std::vector<std::string> names_;
    std::string deck_;
    std::optional<Units> units_;  // a checkpoint is in those of the SDE
    Count particles_ = 0;
    Scalar type_ = Scalar::float64;
};

}  // namespace driftback
