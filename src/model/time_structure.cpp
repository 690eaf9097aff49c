#include "model/time_structure.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <unordered_set>

#include "formula/calculus.hpp"
#include "formula/scan.hpp"
#include "formula/tape.hpp"

namespace driftback {
namespace {

bool coincide(double a, double b) {
    return std::abs(a - b) <= 8e-15 * std::max(std::abs(a), std::abs(b));
}

/// Sorts them, and keeps one of any that differ only by rounding.
void tidy(std::vector<double>& times) {
    std::ranges::sort(times);
    times.erase(std::unique(times.begin(), times.end(), coincide), times.end());
}

bool is_timed(const Expr& e) {
    if (e.rank() != Rank::uniform) return false;
    return std::ranges::none_of(parts_of({&e, 1}), [](const Expr& part) { return part.op() == Op::lookup; });
}

/// A threshold in x that moves with time is no jump in time, so it is held where it is at time `t`.
Exprs with_still_thresholds(std::span<const Expr> formulas, double t) {
    ExprMap<Expr> images;
    const auto image = [&](const Expr& e) { return images.at(e); };
    for (const Expr& part : parts_of(formulas)) {
        Exprs args(part.args().size());
        std::ranges::transform(part.args(), args.begin(), image);
        const bool jumps = part.op() == Op::less || part.op() == Op::floor || part.op() == Op::equal;
        if (jumps && part.rank() == Rank::varying) args = evaluated_at(args, {}, t);
        images.emplace(part, args == part.args() ? part : part.with_args(args));
    }
    Exprs still(formulas.size());
    std::ranges::transform(formulas, still.begin(), image);
    return still;
}

Exprs at_typical_state(std::span<const Expr> formulas, const Mixture& start) {
    const std::vector<double> mean = start.mean();
    const std::vector<double> variance = start.variance();
    return substituted(formulas, [&](const Expr& leaf) -> Expr {
        if (leaf.op() != Op::variable) return leaf;
        const int c = leaf.index();
        const double x =
            c < start.dimension() ? (1 + 0.01 * std::cos(c)) * mean[c] + 0.37 * std::sqrt(variance[c]) : 0;
        return x != 0 ? x : 1 + 0.01 * std::cos(c);
    });
}

/// Those of `whole` that depend on time, and the largest parts of the formulas that depend on nothing else.
Exprs timed_functions(std::span<const Expr> formulas, Exprs whole) {
    for (const Expr& part : parts_of(formulas)) {
        if (part.rank() == Rank::varying) whole.insert(whole.end(), part.args().begin(), part.args().end());
    }
    std::unordered_set<Expr, ExprHash> seen;
    std::erase_if(whole, [&](const Expr& e) { return !seen.insert(e).second || !is_timed(e); });
    return whole;
}

/// The largest p below 1 for which one of the functions grows like distance^−p.
double integrable_power(const Exprs& functions, const std::vector<double>& poles, double t_end) {
    Tape tape(functions);
    double strongest = 0;
    for (const double pole : poles) {
        const double side = pole > t_end / 2 ? -t_end : t_end;
        const std::span<const double> at_far = tape({}, {pole + 0x1p-30 * side});
        const std::vector<double> far(at_far.begin(), at_far.end());
        const std::span<const double> near = tape({}, {pole + 0x1p-40 * side});
        for (std::size_t k = 0; k < far.size(); ++k) {
            const double power = std::log2(near[k] / far[k]) / 10;
            if (power < 0.99) strongest = std::max(strongest, power);
        }
    }
    return strongest;
}

/// The stretches between the flips, which are sorted.
std::vector<Interval> pieces_between(const std::vector<Interval>& flips, double t_end) {
    std::vector<Interval> pieces;
    double from = 0;
    for (const Interval& flip : flips) {
        if (flip.low > from) pieces.push_back({from, flip.low});
        from = std::max(from, flip.high);
    }
    if (from < t_end) pieces.push_back({from, t_end});
    return pieces;
}

/// Towards each pole from both sides, halving the distance down to `gap`.
void add_graded(const TimeStructure& structure, double gap, std::vector<double>& times) {
    for (const double pole : structure.poles) {
        times.push_back(pole);
        // NOLINTNEXTLINE(bugprone-float-loop-counter): halving is exact
        for (double distance = structure.t_end / 4; distance >= gap; distance /= 2)
            times.insert(times.end(), {pole - distance, pole + distance});
    }
}

}  // namespace

TimeStructure TimeStructure::of(std::span<const Expr> formulas, double t_end, const Mixture& start) {
    TimeStructure structure{t_end};
    if (!contains(formulas, Expr::clock(Clock::time))) return structure;
    std::vector<Interval> flips;
    for (const Expr& test : switches_in(formulas)) {
        if (!is_timed(test) || flips.size() > most_breaks) continue;
        std::ranges::copy(flips_of(test, {0, t_end}, most_breaks + 1), std::back_inserter(flips));
    }
    structure.complete = flips.size() <= most_breaks;
    if (!structure.complete) return structure;
    std::ranges::sort(flips, {}, &Interval::low);
    for (const Interval& flip : flips) structure.breaks.push_back(flip.low < 1e-60 * t_end ? 0 : flip.high);
    tidy(structure.breaks);

    const std::vector<Interval> pieces = pieces_between(flips, t_end);
    const Exprs whole = at_typical_state(with_still_thresholds(formulas, t_end / 2), start);
    const Exprs functions = timed_functions(formulas, whole);
    double parts = 1;
    for (const Expr& function : functions) parts += static_cast<double>(parts_of({&function, 1}).size());
    for (const Expr& function : functions) {
        const Profile profile(function, pieces, static_cast<int>(std::clamp(1e7 / parts, 128.0, 0x1p18)));
        std::ranges::copy(profile.poles(), std::back_inserter(structure.poles));
        const double variation = profile.variation();
        profile.bisect([&](const Profile::Cell& cell) {
            const auto [low, high] = cell.range;
            const auto near = [&](double pole) { return std::abs(pole - low) < 4 * cell.range.width(); };
            if (low > 0 && std::ranges::none_of(profile.poles(), near)) structure.features.push_back(low);
            const double height = cell.mass / (high - low);
            const double allowed = height > 4 * variation ? 0.1 * height : 0.25 * variation;
            return cell.peak > allowed && cell.missed > 1e-5 * variation * t_end;
        });
    }
    for (double& pole : structure.poles) pole = pole < 1e-15 * t_end ? 0 : pole;
    tidy(structure.poles);
    structure.pole_power = integrable_power(whole, structure.poles, t_end);
    tidy(structure.features);
    std::erase_if(structure.features, [&](double t) {
        const auto next = std::ranges::lower_bound(structure.breaks, t * (1 - 8e-15));
        return next != structure.breaks.end() && coincide(*next, t);
    });
    return structure;
}

TimeStructure TimeStructure::briefer_than(double length) const {
    TimeStructure brief = *this;
    brief.features.clear();
    for (std::size_t k = 0; k < features.size(); ++k) {
        const double before = features[k] - (k > 0 ? features[k - 1] : 0);
        const double after = (k + 1 < features.size() ? features[k + 1] : t_end) - features[k];
        if (std::min(before, after) < length) brief.features.push_back(features[k]);
    }
    return brief;
}

std::vector<double> TimeStructure::stops() const {
    std::vector<double> times = features;
    for (const double t : breaks) times.insert(times.end(), {t - 1e-12 * t_end, t + 1e-12 * t_end});
    add_graded(*this, 0x1p-30 * t_end, times);
    std::erase_if(times, [&](double t) { return t <= 0 || t >= t_end; });
    tidy(times);
    return times;
}

double TimeStructure::pole_gap(double steps) const {
    if (poles.empty()) return 0;
    const int octaves =
        std::max(20 + 2 * std::ilogb(steps), static_cast<int>((10 + std::log2(steps)) / (1 - pole_power)));
    // Only near zero can times come as close as one likes.
    return std::ldexp(t_end, -std::min(octaves, poles.back() == 0 ? 300 : 42));
}

double TimeStructure::omitted_share(double steps) const {
    return pole_power > 0 ? std::pow(pole_gap(steps) / t_end, 1 - pole_power) : 0;
}

StepTimes TimeStructure::fitted(std::vector<double> nominal, double share) const {
    const bool falls = nominal.back() < nominal.front();
    if (falls) std::ranges::reverse(nominal);
    const auto steps = static_cast<double>(nominal.size() - 1);
    StepTimes result;
    result.pole_gap = pole_gap(steps);

    std::vector<double> knots = features;
    knots.insert(knots.end(), breaks.begin(), breaks.end());
    add_graded(*this, result.pole_gap / 4, knots);
    std::erase_if(knots, [&](double t) { return t <= nominal.front() || t >= nominal.back(); });
    if (!knots.empty()) knots.insert(knots.end(), {nominal.front(), nominal.back()});
    tidy(knots);

    std::vector<double> added = knots;
    const double least = std::ceil(share * steps - 1e-9);
    for (std::size_t k = 1; k < knots.size(); ++k) {
        const double length = knots[k] - knots[k - 1];
        if (length >= share * (nominal.back() - nominal.front())) continue;
        const auto parts = static_cast<int>(std::min(least, length / (2e-13 * knots[k])));
        for (int part = 1; part < parts; ++part) added.push_back(knots[k - 1] + length * part / parts);
    }
    std::ranges::sort(added);

    auto next = added.begin();
    for (const double t : nominal) {
        for (; next != added.end() && (*next < t || coincide(*next, t)); ++next) {
            if (!coincide(*next, t)) result.times.push_back(*next);
        }
        result.nominal.push_back(static_cast<int>(result.times.size()));
        result.times.push_back(t);
    }
    if (!falls) return result;
    std::ranges::reverse(result.times);
    std::ranges::reverse(result.nominal);
    for (int& place : result.nominal) place = static_cast<int>(result.times.size()) - 1 - place;
    return result;
}

std::vector<double> halved(const std::vector<double>& times) {
    std::vector<double> fine = {times.front()};
    for (std::size_t k = 1; k < times.size(); ++k)
        fine.insert(fine.end(), {std::midpoint(times[k - 1], times[k]), times[k]});
    return fine;
}

}  // namespace driftback
