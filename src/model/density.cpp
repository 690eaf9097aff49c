#include "model/density.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <utility>

#include "core/backend.hpp"
#include "core/vector_math.hpp"

namespace driftback {

Density::Density(Mixture law) : law_(std::move(law)), half_precisions_(law_.variances) {
    for (double& value : half_precisions_.values) value = 0.5 / value;
    std::vector<double> heights(law_.variances.size());
    for (Count shape = 0; shape < std::ssize(heights); ++shape) {
        for (int j = 0; j < law_.dimension(); ++j)
            heights[shape] -= std::log(2 * std::numbers::pi * law_.variances[shape][j]) / 2;
    }
    for (Count k = 0; k < law_.modes(); ++k)
        levels_.push_back(std::log(law_.weights[k]) + heights[law_.shape_of(k)]);
}

double Density::cost() const {
    const double d = law_.dimension();
    return 10 + static_cast<double>(law_.modes()) * (0.8 + 0.1 * d * (law_.rotated() ? d : 1));
}

Lanes Density::logits(const PointLanes& x, Count mode) const {
    const int d = law_.dimension();
    const Count shape = law_.shape_of(mode);
    const double* mean = law_.means[mode];
    Lanes sums = levels_[mode];
    for (int j = 0; j < d; ++j) {
        Lanes along = law_.rotated() ? Lanes(0.0) : x[j] - mean[j];
        for (int c = 0; c < d && law_.rotated(); ++c)
            along = along + law_.axes[shape * d + j][c] * (x[c] - mean[c]);
        sums = sums - half_precisions_[shape][j] * along * along;
    }
    return sums;
}

void Density::for_terms(const Points& points, const Visit& visit) const {
    for_thread_parts("density", points.size(), [&](int, IdRange part) {
        PointLanes x(points.dimension);
        std::vector<Lanes> terms(levels_.size());
        for_pieces(part, point_lanes, [&](IdRange rows) {
            x.load(points, rows);
            Lanes top = -INFINITY;
            for (Count k = 0; k < std::ssize(terms); ++k) top = larger(terms[k] = logits(x, k), top);
            Lanes sums = 0.0;
            for (Lanes& term : terms)
                sums = sums + (term = exp2_nonpositive((term - top) * std::numbers::log2e));
            visit(rows, terms, sums, top);
        });
    });
}

std::vector<double> Density::logarithm(const Points& points) const {
    std::vector<double> values(points.size());
    for_terms(points, [&](IdRange rows, const std::vector<Lanes>&, const Lanes& sums, const Lanes& top) {
        const LaneValues found = values_of(top - 0.5 * minus_two_log(sums));
        std::copy_n(found.begin(), rows.count, values.begin() + rows.first);
    });
    return values;
}

std::vector<Count> Density::modes(const Points& points, Stream stream, Count first_id) const {
    std::vector<Count> chosen(points.size());
    for_terms(points, [&](IdRange rows, const std::vector<Lanes>& terms, const Lanes& sums, const Lanes&) {
        LaneValues levels = values_of(sums);
        for (Count lane = 0; lane < rows.count; ++lane)  // most points leave no choice
            levels[lane] *= levels[lane] > 1 ? uniform(stream, first_id + rows.first + lane) : 0.5;
        const auto level = std::bit_cast<Lanes>(levels);
        Lanes below = 0.0;
        Lanes passed = 0.0;
        for (std::size_t k = 0; k + 1 < terms.size(); ++k) {
            below = below + terms[k];
            passed = where_greater(level, below, passed + 1.0, passed);
        }
        std::copy_n(values_of(passed).begin(), rows.count, chosen.begin() + rows.first);
    });
    return chosen;
}

}  // namespace driftback
