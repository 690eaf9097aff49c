#pragma once

// Runs one instruction of a Program over a block. Products and sums are rounded one by one, as the host
// rounds them, so that a formula such as sqrt(1 − x/K) is exactly zero where it should be.

#include "core/block.hpp"
#include "core/elementary.hpp"
#include "formula/program.hpp"

namespace driftback {
namespace detail {

/// The sums of `Parts` packs of N registers stay in registers while the terms stream past. A CPU reads a
/// register at a time, and a GPU its whole pack.
template <int Parts, int N, class Real>
DRIFTBACK_SWEEP void sum_sweep(Block block, const Instruction& in, const Term* terms,
                               const Real* coefficients, Rows<Real> rows) {
    using Part = Pack<Real, N>;
    constexpr int part_lanes = N * register_lanes<Real>;
    const Term* begin = terms + in.a;
    const Term* end = terms + in.b;
    const bool root = in.c != 0;
    Real* out = rows[in.out];
    for (int lane = 0; lane < block.lanes; lane += Parts * part_lanes) {
        Part sum[Parts];
        const auto take = [&](const Term term, const auto& combine) {
            const Part scale = coefficients[term.coefficient];
            const auto each = [&](const auto& value) {
                DRIFTBACK_UNROLL
                for (int i = 0; i < Parts; ++i) sum[i] = combine(i, value(Lanes<Real, N>{i * part_lanes}));
            };
            if (term.first == no_row) return each([&](auto) { return scale; });
            const Real* first = rows[term.first] + lane;
            if (term.second == no_row) return each([&](auto at) { return scale * at(first); });
            const Real* second = rows[term.second] + lane;
            each([&](auto at) { return scale * at(first) * at(second); });
        };
        take(*begin, [](int, const Part& value) { return value; });
        for (const Term* term = begin + 1; term != end; ++term) {
            take(*term, [&](int i, const Part& value) { return sum[i] + value; });
        }
        if (root) {
            DRIFTBACK_UNROLL
            for (int i = 0; i < Parts; ++i) sum[i] = sqrt(sum[i]);
        }
        DRIFTBACK_UNROLL
        for (int i = 0; i < Parts; ++i) Lanes<Real, N>{i * part_lanes}.put(out + lane, sum[i]);
    }
}

/// out = f(a, b, c). What f does not use is not loaded.
template <class Real, class F>
DRIFTBACK_SWEEP void map_sweep(Block block, Instruction in, const Real* coefficients, Rows<Real> rows,
                               const F& f) {
    for_lanes<Real>(block, [&](auto at) {
        const auto read = [&](Operand from) {
            return from >= 0 ? at(rows[from]) : Pack<Real>(coefficients[~from]);
        };
        at.put(rows[in.out], f(read(in.a), read(in.b), read(in.c)));
    });
}

template <class Real>
DRIFTBACK_OUTLINED Real library_function(Op op, Real a, Real b) {
    if (op == Op::asin) return std::asin(a);
    if (op == Op::acos) return std::acos(a);
    if (op == Op::atan2) return std::atan2(a, b);
    return op == Op::erf ? std::erf(a) : std::erfc(a);
}

template <class Real>
DRIFTBACK_SWEEP void library_sweep(Block block, Instruction in, const Real* coefficients, Rows<Real> rows) {
    for (int lane = 0; lane < block.lanes; ++lane) {
        const auto read = [&](Operand from) { return from >= 0 ? rows[from][lane] : coefficients[~from]; };
        rows[in.out][lane] = library_function(in.op, read(in.a), read(in.b));
    }
}

template <class Real>
DRIFTBACK_OUTLINED void transcendental_sweep(Block block, Instruction in, const Real* coefficients,
                                             Rows<Real> rows) {
    using P = const Pack<Real>&;
    if (one_lane) block.lanes = chains;  // which a GPU's compiler must know
    const auto map = [&](const auto& f) { map_sweep(block, in, coefficients, rows, f); };
    // clang-format off
    switch (in.op) {
        case Op::power: return map([](P a, P b, P) { return where_equal(b, 0, 1, exp(b * log(a))); });
        case Op::exp:   return map([](P a, P, P) { return exp(a); });
        case Op::expm1: return map([](P a, P, P) { return expm1(a); });
        case Op::log:   return map([](P a, P, P) { return log(a); });
        case Op::log1p: return map([](P a, P, P) { return log1p(a); });
        case Op::sin:   return map([](P a, P, P) { return sin(a); });
        case Op::cos:   return map([](P a, P, P) { return cos(a); });
        case Op::tanh:  return map([](P a, P, P) { return tanh(a); });
        default:        return library_sweep(block, in, coefficients, rows);
    }
    // clang-format on
}

}  // namespace detail

/// Any instruction but a score.
template <class Real>
DRIFTBACK_FUNCTION void execute(Block block, const Instruction& in, const Term* terms,
                                const Real* coefficients, Rows<Real> rows) {
    using P = const Pack<Real>&;
    if (in.op == Op::add) {
        if constexpr (one_lane) {
            return detail::sum_sweep<1, chains>(block, in, terms, coefficients, rows);
        } else {
            constexpr int many = 4 * chains;  // half of the processor's registers
            if (block.lanes % (many * register_lanes<Real>) == 0)
                return detail::sum_sweep<many, 1>(block, in, terms, coefficients, rows);
            return detail::sum_sweep<chains, 1>(block, in, terms, coefficients, rows);
        }
    }
    const auto map = [&](const auto& f) { detail::map_sweep(block, in, coefficients, rows, f); };
    // clang-format off
    switch (in.op) {
        case Op::divide: return map([](P a, P b, P) { return a / b; });
        case Op::min:    return map([](P a, P b, P) { return unless_nan(a, where_greater(b, a, a, b)); });
        case Op::max:    return map([](P a, P b, P) { return unless_nan(a, larger(a, b)); });
        case Op::less:   return map([](P a, P b, P) { return unless_nan(a, unless_nan(b, where_greater(b, a, 1, 0))); });
        case Op::equal:  return map([](P a, P b, P) { return unless_nan(a, unless_nan(b, where_equal(a, b, 1, 0))); });
        case Op::where:  return map([](P a, P b, P c) { return unless_nan(a, where_equal(a, 0, c, b)); });
        case Op::abs:    return map([](P a, P, P) { return abs(a); });
        case Op::floor:  return map([](P a, P, P) { return floor(a); });
        default:         return detail::transcendental_sweep(block, in, coefficients, rows);
    }
    // clang-format on
}

}  // namespace driftback
