// What the card and the architecture allow, and which launch this is.
#pragma once

#include <gridfold/arch/target.cuh>
#include <gridfold/core/config.cuh>

namespace gridfold::detail {

// Launch bounds may ask for this many threads on an SM. Older SMs hold no more, and a caller's function that is
// compiled apart may need the 64 registers that 1024 threads leave it.
#if GRIDFOLD_DETAIL_ARCH >= 800 && !defined(GRIDFOLD_DETAIL_RELOCATABLE)
inline constexpr int max_bound_threads = 1536;
#else
inline constexpr int max_bound_threads = 1024;
#endif

#ifdef __CUDACC__
// At least the number of SMs.
GRIDFOLD_DEVICE unsigned sm_count() {
  unsigned count = 0;
  asm("mov.u32 %0, %%nsmid;" : "=r"(count));
  return count;
}

// It differs from one launch to the next, but not between the replays of a graph. It is read anew each time, so that it
// holds no register.
GRIDFOLD_DEVICE uint32_t launch_number() {
  uint64_t number = 0;
  asm volatile("mov.u64 %0, %%gridid;" : "=l"(number));
  return static_cast<uint32_t>(number);
}
#endif

} // namespace gridfold::detail
