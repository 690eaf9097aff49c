#include <mpi.h>

#include <csignal>
#include <cstdio>
#include <exception>
#include <string_view>

#include "app/command_line.hpp"
#include "core/errors.hpp"
#include "core/interrupt.hpp"
#include "io/library.hpp"
#include "parallel/communicator.hpp"
#include "parallel/failure.hpp"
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

/// Ranks agree on the errors that can be foreseen, and then all come here.
int report(const Failure& failure, const Communicator& meeting) {
    MPI_Request request = MPI_REQUEST_NULL;
    MPI_Ibarrier(meeting.handle(), &request);
    failure.await_others(request);
    if (meeting.is_root()) failure.print();
    return failure.status;
}

/// For an exception that nothing can catch, such as one from a destructor.
[[noreturn]] void end_on_terminate() {
    if (std::current_exception()) Failure::current().end_job();
    Failure{static_cast<int>(ExitStatus::failed), "the program was terminated"}.end_job();
}

}  // namespace
}  // namespace driftback

int main(int argc, char** argv) {
    using namespace driftback;
    const Stopwatch job;
    if (argc > 1 && std::string_view(argv[1]) == "run") stop_on_signals();
    std::signal(SIGXFSZ, SIG_IGN);  // a limit on file size is then an error like a full disk

    std::set_terminate(end_on_terminate);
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
