#include "formula/program.hpp"

#include <algorithm>
#include <optional>
#include <unordered_set>

#include "core/interrupt.hpp"

namespace driftback {
namespace {

struct Product {
    Expr coefficient;
    Exprs factors;  // at most two
};

/// A part that gets a row, and what it reads.
struct Step {
    Expr part;
    std::vector<Product> products;  // if it is a sum
    Exprs reads;
};

bool is_arithmetic(const Expr& e) {
    return e.op() == Op::add || e.op() == Op::multiply || e.op() == Op::sqrt;
}
bool varies(const Expr& e) {
    return e.rank() == Rank::varying;
}

/// Folds sums and products that have one use into the step that uses them. Their order of rounding stays.
class Folding {
public:
    explicit Folding(const Exprs& roots) : parts_(parts_of(roots)) {
        for (const Expr& root : roots) ++uses_[root];
        // Scaling is free wherever it is used, so each such use is a use of what is scaled.
        for (auto part = parts_.rbegin(); part != parts_.rend(); ++part) {
            for (const Expr& arg : part->args()) uses_[arg] += part->is_scaled() ? uses_[*part] : 1;
        }
        needed_.insert(roots.begin(), roots.end());
    }

    /// In an order in which they can be done.
    std::vector<Step> steps() {
        std::vector<Step> steps;
        for (auto part = parts_.rbegin(); part != parts_.rend(); ++part) {
            if (!varies(*part) || part->args().empty() || !needed_.contains(*part)) continue;
            Step step{*part, {}, {}};
            if (is_arithmetic(*part)) {
                step.products = products_of(*part);
                for (const Product& p : step.products)
                    step.reads.insert(step.reads.end(), p.factors.begin(), p.factors.end());
            } else {
                std::ranges::copy_if(part->args(), std::back_inserter(step.reads), varies);
            }
            needed_.insert(step.reads.begin(), step.reads.end());
            steps.push_back(std::move(step));
        }
        std::ranges::reverse(steps);
        return steps;
    }

private:
    bool folds(const Expr& e, Op op) const { return e.op() == op && varies(e) && uses_.at(e) == 1; }

    Product product_of(const Expr& e) const {
        if (!varies(e)) return {e, {}};
        const Expr& rest = e.is_scaled() ? e[1] : e;
        return {e.is_scaled() ? e[0] : 1, folds(rest, Op::multiply) ? rest.args() : Exprs{rest}};
    }

    std::vector<Product> products_of(Expr sum) const {
        if (sum.op() == Op::sqrt) {
            if (!folds(sum[0], Op::add)) return {product_of(sum[0])};
            sum = Expr(sum[0]);
        }
        if (sum.op() == Op::multiply) return {sum.is_scaled() ? product_of(sum) : Product{1, sum.args()}};
        std::vector<Product> products;
        do {
            const int inner = folds(sum[1], Op::add) ? 1 : 0;
            products.push_back(product_of(sum[1 - inner]));
            sum = Expr(sum[inner]);
        } while (folds(sum, Op::add));
        products.push_back(product_of(sum));
        std::ranges::reverse(products);
        return products;
    }

    Exprs parts_;
    ExprMap<long> uses_;
    std::unordered_set<Expr, ExprHash> needed_;
};

/// Gives each step a row, and takes it back after its last use, so that a block stays in the first cache.
class Emitter {
public:
    Emitter(const std::vector<Assignment>& assignments, const RowPlan& plan) : plan_(plan) {
        program_.rows = plan.first_free + plan.score_work;
        Exprs roots;
        for (const auto& [variable, value] : assignments) {
            roots.push_back(value);
            targets_.emplace(value, variable);
        }
        const std::vector<Step> steps = Folding(roots).steps();
        for (std::size_t k = 0; k < steps.size(); ++k) {
            for (const Expr& read : steps[k].reads) last_use_[read] = k;
            if (steps[k].part.op() == Op::score) reserve_point(steps[k]);
        }
        for (const Expr& root : roots) last_use_[root] = steps.size();
        for (std::size_t k = 0; k < steps.size(); ++k) {
            if (k % 65536 == 65535) check_stop();
            emit(steps[k], k);
        }

        // A variable that is assigned to another is first put aside, since it may be overwritten itself.
        for (const auto& [variable, value] : assignments) {
            if (value.op() == Op::variable && !rows_.contains(value))
                rows_.emplace(value, copy(value, fresh_row()));
        }
        for (const auto& [variable, value] : assignments) copy(value, variable);
    }

