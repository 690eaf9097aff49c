#include "learn/path_tasks.hpp"

#include <array>
#include <cmath>
#include <cstdint>
#include <numbers>
#include <numeric>
#include <span>
#include <utility>

#include "learn/conditioning.hpp"
#include "measure/algebra.hpp"
#include "measure/moments.hpp"

namespace driftback {
namespace {

/// One mode of a linear SDE's start makes a Gaussian process, with Cov(X_s, X_t) = Σ_s Φ(t − s)ᵀ for s ≤ t.
class ModeProcess {
public:
    ModeProcess(const Sde& sde, const std::vector<Mixture>& laws, Count mode,
                const std::vector<double>& times)
        : weight(laws[0].weights[mode]), d_(sde.dimension()) {
        Points transition = sde.preset ? Points(d_, d_) : sde.linear_step(times[0]).growth;
        for (int c = 0; c < d_ && !sde.preset; ++c) transition[c][c] += 1;
        for (int s = 0; s < path_times; ++s) {
            const Moments own = moments_of(laws[s].mode(mode));
            means_.push_back(own.mean);
            covariances_.push_back({own.covariance});
            for (int t = s + 1; t < path_times; ++t) {
                for (int c = 0; c < d_ && sde.preset; ++c)
                    transition[c][c] = sde.preset->m(times[t]) / sde.preset->m(times[t - 1]);
                covariances_[s].push_back(scalar_products(covariances_[s].back(), transition));
            }
        }
    }

    double weight;
    double mean(int time, int c) const { return means_[time][c]; }
    double covariance(int s, int a, int t, int b) const {
        return s <= t ? covariances_[s][t - s][a][b] : covariances_[t][s - t][b][a];
    }

private:
    int d_;
    std::vector<std::vector<double>> means_;
    std::vector<std::vector<Points>> covariances_;
};

class PathTasks final : public TaskSource {
public:
    PathTasks(Process process, const std::optional<ExactLaw>& exact, Units units, PathObservation observation,
              TaskSizes sizes)
        : units_(std::move(units)),
          observed_(std::move(observation)),
          width_(static_cast<int>(observed_.components.size())),
          sizes_(sizes),
          seed_(process.seed),
          times_(even_times(process.sde.t_end / path_times, process.sde.t_end, path_times - 1)) {
        const int d = process.sde.dimension();
        if (exact) process.method = Method::exact;
        const Count count = path_count(d);
        paths_ = {sample_paths(process, 2, count, times_), sample_paths(process, 3, count / 8, times_)};
        Points y(0, width_);
        for (std::vector<Points>& set : paths_) {
            for (Points& sample : set) units_.to_user(sample);
        }
        for (const Points& sample : paths_[0]) {
            for (Count i = 0; i < 256; ++i) {
                for (const int c : observed_.components) y.values.push_back(sample[i][c]);
            }
        }
        x_units = spanning({0}, {process.sde.t_end});
        y_units = standardising_rows(y);
        for (double& scale : y_units.scale) scale = std::hypot(scale, observed_.noise);

        if (!exact || process.start.modes() > 64 || d > 8) return;
        std::vector<Mixture> laws(path_times);
        std::ranges::transform(times_, laws.begin(), [&](double t) { return exact->at(t); });
        for (Count mode = 0; mode < process.start.modes(); ++mode)
            modes_.emplace_back(process.sde, laws, mode, times_);
    }

    Task draw(Split split, Count id) const override {
        TaskDraws random(seed_, split, id);
        const std::vector<Points>& paths = paths_[split == Split::training ? 0 : 1];
        const Count path =
            split == Split::training ? random.whole(0, paths[0].size() - 1) : id % paths[0].size();
        const auto [context, n] = random.sizes(sizes_, path_times, split);
        Task task{Points(0, 1), Points(0, width_), context, path};
        for (const Count time : random.choose(n, path_times)) {
            task.hidden.push_back(static_cast<double>(time));
            task.x.values.push_back(times_[time]);
            for (const int c : observed_.components)
                task.y.values.push_back(paths[time][path][c] + observed_.noise * random.normal());
        }
        return task;
    }

    /// Several modes give a mixture, and the band has its moments. Each component's density is taken alone,
    /// as a network's is.
    std::optional<Band> oracle(const Task& task, bool given_context) const override {
        if (modes_.empty()) return std::nullopt;
        std::vector<Conditioned> laws;
        std::vector<double> weights;
        for (const ModeProcess& mode : modes_) {
            laws.push_back(given(mode, task, given_context));
            weights.push_back(std::log(mode.weight) + laws.back().log_evidence);
        }
        const double top = std::ranges::max(weights);
        for (double& weight : weights) weight = std::exp(weight - top);
        const double total = std::accumulate(weights.begin(), weights.end(), 0.0);

        const Count count = task.targets().count;
        Band band{Points(count, width_), Points(count, width_), std::vector<double>(count)};
        for (Count k = 0; k < count * width_; ++k) {
            double& mean = band.mean.values[k];
            for (std::size_t m = 0; m < laws.size(); ++m) mean += weights[m] / total * laws[m].mean[k];
            double variance = 0;
            double density = 0;
            for (std::size_t m = 0; m < laws.size(); ++m) {
                const double v = laws[m].variance[k];
                variance += weights[m] / total * (v + std::pow(laws[m].mean[k] - mean, 2));
                density += weights[m] / total *
                           std::exp(-std::pow(task.y[task.context][k] - laws[m].mean[k], 2) / (2 * v)) /
                           std::sqrt(2 * std::numbers::pi * v);
            }
            band.deviation.values[k] = std::sqrt(variance);
            band.log_density[k / width_] += std::log(density);
        }
        return band;
    }

private:
    Conditioned given(const ModeProcess& mode, const Task& task, bool context) const {
        const int skipped = context ? 0 : task.context * width_;
        const auto time = [&](int k) { return static_cast<int>(task.hidden[(k + skipped) / width_]); };
        const auto component = [&](int k) { return observed_.components[k % width_]; };
        std::vector<double> mean(task.y.values.size() - skipped);
        for (int k = 0; k < std::ssize(mean); ++k)
            mean[k] =
                units_.shift[component(k)] + units_.scale[component(k)] * mode.mean(time(k), component(k));
        const auto covariance = [&](int i, int j) {
            const double own = units_.scale[component(i)] * units_.scale[component(j)] *
                               mode.covariance(time(i), component(i), time(j), component(j));
            return i == j ? own * (1 + 1e-10) + observed_.noise * observed_.noise : own;
        };
        return conditioned(mean, covariance, std::span(task.y.values).first(task.context * width_ - skipped));
    }

    Units units_;
    PathObservation observed_;
    int width_;
    TaskSizes sizes_;
    std::uint64_t seed_;
    std::vector<double> times_;
    std::array<std::vector<Points>, 2> paths_;  // for training, and for the rest
    std::vector<ModeProcess> modes_;
};

}  // namespace

std::unique_ptr<TaskSource> make_path_tasks(Process process, const std::optional<ExactLaw>& exact,
                                            const Units& units, const PathObservation& observation,
                                            TaskSizes sizes) {
    return std::make_unique<PathTasks>(process, exact, units, observation, sizes);
}

}  // namespace driftback
