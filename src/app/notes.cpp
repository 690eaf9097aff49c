#include "app/notes.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "deck/sections.hpp"
#include "io/text.hpp"
#include "metrics/start_gap.hpp"

namespace driftback {
namespace {

std::string describe(const FileSummary& file) {
    std::string text = fmt::format("{}: read {}", file.path.string(), file.description);
    if (file.held_out > 0) text += fmt::format("; held out {}", file.held_out);
    return text;
}

void note_far_prior(const Problem& problem, const char* effect, const char* key,
                    std::vector<std::string>& notes) {
    if (!problem.exact_law()) return;
    const StartGap gap = start_gap(problem.exact_law()->at(problem.sde.t_end), *problem.prior, problem.seed);
    if (!gap.far) return;
    const std::optional<Preset>& preset = problem.sde.preset;
    const char* keys =
        !preset ? "sde.t_end"
                : (preset->kind == Preset::Kind::ve
                       ? "sde.sigma_max"
                       : (preset->levels > 0 ? "sde.levels, sde.beta_end" : "sde.t_end, sde.beta_max"));
    const bool raw = preset && problem.data.file && !problem.standardised();
    notes.push_back(
        fmt::format("p_T is far from the prior (W2 is about {:.2g} or more, in the prior's standard "
                    "deviations), so {}. Add "
                    "more noise ({}){}, or set {} = \"exact\".",
                    gap.distance, effect, keys, raw ? ", turn data.standardize on" : "", key));
}

}  // namespace

std::vector<std::string> file_notes(const Problem& problem) {
    std::vector<std::string> notes;
    if (problem.data.file) notes.push_back(describe(*problem.data.file));
    if (problem.score && problem.score->assessment) {
        const Assessment& found = *problem.score->assessment;
        notes.push_back(
            fmt::format("score.path: the denoising loss is {:.4g} ± {:.2g}; predicting nothing scores {:g}, "
                        "and a fitted Gaussian {:.4g}",
                        found.loss.value, found.loss.error, found.nothing, found.gaussian));
        std::ranges::copy(score_notes(problem), std::back_inserter(notes));
    }
    if (problem.prior_file) notes.push_back(describe(*problem.prior_file));
    if (problem.encode && problem.encode->file) notes.push_back(describe(*problem.encode->file));
    if (problem.cnp) std::ranges::transform(problem.cnp->files, std::back_inserter(notes), describe);
    return notes;
}

std::vector<std::string> score_notes(const Problem& problem) {
    const Assessment& found = *problem.score->assessment;
    if (found.loss.value <= found.gaussian + 0.02 * std::abs(found.gaussian) + 3 * found.loss.error)
        return {};
    return {
        "warning: the network of score.path denoises worse than the Gaussian. Unless it is meant to be poor, "
        "a "
        "convention is wrong."};
}

std::vector<std::string> encode_notes(const Problem& problem) {
    std::vector<std::string> notes;
    const EncodeSettings& encode = *problem.encode;
    if (encode.times.front() > 0) {
        notes.push_back(
            fmt::format("The flow starts at t = {:g}, so the likelihood is that of the data with the noise "
                        "of that time.{}",
                        encode.times.front(),
                        problem.singular_score() ? " The data have no density, so it depends on encode.t_min "
                                                   "and has no limit. Set data.bandwidth to give them one."
                                                 : ""));
    }
    if (encode.ends_in_prior) note_far_prior(problem, "the likelihood is too low", "encode.end", notes);
    if (problem.data.held_out && !encode.given)
        notes.emplace_back("The encoded points are draws of the held-out rows, and KL is from their law.");
    return notes;
}

std::vector<std::string> forward_notes(const Problem& problem) {
    std::vector<std::string> notes;
    if (const double share =
            problem.domain.axes.empty() ? 0 : share_outside(problem.domain, problem.data.law);
        share > 0) {
        notes.push_back(fmt::format(
            "About {:.2g}% of the data start beyond a wall. An absorbing wall takes them at time 0, and a "
            "reflecting one mirrors them inside.",
            100 * share));
    }
    const std::vector<double> mean = problem.data.law.mean();
    for (const int c : problem.sde.nonnegative) {
        if (mean[c] < 0)
            notes.push_back(
                fmt::format("{} is nonnegative, so data below zero start at zero.", problem.variables[c]));
    }
    return notes;
}

std::vector<std::string> reverse_notes(const Problem& problem) {
    std::vector<std::string> notes;
    using Start = ReverseSettings::Start;
    const Start start = problem.reverse->start;
    const double first = problem.first_reverse_time();
    if (first < problem.sde.t_end && start != Start::exact && start != Start::data) {
        notes.push_back(fmt::format(
            "The spacing starts at t = {:.6g}, below T, but the particles are those meant for T.", first));
    }
    if (start == Start::prior)
        note_far_prior(problem, "the reverse run starts from the wrong law", "reverse.start", notes);
    if (start != Start::data && problem.score->kind == ScoreKind::exact && problem.data.file &&
        problem.data.law.is_discrete()) {
        notes.emplace_back(
            "With no bandwidth the exact score only resamples the table: the samples are copies of its rows, "
            "not new points. Set data.bandwidth for new ones.");
    }
    return notes;
}

}  // namespace driftback
