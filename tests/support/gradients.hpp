#pragma once

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>

#include "network/mlp.hpp"

namespace driftback::test {

/// Compares a gradient with central differences of the loss, in a few hundred of the parameters.
template <class Loss>
void expect_gradient(Mlp mlp, const Mlp& gradient, const Loss& loss) {
    double largest = 0;
    for (Count k = 0; k < mlp.size(); k += 1 + mlp.size() / 300) {
        const double own = mlp.parameters[k];
        const auto moved = [&](double by) {
            mlp.parameters[k] = own + by;
            return loss(mlp);
        };
        const double slope = (moved(1e-6) - moved(-1e-6)) / 2e-6;
        mlp.parameters[k] = own;
        ASSERT_NEAR(gradient.parameters[k], slope, 1e-7 * (1 + std::abs(slope))) << "parameter " << k;
        largest = std::max(largest, std::abs(slope));
    }
    EXPECT_GT(largest, 1e-3);
}

}  // namespace driftback::test
