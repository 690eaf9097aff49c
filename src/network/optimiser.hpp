#pragma once

#include <algorithm>
#include <cmath>
#include <numbers>
#include <span>
#include <vector>

#include "network/network.hpp"

namespace driftback {

/// AdamW, with a moving average of the weights.
struct Optimiser {
    Count steps = 0;
    double learning_rate = 1e-3;
    bool cosine = true;  // the rate falls to zero over the steps, or else stays
    double weight_decay = 0;
    double average = 0;  // the share of the average that a step keeps, once there have been enough steps
    double beta1 = 0.9;
    double beta2 = 0.999;

    /// `step` counts from 0.
    AdamStep at(Count step) const {
        const auto k = static_cast<double>(step);
        const double rate =
            learning_rate *
            (cosine ? (1 + std::cos(std::numbers::pi * k / static_cast<double>(steps))) / 2 : 1);
        return {beta1,
                beta2,
                rate / (1 - std::pow(beta1, k + 1)),
                1 / (1 - std::pow(beta2, k + 1)),
                rate * weight_decay,
                1 - std::min(average, k / (k + 10))};
    }
};

/// A network with the state of its optimiser.
template <class Real>
class Trainee {
public:
    Trainee(const Mlp& start, const Optimiser& optimiser)
        : network_(start), optimiser_(optimiser), state_(3 * network_.size()) {
        std::ranges::copy(network_.parameters(), state_.begin() + 2 * network_.size());
    }

    const Network<Real>& operator*() const { return network_; }
    const Network<Real>* operator->() const { return &network_; }
    Mlp averaged() const { return network_.plain(state_.data() + 2 * network_.size()); }

    void descend(const Real* gradient, Count step) {
        network_.update([&](Real* parameters) {
            Matrices<Real>::adam(optimiser_.at(step), network_.size(), gradient, parameters, state_.data());
        });
    }

    /// Appends all that it holds.
    void save(std::vector<double>& numbers) const {
        numbers.insert(numbers.end(), network_.parameters().begin(), network_.parameters().end());
        numbers.insert(numbers.end(), state_.begin(), state_.end());
    }

    /// Returns the numbers after its own.
    std::span<const double> restore(std::span<const double> numbers) {
        network_.update([&](Real* parameters) { std::copy_n(numbers.begin(), network_.size(), parameters); });
        std::copy_n(numbers.begin() + network_.size(), state_.size(), state_.begin());
        return numbers.subspan(4 * network_.size());
    }

private:
    Network<Real> network_;
    Optimiser optimiser_;
    Numbers<Real> state_;
};

}  // namespace driftback
