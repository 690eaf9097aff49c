#include "learn/neural_process.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>
#include <utility>

#include "core/backend.hpp"

namespace driftback {
namespace {

template <class Real>
void put_in_units(const Units& units, const double* user, Real* out) {
    for (std::size_t c = 0; c < units.shift.size(); ++c)
        out[c] = static_cast<Real>((user[c] - units.shift[c]) / units.scale[c]);
}

struct Spread {
    double deviation;
    double slope;
};

Spread spread_of(double a, double least) {
    const double small = std::exp(-std::abs(a));
    return {least + (1 - least) * (std::max(a, 0.0) + std::log1p(small)),
            (1 - least) * (a > 0 ? 1 : small) / (1 + small)};
}

}  // namespace

template <class Real>
void ProcessPass<Real>::encode(std::span<const Task> tasks, Keeps keeps) {
    const auto count = static_cast<int>(tasks.size());
    context_ends_.clear();
    int row = 0;
    for (const Task& task : tasks) context_ends_.push_back(row += task.context);
    encoded_.prepare(encoder_.widths(), std::exchange(row, 0), keeps);
    means_.prepare(encoder_.widths(), count, keeps);
    summaries_.prepare(decoder_.widths(), count, keeps);
    for (const Task& task : tasks) {
        for (int i = 0; i < task.context; ++i, ++row) {
            put_in_units(model_.x_units, task.x[i], encoded_.input(row));
            put_in_units(model_.y_units, task.y[i], encoded_.input(row) + x_width_);
        }
    }
    const bool largest = model_.aggregate == Aggregate::max;
    largest ? encoder_.forward(encoded_) : encoder_.forward_mean(encoded_, means_, context_ends_);
    for (int t = 0; t < count; ++t) {
        Real* r = summaries_.input(t) + x_width_;
        const int first = context_ends_[t] - tasks[t].context;
        std::copy_n(largest ? encoded_.output(first) : means_.output(t), r_width_, r);
        for (int k = 0; k < r_width_ && model_.aggregate == Aggregate::sum; ++k)
            r[k] *= static_cast<Real>(tasks[t].context);
        for (int i = first; i < context_ends_[t] && largest; ++i)
            std::transform(r, r + r_width_, encoded_.output(i), r,
                           [](Real a, Real b) { return std::max(a, b); });
    }
}

template <class Real>
Band ProcessPass<Real>::predict(const Task& task) {
    encode({&task, 1}, Keeps::none);
    Band band{Points(0, y_width_), Points(0, y_width_)};
    for_pieces(task.targets(), 256, [&](IdRange piece) {
        decoded_.prepare(decoder_.widths(), static_cast<int>(piece.count), Keeps::none);
        for (int i = 0; i < piece.count; ++i)
            put_in_units(model_.x_units, task.x[piece.first + i], decoded_.input(i));
        decoder_.forward_shared(decoded_, summaries_, std::array{static_cast<int>(piece.count)}, x_width_);
        for (int i = 0; i < piece.count; ++i) {
            const Real* out = decoded_.output(i);
            for (int c = 0; c < y_width_; ++c) {
                const double scale = model_.y_units.scale[c];
                band.mean.values.push_back(model_.y_units.shift[c] + scale * out[c]);
                band.deviation.values.push_back(
                    scale * spread_of(out[y_width_ + c], model_.least_deviation).deviation);
            }
        }
    });
    return band;
}

template <class Real>
double ProcessPass<Real>::set_output_deltas(const Task& task, int first, double weight) {
    weight /= static_cast<double>(task.x.size());
    double loss = 0;
    for (int i = 0; i < task.x.size(); ++i) {
        const Real* out = decoded_.output(first + i);
        Real* delta = decoded_.output_delta(first + i);
        for (int c = 0; c < y_width_; ++c) {
            const auto [deviation, slope] = spread_of(out[y_width_ + c], model_.least_deviation);
            const double z =
                (out[c] - (task.y[i][c] - model_.y_units.shift[c]) / model_.y_units.scale[c]) / deviation;
            loss += weight * (z * z / 2 + std::log(std::sqrt(2 * std::numbers::pi) * deviation));
            delta[c] = static_cast<Real>(weight * z / deviation);
            delta[y_width_ + c] = static_cast<Real>(weight * (1 - z * z) / deviation * slope);
        }
    }
    return loss;
}

template <class Real>
void ProcessPass<Real>::add_encoder_gradient(std::span<const Task> tasks, Real* gradient) {
    const bool largest = model_.aggregate == Aggregate::max;
    for (int t = 0; t < std::ssize(tasks); ++t) {
        const Real* r = summaries_.input(t) + x_width_;
        Real* delta = means_.output_delta(t);
        std::copy_n(summaries_.input_delta(t) + x_width_, r_width_, delta);
        for (int k = 0; k < r_width_ && model_.aggregate == Aggregate::sum; ++k)
            delta[k] *= static_cast<Real>(tasks[t].context);
        // A maximum passes its delta to the first point that reaches it.
        for (int i = context_ends_[t] - tasks[t].context; i < context_ends_[t] && largest; ++i) {
            for (int k = 0; k < r_width_; ++k)
                encoded_.output_delta(i)[k] = encoded_.output(i)[k] == r[k] ? std::exchange(delta[k], 0) : 0;
        }
    }
    largest ? encoder_.backward(encoded_, gradient, false)
            : encoder_.backward_mean(encoded_, means_, context_ends_, gradient);
}

template <class Real>
double ProcessPass<Real>::add_gradient(std::span<const Task> tasks, double weight, Real* gradient) {
    encode(tasks, Keeps::slopes);
    std::vector<int> ends(tasks.size());
    int row = 0;
    for (std::size_t t = 0; t < tasks.size(); ++t) ends[t] = row += static_cast<int>(tasks[t].x.size());
    decoded_.prepare(decoder_.widths(), std::exchange(row, 0), Keeps::slopes);
    for (const Task& task : tasks) {
        for (Count i = 0; i < task.x.size(); ++i)
            put_in_units(model_.x_units, task.x[i], decoded_.input(row++));
    }
    decoder_.forward_shared(decoded_, summaries_, ends, x_width_);
    double loss = 0;
    for (std::size_t t = 0; t < tasks.size(); ++t)
        loss += set_output_deltas(tasks[t], ends[t] - static_cast<int>(tasks[t].x.size()), weight);
    decoder_.backward_shared(decoded_, summaries_, ends, x_width_, gradient + encoder_.size());
    add_encoder_gradient(tasks, gradient);
    return loss;
}

template class ProcessPass<float>;
template class ProcessPass<double>;

std::vector<Band> NeuralProcess::predict(std::span<const Task> tasks) const {
    std::vector<Band> bands(tasks.size());
    with_real(precision, [&]<class Real>(Real) {
        const Network<Real> encoding(encoder);
        const Network<Real> decoding(decoder);
        for_thread_parts("predictions", std::ssize(tasks), [&](int, IdRange part) {
            ProcessPass<Real> pass(*this, encoding, decoding);
            for (Count k = part.first; k < part.end(); ++k) bands[k] = pass.predict(tasks[k]);
        });
    });
    return bands;
}

}  // namespace driftback
