// The kernels of torch_extension.py: RMSNorm of bfloat16 rows, forward and backward.
#include "rms_norm_backward.cuh"

#include <algorithm>

namespace {

using rows::bf16;
namespace gf = gridfold;
constexpr int items_per_thread = 16;

// PyTorch's flags turn off the implicit conversions of bfloat16.
__global__ void rms_norm(const bf16* x, const bf16* weight, bf16* y, float* inverse_rms, int width) {
  const auto block = cooperative_groups::this_thread_block();
  const std::size_t start = std::size_t{blockIdx.x} * width;
  const auto row = gf::items(x + start, width).map([](bf16 v) { return __bfloat162float(v); });
  const float squares = gf::all_reduce(block, row.map([](float v) { return v * v; }), gf::sum{});
  const float scale = rsqrtf(squares / static_cast<float>(width) + rows::epsilon);
  if (threadIdx.x == 0) inverse_rms[blockIdx.x] = scale;
  const auto scaled =
      gf::zip(row, gf::items(weight, width)).map([=](float v, bf16 w) { return v * scale * __bfloat162float(w); });
  gf::store(block, scaled, y + start);
}

// Calls f(gf::aligned) if every row of these arrays starts on 16 bytes, and otherwise f().
template <class F, class... Pointers>
void with_promise(const F& f, int width, Pointers... pointers) {
  if (((width * sizeof(bf16)) | ... | reinterpret_cast<std::uintptr_t>(pointers)) % 16 == 0) return f(gf::aligned);
  f();
}

} // namespace

void launch_forward(const void* x, const void* weight, void* y, float* inverse_rms, int count, int width,
                    cudaStream_t stream) {
  rms_norm<<<count, rows::block_for<bf16>(width), 0, stream>>>(
      static_cast<const bf16*>(x), static_cast<const bf16*>(weight), static_cast<bf16*>(y), inverse_rms, width);
}

std::size_t scratch_bytes() { return gf::default_workspace_bytes(); }

void launch_backward(const void* x, const void* dy, const void* weight, const float* inverse_rms, void* dx,
                     float* dweight, int count, int width, void* scratch, std::size_t bytes, cudaStream_t stream) {
  const rows::backward_job job{static_cast<const bf16*>(x),
                               static_cast<const bf16*>(dy),
                               static_cast<const bf16*>(weight),
                               inverse_rms,
                               static_cast<bf16*>(dx),
                               dweight,
                               count,
                               width};
  gf::launch_options options;
  options.stream(stream).threads(static_cast<int>(rows::threads_for(width, items_per_thread))).max_blocks(count);
  const auto launch = [&](auto... promise) {
    gf::launch_persistent(rows::rms_norm_backward<items_per_thread, decltype(promise)...>, options, job,
                          gf::workspace_ref(scratch, bytes), promise...)
        .check();
  };
  with_promise(launch, width, x, dy, weight, dx);
}
