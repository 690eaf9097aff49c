#pragma once

#include <optional>
#include <vector>

#include "app/json.hpp"
#include "deck/problem.hpp"
#include "measure/bound.hpp"
#include "parallel/communicator.hpp"

namespace driftback {

/// So many paths stand for a p_t that has no closed form.
inline constexpr Count reference_paths = 1 << 16;

/// Measures the terms of the theorem for the deck's reverse run, with one score after another. Every call is
/// collective, and every rank gets the same results.
class Audit {
public:
    /// Its times include `marks`. `forward_error` is how far from p_T the forward stage leaves its particles,
    /// if the run starts from those.
    Audit(const Communicator& comm, const Problem& problem, const State& state,
          const std::vector<double>& marks, double forward_error);

    /// `score` must compute in double precision.
    BoundTerms terms(const ScoreInUse& score) const;
    /// Between p_t and these particles, in the SDE's units.
    MeasuredDistance distance(const Field& position, double t, Count points) const;
    /// KL(p‖q) where the run ends.
    Estimate divergence(const Field& position) const;
    /// KL(p_T‖q_T), or more.
    std::optional<double> start_divergence() const;

    /// How the terms were found: `truth`, `l_f`, `l_s`, `start_distance_kind` and `proved`.
    Json basis() const;

private:
    bool affine_score() const;
    Mixture law_at(double t) const;
    double start_distance() const;

    const Communicator& comm_;
    const Problem& problem_;
    const BoundSettings& settings_;
    std::optional<Noising> noising_;
    std::optional<ScoreInUse> truth_;
    Points box_;  // the grid's
    double start_distance_ = 0;
};

}  // namespace driftback
