// The sm_90 instructions by which the blocks of a cluster write to each other's shared memory.
// They are spelled out because cluster.sync() holds a GPU-wide fence, which costs more than a whole reduction.
#pragma once

#include <gridfold/core/config.cuh>

#if !defined(__CUDA_ARCH__) || __CUDA_ARCH__ >= 900
#define GRIDFOLD_DETAIL_HAS_CLUSTERS
#endif

#if defined(__CUDACC__) && defined(GRIDFOLD_DETAIL_HAS_CLUSTERS)

namespace gridfold::detail {

GRIDFOLD_DEVICE void cluster_arrive_relaxed() { asm volatile("barrier.cluster.arrive.relaxed;" ::: "memory"); }
GRIDFOLD_DEVICE void cluster_fence() { asm volatile("fence.acq_rel.cluster;" ::: "memory"); }
GRIDFOLD_DEVICE void cluster_wait() { asm volatile("barrier.cluster.wait;" ::: "memory"); }

GRIDFOLD_DEVICE uint32_t shared_address(const void* pointer) {
  return static_cast<uint32_t>(__cvta_generic_to_shared(pointer));
}

// The address of the same shared variable in another block of the cluster.
GRIDFOLD_DEVICE uint32_t address_in_block(const void* pointer, unsigned block) {
  uint32_t address = 0;
  asm("mapa.shared::cluster.u32 %0, %1, %2;" : "=r"(address) : "r"(shared_address(pointer)), "r"(block));
  return address;
}

// An mbarrier that counts the bytes that other blocks send to this one.
struct mailbox {
  uint64_t* barrier;

  // One thread opens it. Other blocks may send once they have passed a cluster barrier after this.
  GRIDFOLD_DEVICE void open() const {
    asm volatile("mbarrier.init.shared.b64 [%0], 1;" ::"r"(shared_address(barrier)) : "memory");
    asm volatile("fence.mbarrier_init.release.cluster;" ::: "memory");
  }

  GRIDFOLD_DEVICE void send(unsigned block, const void* destination, uint32_t word) const {
    asm volatile("st.async.weak.shared::cluster.mbarrier::complete_tx::bytes.b32 [%0], %1, [%2];" ::"r"(
                     address_in_block(destination, block)),
                 "r"(word), "r"(address_in_block(barrier, block))
                 : "memory");
  }

  // One thread, until this many bytes have landed. They come from other blocks, so it acquires at cluster scope.
  GRIDFOLD_DEVICE void wait(unsigned bytes) const {
    const uint32_t address = shared_address(barrier);
    asm volatile("mbarrier.arrive.expect_tx.shared.b64 _, [%0], %1;" ::"r"(address), "r"(bytes) : "memory");
    for (uint32_t full = 0; full == 0;) { // NOLINT(bugprone-infinite-loop): the instruction sets it
      asm volatile(
          "{ .reg .pred p; mbarrier.try_wait.parity.acquire.cluster.shared.b64 p, [%1], 0; selp.u32 %0, 1, 0, p; }"
          : "=r"(full)
          : "r"(address)
          : "memory");
    }
  }

  GRIDFOLD_DEVICE void close() const {
    asm volatile("mbarrier.inval.shared.b64 [%0];" ::"r"(shared_address(barrier)) : "memory");
  }
};

} // namespace gridfold::detail

#endif
