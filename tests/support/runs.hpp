#pragma once

#include <gtest/gtest.h>

#include <string>
#include <vector>

#include "dynamics/integrator.hpp"
#include "formula/parser.hpp"
#include "model/draw.hpp"
#include "model/time_structure.hpp"
#include "support/samples.hpp"

namespace driftback::test {

/// In x, y, z and t.
inline Expr formula(const std::string& text) {
    return parse_formula(text, [](const std::string& name) -> std::optional<Expr> {
        if (name == "t") return Expr::clock(Clock::time);
        return name.size() == 1 && name[0] >= 'x' ? std::optional(Expr::variable(name[0] - 'x'))
                                                  : std::nullopt;
    });
}

/// The diffusion is a matrix, row after row.
inline Sde typed_sde(const std::vector<std::string>& drift, const std::vector<std::string>& diffusion,
                     bool stratonovich = false) {
    const auto all = [](const std::vector<std::string>& texts) {
        Exprs exprs(texts.size());
        std::ranges::transform(texts, exprs.begin(), formula);
        return exprs;
    };
    return {all(drift), columns_of(all(diffusion), static_cast<int>(diffusion.size() / drift.size())), 1,
            stratonovich};
}

inline Field start_from(const Mixture& law, Scalar precision, Count particles) {
    Field position("position", precision, particles, law.dimension(), {0, particles});
    draw(law, {1, Purpose::forward_start}, position.owned(), position);
    return position;
}

/// The final positions and observables, and if asked the steps of exit.
inline Points run(Dynamics dynamics, const Mixture& start, Scalar precision, Count count,
                  Coupling coupling = Coupling::none, Points* exit_steps = nullptr) {
    if (coupling == Coupling::fine) dynamics.times = halved(dynamics.times);
    State state;
    state.emplace("x", start_from(start, precision, count));
    const Particles particles = Particles::in(state, "x", dynamics);
    Integrator integrator(dynamics, precision, coupling);
    integrator.start(particles, {0, count});
    EXPECT_FALSE(integrator.advance(particles, {0, count}, 0, dynamics.steps()));
    if (exit_steps != nullptr) *exit_steps = particles.exit_step->points({0, count});
    return integrator.observe(particles, {0, count}, dynamics.steps()).points({0, count});
}

}  // namespace driftback::test
