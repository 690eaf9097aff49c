#pragma once

#include <petscdm.h>
#include <petscts.h>

#include <exception>
#include <functional>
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
    /// Destroying is collective, and an exception may be this rank's alone.
    ~PetscOwner() {
        if (std::uncaught_exceptions() == 0) static_cast<void>(Destroy(&handle_));
    }

    operator Handle() const { return handle_; }  // NOLINT(google-explicit-constructor): stands in for it
    /// For the call that creates the object.
    Handle* out() { return &handle_; }

private:
    Handle handle_ = nullptr;
};

using OwnedVec = PetscOwner<Vec, VecDestroy>;
using OwnedMat = PetscOwner<Mat, MatDestroy>;
using OwnedDm = PetscOwner<DM, DMDestroy>;
using OwnedIs = PetscOwner<IS, ISDestroy>;
using OwnedScatter = PetscOwner<VecScatter, VecScatterDestroy>;
using OwnedOptions = PetscOwner<PetscOptions, PetscOptionsDestroy>;
using OwnedTs = PetscOwner<TS, TSDestroy>;
using OwnedKsp = PetscOwner<KSP, KSPDestroy>;

/// A vector's own entries, while it lives. Those of a null vector are null.
template <class Number, PetscErrorCode (*Get)(Vec, Number**), PetscErrorCode (*Restore)(Vec, Number**)>
class EntriesOf {
public:
    explicit EntriesOf(Vec vector) : vector_(vector) {
        if (vector != nullptr) petsc_check(Get(vector, &data_));
    }
    EntriesOf(const EntriesOf&) = delete;
    EntriesOf& operator=(const EntriesOf&) = delete;
    ~EntriesOf() {
        if (vector_ != nullptr) static_cast<void>(Restore(vector_, &data_));
    }

    Number* data() const { return data_; }

private:
    Vec vector_;
    Number* data_ = nullptr;
};

using Entries = EntriesOf<double, VecGetArray, VecRestoreArray>;
using ReadEntries = EntriesOf<const double, VecGetArrayRead, VecRestoreArrayRead>;

/// Runs a callback's work, and turns an exception into an error code, since it cannot pass through C. The
/// next `petsc_check` throws it again.
PetscErrorCode guarded(const std::function<void()>& work);

}  // namespace driftback
