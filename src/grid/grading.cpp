#include "grid/grading.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>
#include <ranges>

namespace driftback {
namespace {

constexpr std::size_t most_own_foci = 8;  // of modes or of breaks

/// The weights are relative to that of the bulk, and say how many cells go to each factor of e in the
/// distance. A line has cells to spare, so its foci are sharper.
class Grader {
public:
    Grader(const GridProblem& problem, int index, const GridAxis& axis, const std::optional<Reach>& reach)
        : problem_(problem), index_(index), axis_(axis), reach_(reach), line_(problem.dimension() == 1) {
        bulk_ = {axis.lower.at, axis.upper.at};
        spread_ = axis.width() / 11;
        if (!reach) return;
        const Interval held{std::max(reach->bulk.low, bulk_.low), std::min(reach->bulk.high, bulk_.high)};
        if (!(held.width() > 1e-9 * std::abs(held.low))) return;
        bulk_ = held;
        spread_ = held.width() / 3.3;
    }

    Grading grading(Landmarks& landmarks) {
        grading_.breaks = landmarks.breaks({axis_.lower.at, axis_.upper.at});
        grading_.rough = !grading_.breaks.empty() || landmarks.has_oblique_breaks();
        if (axis_.periodic()) return grading_;
        for (const int high : {0, 1}) {
            if (axis_.side(high).kind != Boundary::open)
                add_wall(high, landmarks.toward(axis_.side(high).at, high));
        }
        add_breaks();
        add_thin_features(landmarks);
        if (!problem_.task.steady) add_start();
        if (reach_ && reach_->last.width() < bulk_.width() / 8) {
            add(std::midpoint(reach_->last.low, reach_->last.high),
                std::max(reach_->last.width(), bulk_.width() / 200), 0.5);
        }
        add_bulk();
        return grading_;
    }

private:
    void add(double at, double width, double weight) {
        grading_.foci.push_back({std::clamp(at, axis_.lower.at, axis_.upper.at), width, weight});
    }

    /// From a point to the nearest of the data's means that is not on it.
    double distance_to_data(double at) const {
        double nearest = HUGE_VAL;
        for (Count k = 0; k < problem_.data.modes(); ++k) {
            const double distance = std::abs(problem_.data.means[k][index_] - at);
            if (distance > 0) nearest = std::min(nearest, distance);
        }
        return nearest;
    }

    Lump lump_at(int high, const WallBehaviour& wall, double depth) const {
        const bool absorbs = axis_.side(high).kind == Boundary::absorbing;
        const bool declared = problem_.task.box.axes[index_].side(high).kind != Boundary::open;
        if (wall.sticky() && !declared) return {depth, 2, 0, Lump::Release::sticky};
        // Lumping errs by about the time that a path takes through the lump, so that falls as fast as the
        // other errors. Where the noise hardly vanishes it falls more slowly, or the smallest cells would be
        // too stiff.
        const double order = wall.natural() ? 2 : std::clamp(2 / (2 - wall.power), 1.5, absorbs ? 8.0 : 2.0);
        const double mass_power = wall.mass_power < 1e-7 ? 0 : std::min(wall.mass_power, 100.0);
        return {depth, order, absorbs ? 2 : mass_power,
                wall.uniform ? Lump::Release::uniform : Lump::Release::local};
    }

    void add_wall(int high, const WallBehaviour& wall) {
        const auto [kind, at] = axis_.side(high);
        const double start = std::max(distance_to_data(at), 1e-6 * spread_);
        const double nearest =
            reach_ ? std::abs((high != 0 ? reach_->seen.high : reach_->seen.low) - at) : start / 30;
        const bool steady = problem_.task.steady;
        // No path arrives at a natural wall, but in time the density can become singular there.
        const bool gathers = wall.natural() && kind == Boundary::reflecting && wall.mass_power > 0.005 &&
                             wall.mass_power < 1 && (steady || nearest < 1e-6 * spread_);
        if (wall.singular() || gathers) {
            double depth = (line_ ? 0.1 : 1) * std::min(spread_, start);
            if (gathers && !steady) depth = std::max(1e-10 * depth, std::min(depth, 1e-4 * std::abs(at)));
            grading_.lumps[high] = lump_at(high, wall, depth);
            grading_.rough = true;
            add(at, 0, 0.6 / std::max(grading_.lumps[high].order, 2.0));
        } else if (wall.natural()) {
            const double rounding = 1e-7 * std::abs(at);
            if (nearest < spread_)
                add(at, std::max({nearest / 2, 1e-9 * std::min(spread_, start), rounding}), 0.7);
        } else if (kind == Boundary::reflecting && wall.layer < spread_ / 8) {
            add(at, std::max(2 * wall.layer, 1e-6 * spread_), 0.4);
        }
    }

