#pragma once

#include "core/field.hpp"
#include "parallel/communicator.hpp"

namespace driftback {

/// Rows of any ranks, on `root` or on every rank.
inline Points gather_rows(const Communicator& comm, const Field& field, IdRange ids,
                          int root = Communicator::everyone) {
    Points all(0, field.width());
    all.values = comm.concatenate(field.points(ids.overlap(field.owned())).values, root);
    return all;
}

}  // namespace driftback
