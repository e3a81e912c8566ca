// Vectors that are reduced over the blocks: the samples' kernels, beside hand-written ones.
#include "peers/across.cuh"
#include "rows.cuh"

#include <support/clusters.cuh>
#include <support/values.hpp>

#include <numeric>

namespace bench {
namespace {

template <class... Relaxed>
__global__ void __launch_bounds__(1024) repeat_dot_products(const double* basis, int m, const double* w, int n,
                                                            int steps, double* out, gf::workspace_ref ws) {
  __shared__ double dots[krylov::max_vectors];
  const krylov::slice own(n);
  for (int step = 0; step < steps; ++step) krylov::dot_products(basis, m, w, n, own, dots, ws, Relaxed{}...);
  if (blockIdx.x == 0 && threadIdx.x < m) out[threadIdx.x] = dots[threadIdx.x];
}

void dot_rows(report& out, int n, int m) {
  constexpr int steps = 500, most_blocks = 160;
  const auto basis = support::random_values<double>(static_cast<std::size_t>(n) * m),
             w = support::random_values<double>(n, 1, 1);
  const device_array<double> device_basis(basis), device_w(w),
      tables(std::size_t{2} * krylov::max_vectors * most_blocks);
  const gf::workspace ws;
  const auto measure = [&](const char* who, auto kernel, auto scratch) {
    const device_array<double> dots(m);
    const auto options =
        gf::launch_options{}.threads(1024).blocks(std::min(support::gpu().multiProcessorCount, most_blocks));
    const auto launch = [&] {
      gf::launch_persistent(kernel, options, device_basis.data(), m, device_w.data(), n, steps, dots.data(), scratch)
          .check();
    };
    launch();
    for (std::ptrdiff_t j = 0; j < m; ++j)
      support::expect_near(dots.at(j), std::inner_product(w.begin(), w.end(), basis.begin() + j * n, 0.0), 1e-9, who);
    return entry{who, support::time_on(nullptr, launch, 5).per(steps)};
  };
  const entry peer = measure("by hand", peers::dot_products<most_blocks>, tables.data());
  const std::string job = format("%d dot products of %d", m, n);
  out.add(job, measure("ours", repeat_dot_products<>, ws.ref()).time, {peer});
  out.add(job + ", relaxed", measure("ours", repeat_dot_products<gf::relaxed_t>, ws.ref()).time, {peer});
}

__global__ void reference_dx(rows::backward_job job, float* inverse_rms) {
  const std::size_t start = std::size_t{blockIdx.x} * job.width;
  const auto x = [&](int k) { return exact(job.x[start + k]); };
  const auto weighted = [&](int k) { return exact(job.dy[start + k]) * exact(job.weight[k]); };
  const double scale = rsqrt(reference_sum(job.width, [&](int k) { return x(k) * x(k); }) / job.width + rows::epsilon);
  const double dot = reference_sum(job.width, [&](int k) { return x(k) * weighted(k); });
  for (int k = static_cast<int>(threadIdx.x); k < job.width; k += reference_threads)
    job.dx[start + k] = bf16(static_cast<float>((weighted(k) - x(k) * dot * scale * scale / job.width) * scale));
  inverse_rms[blockIdx.x] = static_cast<float>(scale);
}

__global__ void reference_dweight(rows::backward_job job) {
  job.dweight[blockIdx.x] = static_cast<float>(reference_sum(job.rows, [&](int row) {
    const std::size_t k = static_cast<std::size_t>(row) * job.width + blockIdx.x;
    return exact(job.x[k]) * exact(job.dy[k]) * job.inverse_rms[row];
  }));
}

template <class... Promise>
void backward_row(report& out, const std::string& name, row_shape shape, Promise... promise) {
  const auto x = bell_array<bf16>(most_row_items, 1, 1), dy = bell_array<bf16>(most_row_items, 1, 2);
  const auto weight = bell_array<bf16>(shape.width, 1, 3);
  const int sms = support::gpu().multiProcessorCount;
  const device_array<bf16> dx(most_row_items), expected_dx(shape.items());
  const device_array<float> inverse_rms(shape.rows), dweight(shape.width), expected_dweight(shape.width);
  const device_array<float> table(std::size_t{4} * sms * shape.width);
  const gf::workspace ws(gf::across_workspace_bytes<gf::sum, float>(std::size_t{4} * sms, shape.width));
  const auto job_at = [&](std::size_t offset, bf16* to_dx, float* to_dweight) {
    return rows::backward_job{x.data() + offset, dy.data() + offset, weight.data(), inverse_rms.data(),
                              to_dx + offset,    to_dweight,         shape.rows,    shape.width};
  };
  reference_dx<<<shape.rows, reference_threads>>>(job_at(0, expected_dx.data(), nullptr), inverse_rms.data());
  reference_dweight<<<shape.width, reference_threads>>>(job_at(0, nullptr, expected_dweight.data()));

  row_job job(name + ", " + shape.name(), shape.items());
  job.expect(dx.data(), expected_dx.data(), shape.items(), bf16_tolerance);
  job.expect(dweight.data(), expected_dweight.data(), shape.width, {1e-3F, 1});
  job.copy_as_floor(x.data(), dx.data());
  const auto each_shape = [&](auto kernel, int n, const auto& time, auto... arguments) {
    for (const int blocks_per_sm : {1, 2, 4}) {
      const auto options = gf::launch_options{}
                               .stream(job.stream)
                               .blocks(blocks_per_sm * sms)
                               .threads(static_cast<int>(threads_for(shape.width, n)));
      if (gf::launch_shape planned; !gf::plan_persistent(kernel, options, planned).ok()) continue;
      time(format("N = %d, %d blocks", n, blocks_per_sm * sms), [&](std::size_t offset) {
        gf::launch_persistent(kernel, options, job_at(offset, dx.data(), dweight.data()), arguments...).check();
      });
    }
  };
  for_each_of<8, 16>([&](auto n) {
    each_shape(
        rows::rms_norm_backward<n, Promise...>, n, [&](const auto& what, const auto& run) { job.ours(what, run); },
        ws.ref(), promise...);
    each_shape(
        peers::rms_norm_backward<n / 8>, n, [&](const auto&, const auto& run) { job.by_hand(run); }, table.data());
  });
  job.finish(out);
}

constexpr int cluster_length = 2048, cluster_steps = 1000;

// Each step's vector is the last one's totals over the blocks, plus one.
template <bool Ours>
__global__ void cluster_vectors([[maybe_unused]] int length, [[maybe_unused]] float* out) {
#if !defined(__CUDA_ARCH__) || __CUDA_ARCH__ >= 900
  __shared__ float4 own_vectors[cluster_length / 4], total_vectors[cluster_length / 4];
  float *own = &own_vectors->x, *totals = &total_vectors->x;
  const auto cluster = cg::this_cluster();
  const float share = 1 / static_cast<float>(cluster.num_blocks());
  for (int step = 0; step < cluster_steps; ++step) {
    for (unsigned k = threadIdx.x; k < length; k += blockDim.x)
      own[k] = step == 0 ? static_cast<float>(k) : totals[k] * share + 1;
    if constexpr (Ours) { // a block barrier on entry, since other threads wrote the range
      cg::this_thread_block().sync();
      gf::all_reduce_across(cluster, gf::items(own, length), gf::sum{}, totals);
    } else {
      peers::cluster_sums(own_vectors, length / 4, total_vectors);
    }
  }
  for (unsigned k = threadIdx.x; k < length && blockIdx.x == 0; k += blockDim.x) out[k] = totals[k];
#endif
}

void cluster_row(report& out, int length) {
  constexpr unsigned blocks = 8;
  cudaFuncAttributes attributes{};
  support::check(cudaFuncGetAttributes(&attributes, cluster_vectors<true>));
  if (attributes.ptxVersion < 90) return out.skip("vectors on a cluster", "they need a build for sm_90 or later");
  const auto measure = [&](const char* who, auto kernel) {
    const device_array<float> totals(length);
    const auto launch = [&] { support::launch_clusters(kernel, 8, {blocks, 256}, nullptr, length, totals.data()); };
    launch();
    const std::vector<float> found = totals.read();
    for (int k = 0; k < length; ++k) support::expect_near(found[k], (k + cluster_steps - 1.0) * blocks, 0, who);
    return entry{who, support::time_on(nullptr, launch, 5).per(cluster_steps)};
  };
  out.add(format("%d floats on a cluster of %u", length, blocks), measure("ours", cluster_vectors<true>).time,
          {measure("by hand", cluster_vectors<false>)});
}

void vectors(report& out) {
  for (const int m : {4, 30, 64, 128}) dot_rows(out, 32768, m);
  dot_rows(out, 262144, 30);
  backward_row(out, "RMSNorm backward with gf::aligned", {8192, 4096}, gf::aligned);
  backward_row(out, "RMSNorm backward with gf::aligned", {32768, 1024}, gf::aligned);
  backward_row(out, "RMSNorm backward", {8192, 4096});
  for (const int length : {64, cluster_length}) cluster_row(out, length);
}

const registration suite("across", vectors);

} // namespace
} // namespace bench
