#include "parallel/petsc.hpp"

#include <fmt/format.h>

#include <type_traits>

#include "core/errors.hpp"

namespace driftback {

static_assert(std::is_same_v<PetscScalar, double>, "driftback needs a real, double-precision PETSc");

void petsc_check(PetscErrorCode code) {
    if (code == 0) return;
    const char* text = nullptr;
#if PETSC_VERSION_GE(3, 25, 0)
    const char* detail = nullptr;
#else
    char* detail = nullptr;
#endif
    static_cast<void>(PetscErrorMessage(code, &text, &detail));
    throw RunError(fmt::format("PETSc failed: {}. {}", text != nullptr ? text : "unknown error",
                               detail != nullptr ? detail : ""));
}

PetscErrorCode guarded(const std::function<void()>& work, std::exception_ptr* keep) {
    try {
        work();
        return static_cast<PetscErrorCode>(0);
    } catch (...) {
        if (keep != nullptr) *keep = std::current_exception();
        return PETSC_ERR_LIB;
    }
}

}  // namespace driftback
