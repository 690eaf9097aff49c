#include "core/interrupt.hpp"

#include <atomic>
#include <limits>

#include "core/errors.hpp"
#include "core/stopwatch.hpp"

namespace driftback {
namespace {

const Stopwatch clock;
std::atomic<bool> requested = false;
std::atomic<double> deadline = std::numeric_limits<double>::infinity();

}  // namespace

void request_stop() {
    requested = true;
}

void request_stop_in(double seconds) {
    deadline = clock.seconds() + seconds;
}

bool stop_requested() {
    if (clock.seconds() >= deadline) requested = true;
    return requested;
}

void check_stop() {
    if (stop_requested()) throw Error(ExitStatus::stopped, "stopped on request");
}

}  // namespace driftback
