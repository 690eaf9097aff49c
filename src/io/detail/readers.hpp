#pragma once

#include "io/table.hpp"

namespace driftback::detail {

Table read_delimited(const TableRequest& request);
Table read_npy(const TableRequest& request);
/// `inner` names a dataset or a group, or is empty.
Table read_hdf5(const TableRequest& request, const Path& file, const std::string& inner);

}  // namespace driftback::detail
