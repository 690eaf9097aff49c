#pragma once

#include <algorithm>
#include <vector>

namespace driftback {

enum class Boundary { open, reflecting, absorbing, periodic };

struct Wall {
    Boundary kind = Boundary::open;
    double at = 0;
};

/// An axis is periodic on both sides or on neither.
struct Walls {
    Wall lower;
    Wall upper;
};

/// A box in the units of the SDE.
struct Domain {
    std::vector<Walls> axes;  // none if all space is open

    bool has(Boundary kind) const {
        return std::ranges::any_of(
            axes, [=](const Walls& w) { return w.lower.kind == kind || w.upper.kind == kind; });
    }
    bool absorbs() const { return has(Boundary::absorbing); }
};

/// What holds particles in: walls, and the zero of variables that are nonnegative.
struct Confinement {
    Domain domain;
    std::vector<int> nonnegative;

    bool is_open() const { return domain.axes.empty() && nonnegative.empty(); }
};

/// When a particle left: the middle of its step among `times`. Steps count from 1, and ½ stands for time 0.
inline double exit_time_of(double exit_step, const std::vector<double>& times) {
    const auto step = static_cast<std::size_t>(exit_step);
    return step == 0 ? 0 : (times[step - 1] + times[step]) / 2;
}

}  // namespace driftback
