#pragma once

#include <optional>
#include <string>

#include "core/backend.hpp"

namespace driftback {

/// Keeps MPI, Kokkos and PETSc running while it lives, with defaults that are safe and quiet.
class Runtime {
public:
    Runtime();
    Runtime(const Runtime&) = delete;
    Runtime& operator=(const Runtime&) = delete;
    ~Runtime();

private:
    std::optional<Backend> backend_;
};

std::string mpi_version();
std::string petsc_version();

}  // namespace driftback
