// Atomic access to a word of the workspace.
//
// These are the operations of cuda::atomic_ref, as single instructions. atomic_ref tests each address for local memory
// first, and those branches make a grid reduction half as slow again.
#pragma once

#include <gridfold/core/config.cuh>

namespace gridfold::detail {

enum class memory_order : unsigned char { relaxed, acquire, release, acq_rel };

#ifdef __CUDACC__

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are string literals
#define GRIDFOLD_DETAIL_LOAD(how)                                                              \
  if constexpr (sizeof(T) == 8) {                                                              \
    asm volatile("ld." how ".global.b64 %0, [%1];" : "=l"(result) : "l"(address_) : "memory"); \
  } else {                                                                                     \
    asm volatile("ld." how ".global.b32 %0, [%1];" : "=r"(result) : "l"(address_) : "memory"); \
  }
#define GRIDFOLD_DETAIL_STORE(how)                                                          \
  if constexpr (sizeof(T) == 8) {                                                           \
    asm volatile("st." how ".global.b64 [%0], %1;" ::"l"(address_), "l"(value) : "memory"); \
  } else {                                                                                  \
    asm volatile("st." how ".global.b32 [%0], %1;" ::"l"(address_), "r"(value) : "memory"); \
  }
#define GRIDFOLD_DETAIL_ADD(how)                                                                                     \
  if constexpr (sizeof(T) == 8) {                                                                                    \
    asm volatile("atom." how ".global.add.u64 %0, [%1], %2;" : "=l"(result) : "l"(address_), "l"(value) : "memory"); \
  } else {                                                                                                           \
    asm volatile("atom." how ".global.add.u32 %0, [%1], %2;" : "=r"(result) : "l"(address_), "r"(value) : "memory"); \
  }
// NOLINTEND(bugprone-macro-parentheses)

// T is a 32- or 64-bit unsigned integer. The scope is the GPU.
template <class T>
class global_atomic {
 public:
  GRIDFOLD_DEVICE explicit global_atomic(T& word) : address_(__cvta_generic_to_global(&word)) {}

  template <memory_order Order = memory_order::relaxed>
  [[nodiscard]] GRIDFOLD_DEVICE T load() const {
    T result = 0;
    if constexpr (Order == memory_order::acquire) {
      GRIDFOLD_DETAIL_LOAD("acquire.gpu")
    } else {
      GRIDFOLD_DETAIL_LOAD("relaxed.gpu")
    }
    return result;
  }

  // It may come from L1: current for this block's own stores, and perhaps stale for others'.
  [[nodiscard]] GRIDFOLD_DEVICE T load_cached() const {
    T result = 0;
    GRIDFOLD_DETAIL_LOAD("relaxed.cta")
    return result;
  }

  GRIDFOLD_DEVICE void prefetch() const { asm volatile("prefetch.global.L1 [%0];" ::"l"(address_)); }

  template <memory_order Order = memory_order::relaxed>
  GRIDFOLD_DEVICE void store(T value) const {
    if constexpr (Order == memory_order::release) {
      GRIDFOLD_DETAIL_STORE("release.gpu")
    } else {
      GRIDFOLD_DETAIL_STORE("relaxed.gpu")
    }
  }

  GRIDFOLD_DEVICE void store_cached(T value) const { GRIDFOLD_DETAIL_STORE("relaxed.cta") }

  // The order is relaxed, release or acq_rel.
  template <memory_order Order = memory_order::relaxed>
  GRIDFOLD_DEVICE T fetch_add(T value) const { // NOLINT(modernize-use-nodiscard)
    T result = 0;
    if constexpr (Order == memory_order::relaxed) {
      GRIDFOLD_DETAIL_ADD("relaxed.gpu")
    } else if constexpr (Order == memory_order::release) {
      GRIDFOLD_DETAIL_ADD("release.gpu")
    } else {
      GRIDFOLD_DETAIL_ADD("acq_rel.gpu")
    }
    return result;
  }

  // Nothing waits for these three.
  GRIDFOLD_DEVICE void add(T value) const {
    static_assert(sizeof(T) == 8);
    asm volatile("red.relaxed.gpu.global.add.u64 [%0], %1;" ::"l"(address_), "l"(value) : "memory");
  }
  GRIDFOLD_DEVICE void flip(T bits) const {
    if constexpr (sizeof(T) == 8) {
      asm volatile("red.relaxed.gpu.global.xor.b64 [%0], %1;" ::"l"(address_), "l"(bits) : "memory");
    } else {
      asm volatile("red.relaxed.gpu.global.xor.b32 [%0], %1;" ::"l"(address_), "r"(bits) : "memory");
    }
  }
  GRIDFOLD_DEVICE void raise_to(T value) const {
    static_assert(sizeof(T) == 8);
    asm volatile("red.relaxed.gpu.global.max.u64 [%0], %1;" ::"l"(address_), "l"(value) : "memory");
  }

  // Adds one, or goes back to zero from `last`. The order is relaxed or acq_rel.
  template <memory_order Order = memory_order::relaxed>
  [[nodiscard]] GRIDFOLD_DEVICE T fetch_cycle(T last) const {
    static_assert(sizeof(T) == 4);
    T result = 0;
    if constexpr (Order == memory_order::relaxed) {
      asm volatile("atom.relaxed.gpu.global.inc.u32 %0, [%1], %2;"
                   : "=r"(result)
                   : "l"(address_), "r"(last)
                   : "memory");
    } else {
      asm volatile("atom.acq_rel.gpu.global.inc.u32 %0, [%1], %2;"
                   : "=r"(result)
                   : "l"(address_), "r"(last)
                   : "memory");
    }
    return result;
  }

 private:
  size_t address_;
};

#undef GRIDFOLD_DETAIL_LOAD
#undef GRIDFOLD_DETAIL_STORE
#undef GRIDFOLD_DETAIL_ADD

#endif

} // namespace gridfold::detail
