#pragma once

#include <vector>

#include "model/sde.hpp"

namespace driftback {

enum class Spacing { trailing, leading, linspace, quadratic, karras, log_snr, listed };

/// Where a sampler's steps fall between T and `t_min`.
struct Timetable {
    Spacing spacing = Spacing::trailing;
    double t_min = 0;
    std::vector<double> listed = {};  // falling, and all above t_min
};

/// The levels of a `ddpm` that end after `t_min`.
int levels_above(const Preset& sde, double t_min);

/// steps + 1 times that fall strictly, to `t_min`. For a `ddpm` all but the last are ends of levels, of which
/// there must be enough. `karras` and `log_snr` need a preset.
std::vector<double> falling_times(const Sde& sde, const Timetable& timetable, int steps);

}  // namespace driftback
