#pragma once

#include <array>
#include <optional>
#include <span>
#include <vector>

#include "formula/expr.hpp"
#include "formula/interval.hpp"

namespace driftback {

/// The readings of the clocks, in the order of `Clock`.
using Clocks = std::array<double, 4>;

/// Evaluates expressions on the host, in double precision. They may hold neither noise nor a score.
class Tape {
public:
    explicit Tape(std::span<const Expr> outputs);

    /// The outputs, which last until the next call.
    std::span<const double> operator()(std::span<const double> variables, const Clocks& clocks);

    /// Bounds on the first output over a range of times. It must depend on nothing else.
    Interval over(Interval time);

    struct Fault {
        Op op;
        double argument;  // the first
    };
    /// If this output of the last call was not finite, the operation that first made it so.
    std::optional<Fault> fault(int output) const;

private:
    struct Entry {
        Op op;
        int index;
        std::array<int, 3> args;  // absent ones point at a zero
    };

    std::vector<Entry> entries_;
    std::vector<SharedList> lists_;  // by the index of a lookup
    std::vector<double> values_;
    std::vector<Interval> bounds_;
    std::vector<int> places_;  // of the outputs
    std::vector<double> outputs_;
};

}  // namespace driftback
