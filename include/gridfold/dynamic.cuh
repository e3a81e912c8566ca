// Reductions launched from a kernel. This is the only header that needs relocatable device code.
#pragma once

#ifndef __CUDACC_RDC__
#error \
    "gridfold/dynamic.cuh launches kernels from the device: compile with -rdc=true (in CMake, link gridfold::dynamic and set CUDA_SEPARABLE_COMPILATION ON)"
#else

#include <gridfold/child/child_reduce.cuh>
#include <gridfold/gridfold.cuh>

#endif
