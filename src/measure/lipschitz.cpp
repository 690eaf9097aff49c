#include "measure/lipschitz.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "measure/algebra.hpp"

namespace driftback {
namespace {

double largest_eigenvalue(const Points& m) {
    if (m.dimension == 1) return m[0][0];
    if (m.dimension == 2) return (m[0][0] + m[1][1]) / 2 + std::hypot((m[0][0] - m[1][1]) / 2, m[0][1]);
    return eigenvalues_of(m).back();
}

Points bounding_box(const Points& sample) {
    Points box(2, sample.dimension);
    for (int c = 0; c < sample.dimension; ++c) {
        const auto [low, high] = std::ranges::minmax(sample.columns(c, 1));
        const double least = high > low ? 0 : 1e-3 * (1 + std::abs(low));
        box[0][c] = low - least;
        box[1][c] = high + least;
    }
    return box;
}

}  // namespace

bool is_affine(const Exprs& formulas, bool affine_score) {
    return std::ranges::all_of(parts_of(formulas), [&](const Expr& part) {
        const Op op = part.op();
        if (part.rank() != Rank::varying || op == Op::variable || op == Op::add || op == Op::component)
            return true;
        return op == Op::score ? affine_score
                               : part.is_scaled() || (op == Op::divide && part[1].rank() != Rank::varying);
    });
}

LipschitzSearch::LipschitzSearch(const ScoreInUse& field, Kind kind, bool affine, Points box,
                                 std::uint64_t seed)
    : d_(static_cast<int>(field.formula.size())),
      probe_(d_, field),
      kind_(kind),
      affine_(affine),
      box_(std::move(box)),
      seed_(seed) {}

std::vector<double> LipschitzSearch::values_at(const Points& x, const Points& box, double t) {
    const auto step = [&](int c) { return (affine_ ? 1 : 1e-7) * (box[1][c] - box[0][c]); };
    Points moved(0, d_);
    for (Count k = 0; k < x.size() * d_ * 2; ++k) {
        const auto c = static_cast<int>(k / 2 % d_);
        moved.append(x[k / 2 / d_]);
        moved[k][c] += k % 2 == 0 ? step(c) : -step(c);
    }
    const Points field = probe_(moved, t);
    std::vector<double> values(x.size());
    Points form(d_, d_);
    for (Count i = 0; i < x.size(); ++i) {
        const auto slope = [&](int of, int along) {
            return (field[2 * (i * d_ + along)][of] - field[2 * (i * d_ + along) + 1][of]) /
                   (2 * step(along));
        };
        for (int a = 0; a < d_; ++a) {
            for (int b = 0; b < d_; ++b)
                form[a][b] = kind_ == Kind::one_sided ? (slope(a, b) + slope(b, a)) / 2 : slope(a, b);
        }
        const bool finite =
            std::ranges::all_of(form.values, [](double entry) { return std::isfinite(entry); });
        values[i] = !finite                    ? INFINITY
                    : kind_ == Kind::one_sided ? largest_eigenvalue(form)
                                               : std::sqrt(largest_eigenvalue(scalar_products(form, form)));
    }
    return values;
}

Points LipschitzSearch::candidates(const Points& sample, const Points& box) {
    Points x(0, d_);
    for (const Climber& climber : climbers_) x.append(climber.x.data());
    for (Count i = 0; i < std::min<Count>(sample.size() - 1, std::max(8, 512 / d_)); ++i) {
        x.append(sample[i]);
        const double share = random();
        for (int c = 0; c < d_; ++c) x.values.push_back(std::lerp(sample[i][c], sample[i + 1][c], share));
        for (int c = 0; c < d_ && box_.size() > 0; ++c)
            x.values.push_back(std::lerp(box[0][c], box[1][c], random()));
    }
    return x;
}

void LipschitzSearch::climb(const Points& box, double t) {
    constexpr int tries = 4;
    for (int round = 0; round < (d_ <= 8 ? 20 : 6); ++round) {
        Points x(0, d_);
        for (const Climber& climber : climbers_) {
            for (int k = 0; k < tries * d_; ++k) {
                const int c = k % d_;
                x.values.push_back(
                    std::clamp(climber.x[c] + climber.reach * (2 * random() - 1) * (box[1][c] - box[0][c]),
                               box[0][c], box[1][c]));
            }
        }
        const std::vector<double> values = values_at(x, box, t);
        auto own = values.begin();
        for (Climber& climber : climbers_) {
            const auto best = std::max_element(own, own + tries);
            own += tries;
            climber.reach = *best > climber.value ? std::min(1.5 * climber.reach, 0.25) : climber.reach / 2;
            if (*best <= climber.value) continue;
            climber.value = *best;
            climber.x.assign(x[best - values.begin()], x[best - values.begin() + 1]);
        }
    }
}

double LipschitzSearch::operator()(const Points& sample, double t) {
    const Points box = box_.size() > 0 ? box_ : bounding_box(sample);
    if (affine_) return values_at(sample.slice({0, 1}), box, t)[0];
    const Points x = candidates(sample, box);
    const std::vector<double> values = values_at(x, box, t);
    std::vector<Count> order(x.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, std::greater(), [&](Count i) { return values[i]; });
    order.resize(std::min<std::size_t>(order.size(), d_ <= 8 ? 8 : 2));
    climbers_.clear();
    for (const Count i : order) climbers_.push_back({{x[i], x[i + 1]}, values[i], 0.05});
    climb(box, t);
    return std::ranges::max(climbers_, {}, &Climber::value).value;
}

}  // namespace driftback
