// What the suites of grid calls share: the values that a chain reduces, and its steps.
//
// A job has item(x) for the chain's float; ours(), the operator; peer_item(x), peer and identity() for CUB; result(),
// which turns either side's result into a float that depends on all of it; and reference, the same on the host.
#pragma once

#include "chain.cuh"
#include "cub_steps.cuh"

#include <support/text.hpp>

namespace bench {

// Integers are fixed-point images of the chain's floats.
template <class T>
struct sum_job {
  static constexpr bool fixed_point = cuda::std::is_integral_v<T>;
  using peer = plus;
  __device__ static gf::sum ours() { return {}; }
  __device__ static T item(float x) {
    return fixed_point ? static_cast<T>(__float2int_rn(x * 0x1p14F)) : static_cast<T>(x);
  }
  __device__ static T peer_item(float x) { return item(x); }
  __device__ static T identity() { return 0; }
  __device__ static float result(T total) { return static_cast<float>(total) * (fixed_point ? 0x1p-14F : 1); }
  static double reference(const float* values, int count) {
    double sum = 0;
    for (int k = 0; k < count; ++k) sum += fixed_point ? std::nearbyint(values[k] * 0x1p14) * 0x1p-14 : values[k];
    return sum;
  }
};

struct maximum_job : sum_job<float> {
  using peer = larger;
  __device__ static gf::maximum ours() { return {}; }
  __device__ static float identity() { return -INFINITY; }
  static constexpr auto reference = maximum_of;
};

struct arg_max_job {
  using pair = cub::KeyValuePair<int, float>;
  using peer = cub::ArgMax;
  __device__ static gf::arg_max ours() { return {}; }
  __device__ static float item(float x) { return x; }
  __device__ static pair peer_item(float x) { return {static_cast<int>(blockIdx.x * blockDim.x + threadIdx.x), x}; }
  __device__ static pair identity() { return {0, -INFINITY}; }
  __device__ static float result(gf::indexed<float> best) { return use(best); }
  __device__ static float result(pair best) { return best.value + static_cast<float>(best.key); }
  static constexpr auto reference = arg_max_of;
};

// Element k is (k + 1) x, and the result is their mean, scaled back.
template <class T, int N>
struct array_job {
  using array = cuda::std::array<T, N>;
  struct peer {
    __device__ array operator()(array a, const array& b) const {
      for (int k = 0; k < N; ++k) a[k] += b[k];
      return a;
    }
  };
  __device__ static gf::sum ours() { return {}; }
  __device__ static array item(float x) {
    array items;
    for (int k = 0; k < N; ++k) items[k] = static_cast<T>(x) * static_cast<T>(k + 1);
    return items;
  }
  __device__ static array peer_item(float x) { return item(x); }
  __device__ static array identity() { return {}; }
  __device__ static float result(const array& totals) {
    T sum = totals[0];
    for (int k = 1; k < N; ++k) sum += totals[k];
    return static_cast<float>(sum) * (2.0F / (N * (N + 1)));
  }
  static constexpr auto reference = sum_of;
};

template <class T>
struct sum_and_maximum_job {
  struct both {
    T sum, most;
  };
  struct peer {
    __device__ both operator()(both a, both b) const { return {a.sum + b.sum, larger{}(a.most, b.most)}; }
  };
  __device__ static auto ours() { return gf::fuse(gf::sum{}, gf::maximum{}); }
  __device__ static T item(float x) { return x; }
  __device__ static both peer_item(float x) { return {x, x}; }
  __device__ static both identity() { return {0, -INFINITY}; }
  __device__ static float result(both total) { return static_cast<float>(total.sum + total.most); }
  __device__ static float result(cuda::std::tuple<T, T> total) {
    return result(both{cuda::std::get<0>(total), cuda::std::get<1>(total)});
  }
  static double reference(const float* values, int count) { return sum_of(values, count) + maximum_of(values, count); }
};

struct sum_and_count_job {
  struct both {
    double sum;
    int count;
  };
  struct peer {
    __device__ both operator()(both a, both b) const { return {a.sum + b.sum, a.count + b.count}; }
  };
  __device__ static auto ours() { return gf::fuse(gf::sum{}, gf::sum{}); }
  __device__ static cuda::std::tuple<double, int> item(float x) { return {x, x < 2 ? 1 : 0}; }
  __device__ static both peer_item(float x) { return {x, x < 2 ? 1 : 0}; }
  __device__ static both identity() { return {}; }
  __device__ static float result(both total) { return static_cast<float>(total.sum + total.count * 0x1p-10); }
  __device__ static float result(cuda::std::tuple<double, int> total) {
    return result(both{cuda::std::get<0>(total), cuda::std::get<1>(total)});
  }
  static double reference(const float* values, int count) { return sum_of(values, count) + count * 0x1p-10; }
};

// The totals of a step of molecular dynamics, as a user's struct of 64 bytes.
struct struct_job {
  using sums = array_job<double, 7>;
  struct thermo {
    sums::array energy_and_virial;
    float max_move;
  };
  struct peer {
    __device__ thermo operator()(const thermo& a, const thermo& b) const {
      return {sums::peer{}(a.energy_and_virial, b.energy_and_virial), fmaxf(a.max_move, b.max_move)};
    }
  };
  __device__ static auto ours() { return gf::commutative(peer{}); }
  __device__ static thermo item(float x) { return {sums::item(x), x}; }
  __device__ static thermo peer_item(float x) { return item(x); }
  __device__ static thermo identity() { return {{}, -INFINITY}; }
  __device__ static float result(const thermo& total) { return sums::result(total.energy_and_virial) + total.max_move; }
  static constexpr auto reference = sum_and_maximum_job<float>::reference;
};

template <class Job, class... Relaxed>
struct grid_ours {
  __device__ float operator()(float x, chain_context context) const {
    return Job::result(gf::all_reduce(cg::this_grid(), Job::item(x), Job::ours(), context.workspace, Relaxed{}...));
  }
};

template <class Job, int Threads, grid_size Size>
struct grid_cub {
  __device__ float operator()(float x, chain_context context) const {
    auto* partials = static_cast<decltype(Job::identity())*>(context.scratch) + context.turn % 2 * 2048;
    return Job::result(
        cub_grid_all_reduce<Threads, Size>(Job::peer_item(x), typename Job::peer{}, Job::identity(), partials));
  }
};

inline constexpr const char* cub_grid = "CUB + grid.sync()";

inline chain_timer grid_timer(int blocks, int threads, const chain_reference& reference) {
  return {{blocks, threads, blocks * threads, 2048, true}, reference};
}

inline std::string grid_name(int blocks, int threads, const std::string& what) {
  return support::format("grid of %d x %d, %s", blocks, threads, what.c_str());
}

} // namespace bench
