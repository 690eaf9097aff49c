#pragma once

#include <gtest/gtest.h>

#include <memory>
#include <utility>

#include "measure/estimate.hpp"
#include "metrics/comparison.hpp"
#include "model/draw.hpp"
#include "support/samples.hpp"

namespace driftback::test {

/// An ensemble drawn from q, to be compared with p.
struct Case {
    Communicator comm;
    Mixture p;
    std::unique_ptr<Reference> reference;
    Field position;
    std::uint64_t seed;
    double false_alarms = 0;

    Case(Mixture data, const Mixture& q, Count n, std::uint64_t key = 1,
         Communicator ranks = Communicator::self(), Scalar precision = Scalar::float64)
        : comm(std::move(ranks)),
          p(std::move(data)),
          reference(law_reference(p, key)),
          position("q", precision, n, p.dimension(), comm.owned(n)),
          seed(key) {
        draw(q, {seed, Purpose::reverse_start}, position.owned(), position);
    }

    Comparison operator*() const {
        return {comm, position, *reference,    Units::identity(p.dimension()),
                seed, 8,        [](double) {}, false_alarms};
    }
};

inline void expect_near(const Estimate& estimate, double expected) {
    ASSERT_TRUE(estimate.exists()) << estimate.reason;
    EXPECT_NEAR(estimate.value, expected, z_limit * estimate.error);
}

}  // namespace driftback::test
