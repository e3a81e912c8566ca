// What the samples of row kernels share.
#pragma once

#include <gridfold/gridfold.cuh>

namespace rows {

namespace gf = gridfold;
namespace cg = cooperative_groups;
using bf16 = __nv_bfloat16;

inline constexpr float epsilon = 1e-6F;

// The fewest whole warps in each of `blocks` blocks that hold a row, with N items for each thread.
constexpr unsigned threads_for(int width, int n, int blocks = 1) {
  return 32 * ((width + 32 * n * blocks - 1) / (32 * n * blocks));
}

// The block for a row that is read as a range: a thread for each 64 bytes, or each 32 if the rows are few, up to 512.
template <class T>
constexpr unsigned block_for(int width, bool are_few = false) {
  const unsigned threads = threads_for(width, (are_few ? 32 : 64) / sizeof(T));
  return threads < 512 ? threads : 512;
}

} // namespace rows
