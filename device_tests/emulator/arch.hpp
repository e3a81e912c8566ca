// What include/gridfold/arch/ leaves to a CUDA compiler, in the order of its files. Each has its contract there.
#pragma once

#include "groups.hpp"
#include "launch.hpp"

#include <gridfold/arch/floats.cuh>
#include <gridfold/arch/global_atomic.cuh>
#include <gridfold/arch/memory.cuh>
#include <gridfold/core/bits.cuh>

#define GRIDFOLD_DETAIL_HAS_CLUSTER_GROUP

namespace gridfold::detail {

// cluster.cuh

inline void cluster_fence() { emulator::fence(); }
inline void sync_cluster_shared() { cooperative_groups::cluster_group::sync(); }
inline uint32_t load_from_block(const uint32_t* own, unsigned block) {
  return *cooperative_groups::cluster_group::map_shared_rank(own, block);
}

// While it is open, its word counts the bytes that have landed.
struct mailbox {
  uint64_t* barrier;

  void open() const {
    emulator::before_poll(); // late, so that a send which nothing holds back comes first
    __atomic_store_n(barrier, 0, __ATOMIC_RELAXED);
  }
  void close() const { __atomic_store_n(barrier, shut, __ATOMIC_RELAXED); }

  void send(unsigned block, uint32_t* destination, uint32_t word) const {
    emulator::before_write();
    std::memcpy(emulator::in_block(destination, block), &word, sizeof word);
    if (__atomic_fetch_add(static_cast<uint64_t*>(emulator::in_block(barrier, block)), sizeof word, __ATOMIC_RELEASE) >=
        shut)
      emulator::fault("sending to a mailbox that is not open");
  }

  void wait(unsigned bytes) const {
    while (__atomic_load_n(barrier, __ATOMIC_ACQUIRE) != bytes) emulator::before_poll();
  }

  static constexpr uint64_t shut = uint64_t{1} << 32; // poison is more
};

// dependent_launch.cuh

inline void await_earlier_kernels(bool = false) {}

// floats.cuh

template <wanted Wanted, nans Nans>
float native_extremum(float a, float b) {
  if (std::isnan(a) != std::isnan(b) && Nans == nans::lose) return std::isnan(a) ? b : a;
  if (std::isnan(a) || std::isnan(b)) return detail::bit_cast<float>(0x7fffffffU);
  const bool is_less = a == b ? std::signbit(a) : a < b;
  return is_less == (Wanted == wanted::smallest) ? a : b;
}

template <wanted Wanted, nans Nans, class Half>
uint32_t native_extrema(uint32_t a, uint32_t b) {
  const auto half_at = [&](int shift) -> uint32_t {
    const auto wide = [&](uint32_t word) { return widen(detail::bit_cast<Half>(word >> shift)); };
    return detail::to_words(Half(native_extremum<Wanted, Nans>(wide(a), wide(b))))[0] << shift;
  };
  return half_at(0) | half_at(16);
}

inline uint64_t ceiling_of_product(long double value, long double first, long double second) {
  return static_cast<uint64_t>(std::ceil(value * first * second));
}

// global_atomic.cuh

template <class T>
class global_atomic {
 public:
  explicit global_atomic(T& word) : word_(&word) {}

  template <memory_order Order = memory_order::relaxed>
  [[nodiscard]] T load() const {
    emulator::before_poll();
    return __atomic_load_n(word_, builtin<Order>);
  }
  [[nodiscard]] T load_cached() const { return __atomic_load_n(word_, __ATOMIC_RELAXED); }
  void prefetch() const {}

  template <memory_order Order = memory_order::relaxed>
  void store(T value) const {
    emulator::before_write();
    __atomic_store_n(word_, value, builtin<Order>);
  }
  void store_cached(T value) const { store(value); }

