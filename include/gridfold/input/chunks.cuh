// How an array of items of 1 to 16 bytes, at any address, is cut into 16-byte loads.
#pragma once

#include <gridfold/core/bits.cuh>

namespace gridfold::detail {

// The largest power of two, up to 16, that divides `bytes`.
GRIDFOLD_HOST_DEVICE constexpr size_t common_alignment(size_t bytes) { return min_of<size_t>(bytes & (0 - bytes), 16); }

// A chunk is the fewest items that fill whole 16-byte vectors: 4 floats, or 4 float3s in three vectors.
template <class T>
struct chunking {
  static constexpr bool applies = sizeof(T) <= 16;
  static constexpr int items = static_cast<int>(16 / common_alignment(sizeof(T)));
  static constexpr int vectors = static_cast<int>(items * sizeof(T) / 16);
  // An array of pairs of floats that starts 4 bytes past a vector has no item on a vector's edge. Then each chunk
  // is cut from one vector more.
  static constexpr bool may_skew = alignof(T) < common_alignment(sizeof(T));
};

// An array as edge items, then whole chunks, then edge items again.
struct chunk_plan {
  int head;       // edge items before the chunks
  int64_t chunks; // whole chunks
  int tail;       // edge items after them
  unsigned skew;  // bytes from a vector's edge to a chunk's start; with several arrays, 0 if it is for all
};

// Bytes from a vector's edge to the nearest item after it.
template <class T>
GRIDFOLD_HOST_DEVICE unsigned skew_of(const T* first) {
  const auto address = reinterpret_cast<cuda::std::uintptr_t>(first);
  return static_cast<unsigned>(chunking<T>::may_skew ? address % common_alignment(sizeof(T)) : 0);
}

// The items before the first that starts a vector, or lies its skew past one.
template <class T>
GRIDFOLD_HOST_DEVICE int head_of(const T* first) {
  constexpr auto step = static_cast<unsigned>(common_alignment(sizeof(T)));
  constexpr unsigned odd = sizeof(T) / step;
  const auto address = static_cast<unsigned>(reinterpret_cast<cuda::std::uintptr_t>(first));
  // Solves address + head * sizeof(T) = skew (mod 16). The inverse of an odd number modulo 16 is its cube.
  return static_cast<int>((detail::skew_of(first) - address) / step * odd * odd * odd % chunking<T>::items);
}

// `count` items as `head` edge items, if there are so many, and whole chunks that leave `reserved` items or more.
template <int Items, class Count>
GRIDFOLD_HOST_DEVICE chunk_plan cut_into_chunks(Count count, int head, int reserved = 0, unsigned skew = 0) {
  const Count rest = count - min_of<Count>(head, count);
  const auto chunks = static_cast<cuda::std::make_unsigned_t<Count>>(rest - min_of<Count>(reserved, rest)) / Items;
  return {static_cast<int>(count - rest), static_cast<int64_t>(chunks), static_cast<int>(rest - chunks * Items), skew};
}

// No vector that the plan reads reaches outside the array.
template <class T, class Count>
GRIDFOLD_HOST_DEVICE chunk_plan plan_chunks(const T* first, Count count) {
  using shape = chunking<T>;
  const unsigned skew = detail::skew_of(first);
  int head = detail::head_of(first);
  int reserved = 0;
  if (skew != 0) {
    if (head == 0) head = shape::items;
    reserved = shape::items;
  }
  return cut_into_chunks<shape::items>(count, head, reserved, skew);
}

} // namespace gridfold::detail
