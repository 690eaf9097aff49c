#pragma once

// A score owns the tables that its sweeps point into. It says what it `needs()`, and `at_times(times)` gives
// a sweep that is valid until the next call. `sweep(block, index, x, s, work)` sets s to the score at x and
// times[index]. On a GPU, a kernel with that sweep may use `Sweep::registers` for each thread.

#include <memory>
#include <span>
#include <variant>

#include "score/exact_score.hpp"
#include "score/grid_score.hpp"
#include "score/network_score.hpp"

namespace driftback {

/// For a routine that calls none. It is its own sweep.
template <class Real>
struct NoScore {
    static constexpr int registers = is_single<Real> ? 64 : 96;

    ScoreNeeds needs() const { return {}; }
    NoScore at_times(std::span<const double>) const { return {}; }
    DRIFTBACK_INLINE void operator()(Block, int, Rows<Real>, Rows<Real>, Rows<Real>) const {}
};

/// Calls `use` with the score of this source. Each kind has its own type, and so its own kernel: one for all
/// would need the registers of the largest.
template <class Real, class Use>
auto with_score(const ScoreSource& source, const Use& use) {
    if (const auto* law = std::get_if<ExactLaw>(&source)) return use(ExactScore<Real>(*law));
    if (const auto* table = std::get_if<std::shared_ptr<const ScoreTable>>(&source))
        return use(GridScore<Real>(*table));
    const auto* network = std::get_if<std::shared_ptr<const ScoreNetwork>>(&source);
    if (network == nullptr) return use(NoScore<Real>{});
    if (!is_single<Real> && (*network)->precision == Scalar::float64)
        return use(NetworkScore<Real, Real>(*network));
    return use(NetworkScore<Real, float>(*network));
}

}  // namespace driftback
