# Each folder is a target that depends only on those before it.

driftback_library(core
  core/field.cpp core/interrupt.cpp core/points.cpp core/streams.cpp
  KERNELS core/backend.cpp core/device_array.cpp)
driftback_library(sums
  KERNELS sums/column_sums.cpp sums/exit_counts.cpp sums/product_sums.cpp
  PUBLIC driftback_core)
driftback_library(formula
  formula/calculus.cpp formula/expr.cpp formula/functions.cpp formula/interval.cpp formula/op.cpp
  formula/parser.cpp formula/program.cpp formula/scan.cpp formula/tape.cpp
  PUBLIC driftback_core)
driftback_library(model
  model/density.cpp model/mixture.cpp model/preset.cpp model/row_split.cpp model/sde.cpp model/time_structure.cpp
  model/timetable.cpp model/units.cpp
  KERNELS model/draw.cpp
  PUBLIC driftback_formula)
driftback_library(network network/matrix.cpp network/mlp.cpp network/network.cpp PUBLIC driftback_core)
driftback_library(score score/score_network.cpp PUBLIC driftback_model driftback_network)
driftback_library(dynamics
  dynamics/chain.cpp dynamics/flow.cpp dynamics/integrator.cpp dynamics/linear_schemes.cpp
  dynamics/probe.cpp dynamics/qe.cpp dynamics/routines.cpp dynamics/schemes.cpp
  dynamics/step.cpp dynamics/walls.cpp
  KERNELS dynamics/engine.cpp
  PUBLIC driftback_score)

if(DRIFTBACK_KERNELS_ONLY)
  return()
endif()

driftback_library(parallel
  parallel/communicator.cpp parallel/digest.cpp parallel/exact_sums.cpp parallel/failure.cpp
  parallel/petsc.cpp parallel/runtime.cpp
  PUBLIC driftback_core MPI::MPI_CXX PkgConfig::PETSc fmt::fmt
  PRIVATE PkgConfig::xxHash OpenMP::OpenMP_CXX ${CMAKE_DL_LIBS})
driftback_library(grid
  grid/axis.cpp grid/box.cpp grid/cell_values.cpp grid/convergence.cpp grid/density.cpp grid/deposit.cpp
  grid/figures.cpp grid/grading.cpp grid/kolmogorov.cpp grid/landmarks.cpp grid/long_time.cpp grid/pass.cpp
  grid/point_formulas.cpp grid/refinement.cpp grid/score_slice.cpp grid/scouts.cpp grid/wells.cpp
  grid/detail/generator.cpp grid/detail/line_solver.cpp grid/detail/mesh.cpp grid/detail/multigrid.cpp
  grid/detail/shifted_system.cpp
  PUBLIC driftback_dynamics driftback_parallel PRIVATE Eigen3::Eigen)
driftback_library(transport
  transport/kd_tree.cpp transport/quantise.cpp transport/transport.cpp transport/detail/alignment.cpp
  transport/detail/bounds.cpp transport/detail/thinning.cpp
  transport/detail/column_generation.cpp transport/detail/elimination.cpp transport/detail/laplacian.cpp
  transport/detail/multiscale.cpp transport/detail/pricing.cpp transport/detail/restricted_lp.cpp
  PUBLIC driftback_parallel PRIVATE Eigen3::Eigen OpenMP::OpenMP_CXX)
driftback_library(measure
  measure/algebra.cpp measure/bound.cpp measure/column_moments.cpp measure/estimate.cpp measure/linear_sde.cpp
  measure/lipschitz.cpp measure/moments.cpp
  PUBLIC driftback_grid driftback_sums driftback_transport PRIVATE Eigen3::Eigen)
driftback_library(metrics
  metrics/binned_kl.cpp metrics/copies.cpp metrics/energy.cpp metrics/file_reference.cpp metrics/gelbrich.cpp
  metrics/kl.cpp metrics/mixing.cpp metrics/modes.cpp metrics/nearest.cpp metrics/neighbours.cpp metrics/projections.cpp metrics/reference.cpp metrics/rounding.cpp
  metrics/scatter.cpp metrics/significance.cpp metrics/sorting.cpp metrics/start_gap.cpp metrics/table.cpp metrics/trials.cpp
  metrics/wasserstein.cpp metrics/whole_ensemble.cpp
  PUBLIC driftback_measure)
driftback_library(ensemble ensemble/exits.cpp ensemble/frontier.cpp ensemble/march.cpp PUBLIC driftback_metrics)
driftback_library(step_control
  step_control/edges.cpp step_control/hazards.cpp step_control/ladder.cpp step_control/paths.cpp
  step_control/pilot.cpp step_control/pilot_level.cpp step_control/richardson.cpp step_control/scheme_choice.cpp
  step_control/step_family.cpp step_control/step_search.cpp step_control/typical.cpp
  PUBLIC driftback_ensemble)
driftback_library(learn
  learn/assessment.cpp learn/best_weights.cpp learn/conditioning.cpp learn/gradient_sum.cpp learn/learner.cpp
  learn/neural_process.cpp learn/noising.cpp learn/path_tasks.cpp learn/process_learner.cpp
  learn/process_scores.cpp learn/score_matching.cpp learn/tasks.cpp learn/wgan.cpp
  PUBLIC driftback_step_control)
