#include <gmock/gmock.h>

#include <cmath>
#include <numeric>

#include "formula/calculus.hpp"
#include "grid/cell_values.hpp"
#include "grid/convergence.hpp"
#include "grid/density.hpp"
#include "grid/deposit.hpp"
#include "grid/kolmogorov.hpp"
#include "grid/long_time.hpp"
#include "grid/score_slice.hpp"
#include "score/knot_index.hpp"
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

GridAxis graded_axis(int cells, Boundary upper) {
    GridAxis axis = axis_of(0, Boundary::reflecting, upper);
    axis.grading = {.foci = {{0.3, 0.01, 0.5}, {0, 2, 1}}, .breaks = {-0.45, 0.3}, .rough = true};
    return axis.with_cells(cells);
}

TEST(GridAxis, PutsFacesOnBreaksAndKeepsThemWhenTheCellsDouble) {
    const GridAxis axis = graded_axis(64, Boundary::open);
    const GridAxis finer = axis.with_cells(128);
    for (const double at : axis.grading.breaks) EXPECT_EQ(axis.face(axis.cell_of(at)), at);
    for (int i = 0; i < axis.cells; ++i) {
        EXPECT_NEAR(finer.face(2 * i + 1), axis.centre(i), 1e-9);
        EXPECT_NEAR(axis.place_of(axis.at(i + 0.25)), i + 0.25, 1e-7);
        EXPECT_NEAR(axis.size(i) / axis.extent(i), 1, 0.01);
    }
    EXPECT_LT(axis.extent(axis.cell_of(0.3)), axis.extent(0) / 20);
}

TEST(KnotIndex, AgreesWithABisection) {
    if (kernels_on_gpu()) GTEST_SKIP() << "the host cannot read its knots";
    GridAxis axis = graded_axis(300, Boundary::reflecting);
    axis.grading.foci.insert(axis.grading.foci.end(), {{-1, 1e-9, 0.3}, {1, 1e-7, 0.3}});
    axis = axis.with_cells(300);
    std::vector<double> faces(301);
    for (int i = 0; i <= 300; ++i) faces[i] = axis.face(i);
    const KnotIndex index(faces);
    for (const double face : faces) {
        for (const double x : {face, std::nextafter(face, -2), face + 0.01, face * 1e9})
            EXPECT_EQ(index.search()(x), axis.cell_of(x));
    }
}

TEST(Kolmogorov, ALineIsSolvedOutrightInBothDirections) {
    const Communicator self = Communicator::self();
    const Sde sde = typed_sde({"3*sin(4*x)"}, {"where(x < 0.3, 1, 0.2)"});
    for (const Boundary upper : {Boundary::reflecting, Boundary::absorbing}) {
        const Grid grid{{graded_axis(50, upper)}};
        for (const bool backward : {false, true}) {
            Kolmogorov equation(self, grid, sde, {backward, {}, ""});
            const CellValues right_side = random_cells(self, grid, 3);
            const CellValues x = equation.solve(7, right_side, 0.9, 0).value_or(right_side);
            const CellValues rate = equation.rate(x, 0);
            for (int i = 0; i < 50; ++i) EXPECT_NEAR(7 * x[i] - rate[i], right_side[i], 1e-9);
        }
    }
}

TEST(Kolmogorov, TheDensityTimesTheVarianceIsContinuousAcrossAJump) {
    const Communicator self = Communicator::self();
    const Grid grid{{graded_axis(256, Boundary::reflecting)}};
    Kolmogorov equation(self, grid, typed_sde({"0"}, {"where(x < 0.3, 1, 3)"}), {});
    const CellValues start(256, 0.5);
    const CellValues p = steady_state(self, grid, equation, start).value_or(start);
    EXPECT_NEAR(integral_of(self, grid, cell_values(formula("x < 0.3"), grid, {0, 256}, 0), p),
                1.3 / (1.3 + 0.7 / 9), 2e-3);
}

TEST(CellValues, IntegrateAJumpWhereverItLiesInACell) {
    const Communicator self = Communicator::self();
    const Grid grid{{axis_of(32, Boundary::open, Boundary::open)}};
    const CellValues p = cell_values(formula("exp(-18*x^2)"), grid, {0, 32}, 0);
    for (const double cut : {0.0, 0.01, 0.03, 0.05, 0.21}) {
        const CellValues below = cell_values(less(Expr::variable(0), cut), grid, {0, 32}, 0);
        EXPECT_NEAR(integral_of(self, grid, below, p) / mass_of(self, grid, p),
                    std::erfc(-std::sqrt(18) * cut) / 2, 1e-4);
    }
}

TEST(Convergence, CoversTheErrorAtAnyOrderAndKnowsValuesThatDoNotSettle) {
    for (const double order : {0.3, 0.7, 1.0, 2.0, 4.0}) {
        std::vector<double> values(4);
        for (int level = 0; level < 4; ++level) values[level] = 5 + std::exp2(-order * level);
        const Convergence found = convergence_of(values, 0);
        EXPECT_TRUE(found.converging);
        EXPECT_THAT(found.error / (values.back() - 5), testing::AllOf(testing::Gt(1), testing::Lt(10)));
    }
    EXPECT_FALSE(convergence_of(std::vector{1.0, 2.0, 3.0}, 1e-5).converging);
    EXPECT_TRUE(convergence_of(std::vector{1.0, 1.0001, 1.0}, 1e-5).converging);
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