  template <memory_order Order = memory_order::relaxed>
  T fetch_add(T value) const { // NOLINT(modernize-use-nodiscard)
    emulator::before_write();
    return __atomic_fetch_add(word_, value, builtin<Order>);
  }
  void add(T value) const { fetch_add(value); }
  void flip(T bits) const { atomicXor(word_, bits); }
  void raise_to(T value) const { atomicMax(word_, value); }
  template <memory_order Order = memory_order::relaxed>
  [[nodiscard]] T fetch_cycle(T last) const {
    emulator::before_write();
    T old = __atomic_load_n(word_, __ATOMIC_RELAXED); // no other thread runs between these two
    __atomic_compare_exchange_n(word_, &old, old >= last ? 0 : old + 1, false, builtin<Order>, __ATOMIC_RELAXED);
    return old;
  }

 private:
  template <memory_order Order>
  static constexpr int builtin =
      std::array{__ATOMIC_RELAXED, __ATOMIC_ACQUIRE, __ATOMIC_RELEASE, __ATOMIC_ACQ_REL}[static_cast<int>(Order)];

  T* word_;
};

// limits.cuh

inline unsigned sm_count() { return emulator::sms; }
inline uint32_t launch_number() { return emulator::own_launch().number; }

// memory.cuh

template <class Tag, size_t Bytes>
void* shared_bytes() {
  static char key;
  return emulator::shared_buffer(&key, (Bytes + 15) / 16 * 16);
}

inline void* dynamic_shared_memory() { return emulator::shared_buffer(nullptr, emulator::own_launch().shared_bytes); }

inline void require_vector_address(const void* address) {
  if (reinterpret_cast<std::uintptr_t>(address) % sizeof(uint4) != 0)
    emulator::fault("a misaligned access of 16 bytes");
  if (emulator::leaves_its_array(address, sizeof(uint4)))
    emulator::fault("an access of 16 bytes that leaves its array");
}
template <class T>
T* offset_by(T* first, int64_t offset) {
  return first + offset;
}
template <class... Hint>
void load_vector(const void* address, uint32_t* words, Hint...) {
  require_vector_address(address);
  std::memcpy(words, address, sizeof(uint4));
}
inline cache_hint hint_of_reuse(bool) { return {}; }
inline void store_vector(void* address, uint4 words) {
  require_vector_address(address);
  std::memcpy(address, &words, sizeof words);
}
template <class Bits>
Bits load_recent(const Bits* address) {
  return __atomic_load_n(address, __ATOMIC_RELAXED);
}
inline void prefetch(const void*) {}

inline bool is_any_blocks_shared(const void* pointer) { return emulator::owner_of_shared(pointer) >= 0; }
inline bool is_private(const void* pointer) { return is_any_blocks_shared(pointer) || __isLocal(pointer) != 0; }

// tail_launch.cuh

template <class Kernel, class... Args>
cudaError_t tail_launch(Kernel* kernel, int blocks, int threads, size_t shared_bytes, const Args&... args) {
  emulator::launch_after_grid({dim3(blocks), dim3(threads), shared_bytes, 1, false, emulator::bound(kernel, args...)});
  return cudaSuccess;
}

// tensor.cuh

template <bool Upwards, class Double>
pack<Double, 2> matrix_product(Double left, Double right) {
  return detail::bit_cast<pack<Double, 2>>(emulator::matrix_product(left, right, Upwards));
}

// There is one copy of all code here. A quarter of the grids say otherwise, so that both ways run.
inline bool is_warp_in_one_copy() { return emulator::dice_of_grid() % 4 != 0; }

// toolkit.cuh

namespace cg = cooperative_groups;

inline unsigned mask_of(const cg::coalesced_group& group) { return group.mask(); }

template <class Tile>
bool has_barrier(const Tile&) {
  return true;
}

template <class Tile, class Last>
void sync_tile_after(const Tile& tile, const Last& last) {
  if (emulator::tile_barrier(Tile::size()).last / warp_size == emulator::rank_in_block() / warp_size) last();
  tile.sync();
}

// warp.cuh

inline unsigned lane_id() { return emulator::rank_in_block() % warp_size; }
inline unsigned opaque(unsigned value) { return value; }
inline void rejoin_warp() { __syncwarp(); }

template <int Barrier>
void named_barrier(unsigned threads) {
  emulator::named_barrier(Barrier, threads);
}
template <int Barrier>
unsigned counting_barrier(unsigned threads, bool condition) {
  return emulator::named_barrier(Barrier, threads, condition).votes;
}

} // namespace gridfold::detail
