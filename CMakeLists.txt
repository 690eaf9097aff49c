cmake_minimum_required(VERSION 4.4)
project(driftback VERSION 0.2.0 LANGUAGES C CXX
        DESCRIPTION "Forward and reverse-time SDEs for huge particle ensembles")

option(DRIFTBACK_KERNELS_ONLY "Build only the part that needs nothing but Kokkos" OFF)
option(DRIFTBACK_ONE_LANE "Give the CPU kernels the layout of a GPU, to test it" OFF)
option(DRIFTBACK_REQUIRE_CUDA "Refuse a Kokkos that was built without CUDA" OFF)
option(DRIFTBACK_ALLOW_SERIAL "Accept a Kokkos with no threads on the host" OFF)
option(BUILD_TESTING "Build the tests" ON)
set(DRIFTBACK_ARCH "native" CACHE STRING "The compiler's -march; empty leaves it to the compiler")

list(APPEND CMAKE_MODULE_PATH "${PROJECT_SOURCE_DIR}/cmake")
include(CompilerOptions)
include(Dependencies)

add_subdirectory(src)
add_subdirectory(benchmarks)
if(NOT DRIFTBACK_KERNELS_ONLY)
  include(Install)
endif()
if(BUILD_TESTING)
  enable_testing()
  add_subdirectory(tests)
endif()
