#pragma once

#include <functional>
#include <vector>

#include <span>
#include "network/matrix.hpp"

namespace driftback {

/// What a network computes for a few samples, layer by layer, with a padded row for each sample.
template <class Real>
class Pass {
public:
    /// How many derivatives of the activation a forward pass keeps.
    enum class Keeps { none, slopes, curvatures };

    /// Makes room. The inputs and the outputs' deltas are then to be set.
    void prepare(const std::vector<int>& widths, int samples, Keeps keeps);

    Real* input(int sample) { return values_.front().data() + sample * first_row_; }
    const Real* output(int sample) const { return values_.back().data() + sample * last_row_; }
    /// Derivatives of the loss.
    Real* output_delta(int sample) { return deltas_.back().data() + sample * last_row_; }
    const Real* input_delta(int sample) const { return deltas_.front().data() + sample * first_row_; }

private:
    template <class>
    friend class Network;

    int samples_ = 0;
    int first_row_ = 0;
    int last_row_ = 0;
    Keeps keeps_{};
    std::vector<Numbers<Real>> values_, slopes_, curvatures_, deltas_;
};

/// A perceptron laid out for the host: for each layer a padded row for each input, and then one of biases. A
/// gradient has the same layout. Its passes may run side by side.
template <class Real>
class Network {
public:
    explicit Network(const Mlp& mlp);

    const std::vector<int>& widths() const { return widths_; }
    Count size() const { return std::ssize(parameters_); }
    const Numbers<Real>& parameters() const { return parameters_; }
    /// Lets `change` write the parameters.
    void update(const std::function<void(Real*)>& change);
    /// With these numbers in its layout for parameters.
    Mlp plain(const Real* numbers) const;

    void forward(Pass<Real>& pass) const;
    /// Adds to `gradient`, unless that is null. With `to_input` it also gives the inputs' deltas.
    void backward(Pass<Real>& pass, Real* gradient, bool to_input) const;
    /// For a loss that depends on the inputs' deltas g, which `backward` has left in `pass`. The inputs of
    /// `tangent` are ∂loss/∂g. Both passes keep curvatures, and are used up.
    void backward_twice(Pass<Real>& pass, Pass<Real>& tangent, Real* gradient) const;

    // Samples may come in groups, each of which has one sample in a second pass. Group g ends before
    // `ends[g]`.

    /// Gives each group the mean of its samples' outputs. The last layer is linear, so it is applied once, to
    /// the mean of its inputs.
    void forward_mean(Pass<Real>& pass, Pass<Real>& groups, std::span<const int> ends) const;
    void backward_mean(Pass<Real>& pass, Pass<Real>& groups, std::span<const int> ends, Real* gradient) const;
    /// A sample has only its first `own` inputs, and shares the rest with its group, whose first ones must be
    /// zero.
    void forward_shared(Pass<Real>& pass, Pass<Real>& groups, std::span<const int> ends, int own) const;
    /// It gives the deltas of the groups' inputs.
    void backward_shared(Pass<Real>& pass, Pass<Real>& groups, std::span<const int> ends, int own,
                         Real* gradient) const;

private:
    void activate(int layer, Pass<Real>& pass) const;
    void scale_by_slopes(int layer, const Pass<Real>& pass, Numbers<Real>& numbers) const;
    /// From the deltas after layer `top` to those after layer `bottom` − 1.
    void descend(int top, int bottom, Pass<Real>& pass, Real* gradient) const;
    int layers() const { return static_cast<int>(widths_.size()) - 1; }
    Count numbers_in(const Pass<Real>& pass, int layer) const {
        return Count{pass.samples_} * padded_row(widths_[layer]);
    }
    void apply(int layer, Pass<Real>& pass, bool biased) const;
    void apply_transpose(int layer, Pass<Real>& pass) const;
    void add_gradient(int layer, const Pass<Real>& inputs, const Pass<Real>& deltas, bool biased,
                      Real* gradient) const;

    std::vector<int> widths_;
    Activation activation_;
    std::vector<Count> offsets_;
    Numbers<Real> parameters_;
    std::vector<Numbers<Real>> transposes_;  // a padded row for each output
};

}  // namespace driftback
