#include "network/network.hpp"

#include <algorithm>

namespace driftback {

template <class Real>
void Pass<Real>::prepare(const std::vector<int>& widths, int samples, Keeps keeps) {
    samples_ = samples;
    keeps_ = keeps;
    first_row_ = padded_row(widths.front());
    last_row_ = padded_row(widths.back());
    const auto grow = [&](std::vector<Numbers<Real>>& arrays) {
        arrays.resize(widths.size());
        for (std::size_t l = 0; l < widths.size(); ++l) {
            const Count size = padded_array(Count{samples} * padded_row(widths[l]));
            if (std::ssize(arrays[l]) < size) arrays[l].resize(size);
        }
    };
    grow(values_);
    if (keeps == Keeps::none) return;
    grow(slopes_);
    grow(deltas_);
    if (keeps == Keeps::curvatures) grow(curvatures_);
}

namespace {

/// Calls `visit(place in the Mlp, place in the Network)` for each parameter.
template <class Visit>
void for_parameters(const Mlp& mlp, const std::vector<Count>& offsets, const Visit& visit) {
    Count plain = 0;
    for (int l = 0; l < mlp.layers(); ++l) {
        const Count row = padded_row(mlp.widths[l + 1]);
        for (int o = 0; o < mlp.widths[l + 1]; ++o) {
            for (int i = 0; i < mlp.widths[l]; ++i) visit(plain++, offsets[l] + i * row + o);
        }
        for (int o = 0; o < mlp.widths[l + 1]; ++o) visit(plain++, offsets[l] + mlp.widths[l] * row + o);
    }
}

/// Sets each group's row to the sum of its samples' rows, or to their mean.
template <class Real>
void gather_groups(const Numbers<Real>& samples, Numbers<Real>& groups, int width, std::span<const int> ends,
                   bool mean) {
    Real* out = groups.data();
    int first = 0;
    for (const int end : ends) {
        const Real share = mean ? Real{1} / static_cast<Real>(end - first) : 1;
        Matrices<Real>::multiply(
            {1, width, end - first, &share, 0, 0, samples.data() + Count{first} * padded_row(width)}, out);
        out += padded_row(width);
        first = end;
    }
}

/// Its transpose.
template <class Real>
void spread_groups(const Numbers<Real>& groups, Numbers<Real>& samples, int width, std::span<const int> ends,
                   bool mean) {
    const Real* in = groups.data();
    int first = 0;
    for (const int end : ends) {
        const Real share = mean ? Real{1} / static_cast<Real>(end - first) : 1;
        Matrices<Real>::multiply({end - first, width, 1, &share, 0, 0, in},
                                 samples.data() + Count{first} * padded_row(width));
        in += padded_row(width);
        first = end;
    }
}

}  // namespace

template <class Real>
Network<Real>::Network(const Mlp& mlp) : widths_(mlp.widths), activation_(mlp.activation), offsets_{0} {
    for (int l = 0; l < layers(); ++l) {
        offsets_.push_back(offsets_.back() + Count{widths_[l] + 1} * padded_row(widths_[l + 1]));
        transposes_.emplace_back(Count{widths_[l + 1]} * padded_row(widths_[l]));
    }
    parameters_.resize(padded_array(offsets_.back()));
    update([&](Real* numbers) {
        for_parameters(mlp, offsets_, [&](Count plain, Count own) {
            numbers[own] = static_cast<Real>(mlp.parameters[plain]);
        });
    });
}

template <class Real>
void Network<Real>::update(const std::function<void(Real*)>& change) {
    change(parameters_.data());
    for (int l = 0; l < layers(); ++l) {
        const int inputs = widths_[l];
        const int outputs = widths_[l + 1];
        const Count from_row = padded_row(outputs);
        const Count to_row = padded_row(inputs);
        const Real* from = parameters_.data() + offsets_[l];
        Real* to = transposes_[l].data();
        for (int first = 0; first < inputs; first += 16) {  // a cache line of each row at a time
            const int end = std::min(first + 16, inputs);
            for (int o = 0; o < outputs; ++o) {
                for (int i = first; i < end; ++i) to[o * to_row + i] = from[i * from_row + o];
            }
        }
    }
}

template <class Real>
Mlp Network<Real>::plain(const Real* numbers) const {
    Mlp mlp{widths_, activation_};
    mlp.parameters.resize(mlp.size());
    for_parameters(mlp, offsets_, [&](Count plain, Count own) { mlp.parameters[plain] = numbers[own]; });
    return mlp;
}

template <class Real>
void Network<Real>::apply(int l, Pass<Real>& pass, bool biased) const {
    const Real* weights = parameters_.data() + offsets_[l];
    Matrices<Real>::multiply(
        {pass.samples_, widths_[l + 1], widths_[l], pass.values_[l].data(), padded_row(widths_[l]), 1,
         weights, biased ? weights + widths_[l] * padded_row(widths_[l + 1]) : nullptr},
        pass.values_[l + 1].data());
}

template <class Real>
void Network<Real>::apply_transpose(int l, Pass<Real>& pass) const {
    Matrices<Real>::multiply({pass.samples_, widths_[l], widths_[l + 1], pass.deltas_[l + 1].data(),
                              padded_row(widths_[l + 1]), 1, transposes_[l].data()},
                             pass.deltas_[l].data());
}

template <class Real>
void Network<Real>::add_gradient(int l, const Pass<Real>& inputs, const Pass<Real>& deltas, bool biased,
                                 Real* gradient) const {
    const Real* delta = deltas.deltas_[l + 1].data();
    const Real one = 1;
    gradient += offsets_[l];
    Matrices<Real>::multiply({widths_[l], widths_[l + 1], inputs.samples_, inputs.values_[l].data(), 1,
                              padded_row(widths_[l]), delta, nullptr, true},
                             gradient);
    if (!biased) return;
    Matrices<Real>::multiply({1, widths_[l + 1], inputs.samples_, &one, 0, 0, delta, nullptr, true},
                             gradient + widths_[l] * padded_row(widths_[l + 1]));
}

template <class Real>
void Network<Real>::activate(int l, Pass<Real>& pass) const {
    using Keeps = typename Pass<Real>::Keeps;
    if (l == 0) return;
    const bool slopes = pass.keeps_ != Keeps::none && activation_ != Activation::relu;
    Matrices<Real>::activate(activation_, numbers_in(pass, l), pass.values_[l].data(),
                             slopes ? pass.slopes_[l].data() : nullptr,
                             pass.keeps_ == Keeps::curvatures ? pass.curvatures_[l].data() : nullptr);
}

template <class Real>
void Network<Real>::scale_by_slopes(int l, const Pass<Real>& pass, Numbers<Real>& numbers) const {
    if (activation_ == Activation::relu)
        return Matrices<Real>::keep_where_positive(numbers_in(pass, l), numbers.data(),
                                                   pass.values_[l].data());
    Matrices<Real>::scale(numbers_in(pass, l), numbers.data(), pass.slopes_[l].data());
}

template <class Real>
void Network<Real>::descend(int top, int bottom, Pass<Real>& pass, Real* gradient) const {
    for (int l = top; l >= bottom; --l) {
        if (gradient != nullptr) add_gradient(l, pass, pass, true, gradient);
        if (l == 0) break;
        apply_transpose(l, pass);
        if (pass.keeps_ == Pass<Real>::Keeps::curvatures && activation_ != Activation::relu)
            Matrices<Real>::scale(numbers_in(pass, l), pass.curvatures_[l].data(), pass.deltas_[l].data());
        scale_by_slopes(l, pass, pass.deltas_[l]);
    }
}

template <class Real>
void Network<Real>::forward(Pass<Real>& pass) const {
    for (int l = 0; l < layers(); ++l) {
        activate(l, pass);
        apply(l, pass, true);
    }
}

template <class Real>
void Network<Real>::backward(Pass<Real>& pass, Real* gradient, bool to_input) const {
    descend(layers() - 1, 0, pass, gradient);
    if (to_input) apply_transpose(0, pass);
}

template <class Real>
void Network<Real>::forward_mean(Pass<Real>& pass, Pass<Real>& groups, std::span<const int> ends) const {
    const int last = layers() - 1;
    for (int l = 0; l < last; ++l) {
        apply(l, pass, true);
        activate(l + 1, pass);
    }
    gather_groups(pass.values_[last], groups.values_[last], widths_[last], ends, true);
    apply(last, groups, true);
}

template <class Real>
void Network<Real>::backward_mean(Pass<Real>& pass, Pass<Real>& groups, std::span<const int> ends,
                                  Real* gradient) const {
    const int last = layers() - 1;
    add_gradient(last, groups, groups, true, gradient);
    if (last == 0) return;
    apply_transpose(last, groups);
    spread_groups(groups.deltas_[last], pass.deltas_[last], widths_[last], ends, true);
    scale_by_slopes(last, pass, pass.deltas_[last]);
    descend(last - 1, 0, pass, gradient);
}

template <class Real>
void Network<Real>::forward_shared(Pass<Real>& pass, Pass<Real>& groups, std::span<const int> ends,
                                   int own) const {
    apply(0, groups, true);
    spread_groups(groups.values_[1], pass.values_[1], widths_[1], ends, false);
    Matrices<Real>::multiply({pass.samples_, widths_[1], own, pass.values_[0].data(), pass.first_row_, 1,
                              parameters_.data(), nullptr, true},
                             pass.values_[1].data());
    for (int l = 1; l < layers(); ++l) {
        activate(l, pass);
        apply(l, pass, true);
    }
}

template <class Real>
void Network<Real>::backward_shared(Pass<Real>& pass, Pass<Real>& groups, std::span<const int> ends, int own,
                                    Real* gradient) const {
    descend(layers() - 1, 1, pass, gradient);
    Matrices<Real>::multiply({own, widths_[1], pass.samples_, pass.values_[0].data(), 1, pass.first_row_,
                              pass.deltas_[1].data(), nullptr, true},
                             gradient);
    gather_groups(pass.deltas_[1], groups.deltas_[1], widths_[1], ends, false);
    add_gradient(0, groups, groups, true, gradient);
    apply_transpose(0, groups);
}

// The loss changes as the network's derivative along the tangent does. That is linear in each layer's
// weights, with the deltas of the first pass. It also feels each slope, which adds σ″ ż e to the delta of z,
// where e was the delta of the activation.
template <class Real>
void Network<Real>::backward_twice(Pass<Real>& pass, Pass<Real>& tangent, Real* gradient) const {
    add_gradient(0, tangent, pass, false, gradient);
    for (int l = 1; l < layers(); ++l) {
        apply(l - 1, tangent, false);
        if (activation_ != Activation::relu)
            Matrices<Real>::scale(numbers_in(pass, l), pass.curvatures_[l].data(), tangent.values_[l].data());
        scale_by_slopes(l, pass, tangent.values_[l]);
        add_gradient(l, tangent, pass, false, gradient);
    }
    if (activation_ == Activation::relu) return;
    for (int l = layers() - 1; l > 0; --l) {
        if (l == layers() - 1) {
            std::fill_n(pass.deltas_[l].begin(), numbers_in(pass, l), 0);
        } else {
            apply_transpose(l, pass);
            scale_by_slopes(l, pass, pass.deltas_[l]);
        }
        Matrices<Real>::add(numbers_in(pass, l), pass.deltas_[l].data(), pass.curvatures_[l].data());
        add_gradient(l - 1, pass, pass, true, gradient);
    }
}

template class Pass<float>;
template class Pass<double>;
template class Network<float>;
template class Network<double>;

}  // namespace driftback
