#include <gtest/gtest.h>

#include <cstdlib>

#include "core/backend.hpp"
#include "core/sweeps.hpp"

namespace driftback::test {
namespace {

TEST(Backend, UsesTheGpuIfTheTestsAreToBeRunOnOne) {
    if (std::getenv("DRIFTBACK_TEST_ON_GPU") == nullptr) GTEST_SKIP();
    EXPECT_TRUE(kernels_on_gpu()) << backend_name();
}

// In a GPU's layout these sizes give teams of each size in shared memory, and then rows in main memory.
TEST(Workspace, GivesTheSameNumbersHoweverManyRowsItHas) {
    const Stream stream{1, Purpose::forward_start};
    const IdRange ids{5, 1237};
    for (const Scalar precision : {Scalar::float32, Scalar::float64}) {
        const Points few = path_normals(precision, stream, ids, 1, 0, 1);
        for (const int steps : {4, 10, 24, 200}) {
            EXPECT_EQ(path_normals(precision, stream, ids, 1, 0, steps).columns(0, 1), few.values) << steps;
        }
    }
}

}  // namespace
}  // namespace driftback::test
