// Prints the microseconds that one small reduction over all ranks takes. Stepping has no other communication.

#include <cstdio>

#include "core/stopwatch.hpp"
#include "parallel/communicator.hpp"
#include "parallel/runtime.hpp"

int main() {
    using namespace driftback;
    const Runtime runtime;
    const Communicator comm = Communicator::world();
    constexpr int meetings = 20000;
    comm.any(false);
    const Stopwatch watch;
    for (int k = 0; k < meetings; ++k) comm.any(false);
    if (comm.is_root()) std::printf("%.1f\n", 1e6 * watch.seconds() / meetings);
}
