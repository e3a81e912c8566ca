include(GoogleTest)

# gridfold_gtest(PART LABEL [DYNAMIC] [GPU_ONLY] SOURCES...): the program gridfold_PART_tests. Its tests are listed when
# CTest runs, so building needs no GPU.
function(gridfold_gtest part label)
  set(name gridfold_${part}_tests)
  gridfold_program(${name} ${ARGN})
  gridfold_part(${part} ${name})
  target_link_libraries(${name} PRIVATE GTest::gtest_main Threads::Threads)
  if(GRIDFOLD_QUICK AND "GPU_ONLY" IN_LIST ARGN)
    gridfold_skipped_test(${part}.all ${not_linked})
  else()
    gtest_discover_tests(${name} TEST_PREFIX ${part}. DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60
                         PROPERTIES LABELS ${label} TIMEOUT 300)
  endif()
endfunction()

# gridfold_sanitize(PART TOOL...). These runs are slow, so they are a configuration of their own.
find_program(COMPUTE_SANITIZER compute-sanitizer HINTS ${CUDAToolkit_BIN_DIR})
function(gridfold_sanitize part)
  if(GRIDFOLD_QUICK)
    return()
  endif()
  foreach(tool IN LISTS ARGN)
    set(left_out *DeathTest*)
    if(tool STREQUAL racecheck) # it does not know the barrier of a tile of several warps, which spins on shared memory
      string(APPEND left_out :Tile.*)
    endif()
    add_test(NAME ${part}.${tool} CONFIGURATIONS sanitize
             COMMAND ${CMAKE_COMMAND} -E env GRIDFOLD_SHORT_TESTS=1 GRIDFOLD_REQUIRE_GPU=1 ${COMPUTE_SANITIZER} --tool ${tool}
                     --error-exitcode 1 --report-api-errors no $<TARGET_FILE:gridfold_${part}_tests> --gtest_filter=-${left_out})
    set_tests_properties(${part}.${tool} PROPERTIES LABELS sanitize)
  endforeach()
endfunction()

# Each file is a part.
foreach(source operators/numbers operators/compound operators/exact_sum operators/fast_math verbs/conversions
               operators/widening operators/long_sums operators/statistics operators/custom operators/partial operators/byte_states
               fold/block fold/branches exchange/grid
               exchange/grid_parts verbs/start verbs/across ranges/range
               ranges/zip ranges/concat exchange/single_pass verbs/held verbs/warp_group verbs/top_k
               verbs/each verbs/guards verbs/atomic segments/segmented segments/segment_plan segments/segment_ways
               segments/bad_segments
               keys/by_key launch/reduce launch/segments launch/dispatch launch/streams)
  get_filename_component(part ${source} NAME)
  gridfold_gtest(${part} gpu GPU_ONLY ${source}_test.cu)
  gridfold_sanitize(${part} memcheck racecheck)
endforeach()
set_source_files_properties(operators/exact_sum_test.cu operators/fast_math_test.cu keys/by_key_test.cu
  PROPERTIES COMPILE_OPTIONS --use_fast_math)

gridfold_gtest(debug_guards gpu GPU_ONLY verbs/debug_guards_test.cu)
target_compile_options(gridfold_debug_guards_tests PRIVATE -G)

set(pytorch_flags -D__CUDA_NO_HALF_CONVERSIONS__ -D__CUDA_NO_HALF_OPERATORS__ -D__CUDA_NO_HALF2_OPERATORS__
                  -D__CUDA_NO_BFLOAT16_CONVERSIONS__)
gridfold_gtest(pytorch_flags gpu GPU_ONLY verbs/conversions_test.cu)
target_compile_options(gridfold_pytorch_flags_tests PRIVATE ${pytorch_flags})

# PTX for the oldest architecture runs the fallbacks on any newer card.
if(GRIDFOLD_QUICK)
  gridfold_skipped_test(sm75.all "a quick build leaves sm_75 to check.portable")
  gridfold_part(sm75)
else()
  gridfold_gtest(sm75 gpu operators/numbers_test.cu fold/block_test.cu exchange/grid_test.cu exchange/grid_parts_test.cu
    exchange/single_pass_test.cu verbs/atomic_test.cu verbs/top_k_test.cu verbs/guards_test.cu
    segments/segmented_test.cu launch/reduce_test.cu
    launch/segments_test.cu)
  set_target_properties(gridfold_sm75_tests PROPERTIES CUDA_ARCHITECTURES 75-virtual)
endif()

gridfold_gtest(dynamic gpu DYNAMIC GPU_ONLY launch/dynamic_test.cu)
gridfold_sanitize(dynamic memcheck)

find_package(Eigen3 3.4 QUIET NO_MODULE)
if(Eigen3_FOUND)
  gridfold_gtest(eigen gpu operators/eigen_test.cu)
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

# Child launches need relocatable code, so they have a build of their own. It has only the launchers, because the kernels
# that mix every verb then outgrow static shared memory. The build with device debugging is made only on request.
gridfold_program(gridfold_soak GPU_ONLY soak.cu)
gridfold_program(gridfold_soak_dynamic DYNAMIC GPU_ONLY soak.cu)
gridfold_program(gridfold_soak_debug EXCLUDE_FROM_ALL soak.cu)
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

gridfold_gtest(host host operators/host_test.cpp operators/custom_test.cpp operators/partial_test.cpp
  operators/ordered_key_test.cpp operators/widening_test.cpp ranges/chunks_test.cpp
  exchange/addends_test.cpp segments/merge_path_test.cpp launch/plan_test.cu)

gridfold_gtest(protocol host exchange/protocol_test.cpp)
target_compile_options(gridfold_protocol_tests PRIVATE -fsanitize=thread -g)
target_link_options(gridfold_protocol_tests PRIVATE -fsanitize=thread)

# The readers are compiled again here, so that the sanitizers see inside them.
set(compare ${PROJECT_SOURCE_DIR}/tools/compare)
gridfold_gtest(reader host tools/readers_test.cpp ${compare}/dataset.cpp ${compare}/npy.cpp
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
include(consumer/consumers.cmake)
