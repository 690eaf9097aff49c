#pragma once

#include <span>
#include <vector>

#include "core/field.hpp"
#include "learn/tasks.hpp"
#include "network/network.hpp"

namespace driftback {

enum class Aggregate { mean, sum, max };

/// A conditional neural process (Garnelo et al. 2018). The encoder takes (x, y). The decoder takes (x, r),
/// and gives the means of y and then the a of each standard deviation, least + (1 − least) softplus(a).
struct NeuralProcess {
    Mlp encoder;
    Mlp decoder;
    Aggregate aggregate{};
    double least_deviation = 0.1;
    Scalar precision = Scalar::float32;
    Units x_units = {};
    Units y_units = {};

    /// At the targets of each task, in the user's units, on the threads of the host.
    std::vector<Band> predict(std::span<const Task> tasks) const;
};

/// One thread's work on a few tasks at a time. The arguments must outlive it.
template <class Real>
class ProcessPass {
public:
    /// The networks stand for those of `model`.
    ProcessPass(const NeuralProcess& model, const Network<Real>& encoder, const Network<Real>& decoder)
        : model_(model),
          encoder_(encoder),
          decoder_(decoder),
          x_width_(static_cast<int>(model.x_units.shift.size())),
          y_width_(static_cast<int>(model.y_units.shift.size())),
          r_width_(encoder.widths().back()) {}

    Band predict(const Task& task);
    /// The loss is `weight` times the sum over tasks of the mean negative log-likelihood of a task's context
    /// and targets, in the networks' units. The gradient is the encoder's and then the decoder's.
    double add_gradient(std::span<const Task> tasks, double weight, Real* gradient);

private:
    using Keeps = typename Pass<Real>::Keeps;

    /// Leaves each task's r as the shared input of the decoder.
    void encode(std::span<const Task> tasks, Keeps keeps);
    double set_output_deltas(const Task& task, int first, double weight);
    void add_encoder_gradient(std::span<const Task> tasks, Real* gradient);

    const NeuralProcess& model_;
    const Network<Real>& encoder_;
    const Network<Real>& decoder_;
    int x_width_;
    int y_width_;
    int r_width_;
    // A sample for each point, and one for each task.
    Pass<Real> encoded_, means_, decoded_, summaries_;
    std::vector<int> context_ends_;
};

}  // namespace driftback