driftback_library(io
  io/checkpoint.cpp io/dates.cpp io/export.cpp io/file_list.cpp io/files.cpp io/grid_snapshot.cpp io/labelled.cpp
  io/library.cpp io/lock.cpp io/snapshot.cpp io/table.cpp io/text.cpp io/text_file.cpp io/weights.cpp
  io/detail/checksums.cpp io/detail/columns.cpp io/detail/delimited.cpp io/detail/dimensions.cpp
  io/detail/doubts.cpp io/detail/hdf5.cpp io/detail/hdf5_table.cpp io/detail/layout.cpp io/detail/manifest.cpp
  io/detail/npy.cpp io/detail/parallel_file.cpp io/detail/records.cpp io/detail/shared_file.cpp
  io/detail/table_builder.cpp
  PUBLIC driftback_model driftback_network driftback_parallel
  PRIVATE ${HDF5_HL_LIBRARIES} HDF5::HDF5 Iconv::Iconv nlohmann_json::nlohmann_json ZLIB::ZLIB)
driftback_library(deck
  deck/bound_section.cpp deck/cnp_section.cpp deck/coerce.cpp deck/deck.cpp deck/domain_section.cpp
  deck/encode_section.cpp deck/formulas.cpp deck/grid_section.cpp deck/holdout.cpp deck/laws.cpp deck/learning_keys.cpp
  deck/learning_sections.cpp deck/network_file.cpp deck/prediction_request.cpp deck/problem.cpp
  deck/process_file.cpp deck/reference.cpp deck/reverse_section.cpp deck/schema.cpp deck/score_section.cpp
  deck/sde_section.cpp deck/spacing_keys.cpp deck/stepping_keys.cpp deck/stepping_sections.cpp
  deck/typed_law.cpp deck/value.cpp
  PUBLIC driftback_io driftback_learn PRIVATE tomlplusplus::tomlplusplus)

set(version_file "${CMAKE_CURRENT_BINARY_DIR}/version.cpp")
add_custom_target(driftback_version BYPRODUCTS "${version_file}" VERBATIM
  COMMAND "${CMAKE_COMMAND}" "-DSOURCE=${PROJECT_SOURCE_DIR}" "-DVERSION=${PROJECT_VERSION}" "-DOUT=${version_file}"
          -P "${PROJECT_SOURCE_DIR}/cmake/WriteVersion.cmake")
driftback_library(app
  app/arrays.cpp app/audit.cpp app/bound_report.cpp app/bound_stage.cpp app/breakdown.cpp app/build.cpp app/checkpoints.cpp
  app/cnp_output.cpp app/cnp_stage.cpp app/command_line.cpp app/commands.cpp app/compare.cpp
  app/compare_files.cpp app/compare_output.cpp app/encode_stage.cpp app/encoding.cpp app/ensemble_plan.cpp
  app/ensemble_stage.cpp app/ensemble_summary.cpp app/file_transport.cpp app/grid_arrays.cpp app/grid_comparison.cpp
  app/grid_cursor.cpp app/grid_report.cpp app/grid_score.cpp app/grid_stage.cpp app/grid_summary.cpp
  app/json.cpp app/launch_checks.cpp app/layout.cpp app/learning_report.cpp app/measure_stage.cpp
  app/model_summary.cpp app/nearest_rows.cpp app/notes.cpp app/pipeline.cpp app/point_file.cpp app/progress.cpp
  app/readings.cpp app/recorder.cpp app/report.cpp app/resources.cpp app/resume_rules.cpp app/run.cpp
  app/run_files.cpp app/run_folder.cpp app/score_in_use.cpp
  app/stage_pilot.cpp app/step_errors.cpp app/stages.cpp app/train_stage.cpp app/trainer.cpp
  app/verdict.cpp app/wgan_stage.cpp "${version_file}"
  PUBLIC driftback_deck driftback_dynamics nlohmann_json::nlohmann_json PRIVATE CLI11::CLI11)
add_dependencies(driftback_app driftback_version)
# These spend no time at run time, and most of the time of a build.
foreach(target driftback_deck driftback_app)
  target_compile_options(${target} PRIVATE $<$<CONFIG:Release>:-O1>)
endforeach()

if(Kokkos_ENABLE_CUDA)
  find_package(CUDAToolkit REQUIRED)
  find_file(DRIFTBACK_DRIVER_STUB libcuda.so REQUIRED NO_DEFAULT_PATH
            PATHS "${CUDAToolkit_LIBRARY_DIR}" "${CUDAToolkit_TARGET_DIR}/lib" PATH_SUFFIXES stubs)
  add_executable(driftback app/cuda_start.cpp app/processor_check.cpp)
  target_compile_definitions(driftback PRIVATE "DRIFTBACK_DRIVER_STUB=\"${DRIFTBACK_DRIVER_STUB}\"")
  target_link_libraries(driftback PRIVATE ${CMAKE_DL_LIBS})
  add_executable(driftback-cuda app/main.cpp)
  target_link_libraries(driftback-cuda PRIVATE driftback_app)
  add_dependencies(driftback driftback-cuda)
  set(programs driftback driftback-cuda)
else()
  add_executable(driftback app/main.cpp app/processor_check.cpp)
  target_link_libraries(driftback PRIVATE driftback_app)
  set(programs driftback)
endif()
set_target_properties(${programs} PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}")
set(programs ${programs} PARENT_SCOPE)
