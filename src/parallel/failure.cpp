#include "parallel/failure.hpp"

#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <new>
#include <thread>

#include "core/errors.hpp"
#include "core/stopwatch.hpp"

namespace driftback {
namespace {

constexpr double patience_seconds = 5;

}  // namespace

Failure Failure::current() {
    constexpr int failed = static_cast<int>(ExitStatus::failed);
    try {
        throw;
    } catch (const Error& error) {
        return {static_cast<int>(error.status()), error.what()};
    } catch (const std::bad_alloc&) {
        return {failed, "out of memory"};
    } catch (const std::exception& error) {
        return {failed, error.what()};
    }
}

void Failure::print() const {
    std::fprintf(stderr, "%s%s\n",
                 status == static_cast<int>(ExitStatus::stopped) ? "" : "error: ", message.c_str());
}

void Failure::await_others(MPI_Request& request) const {
    // A request to stop reaches every rank, and none may be cut off before its part of the checkpoint.
    const bool patient = status == static_cast<int>(ExitStatus::stopped);
    const Stopwatch waiting;
    for (int done = 0; MPI_Test(&request, &done, MPI_STATUS_IGNORE), done == 0;) {
        if (!patient && waiting.seconds() > patience_seconds) end_job();
        std::this_thread::sleep_for(std::chrono::microseconds(200));
    }
}

void Failure::end_job() const {
    print();
    int started = 0;
    int ended = 0;
    MPI_Initialized(&started);
    MPI_Finalized(&ended);
    if (started != 0 && ended == 0) MPI_Abort(MPI_COMM_WORLD, status);
    std::_Exit(status);
}

}  // namespace driftback
