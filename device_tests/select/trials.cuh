// What the tests of selections share: groups, forms of input, kinds of data, and seeded trials that mix them.
#pragma once

#include "../support/cases.hpp"
#include "../support/gpu_test.cuh"

namespace test::selection {

using bfloat16 = __nv_bfloat16;

enum class where : unsigned char { tile_2, tile_8, warp, tile_128, warp_group, block, cluster, grid };

constexpr unsigned tile_size(where group) {
  constexpr unsigned sizes[] = {2, 8, 32, 128, 0, 0, 0, 0};
  return sizes[static_cast<int>(group)];
}
template <where Where>
inline constexpr unsigned tile_size_of = tile_size(Where);

// Calls body(group). A tile is each of its block's, and a warp group leaves out the first warp.
template <where Where, class Body>
__device__ void on_group([[maybe_unused]] const Body& body) {
  if constexpr (tile_size_of<Where> > 0) {
    body(cg::tiled_partition<tile_size_of<Where>>(cg::this_thread_block()));
  } else if constexpr (Where == where::warp_group) {
    if (const gf::warp_group<3> warps(1, static_cast<int>(blockDim.x / 32 - 1)); warps.is_member()) body(warps);
  } else if constexpr (Where == where::block) {
    body(cg::this_thread_block());
  } else if constexpr (Where == where::grid) {
    body(cg::this_grid());
  } else {
#ifdef SUPPORT_HAS_CLUSTERS
    body(cg::this_cluster());
#endif
  }
}

template <class T>
struct at_positions {
  static std::optional<gf::indexed<T>> item(const std::vector<T>& items, int i) { return gf::indexed<T>{items[i], i}; }
};

template <class T>
struct from_range : at_positions<T> {
  static constexpr int capacity = 1 << 20; // for each thread
  template <class Group>
  __device__ static auto input(const Group&, const T* in, int count, int*) {
    return gf::items(in, count);
  }
};

template <class T, int N>
struct from_held : at_positions<T> {
  static constexpr int capacity = N;
  template <class Group>
  __device__ static auto input(const Group& group, const T* in, int count, int*) {
    return gf::load<N>(group, in, count);
  }
};

template <class T>
struct from_values : at_positions<T> {
  static constexpr int capacity = 1;
  template <class Group>
  __device__ static auto input(const Group& group, const T* in, int count, int*) {
    return group.thread_rank() < count ? cuda::std::optional(in[group.thread_rank()]) : cuda::std::nullopt;
  }
};

template <class T, int N>
struct from_each : at_positions<T> {
  static constexpr int capacity = N;
  template <class Group>
  __device__ static auto input(const Group& group, const T* in, int count, int*) {
    cuda::std::optional<T> own[N];
    for (int k = 0, at = static_cast<int>(group.thread_rank()) * N; k < N && at + k < count; ++k) own[k] = in[at + k];
    return gf::each(own);
  }
};

// Every third position is dropped, and the calls may be counted.
template <class T>
struct from_filter : from_range<T> {
  template <class Group>
  __device__ static auto input(const Group&, const T* in, int count, int* calls) {
    const auto keep = [=](int64_t i, T) { return (calls == nullptr || atomicAdd(calls, 1) >= 0) && i % 3 != 0; };
    return gf::items(in, count).enumerate().filter(keep).map([](int64_t, T v) { return v; });
  }
  static std::optional<gf::indexed<T>> item(const std::vector<T>& items, int i) {
    return i % 3 != 0 ? from_range<T>::item(items, i) : std::nullopt;
  }
};

inline constexpr int kinds_of_data = 12;

template <class T>
T datum(int kind, int i, int count) {
  const auto from = [](double value) { return static_cast<T>(std::is_integral_v<T> ? std::fmod(value, 100) : value); };
  if (kind < 4) return awkward_number<T>(i, kind);
  if (kind == 4) return from(7);
  if (kind == 5) return from(i / 8.0);
  if (kind == 6) return from(-i / 8.0);
  if (kind == 7) return from(std::min(i, count - i) % 2048);
  if (kind == 10) return from(i % 97 == 0 ? -90 : 1 + static_cast<double>(support::hash(i) % 50) * 0x1p-23); // crowded
  if (kind == 11) return from(support::uniform(i) * std::ldexp(1, static_cast<int>(support::hash(i, 1) % 170) - 150));
  if constexpr (std::is_integral_v<T>) {
    return kind == 8 ? std::numeric_limits<T>::lowest() : std::numeric_limits<T>::max();
  } else {
    return from(kind == 8 ? -INFINITY : NAN);
  }
}

// NaN ranks above every number.
inline bool sorts_before(long double a, long double b) { return a < b || (std::isnan(b) && !std::isnan(a)); }

// A seeded choice of a launch that holds the group, and of its items.
template <where Where>
class trial {
 public:
  static int count() { return is_short_run() ? kinds_of_data : 120; }

  template <class Kernel>
  trial(Kernel kernel, int number) : number_(number) {
    const unsigned sizes[] = {1, 32, 45, 256, is_short_run() ? 96U : 1000U, 1024};
    shape_.threads = tile_size_of<Where> > 0      ? std::max(2 * tile_size_of<Where>, 32U)
                     : Where == where::warp_group ? 32 * (2 + dice(1, 8))
                                                  : sizes[dice(1, 6)];
    if (Where == where::cluster) shape_.blocks = 1 + dice(0, 8);
    if (Where == where::grid)
      shape_.blocks =
          1 + dice(0, std::min(most_blocks(kernel, static_cast<int>(shape_.threads)), is_short_run() ? 9 : 999));
  }

  [[nodiscard]] int dice(int salt, int sides) const { return static_cast<int>(support::hash(number_, salt) % sides); }

  [[nodiscard]] unsigned threads() const { return shape_.blocks * shape_.threads; }
  [[nodiscard]] unsigned members() const {
    return tile_size_of<Where> > 0 ? tile_size_of<Where> : threads() - first_member();
  }
  [[nodiscard]] static unsigned first_member() { return Where == where::warp_group ? 32 : 0; }

  // Often fewer than `few`, and often all that the input has room for.
  template <class T>
  [[nodiscard]] std::vector<T> items(int64_t room_in_thread, int few) const {
    const auto room = static_cast<int>(
        std::min<int64_t>(members() * std::min<int64_t>(room_in_thread, 300), is_short_run() ? 9000 : 70000));
    const int counts[] = {dice(4, few), room, room - dice(5, 9), dice(6, room + 1)};
    std::vector<T> all(std::clamp(counts[dice(7, 4)], 0, room));
    const auto size = static_cast<int>(all.size());
    for (int i = 0; i < size; ++i) all[i] = datum<T>(number_ % kinds_of_data, i, size);
    return all;
  }

  template <class Kernel, class... Args>
  void launch(Kernel kernel, Args... args) const {
    launch_together(kernel, shape_.blocks, shape_.threads, Where == where::cluster ? shape_.blocks : 0, args...);
  }

  friend std::ostream& operator<<(std::ostream& out, const trial& one) {
    return out << "trial " << one.number_ << ", data of kind " << one.number_ % kinds_of_data << ", "
               << one.shape_.blocks << " blocks of " << one.shape_.threads;
  }

 private:
  int number_;
  support::cluster_shape shape_{1, 0};
};

} // namespace test::selection
