#pragma once

#include <concepts>
#include <optional>

#include "core/workspace.hpp"
#include "dynamics/integrator.hpp"

namespace driftback {

/// A scheme takes a block one step: scheme(block, step, fresh, rows). The position is in the first rows, and
/// the rest keep their contents from one step to the next unless `fresh`.
template <class S, class Real>
concept Scheme = requires(const S scheme, Block block, Rows<Real> rows) { scheme(block, 0, true, rows); };

namespace detail {

inline constexpr int divergence_id_bits = 40;
inline constexpr std::uint64_t no_divergence = ~std::uint64_t{0};

template <class Real, class S>
struct FusedKernel {
    S scheme;
    int dimension;
    int from;
    int to;
    Real* position;
    std::uint64_t first_id;
    std::uint64_t* divergence;  // the least (step − from, id − first_id), packed

    /// The first lane that is not finite, or the count.
    KOKKOS_FUNCTION int first_bad_lane(Block block, Rows<Real> x) const {
        int bad = block.count;
        for (int c = 0; c < dimension; ++c) {
            const Real* row = x[c];
            for (int lane = 0; lane < block.count; ++lane) {
                const int candidate = row[lane] * 0 == 0 ? block.count : lane;
                bad = candidate < bad ? candidate : bad;
            }
        }
        return bad;
    }

    KOKKOS_FUNCTION void operator()(Block block, Rows<Real> rows) const {
        const std::uint64_t offset = block.first_id - first_id;
        Real* particles = position + offset * dimension;
        // NaN and infinity persist, so one look at the end finds them, and a second pass finds their step.
        for (int pass = 0; pass < 2; ++pass) {
            load(block, particles, dimension, rows);
            for (int step = from; step < to; ++step) {
                scheme(block, step, step == from, rows);
                if (pass == 0) continue;
                if (const int lane = first_bad_lane(block, rows); lane < block.count) {
                    const std::uint64_t steps = step - from;
                    Kokkos::atomic_min(divergence, steps << divergence_id_bits | (offset + lane));
                    return;
                }
            }
            if (first_bad_lane(block, rows) == block.count) return store(block, rows, dimension, particles);
        }
    }
};

}  // namespace detail

/// Takes each block through many steps while it stays in cache.
template <class Real>
class FusedDriver {
public:
    explicit FusedDriver(int rows) : workspace_(rows) {}

    int lanes() const { return workspace_.lanes(); }
    Count full_load() const { return workspace_.full_load(); }

    template <Scheme<Real> S>
    std::optional<Divergence> advance(const S& scheme, Field& position, IdRange ids, int from, int to) {
        Kokkos::deep_copy(divergence_, detail::no_divergence);
        workspace_.for_blocks("advance", ids,
                              detail::FusedKernel<Real, S>{
                                  scheme, position.width(), from, to, position.device_row<Real>(ids.first),
                                  static_cast<std::uint64_t>(ids.first), divergence_.data()});
        std::uint64_t packed = 0;
        Kokkos::deep_copy(packed, divergence_);
        if (packed == detail::no_divergence) return std::nullopt;
        const auto steps = static_cast<Count>(packed >> detail::divergence_id_bits);
        const auto offset = static_cast<Count>(packed % (std::uint64_t{1} << detail::divergence_id_bits));
        return Divergence{from + steps + 1, ids.first + offset};
    }

private:
    Workspace<Real> workspace_;
    Kokkos::View<std::uint64_t> divergence_{"divergence"};
};

}  // namespace driftback
