# Settings for the project's own programs. Nothing here reaches a user's build.

if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "The build type" FORCE)
endif()

# Build for the GPU that is present, or for sm_90 if there is none.
if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES AND NOT DEFINED ENV{CUDAARCHS})
  execute_process(COMMAND nvidia-smi --query-gpu=compute_cap --format=csv,noheader
                  OUTPUT_VARIABLE found RESULT_VARIABLE failed ERROR_QUIET)
  string(REGEX MATCHALL "[0-9]+\\.[0-9]" found "${found}")
  if(failed OR NOT found)
    set(found 9.0)
  endif()
  list(TRANSFORM found REPLACE "\\." "")
  list(TRANSFORM found APPEND "-real")
  list(REMOVE_DUPLICATES found)
  set(CMAKE_CUDA_ARCHITECTURES ${found} CACHE STRING "The GPU architectures to build for")
endif()

enable_language(CUDA)
find_package(CUDAToolkit 12.4 REQUIRED)
find_package(Threads REQUIRED)
set(MPI_CXX_SKIP_MPICXX ON)
find_package(MPI QUIET COMPONENTS CXX)

set(GRIDFOLD_CCCL_INCLUDE_DIR "" CACHE PATH "A folder with cub/, cuda/ and thrust/ to use instead of the toolkit's")
option(GRIDFOLD_WARNINGS_AS_ERRORS "Fail on any compiler warning" OFF)
option(GRIDFOLD_EMULATE "Build the tests' kernels and the solver for the emulator, and no program for a GPU" OFF)
set(GRIDFOLD_EMULATED_FLAGS "" CACHE STRING "More flags for the emulated tests, such as a sanitizer's")

# An emulated build leaves out the programs that need a GPU, unless it is to find their warnings.
set(unrunnable "")
if(GRIDFOLD_EMULATE AND NOT GRIDFOLD_WARNINGS_AS_ERRORS)
  set(unrunnable EXCLUDE_FROM_ALL)
endif()

# A few processes can share a GPU; many only queue for it.
cmake_host_system_information(RESULT cores QUERY NUMBER_OF_LOGICAL_CORES)
set_property(GLOBAL PROPERTY JOB_POOLS compilers=${cores} runs=8 checks=2)
set(CMAKE_JOB_POOL_COMPILE compilers)

# The compilers give way to the tests: one that loses its core within the driver holds up all the others.
list(PREPEND CMAKE_CUDA_COMPILER_LAUNCHER nice)

set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)

add_library(gridfold_settings INTERFACE)
target_link_libraries(gridfold_settings INTERFACE gridfold::gridfold CUDA::toolkit)
target_compile_options(gridfold_settings INTERFACE
  $<$<COMPILE_LANGUAGE:CXX>:-Wall -Wextra -Wshadow>
  $<$<COMPILE_LANGUAGE:CUDA>:-Xcompiler=-Wall,-Wextra --extended-lambda>)
if(GRIDFOLD_WARNINGS_AS_ERRORS)
  target_compile_options(gridfold_settings INTERFACE
    $<$<COMPILE_LANGUAGE:CXX>:-Werror> $<$<COMPILE_LANGUAGE:CUDA>:-Werror=all-warnings -Xcompiler=-Werror>)
endif()

# nvcc finds the toolkit's CCCL by itself, and the host compiler does not.
if(GRIDFOLD_CCCL_INCLUDE_DIR)
  set(cccl_dir ${GRIDFOLD_CCCL_INCLUDE_DIR})
  target_compile_options(gridfold_settings INTERFACE $<$<COMPILE_LANGUAGE:CUDA>:-I${cccl_dir}>)
else()
  find_path(GRIDFOLD_TOOLKIT_CCCL cub/version.cuh PATHS ${CUDAToolkit_INCLUDE_DIRS} PATH_SUFFIXES cccl NO_DEFAULT_PATH REQUIRED)
  set(cccl_dir ${GRIDFOLD_TOOLKIT_CCCL})
endif()
target_compile_options(gridfold_settings INTERFACE "$<$<COMPILE_LANGUAGE:CXX>:SHELL:-isystem ${cccl_dir}>")

# gridfold_no_device_code(TARGET): an emulated build checks the target's kernels, and makes no code for them.
function(gridfold_no_device_code target)
  if(GRIDFOLD_EMULATE)
    target_compile_options(${target} PRIVATE $<$<COMPILE_LANGUAGE:CUDA>:-fdevice-syntax-only>)
  endif()
endfunction()

