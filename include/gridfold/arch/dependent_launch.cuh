// Programmatic dependent launch: the GPU sets a kernel up while the one before it in the stream still runs.
#pragma once

#include <gridfold/core/config.cuh>

namespace gridfold::detail {

namespace tuning {

// Up to this grid size, a kernel gains nothing by letting the next one be set up beside it.
inline constexpr unsigned max_brief_blocks = 16;

} // namespace tuning

// Whether a kernel that was loaded as this PTX version, and compiled for these virtual architectures, has the wait in
// it. The version alone does not tell: device LTO reports the one that it linked for.
template <int... Compiled>
constexpr bool awaits_earlier_kernels(int ptx_version) {
  return ((Compiled >= 900 && Compiled <= 10 * ptx_version) || ...);
}

#ifdef __CUDACC__
// Comes before a kernel's first use of memory. It waits until the kernels before have ended and their writes are
// visible, and only then lets the next one be set up, so that one never runs beside an earlier kernel than this.
// A small grid leaves that to its exit, which is soon, and which its successor then follows more closely. So does one
// that `holds_back` the next, and so does relocatable code: its callables may launch children, and a kernel that does
// that and lets its successor in hangs.
GRIDFOLD_DEVICE void await_earlier_kernels([[maybe_unused]] bool holds_back = false) {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 900
  cudaGridDependencySynchronize();
#ifndef GRIDFOLD_DETAIL_RELOCATABLE
  if (all_of(gridDim.x > tuning::max_brief_blocks, !holds_back)) cudaTriggerProgrammaticLaunchCompletion();
#endif
#endif
}
#endif

} // namespace gridfold::detail
