#pragma once

// A rank may fail alone, anywhere, while the others wait for it in a collective call. So a rank that has
// failed never makes a call that could block: it waits a short while for the others, and then ends the job.

#include <mpi.h>

#include <string>

namespace driftback {

struct Failure {
    int status;
    std::string message;

    /// That of the exception being handled.
    static Failure current();

    /// Writes the message to the standard error.
    void print() const;

    /// Waits for a collective call of all ranks. If they do not all make it within 5 s, ends the job.
    void await_others(MPI_Request& request) const;

    /// Prints the message, and ends every rank with the status.
    [[noreturn]] void end_job() const;
};

}  // namespace driftback
