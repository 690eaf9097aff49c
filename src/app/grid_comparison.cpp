#include "app/grid_comparison.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cmath>

#include "grid/density.hpp"
#include "metrics/binned_kl.hpp"
#include "metrics/wasserstein.hpp"

namespace driftback {
namespace {

/// In combined errors. Among tens of figures, chance reaches this in under one run in a thousand.
constexpr double most_apart = 4.5;

/// A number of a summary, or 0 if it is withheld or absent.
double number_at(const Json& stage, const std::string& path) {
    const Json::json_pointer pointer(path);
    return stage.contains(pointer) && stage[pointer].is_number() ? stage[pointer].get<double>() : 0;
}

class Differences {
public:
    std::vector<std::string> phrases;

    void add(const std::string& label, double sampled, double solved, double error) {
        if (std::abs(sampled - solved) <= most_apart * error + 1e-6 * std::abs(solved)) return;
        phrases.push_back(
            fmt::format("{} is {:.5g} for the particles and {:.5g} on the grid, with an error of {:.2g}",
                        label, sampled, solved, error));
    }

    /// `least` is the error of an event that no particle has shown.
    void add_estimates(const std::string& label, const Json& sampled, const Json& solved, double least) {
        if (is_withheld(sampled) || is_withheld(solved)) return;
        const double spread = sampled["stderr"];
        add(label, sampled["value"], solved["value"],
            std::hypot(std::max(spread, least), number_at(sampled, "/step_error"),
                       solved["grid_error"].get<double>()));
    }

    void add_moments(const std::string& name, int c, const Json& forward, const Json& grid) {
        const auto of = [&](const Json& stage, const char* key) {
            return number_at(stage, fmt::format("/{}/{}", key, c));
        };
        const auto diagonal = [&](const Json& stage, const char* key) {
            return number_at(stage, fmt::format("/{0}/{1}/{1}", key, c));
        };
        const auto both_have = [&](const char* key) {
            return forward[key].is_array() && grid[key].is_array();
        };
        if (both_have("mean")) {
            add("the mean of " + name, of(forward, "mean"), of(grid, "mean"),
                std::hypot(of(forward, "mean_stderr"), of(forward, "mean_step_error"),
                           of(grid, "mean_grid_error")));
        }
        if (!both_have("covariance")) return;
        const double variance = diagonal(forward, "covariance");
        const double step = of(forward, "std_step_error");
        add("the variance of " + name, variance, diagonal(grid, "covariance"),
            std::hypot(diagonal(forward, "covariance_stderr"), step * (2 * std::sqrt(variance) + step),
                       diagonal(grid, "covariance_grid_error")));
    }

    /// The shapes may differ where the moments do not. W₂ has no step error, so it must also be large.
    void add_shape(const Json& forward, const Json& grid, int dimension) {
        if (!grid.contains("ensemble") || is_withheld(grid["ensemble"].back()["w2"])) return;
        const Json& w2 = grid["ensemble"].back()["w2"];
        double allowed = 0;
        for (int c = 0; c < dimension; ++c) {
            allowed += 0.1 * std::sqrt(number_at(grid, fmt::format("/covariance/{0}/{0}", c))) +
                       most_apart * (number_at(forward, fmt::format("/mean_step_error/{}", c)) +
                                     number_at(forward, fmt::format("/std_step_error/{}", c)));
        }
        const double value = w2["value"];
        const double floor = w2["floor"];
        if (grid["covariance"].is_array() &&
            value - 2 * floor >
                allowed + most_apart * std::hypot(number_at(w2, "/stderr"), number_at(w2, "/floor_stderr")))
            phrases.push_back(
                fmt::format("W2 between them is {:.3g}, against a floor of {:.3g}", value, floor));
    }
};

}  // namespace

Json compare_with_grid(const Communicator& comm, const Problem& problem, const Grid& grid,
                       const CellValues& p, const Field& sample) {
    const std::vector<double> all_cells = comm.concatenate(p);
    if (std::ranges::max(all_cells) == 0) {
        const Json none = json_of(Estimate::withheld("the grid has no mass left"));
        return {{"w2", none}, {"kl_pq", none}, {"kl_qp", none}};
    }
    const Mixture law = as_mixture(grid, all_cells);
    const Units units{std::vector<double>(grid.dimension()), problem.data.units.scale};
    const Count points =
        grid.dimension() == 1 ? std::min<Count>(sample.total(), 1 << 15) : problem.grid->points;
    const Distance w2 =
        sampled_wasserstein({comm, sample, *law_reference(law, problem.seed), units, problem.seed},
                            Cost::squared_distance, points);
    const Divergences kl = binned_kl(grid, all_cells, gather_rows(comm, sample, {0, sample.total()}));
    return {{"w2", json_of(w2)}, {"kl_pq", json_of(kl.pq)}, {"kl_qp", json_of(kl.qp)}};
}

std::optional<std::string> disagreement(const Problem& problem, const Json& forward, const Json& grid) {
    Differences found;
    const double survivors = number_at(forward, "/survivors");
    // The errors of a few survivors' moments are themselves uncertain.
    const bool enough = problem.domain.absorbs() ? survivors >= 100 : problem.particles >= 100;
    for (int c = 0; c < problem.dimension() && enough; ++c)
        found.add_moments(problem.variables[c], c, forward, grid);
    const Observables& sampled = problem.forward->observables;
    const Observables& solved = problem.grid->observables;
    const double one = 1 / (survivors > 0 ? survivors : static_cast<double>(problem.particles));
    for (std::size_t k = 0; k < solved.names.size() && enough; ++k) {
        const auto same = std::ranges::find(sampled.formulas, solved.formulas[k]);
        if (same == sampled.formulas.end()) continue;
        const Json& entry = forward["observables"][sampled.names[same - sampled.formulas.begin()]];
        found.add_estimates(solved.names[k], entry, grid["observables"][solved.names[k]],
                            number_at(entry, "/stderr") == 0 ? one : 0);
    }
    if (problem.domain.absorbs())
        found.add_estimates("the survival", forward["survival"], grid["survival"],
                            1 / static_cast<double>(problem.particles));
    if (found.phrases.empty() && enough) found.add_shape(forward, grid, problem.dimension());
    if (found.phrases.empty()) return std::nullopt;
    found.phrases.resize(std::min<std::size_t>(found.phrases.size(), 3));
    return fmt::format(
        "The particles and the grid disagree beyond their errors: {}. Do not trust either until more steps, "
        "particles or cells bring them together.",
        fmt::join(found.phrases, "; "));
}

}  // namespace driftback
