if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_CXX_STANDARD 23)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

# Without contraction a*b + c rounds the same way in every lane and loop; the code writes fma where it wants one.
add_compile_options(-Wall -Wextra -Wshadow -ffp-contract=off -fno-math-errno)
# Otherwise g++ undoes the interleaving of a pack's registers.
add_compile_options($<$<CXX_COMPILER_ID:GNU>:-fno-tree-ter>)
# Inlined intrinsics, strings and vectors set these off falsely.
add_compile_options("$<$<CXX_COMPILER_ID:GNU>:-Wno-uninitialized;-Wno-maybe-uninitialized;-Wno-restrict;-Wno-array-bounds>")

if(DRIFTBACK_ARCH)
  add_compile_options("-march=${DRIFTBACK_ARCH}")
endif()

# Most of the time of a build goes into the libraries' headers, so files are compiled several at a time.
function(compile_in_batches target)
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 8)
endfunction()

# Adds files that include Kokkos to a target. They alone go through a GPU's compiler and take its layout, so the
# rest keep the host's vector width. They and their headers are C++20, which is as far as nvcc goes.
function(add_kernels target)
  add_library(${target}_kernels OBJECT ${ARGN})
  compile_in_batches(${target}_kernels)
  set_target_properties(${target}_kernels PROPERTIES CXX_STANDARD 20)
  target_include_directories(${target}_kernels PRIVATE "$<TARGET_PROPERTY:${target},INCLUDE_DIRECTORIES>")
  target_link_libraries(${target}_kernels PRIVATE Kokkos::kokkos OpenMP::OpenMP_CXX)
  if(DRIFTBACK_ONE_LANE)
    target_compile_definitions(${target}_kernels PRIVATE DRIFTBACK_ONE_LANE)
  endif()
  # Neither compiler may fuse a product and a sum by itself. Clang needs no more than the host's flag for that.
  if(Kokkos_ENABLE_CUDA AND Kokkos_CXX_COMPILER_ID STREQUAL NVIDIA)
    target_compile_options(${target}_kernels PRIVATE --fmad=false --expt-relaxed-constexpr)
  endif()
  target_sources(${target} PRIVATE $<TARGET_OBJECTS:${target}_kernels>)
  target_link_libraries(${target} PRIVATE $<LINK_ONLY:Kokkos::kokkos> $<LINK_ONLY:OpenMP::OpenMP_CXX>)
endfunction()

# driftback_library(NAME SOURCES… [KERNELS …] [PUBLIC …] [PRIVATE …]): one folder of src/.
function(driftback_library name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "KERNELS;PUBLIC;PRIVATE")
  add_library(driftback_${name} STATIC ${arg_UNPARSED_ARGUMENTS})
  compile_in_batches(driftback_${name})
  target_include_directories(driftback_${name} PUBLIC "${PROJECT_SOURCE_DIR}/src")
  target_link_libraries(driftback_${name} PUBLIC ${arg_PUBLIC} PRIVATE ${arg_PRIVATE})
  if(arg_KERNELS)
    add_kernels(driftback_${name} ${arg_KERNELS})
  endif()
endfunction()
