#include "metrics/table.hpp"

#include <algorithm>
#include <cmath>

#include "metrics/energy.hpp"
#include "metrics/gelbrich.hpp"
#include "metrics/kl.hpp"
#include "metrics/mixing.hpp"
#include "metrics/projections.hpp"
#include "metrics/scatter.hpp"
#include "metrics/sorting.hpp"
#include "metrics/wasserstein.hpp"

namespace driftback {
namespace {

const std::string standardized_prefix = "standardized_";

template <auto Measure>
Reading reading_of(const Comparison& comparison) {
    return Measure(comparison);
}

template <Cost Power>
Reading transport_reading(const Comparison& comparison) {
    return sampled_wasserstein(comparison, Power, comparison.points);
}

const char* no_obstacle(const DataTraits&) {
    return nullptr;
}

const char* needs_modes(const DataTraits& data) {
    return data.mixture != nullptr && !data.has_rows && data.mixture->modes() > 1
               ? nullptr
               : "the data are not a mixture of two modes or more that lies within any walls";
}

const char* needs_density(const DataTraits& data) {
    if (data.mixture == nullptr || !data.mixture->has_density()) return "the data's density is not known";
    return data.mixture->modes() * data.dimension > 1 << 18 ? "the table is too large to sum its density"
                                                            : nullptr;
}

const char* needs_distinct_draws(const DataTraits& data) {
    return data.kind == Reference::Kind::held_out || !data.may_have_density
               ? "draws of the data repeat their points, or do not vary in some direction"
               : nullptr;
}

const char* needs_two_columns(const DataTraits& data) {
    return data.dimension > 1 ? nullptr : "there is only one column";
}

const char* needs_rows(const DataTraits& data) {
    return data.has_rows ? nullptr : "the data are not a table";
}

bool always(const DataTraits&) {
    return true;
}

bool never(const DataTraits&) {
    return false;
}

bool is_narrow(const DataTraits& data) {
    return data.dimension <= 256;
}

/// The principal axes of rows take d³ operations.
bool has_cheap_axes(const DataTraits& data) {
    return !data.has_rows || data.dimension <= 1024;
}

/// So does Gelbrich's bound, and between samples in every trial.
bool has_cheap_root(const DataTraits& data) {
    return data.mixture != nullptr || is_narrow(data);
}

/// How far a few roundings can move a point of the sample.
double rounding_of(const Comparison& comparison) {
    const Points rows = gather_rows(comparison.comm, comparison.position, {0, 16});
    const bool single = std::ranges::all_of(rows.values, [](double x) { return static_cast<float>(x) == x; });
    Units columns = comparison.reference.mean_and_deviation();
    for (int c = 0; c < rows.dimension; ++c)
        columns.scale[c] = (std::abs(columns.shift[c]) + columns.scale[c]) * comparison.units.scale[c];
    return (single ? 4e-7 : 1e-14) * length_of(columns.scale);
}

std::vector<Metric> declare_metrics() {
    std::vector<Metric> table = {
        {"w2", "W2", "", transport_reading<Cost::squared_distance>, no_obstacle, always, true},
        {"w1", "W1", "", transport_reading<Cost::distance>, no_obstacle, never, true},
        {"w2_within_modes", "W2 within modes", "the modes' places and shapes",
         reading_of<wasserstein_within_modes>, needs_modes, always, true},
        {"marginal_w2", "marginal W2", "the laws along the principal axes", reading_of<marginal_wasserstein>,
         no_obstacle, has_cheap_axes, true},
        {"sliced_w2", "sliced W2", "", reading_of<sliced_wasserstein>, no_obstacle, always, true},
        {"gelbrich", "Gelbrich bound", "means and covariances", reading_of<gelbrich_bound>, no_obstacle,
         has_cheap_root, true},
        {"energy", "energy distance", "", reading_of<energy_distance>, no_obstacle, always},
        {"column_w1", "W1 of a column, in std", "single columns", reading_of<column_wasserstein>, no_obstacle,
         always},
        {"column_spread", "spread of a column", "a column's relative spread", reading_of<column_spread>,
         no_obstacle, always},
        {"correlations", "correlations", "the correlations", reading_of<correlation_distance>,
         needs_two_columns, is_narrow},
        {"neighbours", "share of own neighbours", "that share", reading_of<own_neighbours>,
         needs_distinct_draws, always},
        {"log_density_w2", "W2 of the log-density", "the law of log p", reading_of<log_density_wasserstein>,
         needs_density, always},
        {"kl", "KL", "", reading_of<kl_divergences>, no_obstacle, always},
        {"modes", "the modes' shares", "", reading_of<mode_shares>, needs_modes, always},
        {"copies", "the share of copies", "", reading_of<copies_of>, needs_rows, always}};
    for (const char* name : {"marginal_w2", "sliced_w2", "energy"}) {
        Metric again = *std::ranges::find(table, name, &Metric::name);
        again.name.insert(0, standardized_prefix);
        again.label += ", in std";
        again.length = false;
        again.standardized = true;
        table.insert(std::ranges::find(table, "column_w1", &Metric::name), again);
    }
    return table;
}

}  // namespace

DataTraits DataTraits::of(const Reference& reference, const Units& units) {
    const std::vector<double> deviations = reference.mean_and_deviation().scale;
    double least = INFINITY;
    double most = 0;
    for (std::size_t c = 0; c < deviations.size(); ++c) {
        const double spread = deviations[c] * units.scale[c];
        if (spread > 0) least = std::min(least, spread);
        most = std::max(most, spread);
    }
    return {static_cast<int>(deviations.size()),
            reference.kind(),
            reference.mixture(),
            reference.is_table() || reference.kind() == Reference::Kind::file,
            reference.why_no_density().empty(),
            most > 3 * least};
}

const std::vector<Metric>& metrics() {
    static const std::vector<Metric> table = declare_metrics();
    return table;
}

std::vector<std::string> metric_names() {
    std::vector<std::string> names;
    for (const Metric& metric : metrics()) {
        if (!metric.standardized) names.push_back(metric.name);
    }
    return names;
}

std::vector<std::string> default_metrics(const DataTraits& data) {
    std::vector<std::string> names;
    for (const Metric& metric : metrics()) {
        if (!metric.standardized && metric.obstacle(data) == nullptr && metric.usual(data))
            names.push_back(metric.name);
    }
    return names;
}

std::vector<const Metric*> plan_of(const std::vector<std::string>& names, const DataTraits& data) {
    const auto asked = [&](const std::string& name) { return std::ranges::contains(names, name); };
    std::vector<const Metric*> plan;
    for (const Metric& metric : metrics()) {
        const bool added =
            metric.name == "column_w1" ||
            (metric.name == "copies" && data.has_rows && data.kind != Reference::Kind::file) ||
            (metric.name == "modes" && asked("w2_within_modes") && metric.obstacle(data) == nullptr) ||
            (metric.standardized && data.uneven && asked(metric.name.substr(standardized_prefix.size())));
        if (added || asked(metric.name)) plan.push_back(&metric);
    }
    return plan;
}

Reading read_metric(const Metric& metric, const std::vector<const Metric*>& plan, Comparison comparison,
                    bool tested) {
    if (const char* obstacle = metric.obstacle(DataTraits::of(comparison.reference, comparison.units)))
        return Distance::withheld(obstacle);
    if (metric.standardized) comparison.units = standard_units(comparison.reference, comparison.units);
    // Bonferroni's correction. Copies have no test.
    const Count tests = std::ssize(plan) - std::ranges::count(plan, "copies", &Metric::name);
    if (tested) comparison.false_alarms = false_alarm_rate / static_cast<double>(tests);
    Reading reading = metric.measure(comparison);
    // Atoms have the floor 0, and rounding is no difference from them.
    if (auto* distance = std::get_if<Distance>(&reading); distance != nullptr && distance->threshold) {
        const double grain = rounding_of(comparison);
        if (metric.length) distance->threshold = std::max(*distance->threshold, grain);
        if (metric.name == "energy")
            distance->threshold = std::max(*distance->threshold, std::sqrt(2 * grain));
    }
    return reading;
}

Units standard_units(const Reference& reference, Units otherwise) {
    const std::vector<double> deviations = reference.mean_and_deviation().scale;
    for (std::size_t c = 0; c < deviations.size(); ++c) {
        otherwise.shift[c] = 0;
        if (deviations[c] > 0) otherwise.scale[c] = 1 / deviations[c];
    }
    return otherwise;
}

}  // namespace driftback
