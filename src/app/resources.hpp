#pragma once

#include "app/run_folder.hpp"
#include "deck/problem.hpp"
#include "parallel/communicator.hpp"

namespace driftback {

/// The forward and the reverse ensemble are never held together.
double ensemble_bytes(const Problem& problem);

/// At most; every rank holds it.
double score_table_bytes(const Problem& problem);

/// Estimates in bytes, for the fullest rank.
struct MemoryNeed {
    double ensemble;
    double other;
};
/// In any one run of a stage's pilot.
Count most_pilot_particles(const Problem& problem, const Stepping& stepping);

MemoryNeed memory_per_rank(const Problem& problem, int ranks, int threads);

struct DiskNeed {
    double snapshots;
    double checkpoints;  // those kept and one being written
};
DiskNeed disk_need(const Problem& problem);

/// Throws an InputError on all ranks if the run does not fit the memory of any node or GPU.
void require_memory(const Communicator& comm, const Deck& deck, const Problem& problem);

/// Throws an InputError if the output does not fit, counting as free the space of the folder's own files.
void require_disk(const RunFolder& folder, const Deck& deck, const Problem& problem);

}  // namespace driftback