    /// Each gets a focus as wide as its layer, or else only those of the thinnest layers do.
    void add_breaks() {
        const std::vector<double>& breaks = grading_.breaks;
        std::vector<Focus> found;
        for (std::size_t k = 0; k < breaks.size(); ++k) {
            const double below = k > 0 ? breaks[k - 1] : axis_.lower.at;
            const double above = k + 1 < breaks.size() ? breaks[k + 1] : axis_.upper.at;
            found.push_back({breaks[k], std::min({breaks[k] - below, above - breaks[k], spread_ / 4}), 0.2});
        }
        std::ranges::stable_sort(found, {}, &Focus::width);
        if (found.size() > most_own_foci) {
            const double typical = axis_.width() / static_cast<double>(found.size());
            std::erase_if(found,
                          [&](const Focus& focus) { return focus.width > std::min(spread_, typical) / 8; });
            found.resize(std::min(found.size(), 4 * most_own_foci));
        }
        for (const auto& [at, width, weight] : found)
            add(at, width, weight / std::sqrt(static_cast<double>(found.size())));
    }

    /// Those at a wall have a focus already. If there are many, cells must be fine everywhere.
    void add_thin_features(const Landmarks& landmarks) {
        const double margin = spread_ / 4;
        const Interval range{std::max(axis_.lower.at + (axis_.lower.kind == Boundary::open ? 0 : margin / 4),
                                      bulk_.low - 20 * margin),
                             std::min(axis_.upper.at - (axis_.upper.kind == Boundary::open ? 0 : margin / 4),
                                      bulk_.high + 20 * margin)};
        std::vector<Interval> pieces = {range};
        for (const double at : grading_.breaks) {
            const double gap = 1e-9 * spread_;
            if (at - gap <= pieces.back().low || at + gap >= range.high) continue;
            pieces.back().high = at - gap;
            pieces.push_back({at + gap, range.high});
        }
        if (!(range.width() > 0)) return;
        const std::vector<Interval> found = landmarks.thin_features(pieces, spread_ / 8);
        if (found.size() > most_own_foci) return;
        for (const Interval feature : found) {
            add(std::midpoint(feature.low, feature.high), 2 * feature.width(),
                0.6 / std::sqrt(static_cast<double>(found.size())));
        }
    }

    /// A score must resolve every scale on the way from the data, so it gets more cells there.
    void add_start() {
        const Mixture& data = problem_.data;
        const bool scored = problem_.keeps_score;
        // A flow that expands also magnifies the blur of the start.
        const double growth =
            reach_ && reach_->early > 0 ? reach_->last.width() / (std::sqrt(20) * reach_->early) : 1;
        const bool expands = growth > 25;
        const double least =
            spread_ / (expands ? growth : 1) * (scored ? (line_ ? 0.003 : 0.03) : (line_ ? 0.05 : 0.25));
        std::map<double, double> modes;  // the narrowest deviation at each mean
        for (Count k = 0; k < data.modes() && modes.size() <= most_own_foci; ++k) {
            const double deviation = std::sqrt(data.mode(k).variance()[index_]);
            double& known = modes.try_emplace(data.means[k][index_], deviation).first->second;
            known = std::min(known, deviation);
        }
        const double whole = std::sqrt(data.variance()[index_]);
        const double weight = scored || expands ? 1 : (line_ ? 0.12 : 0.25);
        if (modes.size() > 1 && whole < spread_ / (scored ? 2 : 8)) {
            const double middle = data.mean()[index_];
            const double width = std::max(2 * whole, scored ? 1e-6 * spread_ : least);
            add(middle, width, weight);
            if (!scored) return;
            // The difference of two foci falls off fast, so it gives the data about half of all the cells.
            if (std::ranges::min(modes | std::views::values) < whole / 3) {
                const double band = 3 * std::asinh(spread_ / whole) + 3;
                add(middle, width, band);
                add(middle, 1.5 * width, -band);
            }
        }
        if (modes.size() > (line_ ? most_own_foci : 1)) return;
        for (const auto& [at, deviation] : modes) {
            if (deviation >= spread_ / 8) continue;
            double width = scored && deviation > 0 ? 2 * deviation : std::max(2 * deviation, least);
            for (const int high : {0, 1}) {
                const Wall& wall = axis_.side(high);
                const double distance = std::max(std::abs(wall.at - at), deviation);
                if (wall.kind == Boundary::absorbing && distance > 0) width = std::min(width, distance);
            }
            add(at, std::max({width, 1e-12 * spread_, 1e-10 * std::abs(at)}),
                weight / std::sqrt(static_cast<double>(modes.size())));
        }
    }

    /// Nearly equal cells over the bulk, which grow geometrically beyond it.
    void add_bulk() {
        const double middle = std::midpoint(bulk_.low, bulk_.high);
        const double below = (middle - axis_.lower.at) / bulk_.width();
        const double above = (axis_.upper.at - middle) / bulk_.width();
        if (grading_.foci.empty() && std::max(below, above) < 3) return;
        add(middle, bulk_.width(), std::max(1.0, 2.6 / (std::asinh(below) + std::asinh(above))));
    }

    const GridProblem& problem_;
    int index_;
    const GridAxis& axis_;
    const std::optional<Reach>& reach_;
    bool line_;
    Interval bulk_;
    double spread_;  // the bulk's standard deviation, if it were Gaussian
    Grading grading_;
};

}  // namespace

Grading grading_for(const GridProblem& problem, int index, const GridAxis& axis, Landmarks& landmarks,
                    const std::optional<Reach>& reach) {
    return Grader(problem, index, axis, reach).grading(landmarks);
}

}  // namespace driftback
