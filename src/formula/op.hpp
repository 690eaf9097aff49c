#pragma once

#include <cstdint>

namespace driftback {

/// The operations of an expression. All pass NaN on, but for the branch that a `where` does not take.
enum class Op : std::uint8_t {
    constant,
    variable,
    normal,
    clock,
    score,      // of the components of a point, and then a time; it has many values
    component,  // one value of a score
    lookup,     // an entry of a list of numbers, which only the host reads
    add,
    multiply,
    divide,
    power,
    min,
    max,
    less,  // 1 or 0
    equal,
    where,
    abs,
    floor,
    sqrt,
    exp,
    expm1,
    log,
    log1p,
    sin,
    cos,
    tanh,
    // The rest are taken from the C library, one lane at a time.
    asin,
    acos,
    atan2,
    erf,
    erfc,
};

/// What a step knows of itself: the times at its start and its end, its number from 0, and the time at the
/// start of the step before, which for the first is its own.
enum class Clock : std::uint8_t { time, next_time, step, previous_time };

/// An operation from `add` on, in double precision. Arguments that it does not have are ignored.
double compute(Op op, double a, double b, double c);

}  // namespace driftback
