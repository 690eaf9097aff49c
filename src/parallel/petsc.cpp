#include "parallel/petsc.hpp"

#include <fmt/core.h>

#include <type_traits>

#include "core/errors.hpp"

namespace driftback {

static_assert(std::is_same_v<PetscScalar, double>, "driftback needs a real, double-precision PETSc");

void petsc_check(PetscErrorCode code) {
    if (code == 0) return;
    const char* text = nullptr;
    static_cast<void>(PetscErrorMessage(code, &text, nullptr));
    throw RunError(fmt::format("PETSc failed: {}", text != nullptr ? text : "unknown error"));
}

void petsc_default(const char* option, const char* value) {
    PetscBool given = PETSC_FALSE;
    petsc_check(PetscOptionsHasName(nullptr, nullptr, option, &given));
    if (given == PETSC_FALSE) petsc_check(PetscOptionsSetValue(nullptr, option, value));
}

}  // namespace driftback
