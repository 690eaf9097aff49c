#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "core/field.hpp"
#include "model/draw.hpp"
#include "network/optimiser.hpp"

namespace driftback {

/// The samples in a unit of a batch's work.
inline constexpr int micro_batch = 64;

/// The settings that all training shares.
struct Training {
    std::vector<int> hidden;
    Activation activation{};
    int batch = 0;
    Optimiser optimiser = {};
    Scalar precision = Scalar::float32;
    std::uint64_t seed = 1;
};

/// Networks in training. Every rank holds all of their state, and gets the same bits on any layout.
class Learner {
public:
    virtual ~Learner() = default;

    /// The names of the numbers that a step gives. The first is the loss.
    virtual std::vector<std::string> curves() const { return {"loss"}; }
    /// Takes the step with this number, from 0. Collective.
    virtual std::vector<double> step(Count number) = 0;

    virtual std::vector<double> state() const = 0;
    virtual void restore(std::span<const double> state) = 0;
    /// With the weights that are to be used.
    virtual std::vector<Mlp> networks() const = 0;
    /// With those of the last step, and the step whose weights are to be used if that may be another.
    virtual std::vector<Mlp> latest_networks() const { return networks(); }
    virtual std::optional<Count> best_step() const { return std::nullopt; }
    /// Whether more steps would be of no use.
    virtual bool gave_up() const { return false; }
};

/// Draws of a law by their ids, made ahead in bulk.
class DrawsAhead {
public:
    DrawsAhead(Mixture law, Stream stream) : law_(std::move(law)), stream_(stream) {}

    /// Makes these ready. No thread may read meanwhile.
    void fetch(IdRange ids) {
        if (ids.first >= first_ && ids.end() <= first_ + rows_.size()) return;
        first_ = ids.first;
        rows_ = draw(law_, stream_,
                     {first_, std::max({ids.count, law_.modes(), Count{1 << 16} / law_.dimension()})});
    }

    const double* operator[](Count id) const { return rows_[id - first_]; }

private:
    Mixture law_;
    Stream stream_;
    Count first_ = 0;
    Points rows_;
};

/// A network's outputs at these points, on the threads of the host.
Points evaluate(const Mlp& mlp, Scalar precision, const Points& inputs);

}  // namespace driftback
