#include "formula/tape.hpp"

#include <algorithm>
#include <cmath>

namespace driftback {

Tape::Tape(std::span<const Expr> outputs)
    : entries_{{Op::constant, 0, {}}}, values_{0}, outputs_(outputs.size()) {
    ExprMap<int> places;
    for (const Expr& part : parts_of(outputs)) {
        Entry entry{part.op(), part.index(), {}};
        for (std::size_t k = 0; k < part.args().size(); ++k) entry.args.at(k) = places.at(part.args()[k]);
        if (part.op() == Op::lookup) {
            entry.index = static_cast<int>(lists_.size());
            lists_.push_back(part.list());
        }
        places.emplace(part, static_cast<int>(entries_.size()));
        entries_.push_back(entry);
        values_.push_back(part.value());
    }
    for (const Expr& output : outputs) places_.push_back(places.at(output));
}

std::span<const double> Tape::operator()(std::span<const double> variables, const Clocks& clocks) {
    for (std::size_t i = 0; i < entries_.size(); ++i) {
        const auto& [op, index, args] = entries_[i];
        if (op == Op::variable) {
            values_[i] = variables[index];
        } else if (op == Op::clock) {
            values_[i] = clocks[index];
        } else if (op == Op::lookup) {
            values_[i] = lists_[index]->at(values_[args[0]]);
        } else if (op != Op::constant) {
            values_[i] = compute(op, values_[args[0]], values_[args[1]], values_[args[2]]);
        }
    }
    for (std::size_t k = 0; k < places_.size(); ++k) outputs_[k] = values_[places_[k]];
    return outputs_;
}

Interval Tape::over(Interval time) {
    bounds_.resize(entries_.size());
    for (std::size_t i = 0; i < entries_.size(); ++i) {
        const auto& [op, index, args] = entries_[i];
        if (op == Op::constant) {
            bounds_[i] = {values_[i], values_[i]};
        } else if (op == Op::clock) {
            bounds_[i] = time;
        } else if (op == Op::multiply && args[0] == args[1]) {
            bounds_[i] = enclose_square(bounds_[args[0]]);
        } else {
            bounds_[i] = enclose(op, bounds_[args[0]], bounds_[args[1]], bounds_[args[2]]);
        }
    }
    return bounds_[places_[0]];
}

std::optional<Tape::Fault> Tape::fault(int output) const {
    const auto bad = [&](int place) { return !std::isfinite(values_[place]); };
    if (!bad(places_[output])) return std::nullopt;
    for (int place = places_[output];;) {
        auto [op, index, args] = entries_[place];
        if (op == Op::where) args[values_[args[0]] != 0 ? 2 : 1] = 0;
        const auto* const cause = std::ranges::find_if(args, bad);
        if (cause == args.end()) return Fault{op, values_[args[0]]};
        place = *cause;
    }
}

}  // namespace driftback
