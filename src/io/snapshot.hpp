#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/field.hpp"
#include "io/files.hpp"
#include "io/provenance.hpp"
#include "parallel/communicator.hpp"

namespace driftback {

inline constexpr std::string_view hdf5_start = "\x89HDF";
inline constexpr Count snapshot_format = 1;
/// Format 1 had equal cells and no bounds.
inline constexpr Count grid_snapshot_format = 2;

struct Snapshot {
    /// One more number for each particle.
    struct Extra {
        std::string name;
        std::function<std::vector<double>(IdRange)> values;  // of particles that this rank owns
        bool whole = false;                                  // whether they are stored as integers
    };

    std::string stage;
    int index;
    Count step;
    double time;
    const Field& position;
    std::vector<Extra> extras = {};
};

/// The precision in which positions are stored: the run's, unless the user's units need more.
Scalar stored_type(Scalar precision, const Units& units);

/// Writes the first `particles` positions in the user's units, under the partial name. Collective.
void write_snapshot(const Communicator& comm, const Path& path, const Provenance& run,
                    const Snapshot& snapshot, Count particles);

/// The resolved deck that a snapshot of any kind records.
std::string deck_in(const Path& path);

/// Reads the positions in a snapshot or a checkpoint on one rank, and verifies all that it holds about
/// the particles that are read. Every failure is an InputError.
class SnapshotReader {
public:
    explicit SnapshotReader(const Path& path);
    ~SnapshotReader();

    const std::vector<std::string>& names() const { return names_; }
    Count particles() const { return particles_; }
    Scalar type() const { return type_; }
    int dimension() const { return static_cast<int>(names_.size()); }
    /// Of a snapshot.
    double time() const;
    /// In the user's units.
    Points read(IdRange rows) const;
    /// The names of its `Snapshot::Extra`s.
    std::vector<std::string> extra_names() const;
    /// Of rows that have been read.
    Points extra(const std::string& name, IdRange rows) const;

private:
    struct Handles;

    Path path_;
    std::unique_ptr<Handles> handles_;
    std::vector<std::string> names_;
    std::optional<Units> units_;  // a checkpoint is in those of the SDE
    Count particles_ = 0;
    Scalar type_ = Scalar::float64;
};

}  // namespace driftback
