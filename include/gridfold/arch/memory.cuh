// Wide loads and stores, and what kind of memory a pointer is in.
#pragma once

#include <gridfold/core/config.cuh>

namespace gridfold::detail {

#ifdef __CUDACC__

// What is unlikely to be read again leaves the caches first, which keeps offsets and results in L2.
enum class reuse : unsigned char { unknown, unlikely };

// A coherent load. The compiler may neither turn it into ld.nc nor move it above a barrier, as it does with plain
// loads through a const __restrict__ pointer.
template <reuse Reuse = reuse::unknown>
GRIDFOLD_DEVICE void load_vector(const void* address, uint32_t* words) {
  if constexpr (Reuse == reuse::unknown) {
    asm volatile("ld.v4.u32 {%0, %1, %2, %3}, [%4];"
                 : "=r"(words[0]), "=r"(words[1]), "=r"(words[2]), "=r"(words[3])
                 : "l"(address)
                 : "memory");
  } else {
    asm volatile("ld.cs.v4.u32 {%0, %1, %2, %3}, [%4];"
                 : "=r"(words[0]), "=r"(words[1]), "=r"(words[2]), "=r"(words[3])
                 : "l"(address)
                 : "memory");
  }
}

// The compiler would cut a plain store into the parts that the value was put together from.
GRIDFOLD_DEVICE void store_vector(void* address, uint4 words) {
  asm volatile("st.v4.u32 [%0], {%1, %2, %3, %4};" ::"l"(address), "r"(words.x), "r"(words.y), "r"(words.z),
               "r"(words.w)
               : "memory");
}

// Whether the memory ends with the calling grid.
GRIDFOLD_DEVICE bool is_private(const void* pointer) {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 900
  if (__isClusterShared(pointer) != 0) return true;
#endif
  return __isShared(pointer) != 0 || __isLocal(pointer) != 0 || __isGridConstant(pointer) != 0;
}

#endif

} // namespace gridfold::detail
