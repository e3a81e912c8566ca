cmake_minimum_required(VERSION 3.25)

file(STRINGS include/gridfold/core/config.cuh gridfold_version REGEX "^#define GRIDFOLD_VERSION_")
list(TRANSFORM gridfold_version REPLACE ".* " "")
list(JOIN gridfold_version "." gridfold_version)
project(gridfold VERSION ${gridfold_version} DESCRIPTION "Reductions inside your own CUDA kernels" LANGUAGES CXX)

option(GRIDFOLD_DEVELOPER "Build the samples, tools and tests" ${PROJECT_IS_TOP_LEVEL})
option(GRIDFOLD_INSTALL "Add the install rules" ${PROJECT_IS_TOP_LEVEL})

include(GNUInstallDirs)

add_library(gridfold INTERFACE)
add_library(gridfold::gridfold ALIAS gridfold)
target_include_directories(gridfold INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
                                              $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
# A folder that has not enabled CUDA may link a library that links this one, and cannot be asked for a CUDA feature.
target_compile_features(gridfold INTERFACE cxx_std_17 $<$<BOOL:$<CUDA_COMPILER_ID>>:cuda_std_17>)

# CMake cannot pass CUDA_SEPARABLE_COMPILATION on, so the user sets it. dynamic.cuh says so if they forget.
add_library(gridfold_dynamic INTERFACE)
add_library(gridfold::dynamic ALIAS gridfold_dynamic)
set_target_properties(gridfold_dynamic PROPERTIES EXPORT_NAME dynamic)
target_link_libraries(gridfold_dynamic INTERFACE gridfold cudadevrt)

if(GRIDFOLD_INSTALL)
  include(tools/cmake/install.cmake)
endif()

if(GRIDFOLD_DEVELOPER)
  include(tools/cmake/developer.cmake)
endif()
include(tools/cmake/nccl.cmake) # once CUDA is enabled, since it looks in the toolkit too

if(GRIDFOLD_DEVELOPER)
  enable_testing()
  add_subdirectory(device_tests/emulator)
  add_subdirectory(samples)
  include_directories(tools) # for tools/support, which the samples do not see
  gridfold_program(gridfold_with_gpu tools/support/with_gpu.cpp)
  add_subdirectory(tools/compare)

  find_package(GTest QUIET)
  if(GTest_FOUND)
    set(GRIDFOLD_HAS_TESTS ON CACHE INTERNAL "")
    add_subdirectory(device_tests)
  else()
    set(GRIDFOLD_HAS_TESTS OFF CACHE INTERNAL "")
    message(WARNING "GoogleTest was not found, so only the samples are tested. tools/test installs it.")
  endif()

  # This comes last, so that it compiles while the tests use the GPU.
  add_subdirectory(tools/bench)
  if(GRIDFOLD_WARNINGS_AS_ERRORS) # no test runs these, so they are built only for their warnings
    gridfold_part(tools gridfold-compare gridfold-bench gridfold-bench-dynamic)
  endif()
endif()
