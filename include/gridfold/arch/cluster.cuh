// The sm_90 instructions by which the blocks of a cluster reach each other's shared memory.
// They replace cluster.sync(), which holds a GPU-wide fence, which costs more than a whole reduction.
#pragma once

#include <gridfold/core/config.cuh>

#if !defined(__CUDA_ARCH__) || __CUDA_ARCH__ >= 900
#define GRIDFOLD_DETAIL_HAS_CLUSTERS
#endif

#if defined(__CUDACC__) && defined(GRIDFOLD_DETAIL_HAS_CLUSTERS)

#include <cuda/ptx>

namespace gridfold::detail {

GRIDFOLD_DEVICE void cluster_fence() { asm volatile("fence.acq_rel.cluster;" ::: "memory"); }

// A barrier of the cluster after which its blocks may read each other's shared memory. It may leave global memory out.
GRIDFOLD_DEVICE void sync_cluster_shared() {
#if defined(__CUDACC_VER_MAJOR__) && __CUDACC_VER_MAJOR__ * 100 + __CUDACC_VER_MINOR__ >= 1208
  asm volatile("fence.release.sync_restrict::shared::cta.cluster;" ::: "memory");
  __cluster_barrier_arrive_relaxed();
#else
  __cluster_barrier_arrive();
#endif
  __cluster_barrier_wait();
}

// The word of another block's shared memory that lies where `own` does in this one's.
GRIDFOLD_DEVICE uint32_t load_from_block(const uint32_t* own, unsigned block) {
  return *static_cast<const uint32_t*>(__cluster_map_shared_rank(own, block));
}

// An mbarrier that counts the bytes that other blocks send to this one.
struct mailbox {
  uint64_t* barrier;

  [[nodiscard]] GRIDFOLD_DEVICE uint32_t address() const {
    return static_cast<uint32_t>(__cvta_generic_to_shared(barrier));
  }

  // One thread opens it. Other blocks may send once they have passed a cluster barrier after this.
  GRIDFOLD_DEVICE void open() const {
    asm volatile("mbarrier.init.shared.b64 [%0], 1;" ::"r"(address()) : "memory");
    asm volatile("fence.mbarrier_init.release.cluster;" ::: "memory");
  }

  GRIDFOLD_DEVICE void send(unsigned block, uint32_t* destination, uint32_t word) const {
    cuda::ptx::st_async(static_cast<uint32_t*>(__cluster_map_shared_rank(destination, block)), word,
                        static_cast<uint64_t*>(__cluster_map_shared_rank(barrier, block)));
  }

  // One thread, until this many bytes have landed. They come from other blocks, so it acquires at cluster scope.
  GRIDFOLD_DEVICE void wait(unsigned bytes) const {
    namespace ptx = cuda::ptx;
    ptx::mbarrier_arrive_expect_tx(ptx::sem_release, ptx::scope_cta, ptx::space_shared, barrier, bytes);
    while (!ptx::mbarrier_try_wait_parity(ptx::sem_acquire, ptx::scope_cluster, barrier, 0)) {
    }
  }

  GRIDFOLD_DEVICE void close() const { asm volatile("mbarrier.inval.shared.b64 [%0];" ::"r"(address()) : "memory"); }
};

} // namespace gridfold::detail

#endif
