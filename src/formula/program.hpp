#pragma once

#include <array>
#include <vector>

#include "formula/expr.hpp"

namespace driftback {

/// A place to read from: a row of the block if it is not negative, and otherwise the coefficient ~operand.
using Operand = int;
inline constexpr int no_row = -1;

/// coefficient · first · second, where either row may be absent. A GPU reads it in one access.
struct alignas(16) Term {
    int coefficient;
    int first;
    int second;
};

/// One sweep over a block. `add` sums the terms a, …, b − 1 in order, which covers all arithmetic but
/// division, and then takes the square root if c is 1. `score` makes call number b, at the point in the rows
/// from a, with the rows from c to work in.
struct alignas(16) Instruction {
    Op op;
    int out;
    Operand a = 0;
    Operand b = 0;
    Operand c = 0;
};

struct Assignment {
    int variable;
    Expr value;
};

inline constexpr int noise_sources = 3;

/// Where a program finds its inputs. Variable i is in row i.
struct RowPlan {
    std::array<int, noise_sources> normals{};  // the first row of each source
    int first_free = 0;
    int score_work = 0;  // the rows that a score needs to work in
};

/// Straight-line code for a block of particles.
struct Program {
    std::vector<Instruction> instructions;
    std::vector<Term> terms;
    Exprs coefficients;  // uniform: the host computes them for each step
    Exprs score_times;   // one for each call
    int rows = 0;
};

/// Makes all of the assignments at once. Each distinct part is computed once, and uniform parts not at all.
Program compile(const std::vector<Assignment>& assignments, const RowPlan& plan);

}  // namespace driftback
