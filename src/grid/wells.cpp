#include "grid/wells.hpp"

#include <Eigen/LU>
#include <algorithm>
#include <cmath>
#include <numeric>

#include "formula/calculus.hpp"
#include "formula/tape.hpp"

namespace driftback {
namespace {

constexpr double deepest_well = 25;  // below the peak in log p; a fainter one adds to no figure
constexpr Count most_wells = 8;

/// Absent axes are zero in a vector, and those of the identity in a matrix.
using Point3 = Eigen::Vector3d;
using Matrix3 = Eigen::Matrix3d;

Exprs drift_and(const Sde& sde, const Exprs& matrix) {
    Exprs all = ito_drift(sde);
    all.insert(all.end(), matrix.begin(), matrix.end());
    return all;
}

Exprs covariance_entries(const Sde& sde) {
    Exprs entries;
    for (int a = 0; a < sde.dimension(); ++a)
        std::ranges::copy(covariance_row(sde, a), std::back_inserter(entries));
    return entries;
}

/// By Routh and Hurwitz's test.
bool attracts(const Matrix3& jacobian) {
    const double trace = jacobian.trace();
    const double minors = (trace * trace - (jacobian * jacobian).trace()) / 2;
    return trace < 0 && jacobian.determinant() < 0 && trace * minors < jacobian.determinant();
}

class WellSearch {
public:
    WellSearch(const Sde& sde, const std::vector<Walls>& limits, const std::vector<Reach>& reaches)
        : d_(sde.dimension()),
          limits_(limits),
          reaches_(reaches),
          noise_(drift_and(sde, covariance_entries(sde))),
          slopes_(drift_and(sde, jacobian_of(ito_drift(sde)))),
          wells_(0, d_) {
        for (int a = 0; a < d_; ++a) {
            origin_[a] = std::midpoint(reaches[a].last.low, reaches[a].last.high);
            widths_[a] = reaches[a].padded.width();
        }
    }

    /// Along a line the stationary density is known outright.
    Points on_a_line() {
        for (const double outward : {-1.0, 1.0}) {
            Walk walk{origin_};
            Point3 rim = origin_;  // where the density came back to its peak
            bool rising = false;
            const Count most = wells_.size() + most_wells / 2;
            for (double s = 0; s < 1e4 && wells_.size() < most;) {
                s += std::max(s, 0.5) / 200;
                const Walk before = walk;
                const Point3 next = origin_ + outward * s * widths_;
                if (!allowed(next) || !advance(walk, next)) {
                    if (rising && before.matters()) add(before.at);
                    rising = false;
                    break;
                }
                if (rising && walk.level <= before.level && before.matters()) add(before.at);
                rising = walk.level > before.level;
                if (!rising || before.level < before.peak || reached(rim)) rim = next;
            }
            if (rising && walk.level >= walk.peak) add(rim);
        }
        return wells_;
    }

    /// Otherwise Newton's method finds where the drift comes to rest, from far away in all directions.
    Points in_space() {
        for (const double radius : {0.7, 1.5, 3.0, 10.0, 100.0}) {
            for (int code = 0; code < (d_ == 2 ? 9 : 27); ++code) {
                const Eigen::Vector3i signs(code % 3 - 1, code / 3 % 3 - 1, code / 9 - 1);
                const std::optional<Point3> rest =
                    rest_from(origin_ + radius * signs.cast<double>().cwiseProduct(widths_));
                if (!rest || reached(*rest) || is_known(*rest) || wells_.size() >= most_wells) continue;
                // That is the fall of the potential if there is one. With degenerate noise nothing is known.
                Walk walk{origin_};
                bool defined = true;
                for (int k = 1; k <= 400 && defined; ++k)
                    defined = advance(walk, origin_ + k / 400.0 * (*rest - origin_));
                if (!defined || walk.matters()) add(*rest);
            }
        }
        return wells_;
    }

private:
    struct Walk {
        Point3 at;
        double potential = 0;      // ∫ 2 a⁻¹ f · dx
        double level = -HUGE_VAL;  // log p, but for a constant
        double peak = -HUGE_VAL;

        bool matters() const { return level > peak - deepest_well; }
    };

    std::pair<Point3, Matrix3> read(Tape& tape, const Point3& x, double padding) const {
        const std::span<const double> values = tape({x.data(), static_cast<std::size_t>(d_)}, {0});
        std::pair<Point3, Matrix3> both{Point3::Zero(), padding * Matrix3::Identity()};
        for (int a = 0; a < d_; ++a) {
            both.first[a] = values[a];
            for (int b = 0; b < d_; ++b) both.second(a, b) = values[d_ + a * d_ + b];
        }
        return both;
    }

    /// Returns whether the density is defined on the way.
    bool advance(Walk& walk, const Point3& to) {
        const auto [drift, covariance] = read(noise_, (walk.at + to) / 2, 1);
        walk.potential += 2 * (to - walk.at).dot(covariance.inverse() * drift);
        walk.at = to;
        walk.level = walk.potential - std::log(read(noise_, to, 1).second.determinant()) / d_;
        walk.peak = std::max(walk.peak, walk.level);
        return std::isfinite(walk.level);
    }

    std::optional<Point3> rest_from(Point3 x) {
        for (int round = 0; round < 80 && x.allFinite(); ++round) {
            const auto [drift, jacobian] = read(slopes_, x, -1);
            const Point3 step = jacobian.inverse() * drift;
            x -= step;
            if ((step.cwiseAbs().array() <= 1e-6 * widths_.array()).all())
                return attracts(jacobian) && allowed(x) ? std::optional(x) : std::nullopt;
        }
        return std::nullopt;
    }

    bool allowed(const Point3& x) const {
        for (int a = 0; a < d_; ++a) {
            if (!(x[a] > limits_[a].lower.at && x[a] < limits_[a].upper.at)) return false;
        }
        return true;
    }

    bool reached(const Point3& x) const {
        for (int a = 0; a < d_; ++a) {
            if (x[a] < reaches_[a].padded.low || x[a] > reaches_[a].padded.high) return false;
        }
        return true;
    }

    bool is_known(const Point3& x) const {
        for (Count k = 0; k < wells_.size(); ++k) {
            const Eigen::Map<const Eigen::ArrayXd> well(wells_[k], d_);
            if (((well - x.head(d_).array()).abs() <= 1e-3 * widths_.head(d_).array()).all()) return true;
        }
        return false;
    }

    void add(const Point3& x) {
        if (!reached(x)) wells_.append(x.data());
    }

    int d_;
    const std::vector<Walls>& limits_;
    const std::vector<Reach>& reaches_;
    Tape noise_;
    Tape slopes_;
    Point3 origin_ = Point3::Zero();
    Point3 widths_ = Point3::Zero();
    Points wells_;
};

}  // namespace

Points hidden_wells(const Sde& sde, const std::vector<Walls>& limits, const std::vector<Reach>& reaches) {
    WellSearch search(sde, limits, reaches);
    return sde.dimension() == 1 ? search.on_a_line() : search.in_space();
}

}  // namespace driftback
