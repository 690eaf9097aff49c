#pragma once

#include <stdexcept>
#include <string>
#include <vector>

#include "core/field.hpp"
#include "io/snapshot.hpp"
#include "parallel/communicator.hpp"

namespace driftback {

inline constexpr Count checkpoint_format = 3;

struct StoredField {
    std::string name;
    Scalar type{};
    Count rows = 0;
    int width = 0;
    std::string digest;
};

/// All of a checkpoint but its arrays.
struct Manifest {
    Provenance run;
    std::string progress;  // the pipeline's own record of where it stands
    std::string points;    // the field that stands for the checkpoint as a file of points, if any
    std::vector<StoredField> fields;
};

/// Thrown on all ranks together.
struct DamagedCheckpoint : std::runtime_error {
    using std::runtime_error::runtime_error;
};

/// Writes under the partial name, syncs, reads back and verifies. It fills in the manifest's fields.
/// Collective.
void write_checkpoint(const Communicator& comm, const Path& path, Manifest manifest, const State& state);

/// These two are collective, and work on any number of ranks.
Manifest read_checkpoint_manifest(const Communicator& comm, const Path& path);
State read_checkpoint_state(const Communicator& comm, const Path& path, const Manifest& manifest);

/// Reads a whole array on this rank alone, to throw DamagedCheckpoint if it is not sound.
void verify_field(const Path& path, const StoredField& stored);

}  // namespace driftback
