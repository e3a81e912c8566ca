// Shared memory, wide loads and stores, and what kind of memory a pointer is in.
#pragma once

#include <gridfold/arch/target.cuh>
#include <gridfold/core/config.cuh>

namespace gridfold::detail {

inline constexpr bool has_bfloat16_atomics = GRIDFOLD_DETAIL_ARCH >= 800;

// What a load tells L2: nothing, or a policy. The second is for global memory alone.
struct no_hint {};
struct cache_hint {
  uint64_t policy;
};

#ifdef __CUDACC__

// Calls with the same tag and size share these bytes, whatever type they keep there.
template <class Tag, size_t Bytes>
GRIDFOLD_DEVICE void* shared_bytes() {
  __shared__ uint4 memory[(Bytes + 15) / 16];
  return memory;
}

GRIDFOLD_DEVICE void* dynamic_shared_memory() {
  extern __shared__ uint4 gridfold_dynamic_shared[];
  return gridfold_dynamic_shared;
}

// first + offset. The compiler would take `first` apart, and add up all its terms again for each offset.
template <class T>
GRIDFOLD_DEVICE T* offset_by(T* first, int64_t offset) {
  asm("" : "+l"(first));
  return first + offset;
}

// A coherent load. The compiler may neither turn it into ld.nc nor move it above a barrier, as it does with plain
// loads through a const __restrict__ pointer.
GRIDFOLD_DEVICE void load_vector(const void* address, uint32_t* words, no_hint = {}) {
  asm volatile("ld.v4.u32 {%0, %1, %2, %3}, [%4];"
               : "=r"(words[0]), "=r"(words[1]), "=r"(words[2]), "=r"(words[3])
               : "l"(address)
               : "memory");
}

// The hint that L2 should give up the line before others, or that it should treat it as any other.
GRIDFOLD_DEVICE cache_hint hint_of_reuse([[maybe_unused]] bool is_read_once) {
  cache_hint hint{};
#if GRIDFOLD_DETAIL_ARCH >= 800
  uint64_t usual = 0;
  asm("createpolicy.fractional.L2::evict_first.b64 %0, 1.0;" : "=l"(hint.policy));
  asm("createpolicy.fractional.L2::evict_normal.b64 %0, 1.0;" : "=l"(usual));
  if (!is_read_once) hint.policy = usual;
#endif
  return hint;
}

GRIDFOLD_DEVICE void load_vector(const void* address, uint32_t* words, [[maybe_unused]] cache_hint hint) {
#if GRIDFOLD_DETAIL_ARCH >= 800
  asm volatile("ld.L2::cache_hint.v4.u32 {%0, %1, %2, %3}, [%4], %5;"
               : "=r"(words[0]), "=r"(words[1]), "=r"(words[2]), "=r"(words[3])
               : "l"(address), "l"(hint.policy)
               : "memory");
#else
  load_vector(address, words);
#endif
}

// The compiler would cut a plain store into the parts that the value was put together from. This one also leaves
// L1 to the rows that are still to be read again.
GRIDFOLD_DEVICE void store_vector(void* address, uint4 words) {
  asm volatile("st.L1::no_allocate.v4.u32 [%0], {%1, %2, %3, %4};" ::"l"(address), "r"(words.x), "r"(words.y),
               "r"(words.z), "r"(words.w)
               : "memory");
}

// A word of global or shared memory that atomics are changing. It may come from L1, and so be one of the word's earlier
// values, but none from before a write that this thread has synchronised with.
template <class Bits>
GRIDFOLD_DEVICE Bits load_recent(const Bits* address) {
  Bits bits = 0;
  if constexpr (sizeof(Bits) == 8) {
    asm volatile("ld.relaxed.cta.b64 %0, [%1];" : "=l"(bits) : "l"(address) : "memory");
  } else if constexpr (sizeof(Bits) == 4) {
    asm volatile("ld.relaxed.cta.b32 %0, [%1];" : "=r"(bits) : "l"(address) : "memory");
  } else {
    asm volatile("ld.relaxed.cta.b16 %0, [%1];" : "=h"(bits) : "l"(address) : "memory");
  }
  return bits;
}

// Asks L2 for the line, if it is in global memory.
GRIDFOLD_DEVICE void prefetch(const void* address) {
  if (__isGlobal(address) != 0) asm volatile("prefetch.global.L2 [%0];" ::"l"(__cvta_generic_to_global(address)));
}

// Whether it is the shared memory of this block, or of another in its cluster.
GRIDFOLD_DEVICE bool is_any_blocks_shared(const void* pointer) {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 900
  if (__isClusterShared(pointer) != 0) return true;
#endif
  return __isShared(pointer) != 0;
}

// Whether the memory ends with the calling grid.
GRIDFOLD_DEVICE bool is_private(const void* pointer) {
  uint32_t is_parameter = 0; // __isGridConstant, which clang declares but cannot link
  asm("{ .reg .pred p; isspacep.param p, %1; selp.u32 %0, 1, 0, p; }" : "=r"(is_parameter) : "l"(pointer));
  return is_any_blocks_shared(pointer) || __isLocal(pointer) != 0 || is_parameter != 0;
}

#endif

} // namespace gridfold::detail
