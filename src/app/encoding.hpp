#pragma once

#include <string>
#include <vector>

#include "app/json.hpp"
#include "deck/problem.hpp"
#include "dynamics/integrator.hpp"
#include "parallel/communicator.hpp"

namespace driftback {

/// The points that `[encode]` starts from, and the likelihood that follows from where they end.
class Encoding {
public:
    static constexpr const char* flowing =
        "encode_flow";  // the position, and then the integral of the divergence
    static constexpr const char* likelihoods = "encode_likelihood";  // log q₀ in the user's units

    Encoding(const Communicator& comm, const Problem& problem)
        : comm_(comm), problem_(problem), settings_(*problem.encode), d_(problem.dimension()) {}

    Points origins(IdRange ids) const;
    /// Makes the array `flowing` of the first so many points. Collective.
    void start_flow(State& state, Count count) const;
    Points codes(const Field& flow, IdRange ids) const;
    /// Empty if there is one.
    std::string why_no_likelihood() const;
    Points log_likelihood(const Field& flow, IdRange ids) const;
    /// The mean of `likelihoods`, and KL from the data. Collective.
    Json estimates(const Dynamics& dynamics, const State& state) const;

private:
    const Mixture& drawn_law() const {
        return problem_.data.held_out ? *problem_.data.held_out : problem_.data.law;
    }
    /// What the user's units add to the logarithm of a density.
    double log_units() const;
    /// The errors of time stepping in the first points' log q₀, from a run with every step halved.
    std::vector<double> step_errors(const Dynamics& dynamics, const Field& values) const;

    const Communicator& comm_;
    const Problem& problem_;
    const EncodeSettings& settings_;
    int d_;
};

}  // namespace driftback
