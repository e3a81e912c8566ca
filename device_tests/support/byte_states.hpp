// Reducers whose states are many one-byte fields, which ptxas can get wrong when a call that it has not inlined returns
// them.
#pragma once

#include <cuda_runtime_api.h>

namespace test {

// Counters that merge by maximum, as those of HyperLogLog do.
template <int Length, int Alignment = 1>
struct sketch {
  struct alignas(Alignment) state {
    unsigned char at[Length];
  };

  __host__ __device__ static state identity() { return {}; }

  __host__ __device__ static state lift(int item) {
    state one{};
    for (int k = 0; k < Length; ++k) one.at[k] = (item + 13) * (k + 1);
    return one;
  }

  __host__ __device__ __noinline__ static state combine(state a, state b) {
    for (int k = 0; k < Length; ++k) a.at[k] = a.at[k] > b.at[k] ? a.at[k] : b.at[k];
    return a;
  }
};

// Affine maps modulo 16, whose order matters. Their combine() is so long that the compiler keeps it apart.
template <int Length>
struct nibble_maps {
  struct state {
    unsigned char at[Length];
  };

  __host__ __device__ state identity() const {
    state none{};
    for (int k = 0; k < Length; ++k) none.at[k] = 16;
    return none;
  }

  __host__ __device__ state lift(int item) const {
    state one{};
    for (int k = 0; k < Length; ++k) one.at[k] = (item * (2 * k + 1) * 37 + k) | 16;
    return one;
  }

  __host__ __device__ state combine(state a, state b) const {
    for (int k = 0; k < Length; ++k)
      a.at[k] = (a.at[k] >> 4) * (b.at[k] >> 4) << 4 | (((a.at[k] & 15) * (b.at[k] >> 4) + b.at[k]) & 15);
    return a;
  }
};

} // namespace test
