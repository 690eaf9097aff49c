#include "parallel/petsc.hpp"

#include <fmt/format.h>

#include <type_traits>

#include "core/errors.hpp"

namespace driftback {

static_assert(std::is_same_v<PetscScalar, double>, "driftback needs a real, double-precision PETSc");

namespace {

std::exception_ptr from_callback;

}  // namespace

void petsc_check(PetscErrorCode code) {
    if (from_callback) std::rethrow_exception(std::exchange(from_callback, nullptr));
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

PetscErrorCode guarded(const std::function<void()>& work) {
    try {
        work();
        return static_cast<PetscErrorCode>(0);
    } catch (...) {
        from_callback = std::current_exception();
        return PETSC_ERR_LIB;
    }
}

}  // namespace driftback
