#include "grid/landmarks.hpp"

#include <algorithm>
#include <cmath>

#include "formula/calculus.hpp"
#include "formula/scan.hpp"

namespace driftback {
namespace {

constexpr std::size_t most_breaks = 2048;

bool depends_only_on(const Expr& expr, int axis) {
    return variables_in({&expr, 1}) == std::set{axis} && !contains({&expr, 1}, Expr::clock(Clock::time));
}

/// The simplest number within rounding of a flip, so that a root at 0 or 1 is exactly there.
double plainest(Interval flip, double span) {
    if (std::abs(flip.low) < 1e-30 * span) return 0;
    const double unit = std::pow(10, 11 - std::floor(std::log10(std::abs(flip.low))));
    const double rounded = std::round(flip.low * unit) / unit;
    return std::abs(rounded - flip.low) < 1e-15 * std::abs(rounded) ? rounded : flip.low;
}

/// The first flips of a switch on the way from one value of its variable to another.
std::vector<double> flips_between(const Expr& test, int axis, double from, double to, std::size_t most) {
    const double sign = to > from ? 1 : -1;
    const Expr along = with_variable(test, axis, sign * Expr::clock(Clock::time));
    std::vector<double> found;
    for (const Interval flip : flips_of(along, {sign * from, sign * to}, most))
        found.push_back(sign * plainest(flip, std::abs(to - from)) + 0.0);
    return found;
}

}  // namespace

Landmarks::Landmarks(const GridProblem& problem, int axis)
    : problem_(problem),
      axis_(axis),
      own_{ito_drift(problem.sde)[axis], variances_of(problem.sde)[axis]},
      tape_(own_),
      probes_(0, problem.dimension() + 1),
      means_{HUGE_VAL, -HUGE_VAL} {
    const Mixture& data = problem.data;
    const std::vector<double> mean = data.mean();
    for (const double offset : {0.0, 0.37, -0.37}) {
        for (const double share : {0.03, 0.29, 0.53, 0.77, 0.97}) {
            for (const double x : mean) probes_.values.push_back(x + offset * (x == 0 ? 1 : std::abs(x)));
            probes_.values.push_back(share * problem.sde.t_end);
        }
    }
    for (Count k = 0; k < data.modes(); ++k)
        means_ = {std::min(means_.low, data.means[k][axis]), std::max(means_.high, data.means[k][axis])};
    for (Count shape = 0; shape < data.variances.size(); ++shape)
        deviation_ = std::max(deviation_, std::sqrt(data.mode(shape).variance()[axis]));
}

WallBehaviour Landmarks::toward(double at, int high) {
    const double inward = high != 0 ? -1 : 1;
    const double reach = std::max({std::abs(means_.low - at), std::abs(means_.high - at), deviation_});
    const double depth = at == 0 ? 1e-10 * (reach > 0 ? reach : 1)
                                 : std::clamp(1e-10 * reach, 1e-11 * std::abs(at), 1e-6 * std::abs(at));
    WallBehaviour wall{.power = HUGE_VAL};
    bool defined = false;
    bool defined_beyond = false;
    bool noise_beyond = false;
    bool repels = true;     // as a Bessel process of dimension 2 or more
    bool lipschitz = true;  // whether a drift that vanishes does so at least linearly
    for (Count k = 0; k < probes_.size(); ++k) {
        std::vector<double> x(probes_[k], probes_[k + 1]);
        const auto read = [&](double distance) {
            x[axis_] = at + inward * distance;
            const std::span<const double> both = tape_(x, {x.back()});
            return std::pair{inward * both[0], both[1]};
        };
        const auto [far_drift, far_variance] = read(100 * depth);
        const auto [drift, variance] = read(depth);
        if (!std::isfinite(drift + variance + far_drift + far_variance)) continue;
        const auto [drift_beyond, variance_beyond] = read(-depth);
        defined = true;
        defined_beyond = defined_beyond || std::isfinite(drift_beyond + variance_beyond);
        noise_beyond = noise_beyond || variance_beyond > 0;
        const bool fades = std::abs(drift) <= 0.5 * std::abs(far_drift);
        wall.pushes_in = wall.pushes_in || (!fades && drift > 0);
        wall.pushes_out = wall.pushes_out || (!fades && drift < 0);
        lipschitz = lipschitz && (!fades || std::abs(drift) <= 0.02 * std::abs(far_drift));
        if (!(variance > 0 && far_variance > 0)) continue;
        const double power = std::log(far_variance / variance) / std::log(100);
        const double pull = 2 * drift * (inward * (at + inward * depth - at)) / variance;
        if (std::isinf(wall.power)) wall.mass_power = pull + 1 - power;
        wall.power = std::min(wall.power, power);
        wall.singular_drift =
            wall.singular_drift || (std::abs(drift) > 5 * std::abs(far_drift) && std::abs(pull) > 1e-3);
        repels = repels && pull > 0.999;
        if (drift < 0) wall.layer = std::min(wall.layer, -variance / (2 * drift));
    }
    wall.uniform = std::ranges::includes(std::set{axis_}, variables_in(own_)) &&
                   !contains(own_, Expr::clock(Clock::time));
    wall.noiseless = std::isinf(wall.power);
    if (wall.noiseless) wall.power = 0;
    wall.closed = (defined && !defined_beyond && (wall.noiseless || wall.power > 0.05)) ||
                  (wall.singular_drift && repels) ||
                  (!wall.pushes_out && !wall.singular_drift && lipschitz &&
                   (wall.power > 0.99 || (wall.sticky() && !noise_beyond)));
    return wall;
}

/// Where a part of the variable's own coefficients changes sign. A zero of the noise, a pole and the end of a
/// root's domain are all among those.
std::vector<double> Landmarks::roots(double from, double to) const {
    std::vector<double> found;
    Exprs tried;
    for (const Expr& part : parts_of(own_)) {
        const Op op = part.op();
        const bool own_noise = contains({&own_[1], 1}, part);
        if (!own_noise && op != Op::sqrt && op != Op::power && op != Op::log && op != Op::divide) continue;
        for (const Expr& arg : part.args()) {
            if (tried.size() >= 64 || !depends_only_on(arg, axis_) || std::ranges::contains(tried, arg))
                continue;
            tried.push_back(arg);
            std::ranges::copy(flips_between(less(arg, 0), axis_, from, to, 4), std::back_inserter(found));
        }
    }
    if (from * to <= 0) found.push_back(0);
    std::ranges::sort(found, {}, [&](double x) { return std::abs(x - from); });
    found.erase(std::unique(found.begin(), found.end()), found.end());
    return found;
}

Wall Landmarks::limit(int high) {
    const GridAxis& axis = problem_.task.box.axes[axis_];
    Wall wall = axis.side(high);
    if (wall.kind == Boundary::absorbing) {
        const WallBehaviour there = toward(wall.at, high);
        if (there.natural() && !there.pushes_out) wall.kind = Boundary::reflecting;
    }
    if (wall.kind != Boundary::open) return wall;

    const double outward = high != 0 ? 1 : -1;
    const double from = high != 0 ? means_.high : means_.low;
    const bool truncated = high == 0 && axis.truncates;
    const double far = from + outward * 1e4 * (1 + std::abs(from) + deviation_);
    const double to = std::isfinite(wall.at) ? wall.at : (truncated ? 0 : far);
    std::vector<double> candidates;
    if ((to - from) * outward > 0) candidates = roots(from, to);
    if (std::isfinite(wall.at)) candidates.push_back(wall.at);
    for (const double at : candidates) {
        if ((truncated && at == 0) || !toward(at, high).closed) continue;
        // Data on both sides of the point stay on both, if the SDE is defined there.
        std::vector<double> beyond(probes_[0], probes_[1]);
        beyond[axis_] = at + outward * 0.01 * deviation_;
        const std::span<const double> both = tape_(beyond, {beyond.back()});
        if (at == wall.at || std::abs(at - from) >= 5 * deviation_ || !std::isfinite(both[0] + both[1]))
            return {Boundary::reflecting, at};
    }
    if (!truncated) return wall;
    // Below zero a path makes up its deficit before it comes back, unless it never goes there or never
    // returns.
    const WallBehaviour there = toward(0, 0);
    const bool holds = ((there.noiseless || there.power > 0.99 || there.sticky()) &&
                        !(there.pushes_in && there.pushes_out)) ||
                       (there.singular_drift && there.closed);
    return {holds ? Boundary::reflecting : Boundary::open, 0};
}

std::vector<double> Landmarks::breaks(Interval range) {
    std::vector<double> found;
    for (const Expr& test : switches_in(coefficients_of(problem_.sde))) {
        if (!depends_only_on(test, axis_)) continue;
        std::ranges::copy(flips_between(test, axis_, range.low, range.high, most_breaks),
                          std::back_inserter(found));
    }
    for (const double at : roots(range.low, range.high)) {
        if (toward(at, 0).singular() || toward(at, 1).singular()) found.push_back(at);
    }
    const auto close = [](double a, double b) { return std::abs(b - a) <= 1e-12 * std::abs(a); };
    std::erase_if(found, [&](double at) { return close(at, range.low) || close(at, range.high); });
    std::ranges::sort(found);
    found.erase(std::unique(found.begin(), found.end(), close), found.end());
    return found;
}

std::vector<Interval> Landmarks::thin_features(const std::vector<Interval>& pieces, double width) const {
    const Expr along = Expr::clock(Clock::time);
    Exprs x(probes_[0], probes_[0] + problem_.dimension());
    x[axis_] = along;
    const Exprs own = evaluated_at(own_, x, problem_.sde.t_end / 2);
    std::vector<Interval> leaves;
    const auto scan = [&](const Expr& function, bool relative) {
        if (own[1].is(0) || derivative(derivative(function, along), along).is(0)) return;
        Profile(function, pieces, 8192).bisect([&](const Profile::Cell& cell) {
            const double level = cell.mass / cell.range.width();
            const bool splits =
                cell.missed > 1e-3 * (relative ? level * width : 1) && cell.peak > 0.3 * level;
            if (splits && cell.range.width() < width) leaves.push_back(cell.range);
            return splits && cell.range.width() >= width / 1e4;
        });
    };
    scan(2 * own[0] / own[1], false);  // the slope of the potential over the temperature
    scan(1 / own[1], true);            // the time that a path spends in each length
    // Only the smallest cells that still bend are kept, one for each feature.
    std::ranges::sort(leaves, {}, &Interval::width);
    std::vector<Interval> found;
    for (const Interval leaf : leaves) {
        const auto near = std::ranges::find_if(found, [&](Interval other) {
            const double slack = 4 * std::max(leaf.width(), other.width());
            return leaf.low < other.high + slack && other.low < leaf.high + slack;
        });
        if (near == found.end() && found.size() < most_breaks) found.push_back(leaf);
    }
    return found;
}

bool Landmarks::has_oblique_breaks() const {
    return std::ranges::any_of(switches_in(own_), [&](const Expr& test) {
        return contains({&test, 1}, Expr::variable(axis_)) && !depends_only_on(test, axis_);
    });
}

}  // namespace driftback
