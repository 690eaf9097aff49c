#include <mpi.h>

#include <chrono>
#include <csignal>
#include <cstdio>
#include <string_view>
#include <thread>

#include "app/command_line.hpp"
#include "core/errors.hpp"
#include "core/interrupt.hpp"
#include "io/library.hpp"
#include "parallel/communicator.hpp"
#include "parallel/runtime.hpp"

namespace driftback {
namespace {

void stop_on_signals() {
    for (const int signal : {SIGUSR1, SIGTERM, SIGINT}) {
        struct sigaction action{};
        action.sa_handler = [](int) { request_stop(); };
        action.sa_flags =
            static_cast<int>(SA_RESTART | (signal == SIGINT ? SA_RESETHAND : 0));  // a second Ctrl-C kills
        sigaction(signal, &action, nullptr);
    }
}

/// Ranks agree on the errors that can be foreseen, and then all come here. If the others do not come, this
/// rank failed alone while they wait for it, and it ends the whole job.
int report(const Failure& failure, const Communicator& meeting) {
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Ibarrier(meeting.handle(), &request);
    int all_here = 0;
    for (const Stopwatch waiting; all_here == 0 && waiting.seconds() < 10;) {
        MPI_Test(&request, &all_here, MPI_STATUS_IGNORE);
        std::this_thread::sleep_for(std::chrono::milliseconds(1));
    }
    if (all_here == 0 || meeting.is_root()) {
        const bool stopped = failure.status == static_cast<int>(ExitStatus::stopped);
        std::fprintf(stderr, "%s%s\n", stopped ? "" : "error: ", failure.message.c_str());
    }
    if (all_here == 0) MPI_Abort(MPI_COMM_WORLD, failure.status);
    return failure.status;
}

}  // namespace
}  // namespace driftback

int main(int argc, char** argv) {
    using namespace driftback;
    const Stopwatch job;
    if (argc > 1 && std::string_view(argv[1]) == "run") stop_on_signals();
    std::signal(SIGXFSZ, SIG_IGN);  // a limit on file size is then an error like a full disk

    start_hdf5();
    const Runtime runtime;
    const Communicator meeting = Communicator::world().split(0);
    try {
        const std::string output = parse_command_line(argc, argv, job)();
        if (meeting.is_root()) std::fputs(output.c_str(), stdout);
        return 0;
    } catch (...) {
        return report(Failure::current(), meeting);
    }
}
