#pragma once

#include <string>
#include <vector>

#include "grid/density.hpp"

namespace driftback {

/// A number that one solve gives, in the user's units, or the reason why it gives none.
struct Figure {
    double value = 0;
    double scale = 0;  // against which its error is judged
    double noise = 0;  // what the solvers' tolerances may leave in it
    std::string reason = {};
    PerSide tails = {};     // the error from cutting the equation off at each side of the box
    PerSide margins = {};   // the cells by which a side must move out for its tail to fall by a factor of e
    bool diverges = false;  // whether it gathers as much at the edge of the box as further in

    static Figure absent(std::string why) { return {.reason = std::move(why)}; }
    bool exists() const { return reason.empty(); }
    double truncation() const {
        double sum = 0;
        for (const auto& [lower, upper] : tails) sum += lower + upper;
        return sum;
    }
};

/// The places of the figures in a list of them. Those that a problem lacks are absent.
struct FigureIndex {
    int dimension;

    static constexpr int backward = 0;  // E φ(X_T), with absorbed paths as 0
    static constexpr int survival = 1;
    static constexpr int exit_time = 2;
    static constexpr int escape_rate = 3;
    static int mean(int a) { return 4 + a; }
    int covariance(int a, int b) const { return mean(dimension) + a * dimension + b; }
    int observable(std::size_t k) const { return covariance(dimension, 0) + static_cast<int>(k); }
};

/// What one forward solve found.
struct Solution {
    std::vector<int> shape;
    Count steps = 0;
    std::vector<Figure> figures = {};  // none if no steady state was found
    double mass = 0;
    double min_density = 0;
    double negative_mass = 0;
    double edge_mass = 0;
    std::string unused_options = {};
};

}  // namespace driftback
