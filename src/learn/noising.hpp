#pragma once

#include <optional>
#include <vector>

#include "measure/linear_sde.hpp"
#include "score/score_network.hpp"
#include "step_control/paths.hpp"

namespace driftback {

/// Two points mean ± offset, and the scores ∓ pull of the Gaussian that they were drawn from. The noise of
/// the two cancels in a gradient, which matters most where the offset is small.
struct NoisedPair {
    std::vector<double> mean;
    std::vector<double> offset;
    std::vector<double> pull;

    explicit NoisedPair(int dimension) : mean(dimension), offset(dimension), pull(dimension) {}
};

/// Makes samples of p_t at a list of times, by adding Gaussian noise: that of the transition from time 0
/// where it has a closed form and a density, and otherwise a little to simulated paths.
class Noising {
public:
    /// The noise that paths get, as a share of each component's standard deviation.
    static constexpr double path_smoothing = 0.02;

    /// Whether it has to use paths.
    static bool needs_paths(const Sde& sde, const std::optional<LinearSde>& linear);

    /// `set` and `paths` are for `sample_paths`.
    Noising(const Process& process, const std::optional<LinearSde>& linear, std::vector<double> times,
            int set, Count paths);

    const std::vector<double>& times() const { return times_; }
    bool from_paths() const { return !paths_.empty(); }
    /// The noise is √v, or for a linear SDE that of a component given all the others.
    const std::vector<Frame>& frames(int time) const { return frames_[time]; }
    /// Gives a network the frames, and the box of any paths.
    void describe(ScoreNetwork& network) const;

    /// From a draw of the data, or else the path with this number, and from standard normals.
    void noise(int time, const double* x0, Count path, const double* z, NoisedPair& pair) const;

private:
    struct Transition {
        LinearStep step;
        Mixture noise;
    };

    void add_linear(const LinearSde& linear, const Mixture& data, double t);

    std::vector<double> times_;
    std::vector<std::vector<Frame>> frames_;
    std::vector<double> m_;
    std::vector<Transition> transitions_;
    std::vector<Points> paths_;
};

}  // namespace driftback
