#include "formula/interval.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace driftback {
namespace {

constexpr Interval whole_line{-HUGE_VAL, HUGE_VAL};

Interval hull(std::initializer_list<double> values) {
    if (std::ranges::any_of(values, [](double value) { return std::isnan(value); })) return whole_line;
    return {std::min(values), std::max(values)};
}

bool holds_zero(Interval a) {
    return a.low <= 0 && a.high >= 0;
}

/// For an operation that is monotonic in each argument.
Interval corners(Op op, Interval a, Interval b) {
    const auto at = [op](double x, double y) {
        return op == Op::multiply && (x == 0 || y == 0) ? 0 : compute(op, x, y, 0);
    };
    return hull({at(a.low, b.low), at(a.low, b.high), at(a.high, b.low), at(a.high, b.high)});
}

Interval clipped(Interval a, double low, double high) {
    return {std::clamp(a.low, low, high), std::clamp(a.high, low, high)};
}

Interval size_of(Interval a) {
    const Interval ends = hull({std::abs(a.low), std::abs(a.high)});
    return {holds_zero(a) ? 0 : ends.low, ends.high};
}

/// `crest` is an argument at which the wave is 1.
Interval wave(Op op, Interval a, double crest) {
    constexpr double period = 2 * std::numbers::pi;
    if (!(a.width() < period)) return {-1, 1};
    const auto passes = [&](double phase) {
        return std::floor((a.high - phase) / period) >= std::ceil((a.low - phase) / period);
    };
    const Interval ends = corners(op, a, {});
    return {passes(crest + period / 2) ? -1 : ends.low, passes(crest) ? 1 : ends.high};
}

}  // namespace

Interval enclose(Op op, Interval a, Interval b, Interval c) {
    using std::numbers::pi;
    // clang-format off
    switch (op) {
        case Op::divide: return holds_zero(b) ? whole_line : corners(op, a, b);
        case Op::equal:  return a.high < b.low || b.high < a.low ? Interval{} : Interval{a.width() + b.width() == 0 ? 1.0 : 0, 1};
        case Op::where:  return !holds_zero(a) ? b : (a.width() == 0 ? c : hull({b.low, b.high, c.low, c.high}));
        case Op::abs:    return size_of(a);
        case Op::sin:    return wave(op, a, pi / 2);
        case Op::cos:    return wave(op, a, 0);
        case Op::atan2:  return holds_zero(a) && b.low <= 0 ? Interval{-pi, pi} : corners(op, a, b);
        case Op::log1p:  return corners(op, clipped(a, -1, HUGE_VAL), b);
        case Op::power:
        case Op::sqrt:
        case Op::log:    return corners(op, clipped(a, 0, HUGE_VAL), b);
        case Op::asin:
        case Op::acos:   return corners(op, clipped(a, -1, 1), b);
        default:         return corners(op, a, b);
    }
    // clang-format on
}

Interval enclose_square(Interval a) {
    const auto [low, high] = size_of(a);
    return {low * low, high * high};
}

}  // namespace driftback
