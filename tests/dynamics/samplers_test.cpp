#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <numbers>
#include <utility>
#include <vector>

#include "dynamics/schemes.hpp"
#include "formula/tape.hpp"
#include "model/timetable.hpp"
#include "support/runs.hpp"

namespace driftback {
namespace {

Preset usual_ddpm(BetaSchedule schedule = BetaSchedule::linear, int levels = 1000) {
    return Preset::of_levels(scheduled_betas(schedule, levels, 1e-4, 0.02), 1);
}

Dynamics chain_of(const Mixture& law, Chain::Kind kind, double eta, std::vector<double> times,
                  const Preset& preset) {
    const Exprs score = score_call(law.dimension());
    Dynamics dynamics{reversed(preset_sde(preset, law.dimension()), score, 0), std::move(times), 1,
                      Method::euler, ExactLaw{&law, preset}};
    dynamics.chain = {kind, preset, score, eta};
    return dynamics;
}

TEST(Chains, DdpmAddsThePosteriorVariance) {
    const Preset sde = usual_ddpm();
    for (const auto& [from, to, variance] :
         {std::tuple{420, 400, 0.14772}, {980, 960, 0.32461}, {487, 486, 0.00979}, {999, 998, 0.02}}) {
        const ChainTimes times{0, sde.end_of_level(from), sde.end_of_level(to)};
        const Expr sigma = chain_step({Chain::Kind::ddim, sde, {0}, 1}, times, {{0}, {}}, {1}).x[0];
        EXPECT_NEAR(sigma.value() * sigma.value(), variance, 5e-6);
    }
}

TEST(Chains, SchedulesEndAtTheirKnownAlphas) {
    const auto alpha = [](const Preset& sde, int level) {
        return std::pow(sde.m(sde.end_of_level(level)), 2);
    };
    EXPECT_NEAR(alpha(usual_ddpm(), 999), 4.0358e-5, 1e-9);
    // Stable Diffusion's largest σ.
    const Preset scaled =
        Preset::of_levels(scheduled_betas(BetaSchedule::scaled_linear, 1000, 0.00085, 0.012), 1);
    EXPECT_NEAR(std::sqrt(1 / alpha(scaled, 999) - 1), 14.6146, 1e-4);
    const auto cosine = [](double t) {
        return std::pow(std::cos((t + 0.008) / 1.008 * std::numbers::pi / 2), 2);
    };
    EXPECT_NEAR(alpha(usual_ddpm(BetaSchedule::cosine), 499), cosine(0.5) / cosine(0), 1e-12);
    EXPECT_GT(alpha(usual_ddpm(BetaSchedule::cosine), 999), 0);
    EXPECT_NEAR(scheduled_betas(BetaSchedule::sigmoid, 3, 0, 0.1)[2], 0.1 / (1 + std::exp(-6)), 1e-15);
}

TEST(Chains, NoSpacingRepeatsALevel) {
    for (const BetaSchedule schedule : {BetaSchedule::linear, BetaSchedule::cosine}) {
        const Sde sde = preset_sde(usual_ddpm(schedule, 40), 1);
        for (int spacing = 0; spacing < static_cast<int>(Spacing::listed); ++spacing) {
            for (const double t_min : {0.0, 0.31}) {
                for (int steps = 1; steps <= levels_above(*sde.preset, t_min); ++steps) {
                    const std::vector<double> times =
                        falling_times(sde, {static_cast<Spacing>(spacing), t_min}, steps);
                    ASSERT_EQ(std::ssize(times), steps + 1);
                    ASSERT_LE(times.front(), 1);
                    ASSERT_EQ(times.back(), t_min);
                    ASSERT_EQ(std::ranges::adjacent_find(times, std::less_equal()), times.end())
                        << spacing << " " << steps;
                }
            }
        }
    }
}

TEST(Chains, DrawNormalsOnlyIfEtaIsPositive) {
    const Mixture law = test::ring();
    for (const Chain::Kind kind : {Chain::Kind::ddim, Chain::Kind::dpmpp}) {
        for (const double eta : {0.0, 0.5}) {
            Exprs values;
            for (const Assignment& a :
                 step_routine(chain_of(law, kind, eta, {1, 0}, usual_ddpm()), Coupling::none).assignments)
                values.push_back(a.value);
            EXPECT_EQ(std::ranges::count(parts_of(values), Op::normal, &Expr::op), eta > 0 ? 2 : 0);
        }
    }
}

// The flow scales a Gaussian by the ratio of its standard deviations.
TEST(Flow, MethodsHaveTheirDeclaredOrders) {
    const Mixture law = test::gaussian({0}, 0.5);
    const Preset sde;
    const auto deviation = [&](double t) { return std::sqrt(0.25 * std::pow(sde.m(t), 2) + sde.v(t)); };
    const auto order_of = [&](Dynamics dynamics, int fewer = 256) {
        const auto error = [&](int steps) {
            dynamics.times = even_times(1, 0.1, steps);
            return test::run(dynamics, test::gaussian({1}, 0), Scalar::float64, 1)[0][0] -
                   deviation(0.1) / deviation(1);
        };
        return std::log2(error(fewer) / error(2 * fewer));
    };
    for (const Method method : {Method::euler, Method::heun, Method::milstein, Method::sra1, Method::weak2,
                                Method::tamed, Method::rk4}) {
        const Dynamics flow{
            reversed(preset_sde(sde, 1), score_call(1), 0), {}, 1, method, ExactLaw{&law, sde}};
        EXPECT_NEAR(order_of(flow), scheme_of(method).order_without_noise, 0.15) << scheme_of(method).name;
    }
    EXPECT_NEAR(order_of(chain_of(law, Chain::Kind::ddim, 0, {}, sde)), 1, 0.15);
    EXPECT_NEAR(order_of(chain_of(law, Chain::Kind::dpmpp, 0, {}, sde), 4096), 2, 0.15);
}

}  // namespace

}  // namespace driftback
