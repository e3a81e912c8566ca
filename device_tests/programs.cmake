# The kinds of GoogleTest program. Each is one test to CTest, since a process takes a second or more to start CUDA.

# gridfold_host_tests(PART SOURCES...): gridfold_PART_tests, which needs no GPU for some or all of its tests.
function(gridfold_host_tests part)
  set(name gridfold_${part}_tests)
  gridfold_program(${name} ${ARGN})
  gridfold_part(${part} ${name})
  target_link_libraries(${name} PRIVATE GTest::gtest_main Threads::Threads)
  add_test(NAME ${part}.host COMMAND ${name})
  set_tests_properties(${part}.host PROPERTIES LABELS host TIMEOUT 600)
endfunction()

# gridfold_gpu_tests(NAME [DYNAMIC] [GPU_ONLY] SOURCES...): gridfold_NAME_tests, for a GPU.
function(gridfold_gpu_tests name)
  string(MAKE_C_IDENTIFIER gridfold_${name}_tests program)
  gridfold_program(${program} ${ARGN})
  target_link_libraries(${program} PRIVATE GTest::gtest_main Threads::Threads)
  gridfold_gpu_test(${name}.gpu ${program})
  set_property(TEST ${name}.gpu APPEND PROPERTY SKIP_REGULAR_EXPRESSION "Skipped\nno GPU")
endfunction()

# gridfold_sanitize(PART TOOL...). These runs are slow, so they are a configuration of their own.
find_program(COMPUTE_SANITIZER compute-sanitizer HINTS ${CUDAToolkit_BIN_DIR})
function(gridfold_sanitize part)
  if(GRIDFOLD_EMULATE)
    return()
  endif()
  foreach(tool IN LISTS ARGN)
    set(left_out *DeathTest*)
    if(tool STREQUAL racecheck) # it does not know the barrier of a tile of several warps, which spins on shared memory
      string(APPEND left_out :Tile.*:*TileOfSeveralWarps)
    endif()
    add_test(NAME ${part}.${tool} CONFIGURATIONS sanitize
             COMMAND ${CMAKE_COMMAND} -E env GRIDFOLD_SHORT_TESTS=1 GRIDFOLD_REQUIRE_GPU=1 ${COMPUTE_SANITIZER} --tool ${tool}
                     --error-exitcode 1 --report-api-errors no $<TARGET_FILE:gridfold_${part}_tests> --gtest_filter=-${left_out})
    set_tests_properties(${part}.${tool} PROPERTIES LABELS sanitize)
  endforeach()
endfunction()

# gridfold_emulated_settings(TARGET FLAG...). -Og compiles as fast as -O0, and runs twice as fast.
function(gridfold_emulated_settings target)
  target_link_libraries(${target} PRIVATE gridfold_emulator GTest::gtest_main)
  target_compile_options(${target} PRIVATE -Og -Wno-maybe-uninitialized ${ARGN})
  target_link_options(${target} PRIVATE ${ARGN})
endfunction()

separate_arguments(usual_flags NATIVE_COMMAND "${GRIDFOLD_EMULATED_FLAGS}")
add_library(gridfold_emulated_headers OBJECT EXCLUDE_FROM_ALL)
gridfold_emulated_sources(gridfold_emulated_headers support/gpu_test.cuh)
gridfold_emulated_settings(gridfold_emulated_headers ${usual_flags})
target_precompile_headers(gridfold_emulated_headers PRIVATE emulator/prelude.hpp support/gpu_test.cuh)

# gridfold_emulated_tests(NAME SOURCES... [FLAGS FLAG...]): gridfold_NAME_emulated. Without flags of its own, it takes
# the precompiled headers.
function(gridfold_emulated_tests name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" FLAGS)
  set(program gridfold_${name}_emulated)
  add_executable(${program})
  gridfold_emulated_sources(${program} ${arg_UNPARSED_ARGUMENTS})
  if(NOT arg_FLAGS)
    target_precompile_headers(${program} REUSE_FROM gridfold_emulated_headers)
  endif()
  if(NOT arg_FLAGS MATCHES "-fsanitize")
    list(APPEND arg_FLAGS ${usual_flags})
  endif()
  gridfold_emulated_settings(${program} ${arg_FLAGS})
  add_test(NAME ${name}.emulated COMMAND ${program})
  set_tests_properties(${name}.emulated PROPERTIES LABELS emulated TIMEOUT 900)
endfunction()

# gridfold_kernel_part(NAME TARGETS...): a part that tools/test also runs for --sanitize and --coverage.
file(WRITE ${PROJECT_BINARY_DIR}/kernel_parts.txt "")
add_custom_target(run_kernel_parts)
function(gridfold_kernel_part name)
  gridfold_part(${name} ${ARGN})
  add_dependencies(run_kernel_parts run_${name})
  file(APPEND ${PROJECT_BINARY_DIR}/kernel_parts.txt "${name}\n")
endfunction()

# gridfold_kernel_tests(PART SOURCE [DYNAMIC] [FLAGS FLAG...]): the same tests for a GPU and for the emulator, which
# gets the flags.
function(gridfold_kernel_tests part source)
  cmake_parse_arguments(PARSE_ARGV 2 arg "" "" FLAGS)
  gridfold_gpu_tests(${part} GPU_ONLY ${arg_UNPARSED_ARGUMENTS} ${source})
  set(programs gridfold_${part}_tests)
  if(GRIDFOLD_EMULATE)
    gridfold_emulated_tests(${part} ${source} FLAGS ${arg_FLAGS})
    list(APPEND programs gridfold_${part}_emulated)
  endif()
  gridfold_kernel_part(${part} ${programs})
endfunction()

# gridfold_older_tests(NUMBER BUNDLES... EMULATED BUNDLE): the code for sm_NUMBER, as PTX that any newer card runs.
# A bundle is sources joined by +. They are compiled as one, since the headers take most of a short file's time.
function(gridfold_older_tests number)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" EMULATED "")
  if(GRIDFOLD_EMULATE)
    string(REPLACE + "_test.cu;" sources ${arg_EMULATED}_test.cu)
    gridfold_skipped_test(sm${number}.gpu "it needs a GPU")
    gridfold_emulated_tests(sm${number} ${sources} FLAGS -DGRIDFOLD_DETAIL_ARCH=${number}0)
    set(programs gridfold_sm${number}_emulated)
  else()
    foreach(bundle IN LISTS arg_UNPARSED_ARGUMENTS)
      get_filename_component(name ${bundle} NAME)
      string(REGEX REPLACE "([^+]+)[+]?" "#include \"${CMAKE_CURRENT_SOURCE_DIR}/\\1_test.cu\"\n" text ${bundle})
      file(CONFIGURE OUTPUT sm${number}_${name}.cu CONTENT "${text}")
      gridfold_gpu_tests(sm${number}.${name} ${CMAKE_CURRENT_BINARY_DIR}/sm${number}_${name}.cu)
      set_target_properties(gridfold_sm${number}_${name}_tests PROPERTIES CUDA_ARCHITECTURES ${number}-virtual)
      list(APPEND programs gridfold_sm${number}_${name}_tests)
    endforeach()
  endif()
  gridfold_kernel_part(sm${number} ${programs})
endfunction()
