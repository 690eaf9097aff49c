#include "dynamics/step.hpp"

#include "formula/calculus.hpp"

namespace driftback {

Exprs Site::operator()(std::span<const Expr> exprs) const {
    return evaluated_at(exprs, x, t);
}

std::vector<Column> Site::operator()(const std::vector<Column>& noise) const {
    Exprs entries;
    for (const Column& column : noise)
        entries.insert(entries.end(), column.entries.begin(), column.entries.end());
    entries = (*this)(entries);
    std::vector<Column> result = noise;
    auto next = entries.begin();
    for (Column& column : result) {
        for (Expr& entry : column.entries) entry = *next++;
    }
    return result;
}

Exprs Step::moved(const Expr& weight, const Exprs& v) const {
    return plus(x, weight, v);
}

Exprs Step::kick(const std::vector<Column>& noise) const {
    return noise_times(noise, plus(Exprs(z.size()), sqrt(h), z), sde.dimension());
}

Expr exponential_integral(const Expr& rate, const Expr& h) {
    return where(rate, expm1(rate * h) / rate, h);
}

Exprs plus(Exprs a, const Expr& weight, const Exprs& b) {
    for (std::size_t c = 0; c < a.size(); ++c) a[c] += weight * b[c];
    return a;
}

}  // namespace driftback
