#pragma once

#include <petscksp.h>

#include <utility>

namespace driftback {

/// Turns a PETSc error code into a RunError.
void petsc_check(PetscErrorCode code);

/// The sole owner of a PETSc object.
template <class Handle, PetscErrorCode (*Destroy)(Handle*)>
class PetscOwner {
public:
    PetscOwner() = default;
    PetscOwner(PetscOwner&& other) noexcept : handle_(std::exchange(other.handle_, nullptr)) {}
    PetscOwner& operator=(PetscOwner&& other) noexcept {
        std::swap(handle_, other.handle_);
        return *this;
    }
    ~PetscOwner() { static_cast<void>(Destroy(&handle_)); }

    operator Handle() const { return handle_; }  // NOLINT(google-explicit-constructor): stands in for it
    /// For the call that creates the object.
    Handle* out() { return &handle_; }

private:
    Handle handle_ = nullptr;
};

using OwnedVec = PetscOwner<Vec, VecDestroy>;
using OwnedMat = PetscOwner<Mat, MatDestroy>;
using OwnedKsp = PetscOwner<KSP, KSPDestroy>;

/// Gives an option a value unless the user has, through PETSC_OPTIONS.
void petsc_default(const char* option, const char* value);

}  // namespace driftback
