#include "grid/axis.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace driftback {

/// ξ(x), the integral of the density of cells.
struct CellChart {
    std::vector<Focus> foci;

    double operator()(double x) const {
        double sum = 0;
        for (const auto& [at, width, weight] : foci) sum += weight * std::asinh((x - at) / width);
        return sum;
    }

    /// The first and second derivatives.
    std::pair<double, double> slopes(double x) const {
        std::pair<double, double> sums{0, 0};
        for (const auto& [at, width, weight] : foci) {
            const double distance = std::hypot(x - at, width);
            sums.first += weight / distance;
            sums.second -= weight / distance * ((x - at) / distance) / distance;
        }
        return sums;
    }

    /// Newton's method from `low`, kept within the bracket.
    double inverse(double xi, double low, double high) const {
        double x = low;
        for (int round = 0; round < 200; ++round) {
            const double miss = xi - (*this)(x);
            (miss > 0 ? low : high) = x;
            const double next = x + miss / slopes(x).first;
            if (std::abs(miss) < 1e-9 || next == x) return std::clamp(next, low, high);
            x = next > low && next < high ? next : std::midpoint(low, high);
        }
        return x;
    }
};

namespace {

/// Linear between the points (from[k], to[k]).
double interpolated(const std::vector<double>& from, const std::vector<double>& to, double value) {
    const auto k = std::upper_bound(from.begin() + 1, from.end() - 1, value) - from.begin();
    return std::lerp(to[k - 1], to[k], (value - from[k - 1]) / (from[k] - from[k - 1]));
}

/// Where the geometric cells at a wall end.
double end_of_chart(const GridAxis& axis, int high) {
    const Lump& lump = axis.grading.lumps[high];
    const double cut = std::max(lump.depth * std::pow(axis.cells, -lump.order), axis.least_lump(high));
    return axis.side(high).at + (high != 0 ? -cut : cut);
}

/// A different face for each of `shares`, which rise from 0 to 1. A grid with twice the cells gets the same
/// faces, so that the error falls evenly.
std::vector<double> nearest_faces(const std::vector<double>& shares, int cells) {
    const auto count = static_cast<int>(shares.size());
    int fewer = cells;
    while (fewer % 2 == 0 && fewer / 2 >= std::max(32, 4 * count)) fewer /= 2;
    std::vector<double> faces(count);
    for (int k = 1; k < count; ++k) {
        faces[k] = std::clamp(std::round(shares[k] * fewer), faces[k - 1] + 1, 1.0 * fewer - (count - 1 - k));
    }
    for (double& face : faces) face = face * cells / fewer;
    return faces;
}

}  // namespace

struct GridAxis::Layout {
    CellChart chart;
    std::vector<double> places;  // of the ends and the breaks, between which ξ is linear in the place
    std::vector<double> levels;  // ξ there
    std::vector<double> faces;
    std::vector<double> centres;
    std::vector<double> sizes;
    std::vector<double> bends;
};

GridAxis GridAxis::with_cells(int count) const {
    GridAxis axis{count, lower, upper, truncates, grading};
    if (grading.foci.empty() && grading.breaks.empty()) return axis;
    auto made = std::make_shared<Layout>();
    auto& [chart, places, levels, faces, centres, sizes, bends] = *made;
    chart.foci = grading.foci;
    if (chart.foci.empty()) chart.foci.push_back({lower.at + width() / 2, 1e8 * width(), 1e8});
    for (Focus& focus : chart.foci) focus.width = std::max(focus.width, 1e-80 * width());

    std::vector<double> knots = {end_of_chart(axis, 0)};
    const double last = end_of_chart(axis, 1);
    for (const double at : grading.breaks) {
        if (2 * std::ssize(grading.breaks) <= count && at > knots.back() && at < last) knots.push_back(at);
    }
    knots.push_back(last);
    for (const double at : knots) levels.push_back(chart(at));
    for (const double xi : levels) places.push_back((xi - levels.front()) / (levels.back() - levels.front()));
    places = nearest_faces(places, count);

    for (std::size_t k = 1; k < knots.size(); ++k) {
        const double step = (levels[k] - levels[k - 1]) / (places[k] - places[k - 1]);
        for (int i = 0; i < places[k] - places[k - 1]; ++i) {
            const double xi = levels[k - 1] + i * step;
            faces.push_back(i == 0 ? knots[k - 1] : chart.inverse(xi, centres.back(), knots[k]));
            centres.push_back(chart.inverse(xi + step / 2, faces.back(), knots[k]));
            const auto [first, second] = chart.slopes(centres.back());
            sizes.push_back(step / first);
            bends.push_back(-second / first * sizes.back());
        }
    }
    faces.front() = lower.at;
    faces.push_back(upper.at);
    axis.layout = made;
    return axis;
}

GridAxis GridAxis::trimmed(int count) const {
    const int below = lower.kind == Boundary::open ? count : 0;
    const int above = upper.kind == Boundary::open ? count : 0;
    GridAxis axis = *this;
    axis.cells -= below + above;
    axis.lower.at = face(below);
    axis.upper.at = face(cells - above);
    if (!graded()) return axis;
    auto made = std::make_shared<Layout>(*layout);
    for (double& place : made->places) place -= below;
    for (std::vector<double>* list : {&made->faces, &made->centres, &made->sizes, &made->bends})
        *list = std::vector(list->begin() + below, list->end() - above);
    axis.layout = made;
    return axis;
}

double GridAxis::least_lump(int high) const {
    return std::min(1e-8 * std::abs(side(high).at), 1e-3 * grading.lumps[high].depth);
}

double GridAxis::centre(int index) const {
    return graded() ? layout->centres[index] : lower.at + (index + 0.5) * h();
}

double GridAxis::face(int index) const {
    return graded() ? layout->faces[index] : (index == cells ? upper.at : lower.at + index * h());
}

double GridAxis::extent(int index) const {
    return graded() ? face(index + 1) - face(index) : h();
}

double GridAxis::size(int index) const {
    return graded() ? layout->sizes[index] : h();
}

double GridAxis::bend(int index) const {
    return graded() ? layout->bends[index] : 0;
}

double GridAxis::at(double place) const {
    if (!graded()) return lower.at + place * h();
    const int cell = std::clamp(static_cast<int>(place), 0, cells - 1);
    // A bracket that starts inside the cell keeps clear of a singular wall.
    const double low = cell == 0 ? std::lerp(face(0), centre(0), 1e-9) : face(cell);
    return layout->chart.inverse(interpolated(layout->places, layout->levels, place), low, face(cell + 1));
}

double GridAxis::place_of(double x) const {
    if (!graded()) return (x - lower.at) / h();
    return std::clamp(interpolated(layout->levels, layout->places, layout->chart(x)), 0.0, 1.0 * cells);
}

int GridAxis::cell_of(double x) const {
    if (!graded()) return static_cast<int>(std::clamp(place_of(x), 0.0, cells - 0.5));
    const std::vector<double>& faces = layout->faces;
    return static_cast<int>(std::upper_bound(faces.begin() + 1, faces.end() - 1, x) - faces.begin() - 1);
}

}  // namespace driftback
