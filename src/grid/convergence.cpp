#include "grid/convergence.hpp"

#include <algorithm>
#include <cmath>

namespace driftback {

Convergence convergence_of(std::span<const double> values, double negligible) {
    constexpr double safety = 1.5;
    constexpr double least_ratio = 1.2;  // an order of about ¼
    const auto difference = [&](std::size_t back) {
        return back + 2 <= values.size() ? values[values.size() - 1 - back] - values[values.size() - 2 - back]
                                         : 0;
    };
    const double last = difference(0);
    const double before = difference(1);
    const double earlier = difference(2);
    if (values.size() < 3) return {std::abs(last) / 2, 3};

    const double ratio = before / last;
    if (std::abs(ratio) >= least_ratio) {
        // Terms of two orders may cancel in one difference, so the earlier ones set a floor. An order above 2
        // counts only if it is seen twice.
        const bool high = ratio > 6 && earlier / before > 6;
        const double gain = high ? 8 : std::min(std::abs(ratio), 4.0);
        const double tail = std::abs(last) / (ratio > 0 ? gain - 1 : 1);
        return {safety * std::max({tail, std::abs(before) / (high ? 40 : 16), std::abs(earlier) / 1000}),
                gain};
    }
    // The difference before may have been small by chance.
    if (std::abs(earlier) > 3 * std::abs(last)) return {2 * std::abs(last), 2};
    // Values that turn back, or that are only three, are likelier to be that than to diverge.
    return {3 * std::abs(last), 2,
            std::abs(last) <= (ratio < 0 ? 100 : (values.size() == 3 ? 20 : 1)) * negligible};
}

}  // namespace driftback
