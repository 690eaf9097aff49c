#pragma once

#include <compare>
#include <memory>
#include <optional>
#include <vector>

#include "core/field.hpp"
#include "core/streams.hpp"
#include "model/preset.hpp"
#include "score/score.hpp"

namespace driftback {

/// A run of an SDE through `times`: forward, or with a score backward by Anderson's reversal,
///     dX = [f − ½ (1 + η²) g² s] dt + η g dW̄.
struct Dynamics {
    Preset sde;
    int dimension = 1;
    std::vector<double> times;
    Stream noise;
    std::optional<Score> score;
    double eta = 1;

    int steps() const { return static_cast<int>(times.size()) - 1; }
    /// Roughly the arithmetic operations of one step of one particle.
    double cost() const { return 50.0 * dimension + (score ? score->cost() : 0); }
};

/// A particle that stopped being finite. Steps count from 1.
struct Divergence {
    Count step;
    Count id;

    auto operator<=>(const Divergence&) const = default;
};

class Integrator {
public:
    virtual ~Integrator() = default;

    /// The most steps for one call of `advance`. It bounds the tables of time-dependent terms, and the time
    /// that one block takes.
    virtual int window() const = 0;

    /// The fewest particles that keep every thread busy.
    virtual Count full_load() const = 0;

    /// Takes the particles `ids` from times[from] to times[to]. The bits do not depend on how ids and steps
    /// are cut into calls. Returns the earliest divergence, if any; the positions are then of no use.
    virtual std::optional<Divergence> advance(Field& position, IdRange ids, int from, int to) = 0;
};

/// Euler–Maruyama, with coefficients taken where each step starts. `dynamics` must outlive it.
std::unique_ptr<Integrator> make_euler(const Dynamics& dynamics, Scalar precision);

/// The standard deviation that those steps end with, over the true one, if the data are N(0, variance).
double euler_spread_ratio(const Dynamics& dynamics, double variance);

}  // namespace driftback
