#include "dynamics/walls.hpp"

#include "dynamics/qe.hpp"
#include "formula/tape.hpp"

namespace driftback {
namespace {

/// Calls `visit(axis, wall's place, sign of the inward normal)` for the walls of one kind.
template <class Visit>
void for_walls(const Domain& domain, Boundary kind, const Visit& visit) {
    for (int c = 0; c < std::ssize(domain.axes); ++c) {
        if (domain.axes[c].lower.kind == kind) visit(c, domain.axes[c].lower.at, 1.0);
        if (domain.axes[c].upper.kind == kind) visit(c, domain.axes[c].upper.at, -1.0);
    }
}

Expr depth(const Expr& x, double wall, double inward) {
    return inward > 0 ? x - wall : wall - x;
}

}  // namespace

Exprs folded(const Domain& domain, Exprs x, bool all) {
    const auto mirrors = [&](Wall wall) {
        return wall.kind == Boundary::reflecting || (all && wall.kind == Boundary::absorbing);
    };
    for (std::size_t c = 0; c < domain.axes.size(); ++c) {
        const auto [lower, upper] = domain.axes[c];
        const double width = upper.at - lower.at;
        if (lower.kind == Boundary::periodic) {
            x[c] = x[c] - width * floor((x[c] - lower.at) / width);
        } else if (mirrors(lower) && mirrors(upper)) {
            // Whole periods bring it within one width of the lower wall, and leave a point inside as it is.
            const Expr near = x[c] - 2 * width * floor(1 / (2 * width) * (x[c] - lower.at) + 0.5);
            x[c] = min(max(near, 2 * lower.at - near), upper.at);
        } else if (mirrors(lower)) {
            x[c] = max(x[c], 2 * lower.at - x[c]);
        } else if (mirrors(upper)) {
            x[c] = min(x[c], 2 * upper.at - x[c]);
        }
    }
    return x;
}

void confine(const Confinement& walls, Points& points) {
    if (walls.is_open()) return;
    Exprs x = variables(points.dimension);
    for (const int c : walls.nonnegative) x[c] = max(x[c], 0);
    Tape tape(folded(walls.domain, x, false));
    for (Count i = 0; i < points.size(); ++i)
        std::ranges::copy(tape({points[i], points[i + 1]}, {0}), points[i]);
}

Exprs turned_back(const Domain& domain, const Step& step, Exprs y) {
    for_walls(domain, Boundary::reflecting, [&](int axis, double wall, double inward) {
        const Exprs a = covariance_row(step.sde, axis);
        Exprs slant(a.size());
        for (int c = 0; c < std::ssize(a); ++c) slant[c] = c == axis ? 0 : where(a[axis], a[c] / a[axis], 0);
        if (std::ranges::count(slant, Expr(0)) == std::ssize(slant)) return;
        const Expr push = -2 * inward * min(depth(y[axis], wall, inward), 0);
        y = plus(y, push, step.start(slant));
        y[axis] += push;
    });
    return folded(domain, y, false);
}

Crossing crossing_of(const Domain& domain, const Step& step, const Exprs& y) {
    Crossing crossing{1, y};
    Exprs chances;
    Expr likeliest;
    for_walls(domain, Boundary::absorbing, [&](int c, double wall, double inward) {
        const Expr variance = step.start(Exprs{covariance_row(step.sde, c)[c]})[0] * step.h;
        const Expr after = depth(y[c], wall, inward);
        const Expr touched =
            variance.is(0) ? 0 : exp(-2 / variance * depth(step.start.x[c], wall, inward) * after);
        chances.push_back(where(less(0, after), touched_edge(step, y, c, wall).value_or(touched), 1));
        crossing.stayed = crossing.stayed * (1 - chances.back());
        likeliest = chances.size() == 1 ? chances[0] : max(likeliest, chances.back());
    });
    auto chance = chances.begin();
    for_walls(domain, Boundary::absorbing, [&](int c, double wall, double) {
        crossing.exit[c] =
            chances.size() == 1 ? wall : where(equal(*chance++, likeliest), wall, crossing.exit[c]);
    });
    return crossing;
}

Expr is_inside(const Domain& domain, const Exprs& x) {
    Expr inside = 1;
    for_walls(domain, Boundary::absorbing, [&](int c, double wall, double inward) {
        inside = inside * less(0, depth(x[c], wall, inward));
    });
    return inside;
}

}  // namespace driftback
