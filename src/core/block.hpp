#pragma once

#include <cstddef>
#include <cstdint>

#include "core/ids.hpp"
#include "core/pack.hpp"

namespace driftback {
inline namespace DRIFTBACK_LAYOUT {

template <class Real>
inline constexpr int lane_multiple = chains * register_lanes<Real>;
/// The registers that one instruction moves: one on a CPU, and 16 aligned bytes on a GPU.
template <class Real>
inline constexpr int abreast = one_lane ? 16 / sizeof(Real) : 1;
inline constexpr int max_lanes = one_lane ? chains : 1024;

/// Particles with consecutive ids that go through the sweeps together: many on a CPU, one pack on a GPU.
struct Block {
    std::uint64_t first_id;
    int count;  // particles
    int lanes;  // count rounded up to lane_multiple; the extra lanes are computed and thrown away
};

/// The lanes of one pack of N registers.
template <class Real, int N>
struct Lanes {
    int first;

    DRIFTBACK_INLINE Pack<Real, N> operator()(const Real* row) const {
        Pack<Real, N> pack;
        DRIFTBACK_UNROLL
        for (int i = 0; i < N; i += width) {
            const Piece piece = reinterpret_cast<const Piece*>(row + first)[i / width];
            DRIFTBACK_UNROLL
            for (int k = 0; k < width; ++k) pack.part[i + k] = piece.part[k];
        }
        return pack;
    }

    DRIFTBACK_INLINE void put(Real* row, const Pack<Real, N>& pack) const {
        DRIFTBACK_UNROLL
        for (int i = 0; i < N; i += width) {
            Piece piece;
            DRIFTBACK_UNROLL
            for (int k = 0; k < width; ++k) piece.part[k] = pack.part[i + k];
            reinterpret_cast<Piece*>(row + first)[i / width] = piece;
        }
    }

private:
    using Register = typename Pack<Real, N>::Register;
    static constexpr int width = N >= abreast<Real> ? abreast<Real> : 1;

    struct alignas(width * sizeof(Register)) Piece {
        Register part[width];
    };
};

/// Calls `body(at)` for each pack of the block: `at(row)` reads a row there, and `at.put(row, pack)` writes.
template <class Real, int N = chains, class Body>
DRIFTBACK_FUNCTION void for_lanes(Block block, const Body& body) {
    for (int first = 0; first < block.lanes; first += N * register_lanes<Real>) body(Lanes<Real, N>{first});
}

/// Rows of workspace, each with one number for every lane of a block, and aligned for packs.
template <class Real>
struct Rows {
    Real* data;
    std::ptrdiff_t stride;

    /// A GPU's products of 64 bits take five instructions, and its workspace is small enough for 32.
    DRIFTBACK_INLINE Real* operator[](int row) const {
        return data + (one_lane ? row * static_cast<int>(stride) : row * stride);
    }
    DRIFTBACK_INLINE Rows from(int row) const { return {(*this)[row], stride}; }
};

/// Calls `copy(width)` with a width that the compiler knows if it is small, so that it can use shuffles.
template <class Copy>
DRIFTBACK_INLINE void with_width(int width, const Copy& copy) {
    if (!one_lane && width == 1) return copy(1);
    if (!one_lane && width == 2) return copy(2);
    if (!one_lane && width == 3) return copy(3);
    if (!one_lane && width == 4) return copy(4);
    copy(width);
}

/// Copies a block's particles, stored one after another, into one row for each component.
template <class Real>
DRIFTBACK_SWEEP void load(Block block, const Real* particles, int dimension, Rows<Real> x) {
    with_width(dimension, [&](int d) {
        for (int c = 0; c < d; ++c) {
            Real* row = x[c];
            for (int lane = 0; lane < block.count; ++lane) row[lane] = particles[lane * d + c];
            for (int lane = block.count; lane < block.lanes; ++lane) row[lane] = row[0];
        }
    });
}

template <class Real>
DRIFTBACK_SWEEP void store(Block block, Rows<Real> x, int dimension, Real* particles) {
    with_width(dimension, [&](int d) {
        for (int lane = 0; lane < block.count; ++lane) {
            for (int c = 0; c < d; ++c) particles[lane * d + c] = x[c][lane];
        }
    });
}

}  // namespace DRIFTBACK_LAYOUT
}  // namespace driftback
