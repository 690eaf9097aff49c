#include "model/sde.hpp"

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "core/streams.hpp"
#include "formula/calculus.hpp"
#include "formula/tape.hpp"

namespace driftback {
namespace {

Exprs plus_correction(const Sde& sde, double weight) {
    Exprs drift = sde.drift;
    for (const Column& column : sde.noise) {
        const Exprs slopes = along_column(column, column.entries);
        for (std::size_t e = 0; e < slopes.size(); ++e) drift[column.rows[e]] += weight * slopes[e];
    }
    return drift;
}

/// Whether the two sides of each pair agree at points of many sizes and signs, wherever they exist.
bool agree(const Exprs& pairs, int dimension, double t_end) {
    Tape tape(pairs);
    std::vector<double> x(dimension);
    for (int probe = 0; probe < 96; ++probe) {
        const auto random = [&](int draw) { return uniform({0, Purpose::noise_probe}, probe, draw); };
        const int decade = probe / 2 % 8 - 4;
        const double size = std::pow(10.0, probe < 64 ? decade : 6 * decade + 3);
        for (int c = 0; c < dimension; ++c) x[c] = size * (probe % 2 == 0 ? random(c) : 2 * random(c) - 1);
        const std::span<const double> sides = tape(x, {t_end * random(dimension)});
        for (std::size_t k = 0; k < sides.size(); k += 2) {
            if (std::abs(sides[k] - sides[k + 1]) > 1e-7 * (std::abs(sides[k]) + std::abs(sides[k + 1])))
                return false;
        }
    }
    return true;
}

}  // namespace

Sde preset_sde(const Preset& preset, int dimension) {
    const Expr t = Expr::clock(Clock::time);
    Sde sde{variables(dimension), diagonal_columns(Exprs(dimension, sqrt(preset.g_squared(t)))),
            preset.t_end};
    const Expr slope = preset.slope(t);
    for (Expr& x : sde.drift) x = slope * x;
    sde.preset = preset;
    sde.jumps = preset.levels > 0;
    return sde;
}

std::vector<Column> columns_of(const Exprs& matrix, int m) {
    std::vector<Column> columns(m);
    for (int k = 0; k < std::ssize(matrix); ++k) {
        if (matrix[k].is(0)) continue;
        columns[k % m].rows.push_back(k / m);
        columns[k % m].entries.push_back(matrix[k]);
    }
    std::erase_if(columns, [](const Column& column) { return column.rows.empty(); });
    return columns;
}

std::vector<Column> diagonal_columns(const Exprs& diagonal) {
    std::vector<Column> columns;
    for (int c = 0; c < std::ssize(diagonal); ++c) {
        if (!diagonal[c].is(0)) columns.push_back({{c}, {diagonal[c]}});
    }
    return columns;
}

Exprs coefficients_of(const Sde& sde) {
    Exprs all = sde.drift;
    for (const Column& column : sde.noise)
        all.insert(all.end(), column.entries.begin(), column.entries.end());
    return all;
}

Exprs ito_drift(const Sde& sde) {
    return sde.stratonovich ? plus_correction(sde, 0.5) : sde.drift;
}

Exprs stratonovich_drift(const Sde& sde) {
    return sde.stratonovich ? sde.drift : plus_correction(sde, -0.5);
}

Exprs along_column(const Column& column, std::span<const Expr> exprs) {
    return derivative_along(exprs, [&](const Expr& leaf) -> Expr {
        const auto row = std::ranges::find(column.rows, leaf.index());
        return leaf.op() == Op::variable && row != column.rows.end()
                   ? column.entries[row - column.rows.begin()]
                   : 0;
    });
}

Exprs noise_times(const std::vector<Column>& noise, const Exprs& w, int dimension) {
    Exprs product(dimension);
    for (std::size_t k = 0; k < noise.size(); ++k) {
        for (std::size_t e = 0; e < noise[k].rows.size(); ++e)
            product[noise[k].rows[e]] += noise[k].entries[e] * w[k];
    }
    return product;
}

Exprs covariance_times(const Sde& sde, const Exprs& v) {
    Exprs projections;
    for (const auto& [rows, entries] : sde.noise) {
        projections.emplace_back();
        for (std::size_t e = 0; e < rows.size(); ++e) projections.back() += entries[e] * v[rows[e]];
    }
    return noise_times(sde.noise, projections, sde.dimension());
}

Exprs covariance_row(const Sde& sde, int i) {
    Exprs row(sde.dimension());
    for (const auto& [rows, entries] : sde.noise) {
        const auto own = std::ranges::find(rows, i);
        for (std::size_t e = 0; e < rows.size() && own != rows.end(); ++e)
            row[rows[e]] += entries[own - rows.begin()] * entries[e];
    }
    return row;
}

Exprs variances_of(const Sde& sde) {
    Exprs variances(sde.dimension());
    for (const auto& [rows, entries] : sde.noise) {
        for (std::size_t e = 0; e < rows.size(); ++e) variances[rows[e]] += entries[e] * entries[e];
    }
    return variances;
}

Exprs covariance_divergence(const Sde& sde) {
    // Σ_k (G_k · ∇) G_k + G_k (∇ · G_k)
    Exprs result(sde.dimension());
    for (const Column& column : sde.noise) {
        const auto& [rows, entries] = column;
        Expr spreading;
        for (std::size_t e = 0; e < rows.size(); ++e)
            spreading += derivative(entries[e], Expr::variable(rows[e]));
        const Exprs slopes = along_column(column, entries);
        for (std::size_t e = 0; e < rows.size(); ++e) result[rows[e]] += slopes[e] + entries[e] * spreading;
    }
    return result;
}

Sde reversed(const Sde& sde, const Exprs& score, double eta) {
    Sde back{ito_drift(sde), eta == 0 ? std::vector<Column>() : sde.noise, sde.t_end, false, sde.nonnegative};
    back.jumps = sde.jumps;
    const Exprs divergence = covariance_divergence(sde);
    const Exprs pull = covariance_times(sde, score);
    for (int c = 0; c < sde.dimension(); ++c) {
        Expr spreading = divergence[c] + pull[c];
        // Where a truncated variable rests with no noise, both terms are 0 · ∞. No flux there makes them 2f.
        if (std::ranges::contains(sde.nonnegative, c))
            spreading = where(Expr::variable(c) + covariance_row(sde, c)[c], spreading, 2 * back.drift[c]);
        back.drift[c] = (1 + eta * eta) / 2 * spreading - back.drift[c];
    }
    for (Column& column : back.noise) {
        for (Expr& entry : column.entries) entry = eta * entry;
    }
    return back;
}

Exprs balancing_score(const Sde& sde) {
    Exprs score = ito_drift(sde);
    for (int a = 0; a < sde.dimension(); ++a) {
        const Expr variance = covariance_row(sde, a)[a];
        score[a] = where(variance, 2 * score[a] / variance, 0);
    }
    return score;
}

Exprs score_beyond(const Sde& sde, const std::vector<double>& lower, const std::vector<double>& upper) {
    Exprs score = balancing_score(sde);
    for (int a = 0; a < sde.dimension(); ++a) {
        const Expr x = Expr::variable(a);
        const Expr inward = less(x, lower[a]) - less(upper[a], x);
        score[a] = std::isinf(lower[a]) ? 0 : where(inward, inward * max(inward * score[a], 0), 0);
    }
    return score;
}

Exprs jacobian_of(const Exprs& drift) {
    const std::size_t d = drift.size();
    Exprs jacobian(d * d);
    for (std::size_t j = 0; j < d; ++j) {
        const Exprs column = along_column({{static_cast<int>(j)}, {1}}, drift);
        for (std::size_t i = 0; i < d; ++i) jacobian[i * d + j] = column[i];
    }
    return jacobian;
}

std::vector<std::vector<int>> columns_moved(const Sde& sde) {
    std::vector<std::vector<int>> readers(sde.dimension());
    for (int k = 0; k < sde.brownian_motions(); ++k) {
        for (const int c : variables_in(sde.noise[k].entries)) readers[c].push_back(k);
    }
    std::vector<std::vector<int>> moved;
    for (const Column& column : sde.noise) {
        std::set<int> all;
        for (const int c : column.rows) all.insert(readers[c].begin(), readers[c].end());
        moved.emplace_back(all.begin(), all.end());
    }
    return moved;
}

Count moving_pairs(const Sde& sde) {
    Count pairs = 0;
    for (const std::vector<int>& moved : columns_moved(sde)) pairs += std::ssize(moved);
    return pairs;
}

bool is_additive(const Sde& sde) {
    return std::ranges::none_of(sde.noise, [](const Column& column) {
        return std::ranges::any_of(column.entries, [](const Expr& g) { return g.rank() == Rank::varying; });
    });
}

std::optional<std::pair<int, int>> noncommuting_columns(const Sde& sde) {
    const std::vector<std::vector<int>> moved = columns_moved(sde);
    for (int j = 0; j < sde.brownian_motions(); ++j) {
        for (const int k : moved[j]) {
            if (k == j || (k < j && std::ranges::binary_search(moved[k], j))) continue;
            std::map<int, std::array<Expr, 2>> sides;
            for (const int side : {0, 1}) {
                const Column& changed = sde.noise[side == 0 ? k : j];
                const Exprs slopes = along_column(sde.noise[side == 0 ? j : k], changed.entries);
                for (std::size_t e = 0; e < slopes.size(); ++e) sides[changed.rows[e]][side] = slopes[e];
            }
            Exprs pairs;
            for (const auto& [row, both] : sides) pairs.insert(pairs.end(), both.begin(), both.end());
            if (!agree(pairs, sde.dimension(), sde.t_end)) return std::pair{std::min(j, k), std::max(j, k)};
        }
    }
    return std::nullopt;
}

}  // namespace driftback
