#include "formula/scan.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <queue>
#include <unordered_set>

#include "formula/tape.hpp"

namespace driftback {
namespace {

constexpr int fewest_samples = 1024;
/// Past this many splits of unbounded cells, the bounds are taken to be loose and not the function large.
constexpr int most_unbounded_splits = 8192;

/// Halves cells until they are neighbouring numbers, and keeps those whose ends `differ`. Cells that `may`
/// hold a flip but whose ends agree are given up once the search has wasted much on such cells.
template <class May, class Differ>
std::vector<Interval> isolate(Interval range, std::size_t most, const May& may, const Differ& differ) {
    std::vector<Interval> found;
    std::vector<Interval> open = {range};
    for (std::size_t visits = 0; !open.empty() && found.size() < most; ++visits) {
        const Interval cell = open.back();
        open.pop_back();
        if (!may(cell)) continue;
        const double middle = std::midpoint(cell.low, cell.high);
        const bool last = middle == cell.low || middle == cell.high || cell.width() < 1e-80 * range.width();
        const bool tired = visits > 200'000 + 200 * found.size() && cell.width() < 0x1p-16 * range.width();
        if (last && differ(cell)) found.push_back(cell);
        if (last || (tired && !differ(cell))) continue;
        open.insert(open.end(), {{middle, cell.high}, {cell.low, middle}});
    }
    return found;
}

}  // namespace

Exprs switches_in(std::span<const Expr> exprs) {
    Exprs switches;
    std::unordered_set<Expr, ExprHash> seen;
    for (const Expr& part : parts_of(exprs)) {
        const Op op = part.op();
        Expr found;
        if (op == Op::less || op == Op::equal || op == Op::floor) found = part;
        if (op == Op::abs) found = less(part[0], 0);
        if (op == Op::min || op == Op::max) found = less(part[0], part[1]);
        if (found.op() != Op::constant && seen.insert(found).second) switches.push_back(found);
    }
    return switches;
}

bool switches_with_state(std::span<const Expr> exprs) {
    return std::ranges::any_of(switches_in(exprs), [](const Expr& e) { return e.rank() == Rank::varying; });
}

std::size_t variables_of_jumps(std::span<const Expr> exprs) {
    std::size_t most = 0;
    for (const Expr& part : parts_of(exprs)) {
        if (part.op() == Op::less || part.op() == Op::floor)
            most = std::max(most, variables_in({&part, 1}).size());
    }
    return most;
}

std::vector<Interval> flips_of(const Expr& piecewise_constant, Interval range, std::size_t most) {
    Tape tape({&piecewise_constant, 1});
    const auto at = [&](double t) { return tape({}, {t})[0]; };
    return isolate(
        range, most, [&](Interval cell) { return tape.over(cell).width() != 0; },
        [&](Interval cell) { return std::abs(at(cell.low) - at(cell.high)) > 0; });
}

Profile::Profile(const Expr& function, const std::vector<Interval>& pieces, int most)
    : pieces_(pieces.size()) {
    struct Open {
        double doubt;  // about the cell's integral
        Interval range;
        std::size_t piece;

        bool operator<(const Open& other) const {
            return std::pair(doubt, range.low) < std::pair(other.doubt, other.range.low);
        }
    };
    Tape tape({&function, 1});
    const double span = pieces.back().high - pieces.front().low;
    std::priority_queue<Open> open;
    double doubt = 0;
    int unbounded = 0;
    const auto sample = [&](std::size_t piece, double t) {
        const double value = tape({}, {t})[0];
        if (std::isfinite(value)) pieces_[piece].push_back({t, value});
        return value;
    };
    const auto add = [&](std::size_t piece, Interval cell) {
        const double own = tape.over(cell).width() * cell.width();
        const double middle = std::midpoint(cell.low, cell.high);
        const bool splits = middle > cell.low && middle < cell.high && cell.width() > 0x1p-56 * span;
        if (std::isfinite(own)) {
            doubt += splits ? own : 0;
            if (splits && own > 0) open.push({own, cell, piece});
        } else if (splits && ++unbounded < most_unbounded_splits) {
            open.push({HUGE_VAL, cell, piece});
        } else if (!splits) {
            poles_.push_back(std::isfinite(tape({}, {cell.high})[0]) ? cell.low : cell.high);
        }
    };
    for (std::size_t piece = 0; piece < pieces.size(); ++piece) {
        for (const double end : {pieces[piece].low, pieces[piece].high}) sample(piece, end);
        add(piece, pieces[piece]);
    }
    const auto sort = [&] {
        for (std::vector<Sample>& samples : pieces_) std::ranges::sort(samples, {}, &Sample::at);
    };
    for (int count = 0, look = fewest_samples; !open.empty() && count < most;) {
        const auto [own, cell, piece] = open.top();
        open.pop();
        const double middle = std::midpoint(cell.low, cell.high);
        sample(piece, middle);
        add(piece, {cell.low, middle});
        add(piece, {middle, cell.high});
        if (std::isinf(own)) continue;
        doubt -= own;
        if (++count < look) continue;
        sort();
        // Subtracting the doubt of huge cells leaves rounding in the sum, so the largest left bounds it too.
        if (open.empty() || std::min(std::abs(doubt), count * open.top().doubt) <= 0.2 * variation() * span)
            break;
        look *= 2;
    }
    sort();
    std::ranges::sort(poles_);
    poles_.erase(
        std::unique(poles_.begin(), poles_.end(), [&](double a, double b) { return b - a < 1e-7 * span; }),
        poles_.end());
    if (unbounded >= most_unbounded_splits) poles_.clear();
}

double Profile::integral(const std::function<double(double)>& of_value) const {
    double sum = 0;
    for (const std::vector<Sample>& samples : pieces_) {
        for (std::size_t k = 1; k < samples.size(); ++k) {
            sum += (samples[k].at - samples[k - 1].at) *
                   (of_value(samples[k].value) + of_value(samples[k - 1].value)) / 2;
        }
    }
    return sum;
}

double Profile::variation() const {
    const double length = integral([](double) { return 1; });
    if (length == 0) return 0;
    const double mean = integral([](double value) { return value; }) / length;
    return integral([&](double value) { return std::abs(value - mean); }) / length + 0.01 * std::abs(mean);
}

Profile::Cell Profile::cell_of(std::span<const Sample> samples) {
    const Sample& first = samples.front();
    const Sample& last = samples.back();
    Cell cell{.range = {first.at, last.at}, .rise = std::abs(last.value - first.value)};
    for (std::size_t k = 0; k < samples.size(); ++k) {
        const auto [at, value] = samples[k];
        const double weight =
            (samples[std::min(k + 1, samples.size() - 1)].at - samples[k > 0 ? k - 1 : 0].at) / 2;
        const double off =
            std::abs(value - std::lerp(first.value, last.value, (at - first.at) / cell.range.width()));
        cell.missed += weight * off;
        cell.peak = std::max(cell.peak, off);
        cell.mass += weight * std::abs(value);
    }
    return cell;
}

void Profile::bisect(const std::function<bool(const Cell&)>& splits) const {
    std::vector<std::span<const Sample>> open(pieces_.begin(), pieces_.end());
    while (!open.empty()) {
        const std::span<const Sample> samples = open.back();
        open.pop_back();
        if (samples.size() < 2 || samples.front().at == samples.back().at) continue;
        if (!splits(cell_of(samples)) || samples.size() == 2) continue;
        const double middle = std::lerp(samples.front().at, samples.back().at, 0.499);
        const auto cut = std::clamp<std::size_t>(
            std::ranges::lower_bound(samples, middle, {}, &Sample::at) - samples.begin(), 1,
            samples.size() - 2);
        open.insert(open.end(), {samples.first(cut + 1), samples.subspan(cut)});
    }
}

}  // namespace driftback
