# Each folder is a target that depends only on those before it. Kokkos is linked privately, so that under CUDA
# only the files that hold kernels go through nvcc.

driftback_library(core core/backend.cpp core/field.cpp core/interrupt.cpp core/points.cpp core/streams.cpp PRIVATE Kokkos::kokkos)
driftback_library(model model/draw.cpp model/mixture.cpp model/preset.cpp model/units.cpp
  PUBLIC driftback_core PRIVATE Kokkos::kokkos)
add_library(driftback_score INTERFACE)
target_link_libraries(driftback_score INTERFACE driftback_model)
driftback_library(dynamics dynamics/euler.cpp PUBLIC driftback_score PRIVATE Kokkos::kokkos)

if(DRIFTBACK_KERNELS_ONLY)
  return()
endif()

find_package(OpenMP REQUIRED COMPONENTS CXX)
driftback_library(parallel
  parallel/communicator.cpp parallel/digest.cpp parallel/exact_sums.cpp parallel/petsc.cpp parallel/runtime.cpp
  PUBLIC driftback_core MPI::MPI_CXX PkgConfig::PETSc fmt::fmt
  PRIVATE PkgConfig::xxHash OpenMP::OpenMP_CXX ${CMAKE_DL_LIBS})
driftback_library(transport
  transport/kd_tree.cpp transport/transport.cpp transport/detail/bounds.cpp transport/detail/column_generation.cpp
  transport/detail/laplacian.cpp transport/detail/pricing.cpp transport/detail/restricted_lp.cpp
  PUBLIC driftback_parallel PRIVATE OpenMP::OpenMP_CXX)
driftback_library(measure
  measure/algebra.cpp measure/comparison.cpp measure/copies.cpp measure/estimate.cpp measure/gelbrich.cpp
  measure/kl.cpp measure/moments.cpp measure/start_gap.cpp measure/wasserstein.cpp
  PUBLIC driftback_model driftback_transport PRIVATE Eigen3::Eigen)
driftback_library(io
  io/checkpoint.cpp io/export.cpp io/files.cpp io/library.cpp io/lock.cpp io/snapshot.cpp io/table.cpp io/text.cpp io/detail/delimited.cpp io/detail/hdf5.cpp
  io/detail/layout.cpp io/detail/manifest.cpp io/detail/npy.cpp io/detail/parallel_file.cpp io/detail/records.cpp
  io/detail/table_builder.cpp
  PUBLIC driftback_model driftback_parallel PRIVATE ${HDF5_HL_LIBRARIES} HDF5::HDF5 ${CSV_LIBRARY} nlohmann_json::nlohmann_json)
target_include_directories(driftback_io SYSTEM PRIVATE ${CSV_INCLUDE_DIR})
driftback_library(deck
  deck/coerce.cpp deck/deck.cpp deck/laws.cpp deck/problem.cpp deck/reference.cpp deck/schema.cpp
  deck/typed_law.cpp deck/value.cpp
  PUBLIC driftback_io driftback_measure PRIVATE tomlplusplus::tomlplusplus)

set(version_file "${CMAKE_CURRENT_BINARY_DIR}/version.cpp")
add_custom_target(driftback_version BYPRODUCTS "${version_file}" VERBATIM
  COMMAND "${CMAKE_COMMAND}" "-DSOURCE=${PROJECT_SOURCE_DIR}" "-DVERSION=${PROJECT_VERSION}" "-DOUT=${version_file}"
          -P "${PROJECT_SOURCE_DIR}/cmake/WriteVersion.cmake")
driftback_library(app
  app/checkpoints.cpp app/command_line.cpp app/commands.cpp app/ensemble_stage.cpp app/frontier.cpp app/json.cpp
  app/measure_stage.cpp app/notes.cpp app/pipeline.cpp app/progress.cpp app/report.cpp app/resources.cpp
  app/resume_rules.cpp app/run.cpp app/run_folder.cpp app/stages.cpp "${version_file}"
  PUBLIC driftback_deck driftback_dynamics nlohmann_json::nlohmann_json PRIVATE CLI11::CLI11)
add_dependencies(driftback_app driftback_version)
# These spend no time at run time, and most of the time of a build.
foreach(target driftback_deck driftback_app)
  target_compile_options(${target} PRIVATE $<$<CONFIG:Release>:-O1>)
endforeach()

add_executable(driftback app/main.cpp app/processor_check.cpp)
target_link_libraries(driftback PRIVATE driftback_app)
set_target_properties(driftback PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}")
