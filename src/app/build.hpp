#pragma once

#include <string>

namespace driftback {

/// This very program and this kind of processor, in a line. Results have the same bits as long as it is the
/// same.
std::string build_and_processor();

}  // namespace driftback
