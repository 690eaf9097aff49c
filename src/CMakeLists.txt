# Each folder is a target that depends only on those before it. Kokkos is linked privately, so that under CUDA
# only the files that hold kernels go through nvcc.

driftback_library(core core/backend.cpp core/field.cpp core/points.cpp core/streams.cpp PRIVATE Kokkos::kokkos)
driftback_library(model model/draw.cpp model/mixture.cpp model/preset.cpp model/units.cpp
  PUBLIC driftback_core PRIVATE Kokkos::kokkos)
add_library(driftback_score INTERFACE)
target_link_libraries(driftback_score INTERFACE driftback_model)
driftback_library(dynamics dynamics/euler.cpp PUBLIC driftback_score PRIVATE Kokkos::kokkos)

if(DRIFTBACK_KERNELS_ONLY)
  return()
endif()
