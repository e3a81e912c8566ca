// Included before any CUDA source that a host compiler is to build for the emulator.
#pragma once

#define GRIDFOLD_EMULATED
#define THRUST_DEVICE_SYSTEM THRUST_DEVICE_SYSTEM_CPP
#define GRIDFOLD_DEVICE inline
#define GRIDFOLD_COLD inline
#ifndef GRIDFOLD_DETAIL_ARCH
#define GRIDFOLD_DETAIL_ARCH 900
#endif

#include "arch.hpp"

#include <cuda_bf16.h>
#include <cuda_fp16.h>

// NOLINTBEGIN(bugprone-reserved-identifier)
#define __launch_bounds__(...)
#define __noinline__
#define __builtin_assume(condition) ((condition) ? void() : emulator::fault("a false assumption: " #condition))

// A variable of each block cannot be declared in C++. Tests use shared_variable<T>(), on a GPU too.
#undef __shared__
// NOLINTEND(bugprone-reserved-identifier)

using std::isinf;
using std::isnan;
using std::signbit;
