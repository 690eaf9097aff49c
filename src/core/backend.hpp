#pragma once

#include <functional>
#include <optional>
#include <string>

#include "core/ids.hpp"

namespace driftback {

/// Keeps Kokkos running while it lives. Ranks on one node take the node's GPUs in turn.
class Backend {
public:
    /// With `threads` of 0, OpenMP decides.
    explicit Backend(int threads = 0, int rank_on_node = 0);
    Backend(const Backend&) = delete;
    Backend& operator=(const Backend&) = delete;
    ~Backend();
};

bool kernels_on_gpu();

/// Whether this is a build for GPUs on a node that has none. Kokkos cannot start there, so OpenMP's threads
/// run the kernels, slowly. That serves the commands that do not step an ensemble.
bool lacks_gpu();

/// For example "OpenMP, AVX-512".
std::string backend_name();
std::string kokkos_version();

/// The free bytes on this rank's GPU, if kernels run on one.
std::optional<Count> free_gpu_memory();

int host_threads();

/// Calls `body(part, range)` for host_threads() even parts of 0, …, count − 1, each on a thread of the host.
/// An exception from any part is thrown again here. Inside such a part, a call has one part.
void for_thread_parts(const std::string& label, Count count, const std::function<void(int, IdRange)>& body);

/// Calls `body(i)` for i = 0, …, count − 1 on the threads of the host, in any order.
void for_each_threaded(const std::string& label, Count count, const std::function<void(Count)>& body);

}  // namespace driftback
