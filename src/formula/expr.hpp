#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <unordered_map>
#include <utility>
#include <vector>

#include "formula/op.hpp"

namespace driftback {

/// What an expression depends on. A uniform one is the same for all particles, so the host computes it.
enum class Rank : std::uint8_t { constant, uniform, varying };

/// Numbers that an expression can look up.
class NumberList {
public:
    explicit NumberList(std::vector<double> values);

    /// Entry ⌊place⌋, or the nearest one that there is.
    double at(double place) const;
    std::uint64_t hash() const { return hash_; }

private:
    std::vector<double> values_;
    std::uint64_t hash_ = 0;
};

using SharedList = std::shared_ptr<const NumberList>;

/// An immutable expression. Building one folds constants, drops zeros and ones, and gathers the uniform
/// factors of a product; sums keep their order. Equal expressions have equal keys however they came about.
class Expr {
public:
    /// A 128-bit hash of the structure.
    using Key = std::pair<std::uint64_t, std::uint64_t>;

    Expr(double value = 0);  // NOLINT(google-explicit-constructor): numbers are expressions
    static Expr variable(int index);
    /// One of the standard normals that a source gives each step.
    static Expr normal(int source, int index);
    static Expr clock(Clock which);
    /// The operation on these arguments, simplified. Only `component` takes an index.
    static Expr apply(Op op, std::vector<Expr> args, int index = 0);

    /// `place` must not vary between particles.
    static Expr lookup(const SharedList& list, const Expr& place);
    /// The same operation on other arguments.
    Expr with_args(std::vector<Expr> args) const;

    Op op() const;
    Rank rank() const;
    const Key& key() const;
    const std::vector<Expr>& args() const;
    const Expr& operator[](int arg) const { return args()[arg]; }
    /// Of a constant; for a normal, its source.
    double value() const;
    int index() const;
    const SharedList& list() const;

    bool is(double number) const { return op() == Op::constant && value() == number; }
    bool operator==(const Expr& other) const { return key() == other.key(); }
    /// Whether it is a product whose first factor depends on less than its second.
    bool is_scaled() const { return op() == Op::multiply && (*this)[0].rank() < rank(); }

private:
    struct Node;
    Expr(Op op, std::vector<Expr> args, double value, int index);
    static Expr product(Expr a, Expr b);

    std::shared_ptr<Node> node_;
};

using Exprs = std::vector<Expr>;

struct ExprHash {
    std::size_t operator()(const Expr& e) const { return e.key().first; }
};
template <class T>
using ExprMap = std::unordered_map<Expr, T, ExprHash>;

/// Each distinct part of `roots` once, after its arguments. Passes go through this list instead of recursing,
/// so the length of a formula does not bear on the stack.
Exprs parts_of(std::span<const Expr> roots);

/// Variables first, …, first + count − 1.
Exprs variables(int count, int first = 0);

inline Expr call(Op op, const Expr& a) {
    return Expr::apply(op, {a});
}
inline Expr operator+(const Expr& a, const Expr& b) {
    return Expr::apply(Op::add, {a, b});
}
inline Expr operator*(const Expr& a, const Expr& b) {
    return Expr::apply(Op::multiply, {a, b});
}
inline Expr operator/(const Expr& a, const Expr& b) {
    return Expr::apply(Op::divide, {a, b});
}
inline Expr operator-(const Expr& a) {
    return -1 * a;
}
inline Expr operator-(const Expr& a, const Expr& b) {
    return a + -b;
}
inline Expr& operator+=(Expr& a, const Expr& b) {
    return a = a + b;
}
/// Over the entries of `a`.
inline Expr dot(const Exprs& a, const Exprs& b) {
    Expr sum;
    for (std::size_t k = 0; k < a.size(); ++k) sum += a[k] * b[k];
    return sum;
}
inline Expr pow(const Expr& a, const Expr& b) {
    return Expr::apply(Op::power, {a, b});
}
inline Expr min(const Expr& a, const Expr& b) {
    return Expr::apply(Op::min, {a, b});
}
inline Expr max(const Expr& a, const Expr& b) {
    return Expr::apply(Op::max, {a, b});
}
inline Expr less(const Expr& a, const Expr& b) {
    return Expr::apply(Op::less, {a, b});
}
inline Expr equal(const Expr& a, const Expr& b) {
    return Expr::apply(Op::equal, {a, b});
}
inline Expr where(const Expr& test, const Expr& yes, const Expr& no) {
    return Expr::apply(Op::where, {test, yes, no});
}
inline Expr abs(const Expr& a) {
    return call(Op::abs, a);
}
inline Expr floor(const Expr& a) {
    return call(Op::floor, a);
}
inline Expr sqrt(const Expr& a) {
    return call(Op::sqrt, a);
}
inline Expr exp(const Expr& a) {
    return call(Op::exp, a);
}
inline Expr expm1(const Expr& a) {
    return call(Op::expm1, a);
}
inline Expr log(const Expr& a) {
    return call(Op::log, a);
}
inline Expr sign(const Expr& a) {
    return less(0, a) - less(a, 0);
}

}  // namespace driftback