# gridfold_program(NAME [DYNAMIC] [GPU_ONLY] SOURCES...): an executable with the support code. DYNAMIC links the device
# runtime. A GPU_ONLY program does nothing without a GPU, so an emulated build goes no further than nvcc's device pass,
# which parses the host code too.
function(gridfold_program name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "DYNAMIC;GPU_ONLY" "" "")
  if(arg_GPU_ONLY AND GRIDFOLD_EMULATE)
    add_library(${name} OBJECT ${unrunnable} ${arg_UNPARSED_ARGUMENTS})
    set_target_properties(${name} PROPERTIES CUDA_PTX_COMPILATION ON CUDA_ARCHITECTURES 90-virtual)
    gridfold_no_device_code(${name})
  else()
    add_executable(${name} ${arg_UNPARSED_ARGUMENTS})
  endif()
  target_link_libraries(${name} PRIVATE gridfold_support CUDA::cudart_static)
  if(arg_DYNAMIC)
    target_link_libraries(${name} PRIVATE gridfold::dynamic)
    set_target_properties(${name} PROPERTIES CUDA_SEPARABLE_COMPILATION ON)
  endif()
endfunction()

# gridfold_gpu_test(NAME COMMAND...): a test that exits with 77 where it cannot run.
function(gridfold_gpu_test name)
  if(GRIDFOLD_EMULATE)
    gridfold_skipped_test(${name} "it needs a GPU")
    return()
  endif()
  add_test(NAME ${name} COMMAND ${ARGN})
  set_tests_properties(${name} PROPERTIES SKIP_RETURN_CODE 77 LABELS gpu TIMEOUT 600)
endfunction()

# gridfold_mpi_program(NAME SOURCES...). MPI's own target has flags that nvcc does not take.
function(gridfold_mpi_program name)
  gridfold_program(${name} ${ARGN})
  target_include_directories(${name} SYSTEM PRIVATE ${MPI_CXX_INCLUDE_DIRS})
  target_compile_definitions(${name} PRIVATE ${MPI_CXX_COMPILE_DEFINITIONS})
  target_link_libraries(${name} PRIVATE ${MPI_CXX_LIBRARIES})
endfunction()

# gridfold_mpi_test(NAME LABEL RANKS PROGRAM ARGUMENT...). With the label gpu, it is skipped where there is none.
function(gridfold_mpi_test name label ranks program)
  set(run ${MPIEXEC_EXECUTABLE} ${MPIEXEC_NUMPROC_FLAG} ${ranks} $<TARGET_FILE:${program}> ${ARGN})
  if(label STREQUAL "gpu")
    if(GRIDFOLD_EMULATE)
      gridfold_skipped_test(${name} "it needs a GPU")
      return()
    endif()
    list(PREPEND run $<TARGET_FILE:gridfold_with_gpu>)
  endif()
  add_test(NAME ${name} COMMAND ${run})
  set_tests_properties(${name} PROPERTIES SKIP_RETURN_CODE 77 LABELS ${label} TIMEOUT 120)
  # For Open MPI in a container or on few cores. The ranks share one machine, so they talk through its memory.
  set_property(TEST ${name} PROPERTY ENVIRONMENT OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
    OMPI_MCA_rmaps_base_oversubscribe=1 OMPI_MCA_btl=^tcp,openib PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe)
endfunction()

# gridfold_skipped_test(NAME REASON): stands in for a test that cannot be built here, so that it is counted.
function(gridfold_skipped_test name reason)
  add_test(NAME ${name} COMMAND ${CMAKE_COMMAND} -E echo "skipped: ${reason}")
  set_tests_properties(${name} PROPERTIES SKIP_REGULAR_EXPRESSION "skipped: ")
endfunction()

# gridfold_part(NAME TARGETS...): the tests whose names start with "NAME." need these targets. tools/test reads the
# list, and builds run_NAME, which runs them. A part without targets only runs compilers.
file(WRITE ${PROJECT_BINARY_DIR}/parts.txt "")
add_custom_target(run_parts) # make builds several named targets one after another
function(gridfold_part name)
  set(pool checks)
  set(priority nice)
  if(ARGN)
    set(pool runs)
    set(priority "")
  endif()
  add_custom_target(run_${name} ${priority} ${PROJECT_SOURCE_DIR}/tools/cmake/run_part ${CMAKE_CTEST_COMMAND} ${PROJECT_BINARY_DIR} ${name}
                    JOB_POOL ${pool} COMMENT "Running ${name}" VERBATIM)
  foreach(target IN LISTS ARGN)
    get_target_property(is_left_out ${target} EXCLUDE_FROM_ALL)
    if(NOT is_left_out)
      add_dependencies(run_${name} ${target})
    endif()
  endforeach()
  add_dependencies(run_parts run_${name})
  file(APPEND ${PROJECT_BINARY_DIR}/parts.txt "${name}\n")
endfunction()
