#include "app/model_summary.hpp"

#include <cmath>

#include "metrics/reference.hpp"

namespace driftback {

Json data_summary(const Problem& problem) {
    const Data& data = problem.data;
    std::vector<double> means = data.law.mean();
    std::vector<double> deviations = data.law.variance();
    for (int c = 0; c < data.law.dimension(); ++c) {
        means[c] = data.units.shift[c] + data.units.scale[c] * means[c];
        deviations[c] = data.units.scale[c] * std::sqrt(deviations[c]);
    }
    Json summary = {{"dimension", data.law.dimension()},
                    {"names", data.names},
                    {"mean", json_of(means)},
                    {"std", json_of(deviations)}};
    if (data.stand_in) summary["mean"] = summary["std"] = withheld_json("the deck has no [data]");
    if (problem.reverse && !data.stand_in && !problem.confinement().is_open()) {
        const std::unique_ptr<Reference> confined =
            law_reference(data.law, problem.seed, problem.confinement());
        Units columns = confined->mean_and_deviation();
        for (int c = 0; c < data.law.dimension(); ++c) {
            columns.shift[c] = data.units.shift[c] + data.units.scale[c] * columns.shift[c];
            columns.scale[c] *= data.units.scale[c];
        }
        if (confined->mixture() == nullptr)
            summary["within_walls"] = {{"mean", json_of(columns.shift)}, {"std", json_of(columns.scale)}};
    }
    if (data.file) {
        summary["rows"] = data.file->rows;
        summary["rows_skipped"] = data.file->skipped;
        summary["bandwidth"] = data.file->bandwidth;
        summary["rows_held_out"] = data.file->held_out;
    }
    return summary;
}

Json linear_summary(const LinearSde& sde) {
    const std::optional<LinearSde::Stationary> law = sde.stationary();
    const Json none = json_of(Estimate::withheld(
        law ? "the stationary covariance is singular, because the noise does not reach every direction "
              "through A"
            : "the model is not stable: an eigenvalue of A does not have a negative real part"));
    return {{"stationary_mean", law ? json_of(law->mean) : none},
            {"stationary_covariance", law ? json_of(law->covariance) : none},
            {"reverse_matrix", law && law->reverse_matrix ? json_of(*law->reverse_matrix) : none}};
}

Json json_of(const Assessment& assessment) {
    return {{"denoising_loss", json_of(assessment.loss)},
            {"loss_of_nothing", assessment.nothing},
            {"loss_of_gaussian", assessment.gaussian},
            {"true_error",
             json_of(assessment.true_error.value_or(Estimate::withheld("the exact score is not known")))}};
}

}  // namespace driftback
