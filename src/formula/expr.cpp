#include "formula/expr.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <optional>
#include <unordered_set>

namespace driftback {
namespace {

std::uint64_t mixed(std::uint64_t x) {
    x = (x ^ x >> 30) * 0xBF58476D1CE4E5B9;
    x = (x ^ x >> 27) * 0x94D049BB133111EB;
    return x ^ x >> 31;
}

void absorb(Expr::Key& key, std::uint64_t first, std::uint64_t second) {
    key.first = mixed(key.first + 0x9E3779B97F4A7C15 + first);
    key.second = mixed(key.second + std::rotl(key.first, 23) + second);
    key.first += key.second;
}

bool cancel(const Expr& a, const Expr& b) {
    const auto parts = [](const Expr& e) {
        return e.is_scaled() && e[0].op() == Op::constant ? std::pair{e[0].value(), e[1]} : std::pair{1.0, e};
    };
    return parts(a).second == parts(b).second && parts(a).first == -parts(b).first;
}

/// Whole and half powers become products, which are faster, and exact for a negative base.
std::optional<Expr> simple_power(const Expr& base, const Expr& exponent) {
    if (exponent.op() != Op::constant) return std::nullopt;
    const double p = exponent.value();
    if (!(std::abs(p) <= 1e9) || 2 * p != std::floor(2 * p)) return std::nullopt;
    if (p < 0) return 1 / pow(base, -p);
    if (p == 0) return Expr(1);
    if (p != std::floor(p)) return pow(base, p - 0.5) * sqrt(base);
    const Expr half = pow(base, std::floor(p / 2));
    return std::fmod(p, 2) == 0 ? half * half : half * half * base;
}

std::optional<Expr> simple_quotient(const Expr& a, const Expr& b) {
    if (a.is(0)) return a;
    int exponent = 0;
    if (b.op() == Op::constant && std::abs(std::frexp(b.value(), &exponent)) == 0.5) return 1 / b.value() * a;
    return std::nullopt;
}

std::optional<Expr> simplified(Op op, const Exprs& args) {
    switch (op) {
        case Op::add:
            if (args[0].is(0)) return args[1];
            if (args[1].is(0)) return args[0];
            return cancel(args[0], args[1]) ? std::optional<Expr>(0) : std::nullopt;
        case Op::divide:
            return simple_quotient(args[0], args[1]);
        case Op::power:
            return simple_power(args[0], args[1]);
        case Op::where:
            if (args[1] == args[2] || args[0].is(0)) return args[2];
            return args[0].op() == Op::constant ? std::optional(args[1]) : std::nullopt;
        case Op::min:
        case Op::max:
            return args[0] == args[1] ? std::optional(args[0]) : std::nullopt;
        default:
            return std::nullopt;
    }
}

}  // namespace

NumberList::NumberList(std::vector<double> values) : values_(std::move(values)) {
    for (const double value : values_) hash_ = mixed(hash_ + 1 + std::bit_cast<std::uint64_t>(value));
}

double NumberList::at(double place) const {
    if (std::isnan(place)) return place;
    return values_[static_cast<std::size_t>(std::clamp(place, 0.0, static_cast<double>(values_.size() - 1)))];
}

struct Expr::Node {
    Op op{};
    Rank rank{};
    int index = 0;
    double value = 0;
    Key key;
    Exprs args;
    SharedList list;

    /// Frees a long chain in a loop, not by recursion.
    ~Node() {
        while (!args.empty()) {
            const Expr last = std::move(args.back());
            args.pop_back();
            if (last.node_.use_count() > 1) continue;
            for (Expr& arg : last.node_->args) args.push_back(std::move(arg));
            last.node_->args.clear();
        }
    }
};

Expr::Expr(Op op, Exprs args, double value, int index) : node_(std::make_shared<Node>()) {
    Node& node = *node_;
    node.op = op;
    node.index = index;
    node.value = value;
    node.rank = op == Op::clock ? Rank::uniform : Rank::constant;
    if (op == Op::variable || op == Op::normal || op == Op::score) node.rank = Rank::varying;
    absorb(node.key, static_cast<std::uint64_t>(op), 0);
    absorb(node.key, std::bit_cast<std::uint64_t>(value), index);
    for (const Expr& arg : args) {
        node.rank = std::max(node.rank, arg.rank());
        absorb(node.key, arg.key().first, arg.key().second);
    }
    node.args = std::move(args);
}

Expr::Expr(double value) : Expr(Op::constant, {}, value + 0.0, 0) {}

Expr Expr::variable(int index) {
    return {Op::variable, {}, 0, index};
}

Expr Expr::normal(int source, int index) {
    return {Op::normal, {}, static_cast<double>(source), index};
}

Expr Expr::clock(Clock which) {
    return {Op::clock, {}, 0, static_cast<int>(which)};
}

Expr Expr::apply(Op op, Exprs args, int index) {
    if (op != Op::score && std::ranges::all_of(args, [](const Expr& e) { return e.op() == Op::constant; })) {
        std::array<double, 3> values{};
        std::ranges::transform(args, values.begin(), &Expr::value);
        return compute(op, values[0], values[1], values[2]);
    }
    if (op == Op::multiply) return product(args[0], args[1]);
    if (std::optional<Expr> simple = simplified(op, args)) return *simple;
    if (op == Op::add && args[1].key() < args[0].key()) std::swap(args[0], args[1]);
    return {op, std::move(args), 0, index};
}

Expr Expr::lookup(const SharedList& list, const Expr& place) {
    if (place.op() == Op::constant) return list->at(place.value());
    Expr entry(Op::lookup, {place}, static_cast<double>(list->hash() >> 11), 0);
    entry.node_->list = list;
    return entry;
}

Expr Expr::with_args(Exprs args) const {
    return op() == Op::lookup ? lookup(list(), args[0]) : apply(op(), std::move(args), index());
}

const SharedList& Expr::list() const {
    return node_->list;
}

Expr Expr::product(Expr a, Expr b) {
    if (std::pair(b.rank(), b.key()) < std::pair(a.rank(), a.key())) std::swap(a, b);
    if (a.is(0)) return a;
    if (a.is(1)) return b;
    if (b.is_scaled()) return a.rank() < b.rank() ? a * b[0] * b[1] : b[0] * (a * b[1]);
    if (a.is_scaled() && a.rank() == b.rank()) return a[0] * (a[1] * b);
    return {Op::multiply, {a, b}, 0, 0};
}

Op Expr::op() const {
    return node_->op;
}
Rank Expr::rank() const {
    return node_->rank;
}
const Expr::Key& Expr::key() const {
    return node_->key;
}
const Exprs& Expr::args() const {
    return node_->args;
}
double Expr::value() const {
    return node_->value;
}
int Expr::index() const {
    return node_->index;
}

Exprs parts_of(std::span<const Expr> roots) {
    Exprs parts;
    std::unordered_set<Expr, ExprHash> seen;
    std::vector<std::pair<const Expr*, std::size_t>> open;  // each with the next argument to visit
    for (const Expr& root : roots) {
        if (seen.insert(root).second) open.emplace_back(&root, 0);
        while (!open.empty()) {
            const Expr& part = *open.back().first;
            if (const std::size_t next = open.back().second++; next == part.args().size()) {
                parts.push_back(part);
                open.pop_back();
            } else if (seen.insert(part.args()[next]).second) {
                open.emplace_back(&part.args()[next], 0);
            }
        }
    }
    return parts;
}

Exprs variables(int count, int first) {
    Exprs all(count);
    for (int i = 0; i < count; ++i) all[i] = Expr::variable(first + i);
    return all;
}

}  // namespace driftback
