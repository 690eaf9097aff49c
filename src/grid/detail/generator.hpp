#pragma once

#include <optional>
#include <vector>

#include "grid/detail/mesh.hpp"
#include "grid/point_formulas.hpp"
#include "model/sde.hpp"

namespace driftback::detail {

/// Fluxes through the faces of one axis, over the width of a cell. Each face has the place of the cell below
/// it. The fitted flux is J = up · p_below − down · p_above. The whole one is
///     J + ahead · (J_next − J) + behind · (J − J_previous).
struct Faces {
    std::vector<double> up;
    std::vector<double> down;
    std::vector<double> ahead;
    std::vector<double> behind;
};

/// The finite-volume operator A of ∂p/∂t = A p on a rank's patch, or its transpose. Collective over the
/// mesh's ranks.
///
/// Along each axis the flux starts from a fitted one, which is monotone and right at equilibrium. Its
/// neighbours undo the averaging in it, which gives order 4 where diffusion rules and 3 where drift does.
/// Mixed derivatives are central differences of order 4. Next to a wall or a break the order is 2. Graded
/// cells are equal cells in another coordinate.
class Generator {
public:
    Generator(const Mesh& mesh, const Sde& sde, bool transposed);

    bool depends_on_time() const { return formulas_.depends_on_time(); }
    /// Returns a cell's centre at which the coefficients are not finite, if this rank has one.
    std::optional<std::vector<double>> set_time(double t);

    /// out = shift · in − A in
    void apply(double shift, Vec in, Vec out);

    const Faces& faces(int axis) const { return faces_[axis]; }
    bool transposed() const { return transposed_; }
    /// The rates at which a cell of the patch empties, and at which it does so into absorbing walls.
    double leaving_rate(Count place) const;
    double absorption_rate(Count place) const;
    /// The largest leaving rate on this rank.
    double fastest_rate() const { return fastest_rate_; }

private:
    /// A difference along an axis with weights on five cells in a row, by the index of the middle one.
    using Difference = std::array<std::vector<double>, 5>;
    struct Coupling {
        int first;
        int second;
        std::vector<double> diffusion;  // a_ij / 2
    };

    /// The geometry of the cells that have one index along an axis.
    struct Slab {
        double per_size;
        double bend;
        double log_size;
        double coupling;  // the factor of a mixed term
    };

    Exprs coefficient_formulas(const Sde& sde);
    Points patch_centres() const;
    /// The cell whose coefficients a slab of the patch has.
    int cell_at(int axis, int local) const;
    /// Calls `visit(local, first place, end)` for each run of places whose index in the patch is in a range.
    template <class Visit>
    void for_slabs(int axis, int first, int last, const Visit& visit) const;
    /// Calls `visit(place, local)` for the patch's faces above these cells of the grid.
    template <class Visit>
    void for_faces(int axis, int first, int last, const Visit& visit) const;
    std::vector<Slab> slabs_along(int axis) const;
    void to_places(int axis, Points& values) const;
    void fit_faces(int axis, const Points& values);
    void close_wall(int axis, int high, const Points& values);
    Difference difference(int axis, bool of_flux) const;
    void add_difference(const Difference& weights, int axis, const double* in, double* out,
                        bool replace) const;
    void subtract_mixed(double* out);

    const Mesh& mesh_;
    bool transposed_;
    std::vector<Coupling> couplings_;
    PointFormulas formulas_;
    std::optional<double> time_;
    std::vector<Faces> faces_;
    std::vector<std::vector<Slab>> slabs_;
    std::vector<std::array<Difference, 2>> differences_;  // the one applied first, and the one applied second
    double fastest_rate_ = 0;
    std::vector<double> patch_;
    std::array<std::vector<double>, 3> work_;
};

}  // namespace driftback::detail
