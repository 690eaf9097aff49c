function(driftback_test name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "LINK")
  add_executable(${name} ${arg_UNPARSED_ARGUMENTS})
  target_include_directories(${name} PRIVATE "${CMAKE_CURRENT_SOURCE_DIR}")
  target_link_libraries(${name} PRIVATE GTest::gtest GTest::gmock ${arg_LINK})
  target_compile_options(${name} PRIVATE $<$<CONFIG:Release>:-O1>)
  compile_in_batches(${name})
  add_test(NAME ${name} COMMAND ${name})
endfunction()

driftback_test(kernel_tests
  support/kernel_main.cpp core/noise_test.cpp core/vector_math_test.cpp model/model_test.cpp
  model/time_structure_test.cpp
  formula/parser_test.cpp formula/program_test.cpp score/exact_score_test.cpp dynamics/euler_test.cpp
  dynamics/schemes_test.cpp dynamics/walls_test.cpp dynamics/samplers_test.cpp network/network_test.cpp
  core/workspace_test.cpp sums/sums_test.cpp
  LINK driftback_dynamics driftback_sums)
add_kernels(kernel_tests core/sweeps.cpp)

if(DRIFTBACK_KERNELS_ONLY)
  return()
endif()

driftback_test(library_tests
  support/library_main.cpp parallel/parallel_test.cpp grid/grid_test.cpp transport/simplex.cpp
  transport/transport_test.cpp measure/measure_test.cpp measure/stepping_test.cpp measure/bound_test.cpp
  metrics/metrics_test.cpp metrics/parts_test.cpp
  step_control/richardson_test.cpp step_control/scheme_choice_test.cpp step_control/pilot_test.cpp
  learn/learn_test.cpp io/table_test.cpp deck/deck_test.cpp deck/typed_sde_test.cpp app/app_test.cpp
  LINK driftback_app rapidcheck)
target_include_directories(library_tests SYSTEM PRIVATE ${LEMON_INCLUDE_DIR})
add_test(NAME library_tests_on_3_ranks
         COMMAND ${MPIEXEC_EXECUTABLE} ${MPIEXEC_NUMPROC_FLAG} 3 ${MPIEXEC_PREFLAGS}
                 $<TARGET_FILE:library_tests> --gtest_filter=*AcrossRanks*)
# MPI and hypre leak, so only the kernel tests look for leaks.
set_tests_properties(library_tests library_tests_on_3_ranks PROPERTIES ENVIRONMENT
  "RC_PARAMS=seed=1;ASAN_OPTIONS=detect_leaks=0;OMPI_ALLOW_RUN_AS_ROOT=1;OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1;OMPI_MCA_rmaps_base_oversubscribe=1;PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe")
add_library(faults MODULE support/faults.cpp)
target_link_libraries(faults PRIVATE MPI::MPI_CXX)
add_custom_target(unit_tests DEPENDS kernel_tests library_tests)
