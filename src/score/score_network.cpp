#include "score/score_network.hpp"

#include <algorithm>

#include "formula/calculus.hpp"

namespace driftback {

std::vector<Frame> ScoreNetwork::frames_at(double t) const {
    std::vector<Frame> all(dimension());
    if (preset) {
        const double m = preset->m(t);
        const double noise = std::sqrt(preset->v(t));
        for (int c = 0; c < dimension(); ++c) all[c] = {m * mean[c], m * deviation[c], noise};
        return all;
    }
    Count after = 1;
    while (after + 1 < frames.size() && frames[after][0] < t) ++after;
    const double share =
        std::clamp((t - frames[after - 1][0]) / (frames[after][0] - frames[after - 1][0]), 0.0, 1.0);
    const auto entry = [&](int k) { return std::lerp(frames[after - 1][k], frames[after][k], share); };
    for (int c = 0; c < dimension(); ++c) all[c] = {entry(3 * c + 1), entry(3 * c + 2), entry(3 * c + 3)};
    return all;
}

std::vector<NetworkTerms> ScoreNetwork::terms_at(double t) const {
    const double given = input_scale ? evaluated_at({&*input_scale, 1}, {}, t)[0].value() : 0;
    if (input_scale && predict == Prediction::score)
        return std::vector<NetworkTerms>(dimension(), {0, given, 0, 1});
    std::vector<NetworkTerms> all;
    for (const Frame& frame : frames_at(t)) {
        const auto [centre, signal, noise] = frame;
        const double width = frame.width();
        NetworkTerms terms{centre, input_scale ? given : 1 / width, 0,
                           predict == Prediction::score ? 1 / width : -1 / noise};
        if (predict == Prediction::x0) {
            terms.skip = -1 / (noise * noise);
            terms.gain = signal / (noise * noise);
        } else if (predict == Prediction::v) {  // v = (signal · ε − noise · x₀) / width
            terms.skip = -1 / (width * width);
            terms.gain = -signal / (width * noise);
        }
        all.push_back(terms);
    }
    return all;
}

}  // namespace driftback
