#include "grid/detail/generator.hpp"

#include <algorithm>
#include <cmath>

namespace driftback::detail {
namespace {

/// coth x − 1/x at half of the cell's Péclet number v h / D. It is 0 for pure diffusion and ±1 for pure
/// drift.
double upwinding(double v, double diffusion_over_h) {
    if (v == 0) return 0;
    if (std::abs(v) > 80 * diffusion_over_h) return std::copysign(1.0, v) - 2 * diffusion_over_h / v;
    const double x = v / (2 * diffusion_over_h);
    const double s = x * x;
    if (s < 0.25)
        return x * (1.0 / 3 -
                    s * (1.0 / 45 - s * (2.0 / 945 - s * (1.0 / 4725 - s * (2.0 / 93555 - s * 2.16e-6)))));
    return 1 + 2 / (std::exp(2 * x) - 1) - 1 / x;
}

/// The rate at which the fitted flux takes mass from the cell that `v` points away from.
double fitted_rate(double v, double diffusion_over_h) {
    return std::max(0.0, v * (1 + upwinding(v, diffusion_over_h)) / 2 + diffusion_over_h);
}

void subtract_flow(const Faces& faces, Count s, Count place, Count length, const double* patch,
                   double* __restrict out) {
    const double* up = faces.up.data() + place;
    const double* down = faces.down.data() + place;
    const double* ahead = faces.ahead.data() + place;
    const double* behind = faces.behind.data() + place;
    const double* p = patch + place;
    for (Count i = 0; i < length; ++i) {
        const auto fitted = [&](Count k) { return up[k] * p[k] - down[k] * p[k + s]; };
        const double below = fitted(i - s);
        const double above = fitted(i);
        out[i] += (above - below) * (1 + behind[i] - ahead[i - s]) + ahead[i] * (fitted(i + s) - above) -
                  behind[i - s] * (below - fitted(i - 2 * s));
    }
}

void subtract_transposed_flow(const Faces& faces, Count s, Count place, Count length, const double* patch,
                              double* __restrict out) {
    const double* up = faces.up.data() + place;
    const double* down = faces.down.data() + place;
    const double* ahead = faces.ahead.data() + place;
    const double* behind = faces.behind.data() + place;
    const double* u = patch + place;
    for (Count i = 0; i < length; ++i) {
        const auto rise = [&](Count k) { return u[k + s] - u[k]; };
        const auto gain = [&](Count k) {
            return rise(k) * (1 - ahead[k] + behind[k]) + ahead[k - s] * rise(k - s) -
                   behind[k + s] * rise(k + s);
        };
        out[i] -= up[i] * gain(i) - down[i - s] * gain(i - s);
    }
}

}  // namespace

Generator::Generator(const Mesh& mesh, const Sde& sde, bool transposed)
    : mesh_(mesh),
      transposed_(transposed),
      formulas_(coefficient_formulas(sde), patch_centres()),
      faces_(sde.dimension()) {
    for (int a = 0; a < sde.dimension() && !couplings_.empty(); ++a)
        differences_.push_back({difference(a, transposed), difference(a, !transposed)});
}

/// f, then the diagonal of a/2, then those of its other entries that are not zero.
Exprs Generator::coefficient_formulas(const Sde& sde) {
    Exprs formulas = ito_drift(sde);
    for (int a = 0; a < sde.dimension(); ++a) formulas.push_back(covariance_row(sde, a)[a] / 2);
    for (int a = 0; a < sde.dimension(); ++a) {
        for (int b = a + 1; b < sde.dimension(); ++b) {
            const Expr entry = covariance_row(sde, a)[b];
            if (entry.is(0)) continue;
            couplings_.push_back({a, b, std::vector<double>(mesh_.patch_cells())});
            formulas.push_back(entry / 2);
        }
    }
    return formulas;
}

Points Generator::patch_centres() const {
    const Grid& grid = mesh_.grid();
    Points centres(mesh_.patch_cells(), grid.dimension());
    for (int a = 0; a < grid.dimension(); ++a) {
        const int n = grid.axes[a].cells;
        for (Count place = 0; place < centres.size(); ++place) {
            const int index = mesh_.index_of(place, a);
            centres[place][a] =
                grid.axes[a].centre(grid.axes[a].periodic() ? (index + n) % n : std::clamp(index, 0, n - 1));
        }
    }
    return centres;
}

std::optional<std::vector<double>> Generator::set_time(double t) {
    if (time_ && (*time_ == t || !depends_on_time())) return std::nullopt;
    const Points values = formulas_.at_time(t);
    if (const auto bad = std::ranges::find_if(values.values, [](double v) { return !std::isfinite(v); });
        bad != values.values.end()) {
        return patch_centres().slice({(bad - values.values.begin()) / values.dimension, 1}).values;
    }
    time_ = t;
    const int d = mesh_.grid().dimension();
    for (int a = 0; a < d; ++a) fit_faces(a, values);
    for (std::size_t k = 0; k < couplings_.size(); ++k) {
        for (Count i = 0; i < values.size(); ++i) couplings_[k].diffusion[i] = values[i][2 * d + k];
    }
    fastest_rate_ = 0;
    mesh_.for_lines([&](Count place, Count, Count length) {
        for (Count i = place; i < place + length; ++i) {
            double rate = 0;
            for (int a = 0; a < d; ++a) rate += faces_[a].up[i] + faces_[a].down[i - mesh_.stride(a)];
            fastest_rate_ = std::max(fastest_rate_, rate);
        }
    });
    return std::nullopt;
}

void Generator::fit_faces(int a, const Points& values) {
    const GridAxis& axis = mesh_.grid().axes[a];
    const int d = mesh_.grid().dimension();
    const Count s = mesh_.stride(a);
    const double per_h = 1 / axis.h();
    auto& [up, down, ahead, behind] = faces_[a];
    std::vector<double>& upwind = work_[0];
    for (auto* array : {&up, &down, &ahead, &behind, &upwind}) array->assign(values.size(), 0);
    const auto for_faces = [&](int first, int last, const auto& visit) {
        for (int local = std::max(1, first - mesh_.origin(a));
             local <= std::min(mesh_.extent(a) - 3, last - mesh_.origin(a)); ++local) {
            for (Count block = local * s; block < values.size(); block += s * mesh_.extent(a)) {
                for (Count i = block; i < block + s; ++i) visit(i);
            }
        }
    };
    const int beyond = axis.periodic() ? ghosts + 1 : 0;
    for_faces(-beyond, axis.cells - 2 + beyond, [&](Count i) {
        // The mean, the first difference and the second difference at the face.
        const auto local = [&](int k) {
            const double sum = values[i][k] + values[i + s][k];
            return std::array{sum / 2, values[i + s][k] - values[i][k],
                              (values[i - s][k] + values[i + 2 * s][k] - sum) / 2};
        };
        const auto [f, df, ddf] = local(a);
        const auto [g, dg, ddg] = local(d + a);
        const double lean = upwinding(f, g * per_h);
        // The flux is (f − D′) p − D p′. The other terms cancel the errors of order h² that varying
        // coefficients make.
        const double dv = df - ddg * per_h;
        const double v = f - dg * per_h - ddf / 12 - lean / 2 * dv;
        const double diffusion =
            g > 0 ? std::clamp(g - (ddg + dg * dg / g + dv * axis.h()) / 12, g / 2, 2 * g) : 0;
        const double rate = fitted_rate(v, diffusion * per_h);
        up[i] = rate * per_h;
        down[i] = std::max(0.0, rate - v) * per_h;
        upwind[i] = lean;
        ahead[i] =
            lean * lean / 4 - 1.0 / 6 + (std::abs(lean) > 1e-8 ? lean * g * per_h / (2 * f) : 1.0 / 12);
    });
    // `ahead` now holds the weight of the second difference. A fitted flux is centred lean/2 cells below its
    // face.
    for_faces(-beyond, axis.cells - 2 + beyond, [&](Count i) {
        const double before = 1 - (upwind[i] - upwind[i - s]) / 2;
        const double after = 1 - (upwind[i + s] - upwind[i]) / 2;
        const double slope = upwind[i] / (2 * std::max(before + after, 1.0));
        behind[i] = slope - ahead[i] * after;
        ahead[i] = slope + ahead[i] * before;
    });
    for (const int face : {0, axis.cells - 2}) {
        if (!axis.periodic()) for_faces(face, face, [&](Count i) { ahead[i] = behind[i] = 0; });
    }
    // Half a cell from the last centre, the density is zero.
    if (axis.lower.kind == Boundary::absorbing)
        for_faces(-1, -1, [&](Count i) {
            down[i] = fitted_rate(-values[i][a], 2 * values[i][d + a] * per_h) * per_h;
        });
    if (axis.upper.kind == Boundary::absorbing) {
        for_faces(axis.cells - 1, axis.cells - 1,
                  [&](Count i) { up[i] = fitted_rate(values[i][a], 2 * values[i][d + a] * per_h) * per_h; });
    }
}

/// ∂/∂x, or its transpose in a transposed generator. That of a flux is a difference of its values on two
/// faces, of which a wall's is zero. That of a density is one-sided at a wall, unless the wall absorbs.
Generator::Difference Generator::difference(int a, bool of_flux) const {
    const GridAxis& axis = mesh_.grid().axes[a];
    const int n = axis.cells;
    // The weight of a cell in the value on the face above cell `face`.
    const auto on_face = [&](int face, int cell) {
        const int reach = axis.periodic() ? 2 : std::min({2, face + 1, n - 1 - face});
        const int away = cell > face ? cell - face : face + 1 - cell;
        return away > reach ? 0 : (reach == 1 ? 0.5 : (away == 1 ? 7.0 : -1.0) / 12);
    };
    const auto weight = [&](int row, int cell) {
        if (axis.periodic()) return on_face(row, cell) - on_face(row - 1, cell);
        if (std::min(row, cell) < 0 || std::max(row, cell) >= n) return 0.0;
        const int depth = std::min(row, n - 1 - row);
        if (of_flux || depth > 1) return on_face(row, cell) - on_face(row - 1, cell);
        if (std::abs(cell - row) > 1) return 0.0;
        if (depth == 1) return (cell - row) / 2.0;
        const double inward = row == 0 ? 1 : -1;
        return axis.side(row == 0 ? 0 : 1).kind == Boundary::absorbing ? inward / 2
                                                                       : (cell == row ? -inward : inward);
    };
    Difference weights;
    for (int offset = -2; offset <= 2; ++offset) {
        for (int row = mesh_.origin(a); row < mesh_.origin(a) + mesh_.extent(a); ++row) {
            weights[offset + 2].push_back(
                (transposed_ ? weight(row + offset, row) : weight(row, row + offset)) / axis.h());
        }
    }
    return weights;
}

void Generator::add_difference(const Difference& weights, int a, const double* in, double* __restrict out,
                               bool replace) const {
    const Count s = mesh_.stride(a);
    const int end = mesh_.extent(a) - ghosts;
    const std::array w = {weights[0].data(), weights[1].data(), weights[2].data(), weights[3].data(),
                          weights[4].data()};
    for (Count block = 0; block < mesh_.patch_cells(); block += s * mesh_.extent(a)) {
        const auto one = [&](int k, Count i) {
            out[i] = (replace ? 0 : out[i]) + w[0][k] * in[i - 2 * s] + w[1][k] * in[i - s] +
                     w[2][k] * in[i] + w[3][k] * in[i + s] + w[4][k] * in[i + 2 * s];
        };
        for (int k = ghosts; k < end && s == 1; ++k) one(k, block + k);
        for (int k = ghosts; k < end && s > 1; ++k) {
            for (Count i = block + k * s; i < block + (k + 1) * s; ++i) one(k, i);
        }
    }
}

/// ∂_i ∂_j (a_ij p) / 2 for each ordered pair, or a_ij ∂_j ∂_i u / 2.
void Generator::subtract_mixed(double* out) {
    for (std::vector<double>& array : work_) array.resize(patch_.size());
    auto& [scaled, once, twice] = work_;
    for (const Coupling& coupling : couplings_) {
        const double* diffusion = coupling.diffusion.data();
        for (std::size_t i = 0; i < patch_.size() && !transposed_; ++i) scaled[i] = diffusion[i] * patch_[i];
        for (const auto& [a, b] :
             {std::pair{coupling.first, coupling.second}, {coupling.second, coupling.first}}) {
            add_difference(differences_[a][0], a, transposed_ ? patch_.data() : scaled.data(), once.data(),
                           true);
            add_difference(differences_[b][1], b, once.data(), twice.data(), a == coupling.first);
        }
        const double* sum = twice.data();
        mesh_.for_lines([&](Count place, Count own, Count length) {
            for (Count i = 0; i < length; ++i)
                out[own + i] -= (transposed_ ? diffusion[place + i] : 1) * sum[place + i];
        });
    }
}

void Generator::apply(double shift, Vec in, Vec out) {
    mesh_.to_patch(in, patch_);
    const Entries entries(out);
    mesh_.for_lines([&](Count place, Count own, Count length) {
        double* line = entries.data() + own;
        for (Count i = 0; i < length; ++i) line[i] = shift * patch_[place + i];
        for (int a = 0; a < std::ssize(faces_); ++a) {
            (transposed_ ? subtract_transposed_flow : subtract_flow)(faces_[a], mesh_.stride(a), place,
                                                                     length, patch_.data(), line);
        }
    });
    if (!couplings_.empty()) subtract_mixed(entries.data());
}

}  // namespace driftback::detail
