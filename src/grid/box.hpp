#pragma once

#include "grid/density.hpp"
#include "model/sde.hpp"

namespace driftback {

/// A box that holds the mass, from the extremes of a few thousand particles. Only the sides of `wanted` that
/// are infinite are chosen. An edge at which the noise vanishes, so that nothing crosses it, becomes a wall.
/// With `steady` the particles are hotter and run longer, so that they find every well.
Grid first_box(Grid wanted, const Sde& sde, const Mixture& data, bool steady);

/// Moves out those chosen sides at which there is mass. Returns whether it moved any.
bool widen(Grid& grid, const Grid& wanted, const Edges& edges);

/// Moves in those chosen sides that are far from all of the mass. Returns whether it moved any.
bool tighten(Grid& grid, const Grid& wanted, const std::vector<std::vector<double>>& marginals);

}  // namespace driftback