    Program result() && { return std::move(program_); }

private:
    int reserve(int count) { return std::exchange(program_.rows, program_.rows + count); }

    /// A score reads consecutive rows. Unless they are the variables', the point is computed into its own.
    void reserve_point(const Step& call) {
        const int d = static_cast<int>(call.part.args().size()) - 1;
        const bool at_state = std::ranges::equal(std::span(call.part.args()).first(d), variables(d));
        const int first = at_state ? 0 : reserve(d);
        points_.emplace(call.part, first);
        for (int c = 0; c < d && !at_state; ++c) reserved_.emplace(call.part[c], first + c);
    }

    int fresh_row() {
        if (free_.empty()) free_.push_back(reserve(1));
        const int row = free_.back();
        free_.pop_back();
        temporary_.insert(row);
        return row;
    }

    int coefficient(const Expr& e) {
        const auto [entry, added] = coefficients_.emplace(e, static_cast<int>(coefficients_.size()));
        if (added) program_.coefficients.push_back(e);
        return entry->second;
    }

    Operand operand(const Expr& e) {
        if (!varies(e)) return ~coefficient(e);
        if (const auto row = rows_.find(e); row != rows_.end()) return row->second;
        return e.op() == Op::variable ? e.index() : plan_.normals.at(static_cast<int>(e.value())) + e.index();
    }

    Instruction sum_of(const std::vector<Product>& products) {
        const auto first = static_cast<int>(program_.terms.size());
        for (const auto& [scale, factors] : products) {
            program_.terms.push_back({coefficient(scale), factors.empty() ? no_row : operand(factors[0]),
                                      factors.size() < 2 ? no_row : operand(factors[1])});
        }
        return {Op::add, 0, first, static_cast<int>(program_.terms.size())};
    }

    int copy(const Expr& value, int row) {
        if (varies(value) && operand(value) == row) return row;
        program_.instructions.push_back(sum_of({varies(value) ? Product{1, {value}} : Product{value, {}}}));
        return program_.instructions.back().out = row;
    }

    int row_for(const Expr& part, std::size_t now) {
        if (const auto row = reserved_.find(part); row != reserved_.end()) return row->second;
        const auto target = targets_.find(part);
        if (target == targets_.end()) return fresh_row();
        const auto old = last_use_.find(Expr::variable(target->second));
        return old == last_use_.end() || old->second <= now ? target->second : fresh_row();
    }

    void emit(const Step& step, std::size_t now) {
        const Expr& part = step.part;
        if (part.op() == Op::component) {
            rows_.emplace(part, rows_.at(part[0]) + part.index());
            return;
        }
        Instruction instruction{part.op(), 0};
        if (part.op() == Op::score) {
            const int d = static_cast<int>(part.args().size()) - 1;
            for (int c = 0; c < d; ++c) copy(part[c], points_.at(part) + c);
            instruction = {Op::score, reserve(d), points_.at(part),
                           static_cast<int>(program_.score_times.size()), plan_.first_free};
            program_.score_times.push_back(part[d]);
        } else if (is_arithmetic(part)) {
            instruction = sum_of(step.products);
            instruction.c = part.op() == Op::sqrt ? 1 : 0;
        } else {
            const auto arg = [&](std::size_t k) {
                return operand(part.args()[std::min(k, part.args().size() - 1)]);
            };
            instruction = {part.op(), 0, arg(0), arg(1), arg(2)};
        }
        for (const Expr& read : step.reads) {
            if (last_use_.at(read) == now && temporary_.erase(operand(read)) > 0)
                free_.push_back(operand(read));
        }
        if (part.op() != Op::score) instruction.out = row_for(part, now);
        rows_.emplace(part, instruction.out);
        program_.instructions.push_back(instruction);
    }

    RowPlan plan_;
    Program program_;
    ExprMap<int> rows_;
    ExprMap<int> coefficients_;
    ExprMap<int> targets_;   // the variable that a part is assigned to
    ExprMap<int> points_;    // the first row that a score reads
    ExprMap<int> reserved_;  // the row of a part that is a component of such a point
    ExprMap<std::size_t> last_use_;
    std::unordered_set<int> temporary_;  // the rows in use that are given back
    std::vector<int> free_;
};

}  // namespace

Program compile(const std::vector<Assignment>& assignments, const RowPlan& plan) {
    return Emitter(assignments, plan).result();
}

}  // namespace driftback
