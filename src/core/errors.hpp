#pragma once

#include <stdexcept>
#include <string>

namespace driftback {

enum class ExitStatus { done = 0, failed = 1, bad_input = 2, stopped = 75 };

/// A message for the user, and the status that the program ends with.
class Error : public std::runtime_error {
public:
    Error(ExitStatus status, const std::string& message) : std::runtime_error(message), status_(status) {}
    ExitStatus status() const { return status_; }

private:
    ExitStatus status_;
};

/// The input is wrong. Thrown before anything is computed or overwritten.
struct InputError : Error {
    explicit InputError(const std::string& message) : Error(ExitStatus::bad_input, message) {}
};

/// The run failed: divergence, a solver, the disk.
struct RunError : Error {
    explicit RunError(const std::string& message) : Error(ExitStatus::failed, message) {}
};

}  // namespace driftback
