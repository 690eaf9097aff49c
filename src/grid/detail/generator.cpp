#include "grid/detail/generator.hpp"

#include <algorithm>
#include <cmath>

#include "grid/detail/fluxes.hpp"

namespace driftback::detail {
namespace {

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
    for (int a = 0; a < sde.dimension(); ++a) slabs_.push_back(slabs_along(a));
    for (int a = 0; a < sde.dimension() && !couplings_.empty(); ++a)
        differences_.push_back({difference(a, transposed), difference(a, !transposed)});
}

/// f, then the diagonal of a/2, then those of its other entries that are not zero.
Exprs Generator::coefficient_formulas(const Sde& sde) {
    Exprs formulas = ito_drift(sde);
    for (const Expr& variance : variances_of(sde)) formulas.push_back(variance / 2);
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

int Generator::cell_at(int a, int local) const {
    const GridAxis& axis = mesh_.grid().axes[a];
    const int index = mesh_.origin(a) + local;
    return axis.periodic() ? (index + axis.cells) % axis.cells : std::clamp(index, 0, axis.cells - 1);
}

template <class Visit>
void Generator::for_slabs(int a, int first, int last, const Visit& visit) const {
    const Count s = mesh_.stride(a);
    for (Count block = 0; block < mesh_.patch_cells(); block += s * mesh_.extent(a)) {
        for (int local = first; local <= last; ++local)
            visit(local, block + local * s, block + (local + 1) * s);
    }
}

std::vector<Generator::Slab> Generator::slabs_along(int a) const {
    const GridAxis& axis = mesh_.grid().axes[a];
    std::vector<Slab> slabs(mesh_.extent(a));
    for (int local = 0; local < mesh_.extent(a); ++local) {
        const int cell = cell_at(a, local);
        const double size = axis.size(cell);
        slabs[local] = {1 / size, axis.bend(cell), axis.grading.rough ? std::log(size) : 0,
                        axis.lumps(cell) ? 0 : axis.h() / size};
    }
    return slabs;
}

/// Itô's formula, for the place instead of x. Mixed terms get the place times the mean size of a cell.
void Generator::to_places(int a, Points& values) const {
    const int d = mesh_.grid().dimension();
    for_slabs(a, 0, mesh_.extent(a) - 1, [&](int local, Count first, Count end) {
        const Slab slab = slabs_[a][local];
        for (Count i = first; i < end; ++i) {
            double* row = values[i];
            row[d + a] = row[d + a] * slab.per_size * slab.per_size;
            row[a] = row[a] * slab.per_size - row[d + a] * slab.bend;
            for (std::size_t k = 0; k < couplings_.size(); ++k) {
                if (couplings_[k].first == a || couplings_[k].second == a) row[2 * d + k] *= slab.coupling;
            }
        }
    });
}

Points Generator::patch_centres() const {
    const Grid& grid = mesh_.grid();
    Points centres(mesh_.patch_cells(), grid.dimension());
    for (int a = 0; a < grid.dimension(); ++a) {
        for_slabs(a, 0, mesh_.extent(a) - 1, [&](int local, Count first, Count end) {
            const double x = grid.axes[a].centre(cell_at(a, local));
            for (Count i = first; i < end; ++i) centres[i][a] = x;
        });
    }
    return centres;
}

std::optional<std::vector<double>> Generator::set_time(double t) {
    if (time_ && (*time_ == t || !depends_on_time())) return std::nullopt;
    Points values = formulas_.at_time(t);
    if (const auto bad = std::ranges::find_if(values.values, [](double v) { return !std::isfinite(v); });
        bad != values.values.end()) {
        return patch_centres().slice({(bad - values.values.begin()) / values.dimension, 1}).values;
    }
    time_ = t;
    const int d = mesh_.grid().dimension();
    for (int a = 0; a < d; ++a) {
        to_places(a, values);
        fit_faces(a, values);
    }
    for (std::size_t k = 0; k < couplings_.size(); ++k) {
        for (Count i = 0; i < values.size(); ++i) couplings_[k].diffusion[i] = values[i][2 * d + k];
    }
    fastest_rate_ = 0;
    mesh_.for_lines([&](Count place, Count, Count length) {
        for (Count i = place; i < place + length; ++i)
            fastest_rate_ = std::max(fastest_rate_, leaving_rate(i));
    });
    return std::nullopt;
}

double Generator::leaving_rate(Count place) const {
    double rate = 0;
    for (int a = 0; a < std::ssize(faces_); ++a)
        rate += faces_[a].up[place] + faces_[a].down[place - mesh_.stride(a)];
    return rate;
}

double Generator::absorption_rate(Count place) const {
    double rate = 0;
    for (int a = 0; a < std::ssize(faces_); ++a) {
        const GridAxis& axis = mesh_.grid().axes[a];
        const int index = mesh_.index_of(place, a);
        if (index == 0 && !axis.periodic()) rate += faces_[a].down[place - mesh_.stride(a)];
        if (index == axis.cells - 1 && !axis.periodic()) rate += faces_[a].up[place];
    }
    return rate;
}

template <class Visit>
void Generator::for_faces(int a, int first, int last, const Visit& visit) const {
    for_slabs(a, std::max(1, first - mesh_.origin(a)), std::min(mesh_.extent(a) - 3, last - mesh_.origin(a)),
              [&](int local, Count from, Count end) {
                  for (Count i = from; i < end; ++i) visit(i, local);
              });
}

void Generator::fit_faces(int a, const Points& values) {
    const GridAxis& axis = mesh_.grid().axes[a];
    const int d = mesh_.grid().dimension();
    const Count s = mesh_.stride(a);
    auto& [up, down, ahead, behind] = faces_[a];
    std::vector<double>& upwind = work_[0];
    for (auto* array : {&up, &down, &ahead, &behind, &upwind}) array->assign(values.size(), 0);
    const int beyond = axis.periodic() ? ghosts + 1 : 0;
    for_faces(a, -beyond, axis.cells - 2 + beyond, [&](Count i, int local) {
        const auto around = [&](int k) {
            return Stencil{values[i - s][k], values[i][k], values[i + s][k], values[i + 2 * s][k]};
        };
        Stencil drift = around(a);
        const Stencil diffusion = around(d + a);
        const bool by_scale = axis.grading.rough && std::ranges::min(diffusion) > 1e-100;
        const Slab* slab = &slabs_[a][local];
        for (int k = 0; k < 4 && by_scale; ++k) drift[k] = drift[k] / diffusion[k] + slab[k - 1].bend;
        const FittedFlux flux = by_scale ? scale_flux(drift, diffusion, slab[0].log_size - slab[1].log_size,
                                                      slab[0].bend - slab[1].bend)
                                         : smooth_flux(drift, diffusion);
        up[i] = flux.up;
        down[i] = flux.down;
        upwind[i] = flux.lean;
        ahead[i] = flux.curvature;
    });
    for_faces(a, -beyond, axis.cells - 2 + beyond, [&](Count i, int) {
        const double before = 1 - (upwind[i] - upwind[i - s]) / 2;
        const double after = 1 - (upwind[i + s] - upwind[i]) / 2;
        const double slope = upwind[i] / (2 * std::max(before + after, 1.0));
        behind[i] = slope - ahead[i] * after;
        ahead[i] = slope + ahead[i] * before;
    });
    for (const int high : {0, 1}) {
        if (!axis.periodic()) close_wall(a, high, values);
    }
}

void Generator::close_wall(int a, int high, const Points& values) {
    const GridAxis& axis = mesh_.grid().axes[a];
    const int d = mesh_.grid().dimension();
    Faces& faces = faces_[a];
    std::vector<double>& outward = high != 0 ? faces.up : faces.down;
    std::vector<double>& inward = high != 0 ? faces.down : faces.up;
    const bool absorbs = axis.side(high).kind == Boundary::absorbing;
    const int inner = high != 0 ? axis.cells - 2 : 0;
    for_faces(a, inner, inner, [&](Count i, int) {
        faces.ahead[i] = faces.behind[i] = 0;
        // The last cell stands for a geometric series of cells in equilibrium, each with outward/inward times
        // the mass of the one before. If that diverges, nothing comes back.
        if (!axis.singular(high) || absorbs) return;
        const Lump& lump = axis.grading.lumps[high];
        if (lump.release == Lump::Release::uniform) {
            // The ratio at the wall itself is better where it is known, since it may be very near 1.
            inward[i] *= -std::expm1(-lump.mass_power * std::abs(axis.bend(high != 0 ? axis.cells - 1 : 0)));
            return;
        }
        inward[i] = std::max(inward[i] - outward[i], 0.0);
        if (lump.release == Lump::Release::local) return;
        // Then the wall also holds an atom of mass D p / f, which is the next cell's mass over its Péclet
        // number.
        const double* next = values[high != 0 ? i : i + mesh_.stride(a)];
        const double peclet = next[a] / next[d + a] + axis.bend(high != 0 ? axis.cells - 2 : 1);
        const double pushed = (high != 0 ? -peclet : peclet) * outward[i];
        inward[i] = pushed > 0 ? inward[i] * pushed / (inward[i] + pushed) : 0;
    });
    if (!absorbs) return;
    const int outer = high != 0 ? axis.cells - 1 : -1;
    for_faces(a, outer, outer, [&](Count i, int) {
        // The density is zero half a cell from the last centre or, at a singular wall, infinitely many away.
        const double diffusion = axis.singular(high) ? 0 : 2 * values[i][d + a];
        outward[i] = fitted_rate(high != 0 ? values[i][a] : -values[i][a], diffusion);
    });
}

/// ∂/∂x, or its transpose in a transposed generator. That of a flux is a difference of its values on two
/// faces, of which a wall's is zero. That of a density is one-sided at a wall, unless the wall absorbs or
/// is singular.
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
        if (of_flux || depth > 1 || axis.singular(depth == row ? 0 : 1))
            return on_face(row, cell) - on_face(row - 1, cell);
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
