// Reductions launched from a kernel. This is the only header that needs relocatable device code.
#pragma once

#include <gridfold/core/config.cuh>

#ifndef GRIDFOLD_DETAIL_RELOCATABLE
#error \
    "gridfold/dynamic.cuh launches kernels from the device: compile with -rdc=true (in CMake, link gridfold::dynamic and set CUDA_SEPARABLE_COMPILATION ON)"
#else

#include <gridfold/child/child_reduce.cuh>
#include <gridfold/gridfold.cuh>

#endif
