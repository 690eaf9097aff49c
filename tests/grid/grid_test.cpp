#include <gmock/gmock.h>

#include <cmath>
#include <numeric>

#include "formula/calculus.hpp"
#include "grid/cell_values.hpp"
#include "grid/density.hpp"
#include "grid/deposit.hpp"
#include "grid/kolmogorov.hpp"
#include "grid/score_slice.hpp"
#include "support/runs.hpp"

namespace driftback::test {
namespace {

GridAxis axis_of(int cells, Boundary lower, Boundary upper) {
    return {cells, {lower, -1}, {upper, 1}};
}

CellValues random_cells(const Communicator& comm, const Grid& grid, std::uint64_t seed) {
    const IdRange ids = comm.owned(grid.cells());
    CellValues values(ids.count);
    for (Count k = 0; k < ids.count; ++k) values[k] = uniform({seed, Purpose::holdout}, ids.first + k);
    return values;
}

const Sde tangled =
    typed_sde({"sin(3*y) - 4*x", "9*z", "x*y - t"}, {"1 + x^2", "0", "0.3", "0.2*cos(z)", "0.1*y", "0.05"});

TEST(KolmogorovAcrossRanks, KeepsMassIsTransposedBackwardAndDoesNotDependOnTheRanks) {
    using enum Boundary;
    const Communicator world = Communicator::world();
    for (const Boundary last : {reflecting, absorbing}) {
        const Grid grid{
            {axis_of(13, periodic, periodic), axis_of(17, open, last), axis_of(12, last, reflecting)}};
        const CellValues p = random_cells(world, grid, 1);
        const CellValues u = random_cells(world, grid, 2);
        const CellValues rate = Kolmogorov(world, grid, tangled, {}).rate(p, 0.25);
        const CellValues backward = Kolmogorov(world, grid, tangled, {true, {}, ""}).rate(u, 0.75);
        EXPECT_NEAR(integral_of(world, grid, u, rate), integral_of(world, grid, p, backward), 1e-11);
        EXPECT_EQ(std::abs(mass_of(world, grid, rate)) < 1e-12, last == reflecting);
        const Communicator self = Communicator::self();
        EXPECT_THAT(
            world.concatenate(rate),
            testing::Pointwise(testing::DoubleNear(1e-11),
                               Kolmogorov(self, grid, tangled, {}).rate(random_cells(self, grid, 1), 0.25)));
    }
}

TEST(KolmogorovAcrossRanks, AStiffStepDampsAModeByItsRate) {
    const Communicator world = Communicator::world();
    const Grid grid{{axis_of(61, Boundary::periodic, Boundary::periodic),
                     axis_of(50, Boundary::reflecting, Boundary::reflecting)}};
    const auto at = [&](double t) {
        return cell_values(
            formula("1 + exp(-9.869604401089358*t)*sin(3.141592653589793*x)*cos(3.141592653589793*y)"), grid,
            world.owned(grid.cells()), t);
    };
    CellValues p = at(0);
    Kolmogorov(world, grid, typed_sde({"0", "0"}, {"1", "0", "0", "1"}), {}).step(p, 0, 0.05);
    EXPECT_LT(distance_between(world, grid, p, at(0.05)), 2e-4);
}

TEST(Kolmogorov, TheFluxHasOrderFourWithVaryingCoefficients) {
    const Sde sde =
        typed_sde({"(2 + sin(3.141592653589793*x))/2 + 1"}, {"sqrt(2 + sin(3.141592653589793*x))"});
    const Expr p = formula("exp(cos(3.141592653589793*x))");
    const Expr x = Expr::variable(0);
    const Expr exact = derivative(derivative(covariance_row(sde, 0)[0] * p / 2, x) - sde.drift[0] * p, x);
    const auto error = [&](int cells) {
        const Communicator self = Communicator::self();
        const Grid grid{{axis_of(cells, Boundary::periodic, Boundary::periodic)}};
        return distance_between(self, grid,
                                Kolmogorov(self, grid, sde, {}).rate(cell_values(p, grid, {0, cells}, 0), 0),
                                cell_values(exact, grid, {0, cells}, 0));
    };
    EXPECT_NEAR(std::log2(error(64) / error(128)), 4, 0.1);
}

TEST(Deposit, KeepsMassMeanAndAsMuchOfTheCovarianceAsCellsCan) {
    const Grid grid{
        {axis_of(40, Boundary::open, Boundary::open), axis_of(40, Boundary::open, Boundary::open)}};
    for (const auto& [along, across] : {std::pair{0.0, 0.0}, {0.1, 0.0}, {0.04, 0.03}, {0.1, 0.07}}) {
        const Mixture law{{1},
                          rows(2, {0.113, -0.07}),
                          rows(2, {along * along, across * across}),
                          rows(2, {0.6, 0.8, -0.8, 0.6})};
        const CellValues p = deposit(law, grid, {0, grid.cells()});
        const auto [mean, covariance] = moments_on(Communicator::self(), grid, p);
        EXPECT_NEAR(mass_of(Communicator::self(), grid, p), 1, 1e-8);
        EXPECT_THAT(mean, testing::Pointwise(testing::DoubleNear(1e-8), law.means.values));
        EXPECT_NEAR(covariance[0][1],
                    0.48 * (std::pow(std::max(along, 0.025), 2) - std::pow(std::max(across, 0.025), 2)),
                    1e-8);
    }
}

TEST(ScoreSlice, IsExactForAGaussianAndPointsBackWhereItUnderflows) {
    const Grid grid{{axis_of(200, Boundary::open, Boundary::open)}};
    const Points score =
        score_slice(grid, cell_values(formula("exp(-1000*(x - 0.2)^2)"), grid, {0, 200}, 0), Points(200, 1));
    for (int i = 0; i < 200; ++i) {
        const double offset = grid.axes[0].centre(i) - 0.2;
        if (std::abs(offset) < 0.1) {
            EXPECT_NEAR(score[i][0], -2000 * offset, 1e-9);
        } else {
            EXPECT_THAT(-score[i][0] * std::copysign(1, offset),
                        testing::AllOf(testing::Gt(100), testing::Lt(300)));
        }
    }
}

}  // namespace
}  // namespace driftback::test
