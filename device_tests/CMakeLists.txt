include(programs.cmake)

# These optimise only the tests' host code, which at -O3 takes longer to compile than it saves.
set(CMAKE_CUDA_FLAGS_RELEASE "-O1 -DNDEBUG")
set(CMAKE_CXX_FLAGS_RELEASE "-O1 -DNDEBUG")

# Child launches need relocatable code, so they have a build of their own. It has only the launchers, because the kernels
# that mix every verb then outgrow static shared memory. The build with device debugging is made only on request.
set(soak_sources soak/grid_verbs.cu soak/block_verbs.cu soak/selection_verbs.cu soak/matrix_verbs.cu soak/top_k_verbs.cu
                 soak.cu)
gridfold_program(gridfold_soak GPU_ONLY ${soak_sources})
gridfold_program(gridfold_soak_dynamic DYNAMIC GPU_ONLY soak.cu)
gridfold_program(gridfold_soak_debug EXCLUDE_FROM_ALL ${soak_sources})
target_compile_options(gridfold_soak_debug PRIVATE -G)
target_compile_definitions(gridfold_soak_dynamic PRIVATE GRIDFOLD_SOAK_LAUNCHERS_ALONE)
foreach(soak gridfold_soak gridfold_soak_dynamic gridfold_soak_debug)
  target_link_libraries(${soak} PRIVATE Threads::Threads)
  if(TARGET gridfold::nccl)
    target_link_libraries(${soak} PRIVATE gridfold::nccl)
    target_compile_definitions(${soak} PRIVATE GRIDFOLD_SOAK_HAS_NCCL)
  endif()
endforeach()
gridfold_gpu_test(soak.brief gridfold_soak)
gridfold_gpu_test(soak.dynamic gridfold_soak_dynamic)
set_tests_properties(soak.brief soak.dynamic PROPERTIES TIMEOUT 60)
gridfold_part(soak gridfold_soak gridfold_soak_dynamic)

# PTX for an older architecture runs its code on any newer card. sm_75 lacks redux.sync and the extrema of floats, and
# sm_86 has those but no fast tensor cores for doubles.
gridfold_older_tests(75 launch/reduce group/block+reduce/atomic+operators/numbers reduce/guards+group/single_pass+group/grid
                     select/top_k+group/grid_parts segments/segmented+segments/segments
                     EMULATED group/block+group/grid+reduce/atomic)
gridfold_older_tests(86 group/block+group/branches+group/grid EMULATED group/branches+group/grid_parts)

set(pytorch_flags -D__CUDA_NO_HALF_CONVERSIONS__ -D__CUDA_NO_HALF_OPERATORS__ -D__CUDA_NO_HALF2_OPERATORS__
                  -D__CUDA_NO_BFLOAT16_CONVERSIONS__)
gridfold_gpu_tests(pytorch_flags GPU_ONLY reduce/conversions_test.cu)
gridfold_part(pytorch_flags gridfold_pytorch_flags_tests)
target_compile_options(gridfold_pytorch_flags_tests PRIVATE ${pytorch_flags})

# Each file is a part. Those that take longest to compile and run come first.
foreach(source operators/custom launch/reduce operators/compound reduce/conversions operators/numbers across/across input/held
               segments/bad_segments reduce/guards select/top_k select/select select/weighted reduce/start group/grid group/grid_parts input/concat input/strided
               group/warp_group segments/segments by_key/by_key operators/widening input/range exact/exact_sum exact/estimate input/zip
               segments/segmented segments/matrix segments/segment_plan segments/segment_ways operators/byte_states input/each input/own_items input/runs
               partial/partial operators/fast_math operators/statistics operators/long_sums launch/dispatch
               reduce/atomic group/block group/branches group/single_pass)
  get_filename_component(part ${source} NAME)
  gridfold_kernel_tests(${part} ${source}_test.cu)
  gridfold_sanitize(${part} memcheck racecheck)
endforeach()
set_source_files_properties(exact/exact_sum_test.cu exact/estimate_test.cu operators/fast_math_test.cu by_key/by_key_test.cu
  select/weighted_test.cu
  PROPERTIES COMPILE_OPTIONS --use_fast_math)

gridfold_kernel_tests(debug_guards reduce/debug_guards_test.cu FLAGS -D__CUDACC_DEBUG__)
target_compile_options(gridfold_debug_guards_tests PRIVATE -G)

gridfold_kernel_tests(dynamic child/dynamic_test.cu DYNAMIC FLAGS -D__CUDACC_RDC__)
gridfold_kernel_tests(concurrent child/concurrent_test.cu DYNAMIC FLAGS -D__CUDACC_RDC__)
gridfold_sanitize(dynamic memcheck)
gridfold_sanitize(concurrent memcheck)

# Emulated streams never overlap.
gridfold_gpu_tests(streams GPU_ONLY launch/streams_test.cu)
gridfold_kernel_part(streams gridfold_streams_tests)
gridfold_sanitize(streams memcheck racecheck)

if(GRIDFOLD_EMULATE)
  gridfold_emulated_tests(operands operators/operands_test.cu)
  gridfold_kernel_part(operands gridfold_operands_emulated)
