#include "learn/process_scores.hpp"

#include <array>
#include <cmath>
#include <map>
#include <numbers>
#include <numeric>

#include "core/backend.hpp"
#include "core/interrupt.hpp"

namespace driftback {
namespace {

struct TaskScore {
    Count group;
    int context;
    std::array<double, 3> values;  // the log-likelihood, the square error and the coverage
};

TaskScore score_of(const Task& task, const Band& band) {
    TaskScore score{task.group, task.context, {log_likelihood_of(task, band), 0, 0}};
    const auto numbers = static_cast<double>(band.mean.values.size());
    for (std::size_t k = 0; k < band.mean.values.size(); ++k) {
        const double miss = task.y[task.context][k] - band.mean.values[k];
        score.values[1] += miss * miss / numbers;
        score.values[2] += std::abs(miss) <= 1.959964 * band.deviation.values[k] ? 1 / numbers : 0;
    }
    return score;
}

Band overall_band(const Task& task, const Units& y) {
    Band band{Points(0, task.y.dimension), Points(0, task.y.dimension)};
    for (Count i = 0; i < task.targets().count; ++i) {
        band.mean.append(y.shift.data());
        band.deviation.append(y.scale.data());
    }
    return band;
}

/// The means of one of the values, over the tasks that share each key.
template <class Key>
std::map<Count, double> means_by(const std::vector<TaskScore>& scores, int value, Key key) {
    std::map<Count, double> means;
    std::map<Count, double> counts;
    for (const TaskScore& score : scores) {
        double& mean = means[score.*key];
        mean += (score.values[value] - mean) / ++counts[score.*key];
    }
    return means;
}

BandScores summarise_scores(const std::vector<TaskScore>& scores) {
    const auto estimate = [&](int value) {
        std::vector<double> groups;
        for (const auto& [group, mean] : means_by(scores, value, &TaskScore::group)) groups.push_back(mean);
        return mean_of(groups);
    };
    const auto by_context = [&](int value) {
        std::vector<double> curve;
        for (const auto& [context, mean] : means_by(scores, value, &TaskScore::context)) {
            curve.resize(context, NAN);
            curve.back() = value == 1 ? std::sqrt(mean) : mean;
        }
        return curve;
    };
    const Estimate square = estimate(1);
    const double rmse = std::sqrt(square.value);
    return {estimate(0),
            {rmse, rmse > 0 ? square.error / (2 * rmse) : 0, {}},
            estimate(2),
            by_context(0),
            by_context(1)};
}

}  // namespace

double log_likelihood_of(const Task& task, const Band& band) {
    double sum = std::accumulate(band.log_density.begin(), band.log_density.end(), 0.0);
    for (std::size_t k = 0; k < band.mean.values.size() && band.log_density.empty(); ++k) {
        const double deviation = band.deviation.values[k];
        sum -= std::pow((task.y[task.context][k] - band.mean.values[k]) / deviation, 2) / 2 +
               std::log(std::sqrt(2 * std::numbers::pi) * deviation);
    }
    return sum / static_cast<double>(task.targets().count);
}

ProcessScores score_process(const Communicator& comm, const NeuralProcess& model, const TaskSource& source,
                            Count tasks) {
    const bool exact = source.oracle(source.draw(Split::test, 0), true).has_value();
    const IdRange mine = even_part(tasks, comm.rank(), comm.size());
    std::array<std::vector<TaskScore>, 3> scores;  // the model's, the prior's and the oracle's
    scores.fill(std::vector<TaskScore>(mine.count));
    comm.together([&] {
        for_pieces(mine, 512, [&](IdRange piece) {
            check_stop();
            std::vector<Task> drawn(piece.count);
            for_each_threaded("tasks", piece.count,
                              [&](Count k) { drawn[k] = source.draw(Split::test, piece.first + k); });
            const std::vector<Band> bands = model.predict(drawn);
            for_each_threaded("oracle", piece.count, [&](Count k) {
                const Task& task = drawn[k];
                const Count place = piece.first - mine.first + k;
                scores[0][place] = score_of(task, bands[k]);
                scores[1][place] =
                    score_of(task, exact ? *source.oracle(task, false) : overall_band(task, source.y_units));
                if (exact) scores[2][place] = score_of(task, *source.oracle(task, true));
            });
        });
    });
    const auto summary = [&](int which) { return summarise_scores(comm.concatenate(scores[which])); };
    return {summary(0), summary(1), exact ? std::optional(summary(2)) : std::nullopt};
}

}  // namespace driftback
