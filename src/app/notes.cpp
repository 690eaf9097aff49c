#include "app/notes.hpp"

#include <fmt/core.h>

#include <cmath>

#include "io/text.hpp"
#include "measure/moments.hpp"
#include "measure/start_gap.hpp"

namespace driftback {
namespace {

std::string describe(const FileSummary& file) {
    std::string text =
        fmt::format("{}: read {} of {}", file.path.string(), counted(file.rows, "row"), listed(file.columns));
    if (!file.left_out.empty()) text += "; left out " + listed(file.left_out);
    if (file.skipped > 0)
        text += fmt::format("; skipped {} with a missing value", counted(file.skipped, "row"));
    if (file.held_out > 0) text += fmt::format("; held out {}", file.held_out);
    return text;
}

}  // namespace

std::vector<std::string> file_notes(const Problem& problem) {
    std::vector<std::string> notes;
    if (problem.data.file) notes.push_back(describe(*problem.data.file));
    if (problem.reverse && problem.reverse->prior_file)
        notes.push_back(describe(*problem.reverse->prior_file));
    return notes;
}

std::vector<std::string> reverse_notes(const Problem& problem) {
    std::vector<std::string> notes;
    if (problem.reverse->start == ReverseSettings::Start::prior) {
        if (const StartGap gap = start_gap(problem.end_law(), problem.reverse->prior, problem.seed);
            gap.far) {
            notes.push_back(fmt::format(
                "p_T is far from the prior (W2 is about {:.2g} or more, in the prior's standard deviations), "
                "so the "
                "reverse run starts from the wrong law. Add more noise ({}){}, or set reverse.start = "
                "\"exact\".",
                gap.distance,
                problem.sde.kind == Preset::Kind::ve ? "sde.sigma_max" : "sde.t_end, sde.beta_max",
                problem.data.file ? ", keep data.standardize on" : ""));
        }
    }
    if (problem.data.file && problem.data.law.is_discrete()) {
        notes.emplace_back(
            "With no bandwidth the exact score only resamples the table: the samples are copies of its rows, "
            "not new points. Set data.bandwidth for new ones.");
    }
    return notes;
}

void note_long_steps(const std::string& stage, const Dynamics& dynamics, const Mixture& law,
                     std::vector<std::string>& notes) {
    const Points covariance = moments_of(law).covariance;
    double variance = 0;
    for (int c = 0; c < law.dimension(); ++c) variance += covariance[c][c] / law.dimension();
    // A point's spread cannot be missed by a factor, so it is judged like standardised data.
    const double ratio = euler_spread_ratio(dynamics, variance > 0 ? variance : 1);
    if (std::abs(ratio - 1) <= 0.05) return;
    notes.push_back(fmt::format(
        "The {0} steps are too long: Gaussian data of this spread would end with {1:.3g} times the right "
        "standard deviation. Raise {0}.steps.",
        stage, ratio));
}

}  // namespace driftback