endif()

# These two are emulated with or without a GPU.
gridfold_emulated_tests(emulator emulator/emulator_test.cu FLAGS -fsanitize=address,undefined -fno-sanitize-recover=all)
gridfold_part(emulator gridfold_emulator_emulated)
# A block is one thread to ThreadSanitizer, so it cannot keep a stack of the calls.
gridfold_emulated_tests(races group/races_test.cu FLAGS -fsanitize=thread -g1
  $<IF:$<CXX_COMPILER_ID:GNU>,--param=tsan-instrument-func-entry-exit=0,-fno-sanitize-thread-func-entry-exit>)
gridfold_part(races gridfold_races_emulated)

find_package(Eigen3 3.4 QUIET NO_MODULE)
if(Eigen3_FOUND)
  gridfold_host_tests(eigen operators/eigen_test.cu)
  gridfold_no_device_code(gridfold_eigen_tests)
  target_link_libraries(gridfold_eigen_tests PRIVATE Eigen3::Eigen)
  target_compile_options(gridfold_eigen_tests PRIVATE --expt-relaxed-constexpr -diag-suppress=20012) # for Eigen's headers
else()
  gridfold_skipped_test(eigen.all "Eigen 3.4 was not found")
  gridfold_part(eigen)
endif()

if(MPI_FOUND)
  gridfold_mpi_program(gridfold_mpi_tests ranks/mpi_test.cpp)
  target_link_libraries(gridfold_mpi_tests PRIVATE GTest::gtest)
  gridfold_part(mpi gridfold_mpi_tests)
  foreach(ranks 1 2 3 7)
    gridfold_mpi_test(mpi.${ranks} host ${ranks} gridfold_mpi_tests)
  endforeach()
else()
  gridfold_skipped_test(mpi.all "MPI was not found")
  gridfold_part(mpi)
endif()

if(MPI_FOUND AND TARGET gridfold::nccl)
  gridfold_mpi_program(gridfold_nccl_tests ranks/nccl_test.cu)
  target_link_libraries(gridfold_nccl_tests PRIVATE GTest::gtest gridfold::nccl)
  gridfold_no_device_code(gridfold_nccl_tests)
  gridfold_part(nccl gridfold_nccl_tests)
  foreach(ranks 1 2 3)
    gridfold_mpi_test(nccl.${ranks} gpu ${ranks} gridfold_nccl_tests --gtest_filter=Nccl.*)
  endforeach()
  gridfold_mpi_test(nccl.in_a_group gpu 2 gridfold_nccl_tests --gtest_filter=InAGroup.*)
  set_tests_properties(nccl.in_a_group PROPERTIES PASS_REGULAR_EXPRESSION "between ncclGroupStart and ncclGroupEnd")
  gridfold_mpi_test(nccl.errors host 1 gridfold_nccl_tests --gtest_filter=WithoutAGpu.*)
else()
  gridfold_skipped_test(nccl.all "NCCL or MPI was not found")
  gridfold_part(nccl)
endif()

gridfold_host_tests(host operators/host_test.cpp operators/custom_test.cpp partial/partial_test.cpp
  operators/radix_key_test.cpp operators/widening_test.cpp input/chunks_test.cpp
  group/addends_test.cpp segments/merge_path_test.cpp launch/plan_test.cu)

# The readers are compiled again here, so that the sanitizers see inside them.
set(compare ${PROJECT_SOURCE_DIR}/tools/compare)
gridfold_host_tests(reader tools/readers_test.cpp ${compare}/dataset.cpp ${compare}/npy.cpp
  ${PROJECT_SOURCE_DIR}/samples/support/matrix_market.cpp ${PROJECT_SOURCE_DIR}/samples/support/sparse.cpp)
target_link_libraries(gridfold_reader_tests PRIVATE gridfold_compare_host)
target_compile_options(gridfold_reader_tests PRIVATE -fsanitize=address,undefined -fno-sanitize-recover=all -O1 -g)
target_link_options(gridfold_reader_tests PRIVATE -fsanitize=address,undefined)
# GCC's shared AddressSanitizer will not start behind a preloaded library, and CTest would then list no test at all.
include(CheckLinkerFlag)
check_linker_flag(CXX "-fsanitize=address,undefined;-static-libasan;-static-libubsan" GRIDFOLD_HAS_STATIC_SANITIZERS)
if(GRIDFOLD_HAS_STATIC_SANITIZERS)
  target_link_options(gridfold_reader_tests PRIVATE -static-libasan -static-libubsan)
  find_program(STDBUF stdbuf)
  if(STDBUF)
    add_test(NAME reader.starts_behind_a_preload COMMAND ${STDBUF} -oL $<TARGET_FILE:gridfold_reader_tests> --gtest_list_tests)
    set_tests_properties(reader.starts_behind_a_preload PROPERTIES LABELS host TIMEOUT 60)
  endif()
endif()

include(checks/checks.cmake)
if(GRIDFOLD_EMULATE)
  include(table/table.cmake)
endif()
include(consumer/consumers.cmake)
