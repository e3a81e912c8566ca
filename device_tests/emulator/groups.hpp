// Cooperative groups, as far as gridfold, its tests and its solver use them.
#pragma once

#include "intrinsics.hpp"

#include <functional>

namespace cooperative_groups {

template <class T>
struct plus : std::plus<T> {};
template <class T>
struct less {
  T operator()(const T& a, const T& b) const { return b < a ? b : a; }
};
template <class T>
struct greater {
  T operator()(const T& a, const T& b) const { return a < b ? b : a; }
};
template <class T>
struct bit_and : std::bit_and<T> {};
template <class T>
struct bit_or : std::bit_or<T> {};
template <class T>
struct bit_xor : std::bit_xor<T> {};

struct thread_block {
  [[nodiscard]] static unsigned thread_rank() { return emulator::rank_in_block(); }
  [[nodiscard]] static unsigned num_threads() { return emulator::size_of(blockDim); }
  [[nodiscard]] static unsigned size() { return num_threads(); }
  static void sync() { __syncthreads(); }
};

template <unsigned MaxThreads>
struct block_tile_memory {};

inline thread_block this_thread_block() { return {}; }
template <unsigned MaxThreads>
thread_block this_thread_block(block_tile_memory<MaxThreads>&) {
  return {};
}

struct grid_group {
  [[nodiscard]] static bool is_valid() { return emulator::own_launch().is_cooperative; }
  [[nodiscard]] static unsigned long long block_rank() { return emulator::rank_of_block(); }
  [[nodiscard]] static unsigned long long num_blocks() { return emulator::size_of(gridDim); }
  [[nodiscard]] static unsigned long long thread_rank() {
    return block_rank() * thread_block::size() + thread_block::thread_rank();
  }
  [[nodiscard]] static unsigned long long num_threads() { return num_blocks() * thread_block::size(); }
  static void sync() { emulator::grid_barrier(); }
};

inline grid_group this_grid() { return {}; }

struct cluster_group {
  [[nodiscard]] static unsigned num_blocks() { return emulator::own_launch().cluster_blocks; }
  [[nodiscard]] static unsigned block_rank() { return emulator::rank_of_block() % num_blocks(); }
  [[nodiscard]] static unsigned thread_rank() {
    return block_rank() * thread_block::size() + thread_block::thread_rank();
  }
  [[nodiscard]] static unsigned num_threads() { return num_blocks() * thread_block::size(); }
  static void sync() {
    emulator::cluster_arrive();
    emulator::cluster_wait();
  }
  template <class T>
  [[nodiscard]] static T* map_shared_rank(T* shared, unsigned block) {
    return static_cast<T*>(emulator::in_block(shared, block));
  }
};

inline cluster_group this_cluster() { return {}; }

struct coalesced_group {
  unsigned lanes;

  [[nodiscard]] unsigned thread_rank() const {
    return __popc(lanes & ((1U << thread_block::thread_rank() % warpSize) - 1));
  }
  [[nodiscard]] unsigned num_threads() const { return __popc(lanes); }
  [[nodiscard]] unsigned size() const { return num_threads(); }
  [[nodiscard]] unsigned mask() const { return lanes; }
  void sync() const { __syncwarp(lanes); }
};

inline coalesced_group coalesced_threads(const char* file = __builtin_FILE(), int line = __builtin_LINE()) {
  return {__activemask(file, line)};
}

// The partitions of tiles are not emulated: a tile's parent is its block.
template <unsigned Size, class Parent = void>
struct thread_block_tile : thread_block_tile<Size> {};

template <unsigned Size>
struct thread_block_tile<Size, void> {
  [[nodiscard]] static unsigned thread_rank() { return thread_block::thread_rank() % Size; }
  [[nodiscard]] static constexpr unsigned num_threads() { return Size; }
  [[nodiscard]] static constexpr unsigned size() { return Size; }
  [[nodiscard]] static unsigned meta_group_rank() { return thread_block::thread_rank() / Size; }
  [[nodiscard]] static unsigned meta_group_size() { return (thread_block::size() + Size - 1) / Size; }
  [[nodiscard]] static unsigned mask() { return ~0U >> (warpSize - Size) << meta_group_rank() * Size % warpSize; }
  static void sync() {
    if constexpr (Size <= warpSize) {
      __syncwarp(mask());
    } else {
      emulator::tile_barrier(Size);
    }
  }
};

template <unsigned Size>
thread_block_tile<Size, thread_block> tiled_partition(const thread_block&) {
  return {};
}

template <class Lanes>
coalesced_group labeled_partition(const Lanes& group, int label) {
  return {__match_any_sync(group.mask(), label)};
}

template <class Lanes>
coalesced_group binary_partition(const Lanes& group, bool side) {
  return labeled_partition(group, side ? 1 : 0);
}

} // namespace cooperative_groups
