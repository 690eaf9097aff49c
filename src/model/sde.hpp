#pragma once

#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "core/points.hpp"
#include "formula/expr.hpp"
#include "model/preset.hpp"

namespace driftback {

/// The entries of a column of G that are not zero: what one Brownian motion drives.
struct Column {
    std::vector<int> rows;
    Exprs entries;
};

/// x becomes x + growth · x + shift + root · ξ, with as many normals ξ as components.
struct LinearStep {
    Points growth;
    std::vector<double> shift;
    Points root;
    // For an exponential integrator: the response to a unit force, and to one that rises from 0 to 1.
    Points steady = {};
    Points rising = {};
};

/// dX = f dt + G dW, in the variables 0, …, d − 1 and the time.
struct Sde {
    Exprs drift;
    std::vector<Column> noise;
    double t_end = 1;
    bool stratonovich = false;
    std::vector<int> nonnegative = {};  // components that formulas and outputs see as max(x, 0)

    // At most one of these is there. Either gives exact transitions.
    std::optional<Preset> preset = {};
    std::function<LinearStep(double h)> linear_step = {};

    /// Whether the coefficients jump in time where steps are meant to end.
    bool jumps = false;

    int dimension() const { return static_cast<int>(drift.size()); }
    int brownian_motions() const { return static_cast<int>(noise.size()); }
};

Sde preset_sde(const Preset& preset, int dimension);

/// From the entries of a d × m matrix, row after row.
std::vector<Column> columns_of(const Exprs& matrix, int m);
std::vector<Column> diagonal_columns(const Exprs& diagonal);

/// The drift, and then the entries of G.
Exprs coefficients_of(const Sde& sde);

/// The two differ by ½ Σ_k (G_k · ∇) G_k.
Exprs ito_drift(const Sde& sde);
Exprs stratonovich_drift(const Sde& sde);

/// (G_k · ∇) of each expression.
Exprs along_column(const Column& column, std::span<const Expr> exprs);

/// G w, for a number w_k for each column.
Exprs noise_times(const std::vector<Column>& noise, const Exprs& w, int dimension);

/// a v, where a = G Gᵀ.
Exprs covariance_times(const Sde& sde, const Exprs& v);
/// Row i of a.
Exprs covariance_row(const Sde& sde, int i);
/// The diagonal of a = G Gᵀ.
Exprs variances_of(const Sde& sde);
/// (∇ · a)_i = Σ_j ∂_j a_ij
Exprs covariance_divergence(const Sde& sde);

/// Anderson's reversal, as an Itô equation in the time that has gone by since T:
///     dX = [−f + ½ (1 + η²) (∇ · a + a s)] dτ + η G dW.
/// Its formulas are still in t.
Sde reversed(const Sde& sde, const Exprs& score, double eta);

/// 2 f_i / a_ii, the score at which diffusion balances the drift. A score that falls short of it in the tails
/// lets a reversed drift throw particles out.
Exprs balancing_score(const Sde& sde);
/// What must be added to a score that is only known in a box, for the same to hold outside it.
Exprs score_beyond(const Sde& sde, const std::vector<double>& lower, const std::vector<double>& upper);

/// ∂f_i/∂x_j, row after row.
Exprs jacobian_of(const Exprs& drift);

/// For each column k, the columns that depend on a component that k drives.
std::vector<std::vector<int>> columns_moved(const Sde& sde);

/// How many such pairs of columns there are. The work of Platen's scheme grows with it.
Count moving_pairs(const Sde& sde);

/// Whether G does not depend on the state.
bool is_additive(const Sde& sde);

/// Two columns for which (G_j · ∇) G_k and (G_k · ∇) G_j differ, if a search over states and times finds any.
std::optional<std::pair<int, int>> noncommuting_columns(const Sde& sde);

}  // namespace driftback
