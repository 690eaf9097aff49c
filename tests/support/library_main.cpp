#include <gtest/gtest.h>

#include "parallel/runtime.hpp"

int main(int argc, char** argv) {
    testing::InitGoogleTest(&argc, argv);
    const driftback::Runtime runtime;
    return RUN_ALL_TESTS();
}
