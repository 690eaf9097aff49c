#include <gtest/gtest.h>

#include "core/backend.hpp"

int main(int argc, char** argv) {
    testing::InitGoogleTest(&argc, argv);
    const driftback::Backend backend;
    return RUN_ALL_TESTS();
}
