#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "core/points.hpp"
#include "core/streams.hpp"
#include "model/units.hpp"

namespace driftback {

/// Points of one function, in the user's units: first the context, and then the targets.
struct Task {
    Points x;
    Points y;
    int context = 0;
    Count group = 0;  // tasks of different groups are independent
    /// What the source needs to find the exact posterior.
    std::vector<double> hidden = {};

    IdRange targets() const { return {context, x.size() - context}; }
};

/// A Gaussian for each target and component.
struct Band {
    Points mean;
    Points deviation;
    /// Of each target's y, where that is not the Gaussians'.
    std::vector<double> log_density = {};
};

enum class Split { training, validation, test, picture };

struct TaskSizes {
    int least_context = 1;
    int most_context = 1;
    int most_points = 2;
};

/// The random numbers of one task.
class TaskDraws {
public:
    TaskDraws(std::uint64_t seed, Split split, Count id)
        : stream_{seed, Purpose::tasks}, id_(id + (static_cast<Count>(split) << 60)) {}

    double between(double low, double high) { return low + (high - low) * uniform(stream_, id_, drawn_++); }
    /// Both ends included.
    Count whole(Count low, Count high) {
        return std::min(high, low + static_cast<Count>(between(0, static_cast<double>(high - low + 1))));
    }
    double normal();
    /// The context and all points, out of so many. A picture has as many targets as it can show.
    std::pair<int, int> sizes(const TaskSizes& sizes, Count available, Split split);
    /// So many different numbers below `available`, in random order.
    std::vector<Count> choose(int count, Count available);

private:
    Stream stream_;
    Count id_;
    std::uint32_t drawn_ = 0;
    std::optional<double> spare_;
};

/// Where tasks come from. A task depends only on its split and id, and threads may draw side by side.
class TaskSource {
public:
    virtual ~TaskSource() = default;

    virtual Task draw(Split split, Count id) const = 0;
    /// The exact posterior at the targets, or without `given_context` the prior, where there is one.
    virtual std::optional<Band> oracle(const Task&, bool /*given_context*/) const { return std::nullopt; }
    /// Whether it has so few functions that a network can learn them by heart.
    virtual bool is_finite() const { return false; }

    /// What the networks see: x from −2 to 2, and y standardised.
    Units x_units;
    Units y_units;
};

struct GaussianProcess {
    enum class Kernel { rbf, matern, periodic };
    using Range = std::array<double, 2>;

    Kernel kernel{};
    Range length{};
    Range scale{};
    Range period{};
    Range x{};
    double noise = 0;
    int x_dimension = 1;
    int y_dimension = 1;  // independent components with one kernel
};

std::unique_ptr<TaskSource> make_gp_tasks(const GaussianProcess& process, TaskSizes sizes,
                                          std::uint64_t seed);

/// The rows of a table, by the series that they belong to.
struct SeriesTable {
    Points x;
    Points y;
    std::array<std::vector<std::vector<Count>>, 3> series;  // for training, validation and tests
};

/// The table must outlive them.
std::unique_ptr<TaskSource> make_table_tasks(const SeriesTable& table, TaskSizes sizes, std::uint64_t seed);

/// Maps each column's range to [−2, 2].
Units spanning(const std::vector<double>& lower, const std::vector<double>& upper);
/// Gives a constant column the scale 1.
Units standardising_rows(const Points& rows);

}  // namespace driftback
