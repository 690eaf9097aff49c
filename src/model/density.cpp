#include "model/density.hpp"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "core/backend.hpp"

namespace driftback {

std::vector<double> log_density(const Mixture& law, const Points& points) {
    const int d = law.dimension();
    std::vector<double> levels(law.modes());
    for (Count k = 0; k < law.modes(); ++k) {
        levels[k] = std::log(law.weights[k]);
        for (int j = 0; j < d; ++j)
            levels[k] -= std::log(2 * std::numbers::pi * law.variances[law.shape_of(k)][j]) / 2;
    }
    std::vector<double> values(points.size());
    for_thread_parts("density", points.size(), [&](int, IdRange part) {
        std::vector<double> logits(law.modes());
        for (Count i = part.first; i < part.end(); ++i) {
            const double* x = points[i];
            for (Count k = 0; k < law.modes(); ++k) {
                const Count shape = law.shape_of(k);
                logits[k] = levels[k];
                for (int j = 0; j < d; ++j) {
                    double along = law.rotated() ? 0 : x[j] - law.means[k][j];
                    for (int c = 0; c < d && law.rotated(); ++c)
                        along += law.axes[shape * d + j][c] * (x[c] - law.means[k][c]);
                    logits[k] -= along * along / (2 * law.variances[shape][j]);
                }
            }
            const double top = std::ranges::max(logits);
            double sum = 0;
            for (const double logit : logits) sum += logit - top > -40 ? std::exp(logit - top) : 0;
            values[i] = top + std::log(sum);
        }
    });
    return values;
}

}  // namespace driftback
