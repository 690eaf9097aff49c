#pragma once

#include <new>

#include <vector>

#include "network/mlp.hpp"

namespace driftback {

template <class T>
struct CacheAligned {
    using value_type = T;

    CacheAligned() = default;
    template <class Other>
    explicit CacheAligned(const CacheAligned<Other>&) {}

    T* allocate(std::size_t count) {
        return static_cast<T*>(::operator new(count * sizeof(T), std::align_val_t{64}));
    }
    void deallocate(T* data, std::size_t) { ::operator delete(data, std::align_val_t{64}); }
    bool operator==(const CacheAligned&) const = default;
};

template <class Real>
using Numbers = std::vector<Real, CacheAligned<Real>>;

/// The length of a row that holds so many numbers: whole registers on any processor.
constexpr int padded_row(int width) {
    return (width + 15) / 16 * 16;
}

/// The length of an array that holds so many: whole packs.
constexpr Count padded_array(Count size) {
    return ceil_div(size, 64) * 64;
}

/// out (rows × width) = a b, plus a row of biases or what is there. Rows of `out` and `b` are padded.
template <class Real>
struct Product {
    int rows;
    int width;
    int depth;
    const Real* a;
    int a_down;  // from an entry of a to the one below
    int a_across;
    const Real* b;
    const Real* biases = nullptr;
    bool adds = false;
};

struct AdamStep {
    double beta1;
    double beta2;
    double rate;           // over 1 − β₁ᵏ
    double second_scale;   // 1 / (1 − β₂ᵏ)
    double shrink;         // the weight decay times the rate
    double average_share;  // of the new weights in the moving average
};

/// Arithmetic on padded arrays, on one thread of the host.
template <class Real>
struct Matrices {
    static void multiply(const Product<Real>& product, Real* out);
    /// In place. `curvatures` may be null. If `slopes` is, it keeps neither.
    static void activate(Activation kind, Count size, Real* values, Real* slopes, Real* curvatures);
    /// values *= factors
    static void scale(Count size, Real* values, const Real* factors);
    /// Sets the others to zero.
    static void keep_where_positive(Count size, Real* values, const Real* tests);
    /// values += terms
    static void add(Count size, Real* values, const Real* terms);
    /// `state` is three arrays: the two moments and the average.
    static void adam(const AdamStep& step, Count size, const Real* gradient, Real* parameters, Real* state);
};

}  // namespace driftback
