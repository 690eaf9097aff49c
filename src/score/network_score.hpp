#pragma once

#include <algorithm>
#include <memory>
#include <numeric>
#include <span>
#include <type_traits>
#include <utility>
#include <vector>

#include "core/device_array.hpp"
#include "formula/tape.hpp"
#include "network/detail/layer.hpp"
#include "score/score.hpp"

namespace driftback {

/// A network's score, with its sums in the precision Net. A pack of particles goes through all the layers
/// while it is in the first cache. The time enters only the first layer, so the host adds its part to those
/// biases.
template <class Real, class Net>
struct NetworkScoreSweep {
    static constexpr int registers = 168;

    int layers = 0;
    int widest = 0;
    Activation activation{};
    const int* widths = nullptr;  // the first is the dimension
    const Net* parameters = nullptr;
    const Net* first_biases = nullptr;  // for each time
    const Real* terms = nullptr;        // for each time and component, the four NetworkTerms

    struct Bias {
        const Net* biases;

        DRIFTBACK_INLINE Pack<Net> operator()(int row, Lanes<Net, chains>) const { return biases[row]; }
    };

    struct KeepNothing {
        DRIFTBACK_INLINE void operator()(Lanes<Net, chains>, const detail::Activated<Net>&) const {}
    };

    static constexpr int pack = lane_multiple<Net>;

    DRIFTBACK_FUNCTION void operator()(Block block, int index, Rows<Real> x, Rows<Real> s,
                                       Rows<Real> work) const {
        const int d = widths[0];
        const Real* now = terms + Count{4} * d * index;
        // On a CPU the rows to work in are one stretch of memory, which is cut up anew.
        const Rows<Net> first{reinterpret_cast<Net*>(work.data),
                              one_lane ? work.stride * (std::is_same_v<Real, Net> ? 1 : 2) : pack};
        for (int lane = 0; lane < block.lanes; lane += pack) {
            const int count = block.lanes - lane < pack ? block.lanes - lane : pack;
            for (int c = 0; c < d; ++c) {
                const Real* from = x[c] + lane;
                Net* to = first[c];
                const Real centre = now[4 * c];
                const Real scale = now[4 * c + 1];
                for (int k = 0; k < count; ++k) to[k] = static_cast<Net>((from[k] - centre) * scale);
                for (int k = count; k < pack; ++k) to[k] = 0;
            }
            const Rows<Net> out = through_layers(index, first, first.from(widest));
            for (int c = 0; c < d; ++c) {
                const Real* from = x[c] + lane;
                const Net* output = out[c];
                Real* to = s[c] + lane;
                const Real centre = now[4 * c];
                const Real skip = now[4 * c + 2];
                const Real gain = now[4 * c + 3];
                for (int k = 0; k < count; ++k) to[k] = skip * (from[k] - centre) + gain * output[k];
            }
        }
    }

    DRIFTBACK_FUNCTION Rows<Net> through_layers(int index, Rows<Net> in, Rows<Net> out) const {
        const Net* weights = parameters;
        for (int l = 0; l < layers; ++l) {
            const int inputs = widths[l];
            const int outputs = widths[l + 1];
            const Net* biases = l == 0 ? first_biases + Count{index} * outputs : weights + inputs * outputs;
            detail::product(outputs, Lanes<Net, chains>{0}, {weights, inputs, 1}, {in.data, in.stride},
                            inputs, out, Bias{biases});
            const int run = one_lane ? 1 : outputs;  // rows that lie side by side
            for (int row = 0; row < outputs && l + 1 < layers; row += run)
                detail::activate(activation, Block{0, run * pack, run * pack}, out[row], KeepNothing{});
            weights += (inputs + 1) * outputs;
            std::swap(in, out);
        }
        return in;
    }
};

template <class Real, class Net>
class NetworkScore {
public:
    explicit NetworkScore(std::shared_ptr<const ScoreNetwork> network)
        : network_(std::move(network)), features_(network_->time_features) {
        const Mlp& mlp = network_->mlp;
        const int d = network_->dimension();
        std::vector<double> parameters;
        for (int o = 0; o < mlp.widths[1]; ++o) {
            const double* row = first_row(o) + (network_->time_first ? mlp.widths[0] - d : 0);
            parameters.insert(parameters.end(), row, row + d);
        }
        parameters.insert(parameters.end(), mlp.parameters.begin() + Count{mlp.widths[0]} * mlp.widths[1],
                          mlp.parameters.end());
        std::vector<int> widths = mlp.widths;
        widths[0] = d;
        widest_ = std::ranges::max(widths);
        widths_ = to_device<int>("widths", widths);
        parameters_ = to_device<Net>("parameters", parameters);
    }

    ScoreNeeds needs() const {
        const Mlp& mlp = network_->mlp;
        return {2 * widest_, lane_multiple<float>, mlp.widths[1] + 4 * mlp.widths.back(),
                static_cast<double>(mlp.size())};
    }

    NetworkScoreSweep<Real, Net> at_times(std::span<const double> times) {
        const Mlp& mlp = network_->mlp;
        std::vector<double> biases;
        std::vector<double> terms;
        for (const double time : times) {
            const double t = std::max(time, network_->t_min);
            const std::span<const double> features = features_({}, {t});
            for (int o = 0; o < mlp.widths[1]; ++o) {
                biases.push_back(
                    std::inner_product(features.begin(), features.end(),
                                       first_row(o) + (network_->time_first ? 0 : network_->dimension()),
                                       first_row(mlp.widths[1])[o]));
            }
            for (const auto [centre, scale, skip, gain] : network_->terms_at(t))
                terms.insert(terms.end(), {centre, scale, skip, gain});
        }
        biases_ = to_device<Net>("first biases", biases);
        terms_ = to_device<Real>("network terms", terms);
        return {mlp.layers(),       widest_,        mlp.activation, widths_.data(),
                parameters_.data(), biases_.data(), terms_.data()};
    }

private:
    const double* first_row(int output) const {
        return network_->mlp.parameters.data() + Count{output} * network_->mlp.widths[0];
    }

    std::shared_ptr<const ScoreNetwork> network_;
    Tape features_;
    int widest_ = 0;
    DeviceArray<int> widths_;
    DeviceArray<Net> parameters_;
    DeviceArray<Net> biases_;
    DeviceArray<Real> terms_;
};

}  // namespace driftback
