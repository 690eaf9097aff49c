#include "learn/tasks.hpp"

#include <cmath>
#include <numbers>

#include "learn/conditioning.hpp"

namespace driftback {

double TaskDraws::normal() {
    if (spare_) return *std::exchange(spare_, std::nullopt);
    const double radius = std::sqrt(-2 * std::log(between(0, 1)));
    const double angle = between(0, 2 * std::numbers::pi);
    spare_ = radius * std::sin(angle);
    return radius * std::cos(angle);
}

std::pair<int, int> TaskDraws::sizes(const TaskSizes& sizes, Count available, Split split) {
    const Count most = std::min<Count>(sizes.most_context, available - 1);
    const Count context = whole(std::min<Count>(sizes.least_context, most), most);
    if (split == Split::picture) return {context, std::min(available, context + 200)};
    const Count points = std::min<Count>(sizes.most_points, available);
    return {context, whole(std::min(context + 3, points), points)};
}

std::vector<Count> TaskDraws::choose(int count, Count available) {
    std::vector<Count> chosen;
    for (Count last = available - count; last < available; ++last) {  // Floyd's method
        const Count pick = whole(0, last);
        chosen.push_back(std::ranges::contains(chosen, pick) ? last : pick);
    }
    for (int k = count - 1; k > 0; --k) std::swap(chosen[k], chosen[whole(0, k)]);
    return chosen;
}

Units spanning(const std::vector<double>& lower, const std::vector<double>& upper) {
    Units units;
    for (std::size_t c = 0; c < lower.size(); ++c) {
        units.shift.push_back((lower[c] + upper[c]) / 2);
        units.scale.push_back(upper[c] > lower[c] ? (upper[c] - lower[c]) / 4 : 1);
    }
    return units;
}

Units standardising_rows(const Points& rows) {
    Units units = Units::standardising(rows);
    std::ranges::replace(units.scale, 0.0, 1.0);
    return units;
}

namespace {

class GpTasks final : public TaskSource {
public:
    GpTasks(const GaussianProcess& process, TaskSizes sizes, std::uint64_t seed)
        : gp_(process), sizes_(sizes), seed_(seed) {
        x_units = spanning(std::vector(gp_.x_dimension, gp_.x[0]), std::vector(gp_.x_dimension, gp_.x[1]));
        y_units = {std::vector(gp_.y_dimension, 0.0), std::vector(gp_.y_dimension, gp_.scale[1])};
    }

    Task draw(Split split, Count id) const override {
        TaskDraws random(seed_, split, id);
        const auto [context, n] = random.sizes(sizes_, 1 << 20, split);
        Task task{Points(n, gp_.x_dimension), Points(n, gp_.y_dimension), context, id};
        for (const GaussianProcess::Range& range : {gp_.length, gp_.scale, gp_.period})
            task.hidden.push_back(random.between(range[0], range[1]));
        for (double& x : task.x.values) x = random.between(gp_.x[0], gp_.x[1]);
        Points root(n, n);
        for (int i = 0; i < n; ++i) {
            for (int j = i; j < n; ++j) root[i][j] = covariance(task, i, j);
        }
        factor_upper(root);
        for (int c = 0; c < gp_.y_dimension; ++c) {
            for (int i = 0; i < n; ++i) {
                const double z = random.normal();
                for (int j = i; j < n; ++j) task.y[j][c] += root[i][j] * z;
            }
        }
        return task;
    }

    std::optional<Band> oracle(const Task& task, bool given_context) const override {
        const Count count = task.targets().count;
        const int skipped = given_context ? 0 : task.context;
        Band band{Points(count, gp_.y_dimension), Points(count, gp_.y_dimension)};
        for (int c = 0; c < gp_.y_dimension; ++c) {
            const Conditioned law = conditioned(
                std::vector<double>(task.x.size() - skipped),
                [&](int i, int j) { return covariance(task, i + skipped, j + skipped); },
                task.y.slice({0, task.context - skipped}).columns(c, 1));
            for (Count i = 0; i < count; ++i) {
                band.mean[i][c] = law.mean[i];
                band.deviation[i][c] = std::sqrt(law.variance[i]);
            }
        }
        return band;
    }

private:
    /// The Matérn kernel is that of order 5/2.
    double covariance(const Task& task, int i, int j) const {
        const double length = task.hidden[0];
        const double variance = task.hidden[1] * task.hidden[1];
        if (i == j) return variance * (1 + 1e-10) + gp_.noise * gp_.noise;
        double square = 0;
        for (int c = 0; c < gp_.x_dimension; ++c) {
            double apart = task.x[i][c] - task.x[j][c];
            if (gp_.kernel == GaussianProcess::Kernel::periodic)
                apart = 2 * std::sin(std::numbers::pi * apart / task.hidden[2]);
            square += apart * apart;
        }
        square /= length * length;
        if (gp_.kernel != GaussianProcess::Kernel::matern)
            return square > 100 ? 0 : variance * std::exp(-square / 2);
        const double r = std::sqrt(5 * square);
        return variance * (1 + r + r * r / 3) * std::exp(-r);
    }

    GaussianProcess gp_;
    TaskSizes sizes_;
    std::uint64_t seed_;
};

class TableTasks final : public TaskSource {
public:
    TableTasks(const SeriesTable& table, TaskSizes sizes, std::uint64_t seed)
        : table_(table), sizes_(sizes), seed_(seed) {
        std::vector<double> lower(table.x.dimension, INFINITY);
        std::vector<double> upper(table.x.dimension, -INFINITY);
        Points y(0, table.y.dimension);
        for (const std::vector<Count>& rows : table.series[0]) {
            for (const Count row : rows) {
                y.append(table.y[row]);
                for (int c = 0; c < table.x.dimension; ++c) {
                    lower[c] = std::min(lower[c], table.x[row][c]);
                    upper[c] = std::max(upper[c], table.x[row][c]);
                }
            }
        }
        x_units = spanning(lower, upper);
        y_units = standardising_rows(y);
    }

    bool is_finite() const override { return true; }

    Task draw(Split split, Count id) const override {
        TaskDraws random(seed_, split, id);
        const auto& all = table_.series[std::min(static_cast<int>(split), 2)];
        const Count group =
            split == Split::training ? random.whole(0, std::ssize(all) - 1) : id % std::ssize(all);
        const std::vector<Count>& rows = all[group];
        const auto [context, n] = random.sizes(sizes_, std::ssize(rows), split);
        Task task{Points(0, table_.x.dimension), Points(0, table_.y.dimension), context, group};
        for (const Count k : random.choose(n, std::ssize(rows))) {
            task.x.append(table_.x[rows[k]]);
            task.y.append(table_.y[rows[k]]);
        }
        return task;
    }

private:
    const SeriesTable& table_;
    TaskSizes sizes_;
    std::uint64_t seed_;
};

}  // namespace

std::unique_ptr<TaskSource> make_gp_tasks(const GaussianProcess& process, TaskSizes sizes,
                                          std::uint64_t seed) {
    return std::make_unique<GpTasks>(process, sizes, seed);
}

std::unique_ptr<TaskSource> make_table_tasks(const SeriesTable& table, TaskSizes sizes, std::uint64_t seed) {
    return std::make_unique<TableTasks>(table, sizes, seed);
}

}  // namespace driftback
